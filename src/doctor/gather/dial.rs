//! Opening a connection as the client would, and finding out why that fails.

use std::io;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use rustls::{AlertDescription, CertificateError, ClientConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::millis;
use crate::addr::RealAddr;
use crate::client::partitions::Topology;
use crate::client::{Api, Authenticator, ClientError, Connection};
use crate::config::{Upstream, UpstreamTls, Verify};
use crate::doctor::facts::{Answer, CertificateFault, Failure, Identity};
use crate::doctor::words::list;
use crate::net::Stream;
use crate::net::dial::{DialError, Dialer, Stage};
use crate::net::tls::{TlsFileError, expiry_of, in_words, is_own_limit};
use crate::wire::{Foreign, api};

/// Metadata for a million partitions fits.
const RESPONSE_LIMIT: usize = 128 << 20;

/// So long that keepalive packets, which clients do not send by default, never refresh a middlebox's idle timer.
const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(4 * 3600);

/// What producers and consumers send, beside Metadata, with their default settings.
const CLIENT_APIS: [ApiKey; 10] = [
    ApiKey::Produce,
    ApiKey::Fetch,
    ApiKey::ListOffsets,
    ApiKey::OffsetCommit,
    ApiKey::OffsetFetch,
    ApiKey::FindCoordinator,
    ApiKey::JoinGroup,
    ApiKey::Heartbeat,
    ApiKey::SyncGroup,
    ApiKey::InitProducerId,
];

/// How kafgate's answer to a login starts, when its client entries refuse the user.
const REFUSED_BY_KAFGATE: &str = "kafgate refused this client: ";

/// The first and the last byte of that TLS record.
const ALERT: u8 = 21;
const HANDSHAKE_FAILURE: u8 = 40;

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

    /// Goes as far as a client's first Metadata request. Who answered is left open.
    pub async fn open(&self, addr: &RealAddr) -> Result<(Answer, Connection), Failure> {
        let (mut connection, certificate_expires) = self.greet(addr).await?;
        if self.logs_in() {
            self.in_time(connection.start(addr, self.authenticator.as_ref())).await?;
        }
        let asked = Instant::now();
        let Topology { cluster_id, brokers, .. } = match connection.topology(Some(&[])).await.map_err(Failure::from) {
            Err(Failure::ClosedLater) if !self.logs_in() => {
                drop(connection);
                return Err(self.wanted_login(addr).await.unwrap_or(Failure::ClosedLater));
            }
            other => other?,
        };
        let lacks = CLIENT_APIS.iter().filter(|&&api| !connection.offers(api)).map(|&api| Api(api as i16)).collect();
        let (identity, untraced, round_trip) = (Identity::Unknown, None, asked.elapsed());
        Ok((Answer { cluster_id, brokers, identity, untraced, lacks, round_trip, certificate_expires }, connection))
    }

    /// Dials and asks for versions. Also returns when the broker's certificate expires.
    async fn greet(&self, addr: &RealAddr) -> Result<(Connection, Option<i64>), Failure> {
        let stream = self.dialer.dial(addr).await?;
        let expires = match &stream {
            Stream::Tls(tls) => tls.peer_chain().first().and_then(expiry_of),
            Stream::Plain(_) => None,
        };
        let mut connection = self.in_time(Connection::adopt(stream)).await?;
        connection.set_timeout(self.timeout);
        connection.set_response_limit(RESPONSE_LIMIT);
        Ok((connection, expires.map(millis)))
    }

    /// A listener that wants a login closes without a word, so another connection has to ask.
    async fn wanted_login(&self, addr: &RealAddr) -> Option<Failure> {
        let (mut connection, _) = self.greet(addr).await.ok()?;
        let failure = self.in_time(connection.start(addr, None)).await.err();
        failure.filter(|failure| matches!(failure, Failure::SaslRequired(_)))
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, ClientError>>) -> Result<T, Failure> {
        Ok(timeout(self.timeout, work).await.map_err(|_| Failure::Silent)??)
    }

    /// A close or a silence says little by itself, so this tries what else the port might speak.
    pub async fn other_protocol(&self, addr: &RealAddr) -> Option<Failure> {
        let tls = async {
            match self.tls_tester.as_ref()?.dial(addr).await.map_err(Failure::from) {
                Ok(_) | Err(Failure::Certificate(_)) => Some(Failure::SpeaksTls),
                Err(_) => None,
            }
        };
        let plaintext = async {
            self.dialer.tls()?;
            match Connection::adopt(self.dialer.connect(addr).await.ok()?).await {
                Ok(_) => Some(Failure::SpeaksPlaintext),
                Err(ClientError::Controller) => Some(Failure::Controller),
                Err(ClientError::Foreign(Foreign::Tls)) if self.refuses_offer(addr).await? => {
                    Some(Failure::Certificate(CertificateFault::OfferRefused))
                }
                Err(_) => None,
            }
        };
        // Some HTTP servers wait for the end of a line, which a Kafka request need not have.
        let http = async {
            let (mut stream, mut first) = (self.dialer.connect(addr).await.ok()?, [0; 4]);
            stream.write_all(b"HEAD / HTTP/1.0\r\n\r\n").await.ok()?;
            stream.read_exact(&mut first).await.ok()?;
            (Foreign::recognise(first) == Some(Foreign::Http)).then(|| Failure::NotKafka(Foreign::Http.to_string()))
        };
        let budget = self.timeout / 2;
        let (tls, plaintext, http) =
            tokio::join!(timeout(budget, tls), timeout(budget, plaintext), timeout(budget, http));
        [http, tls, plaintext].into_iter().flatten().flatten().next()
    }

    /// Whether the first TLS message gets a close or handshake_failure. Both also come later, for other causes.
    async fn refuses_offer(&self, addr: &RealAddr) -> Option<bool> {
        let (name, mut hello) = (addr.host.to_string().try_into().ok()?, Vec::new());
        ClientConnection::new(self.dialer.tls()?.config(), name).ok()?.write_tls(&mut hello).ok()?;
        let (mut stream, mut first) = (self.dialer.connect(addr).await.ok()?, [0; 7]);
        stream.write_all(&hello).await.ok()?;
        Some(stream.read_exact(&mut first).await.is_err() || matches!(first, [ALERT, .., HANDSHAKE_FAILURE]))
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
            ClientError::ClosedAtOnce | ClientError::Io(_) => Self::Closed,
            ClientError::Closed => Self::ClosedLater,
            ClientError::Controller => Self::Controller,
            ClientError::Unsupported(Api(api::METADATA)) => Self::NoMetadata,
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
            ClientError::LoginRejected { reason } if reason.starts_with(REFUSED_BY_KAFGATE) => {
                Self::ClientRefused(reason[REFUSED_BY_KAFGATE.len()..].trim_end_matches('.').to_owned())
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
        Some(error) if is_own_limit(error) => CertificateFault::OwnLimit(in_words(error)),
        Some(error @ rustls::Error::InvalidCertificate(fault)) => match fault {
            NotValidForNameContext { presented, .. } => CertificateFault::NameNotCovered(presented.clone()),
            UnknownIssuer | BadSignature => CertificateFault::UnknownIssuer,
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => CertificateFault::Expired,
            _ => CertificateFault::Other(in_words(error)),
        },
        Some(rustls::Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA,
        )) => CertificateFault::OursRefused,
        Some(rustls::Error::AlertReceived(AlertDescription::HandshakeFailure)) => CertificateFault::HandshakeFailure,
        Some(error) => CertificateFault::Other(in_words(error)),
    };
    Failure::Certificate(fault)
}
