//! Opening a connection as the client would, and finding out why that fails.

use std::io;
use std::time::Duration;

use rustls::{AlertDescription, CertificateError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::millis;
use crate::addr::RealAddr;
use crate::client::{Authenticator, ClientError, Connection};
use crate::config::{Upstream, UpstreamTls, Verify};
use crate::doctor::facts::{CertificateFault, Failure};
use crate::doctor::words::list;
use crate::net::Stream;
use crate::net::dial::{DialError, Dialer, Stage};
use crate::net::tls::{TlsFileError, expiry_of, presented_hosts};
use crate::wire::Foreign;

/// Metadata for a million partitions fits.
const RESPONSE_LIMIT: usize = 128 << 20;

/// So long that keepalive packets, which clients do not send by default, never refresh a middlebox's idle timer.
const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(4 * 3600);

pub struct Connector {
    pub dialer: Dialer,
    /// For a client that has no TLS: accepts any certificate, only to learn whether the port speaks it.
    tls_tester: Option<Dialer>,
    authenticator: Option<Authenticator>,
    pub timeout: Duration,
}

impl Connector {
    pub fn new(upstream: &Upstream) -> Result<Self, TlsFileError> {
        let any_tls =
            Upstream { tls: Some(UpstreamTls { verify: Verify::Nothing, ..Default::default() }), ..upstream.clone() };
        Ok(Self {
            dialer: Dialer::new(upstream, DEAD_PEER_TIMEOUT)?,
            tls_tester: upstream.tls.is_none().then(|| Dialer::new(&any_tls, DEAD_PEER_TIMEOUT)).transpose()?,
            authenticator: upstream.sasl.as_ref().map(|login| Authenticator::new(&login.credentials)),
            timeout: upstream.connect_timeout,
        })
    }

    pub fn logs_in(&self) -> bool {
        self.authenticator.is_some()
    }

    /// Also returns when the broker's certificate expires.
    pub async fn open(&self, addr: &RealAddr) -> Result<(Connection, Option<i64>), Failure> {
        let stream = self.dialer.dial(addr, None).await?;
        let expires = match &stream {
            Stream::Tls(tls) => tls.peer_certificate().and_then(expiry_of),
            Stream::Plain(_) => None,
        };
        let opening = timeout(self.timeout, Connection::open(stream, addr, self.authenticator.as_ref()));
        let mut connection = opening.await.map_err(|_| Failure::Silent)??;
        connection.set_timeout(self.timeout);
        connection.set_response_limit(RESPONSE_LIMIT);
        Ok((connection, expires.map(millis)))
    }

    /// A close or a silence says little by itself, so this tries what else the port might speak.
    pub async fn other_protocol(&self, addr: &RealAddr) -> Option<Failure> {
        let tls = async {
            match self.tls_tester.as_ref()?.dial(addr, None).await.map_err(Failure::from) {
                Ok(_) | Err(Failure::Certificate(_)) => Some(Failure::SpeaksTls),
                Err(_) => None,
            }
        };
        let plaintext = async {
            self.dialer.tls()?;
            Connection::adopt(self.dialer.connect(addr, None).await.ok()?).await.ok().map(|_| Failure::SpeaksPlaintext)
        };
        // Some HTTP servers wait for the end of a line, which a Kafka request need not have.
        let http = async {
            let (mut stream, mut first) = (self.dialer.connect(addr, None).await.ok()?, [0; 4]);
            stream.write_all(b"HEAD / HTTP/1.0\r\n\r\n").await.ok()?;
            stream.read_exact(&mut first).await.ok()?;
            (Foreign::recognise(first) == Some(Foreign::Http)).then(|| Failure::NotKafka(Foreign::Http.to_string()))
        };
        let budget = self.timeout / 2;
        let (tls, plaintext, http) =
            tokio::join!(timeout(budget, tls), timeout(budget, plaintext), timeout(budget, http));
        [http, tls, plaintext].into_iter().flatten().flatten().next()
    }
}

impl From<DialError> for Failure {
    fn from(error: DialError) -> Self {
        match error {
            DialError::Unresolvable { .. } | DialError::TimedOut { stage: Stage::Resolving, .. } => Self::Unresolvable,
            DialError::Refused { .. } => Self::Refused,
            DialError::TimedOut { stage: Stage::Connecting, .. } => Self::TimedOut,
            DialError::TimedOut { stage: Stage::Tls, .. } => Self::Silent,
            DialError::Unreachable { source, .. } => Self::NoPath(source.kind().to_string()),
            DialError::Tunnel { tunnel, cause, .. } => Self::NoPath(format!("the tunnel at {tunnel} failed ({cause})")),
            DialError::ForeignSource(_) | DialError::SourceFamily { .. } => Self::NoPath(error.to_string()),
            DialError::Tls { source, .. } => tls_failure(&source),
            DialError::InvalidName { .. } => {
                Self::Certificate(CertificateFault::Other("no certificate can carry that name".to_owned()))
            }
        }
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::ClosedAtOnce | ClientError::Closed | ClientError::Io(_) => Self::Closed,
            ClientError::TimedOut { .. } | ClientError::OutOfStep => Self::Silent,
            ClientError::Tls(error) => tls_failure(&error),
            ClientError::Foreign(Foreign::Tls) => Self::SpeaksTls,
            ClientError::Foreign(protocol) => Self::NotKafka(protocol.to_string()),
            ClientError::TooLarge { size, .. } => Self::NotKafka(format!("\"{}\"", size.to_be_bytes().escape_ascii())),
            ClientError::SaslRequired { mechanisms } => Self::SaslRequired(mechanisms),
            ClientError::SaslNotExpected => Self::LoginFailed("this listener has no SASL".to_owned()),
            ClientError::MechanismNotEnabled { mechanism, enabled } => {
                Self::LoginFailed(format!("it offers {}, not {mechanism}", list(enabled)))
            }
            ClientError::LoginRejected { .. } | ClientError::NoCredentials(_) => Self::LoginFailed(error.to_string()),
            ClientError::LoginPaused { .. } => Self::LoginHeldBack,
            other => Self::NotKafka(format!("something that a Kafka client cannot use ({other})")),
        }
    }
}

fn tls_failure(error: &io::Error) -> Failure {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA};
    use CertificateError::*;
    let fault = match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        None => return Failure::Closed,
        Some(rustls::Error::InvalidMessage(_)) => return Failure::NotKafka("something other than TLS".to_owned()),
        Some(rustls::Error::InvalidCertificate(fault)) => match fault {
            NotValidForNameContext { presented, .. } => {
                CertificateFault::NameNotCovered(presented_hosts(presented).collect())
            }
            UnknownIssuer | BadSignature => CertificateFault::UnknownIssuer,
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => CertificateFault::Expired,
            other => CertificateFault::Other(other.to_string()),
        },
        Some(rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA,
        )) => CertificateFault::OursRefused,
        Some(other) => CertificateFault::Other(other.to_string()),
    };
    Failure::Certificate(fault)
}
