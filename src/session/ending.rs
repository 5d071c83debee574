//! How a session ended.

use std::fmt::Display;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use crate::metrics::CloseReason;
use crate::net::tls::{Distrust, Leg, explain, tls_error};
use crate::policy::Refusal;
use crate::relay::Fault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub reason: CloseReason,
    /// The cause and its fix, where the reason does not say it all.
    pub detail: Option<Box<str>>,
    /// The client entry that refused it.
    pub entry: Option<Arc<str>>,
}

impl Ending {
    pub fn new(reason: CloseReason, detail: impl Display) -> Self {
        Self { reason, detail: Some(detail.to_string().into()), entry: None }
    }

    pub fn not_allowed(client: IpAddr) -> Self {
        Self::new(CloseReason::NotAllowed, format_args!("{client} is not in allow"))
    }

    pub(super) fn no_longer_lent() -> Self {
        Self::new(CloseReason::Reconfigured, "its login or certificate for the brokers is no longer in the config")
    }

    /// A side has closed, with an error unless it was an EOF.
    pub fn of_close(leg: Leg, error: Option<io::Error>) -> Self {
        match (leg, error) {
            (_, Some(error)) => Self::of_error(leg, &error),
            (Leg::Client, None) => CloseReason::ClientClosed.into(),
            (Leg::Broker, None) => CloseReason::BrokerClosed.into(),
        }
    }

    pub fn of_record_limit(leg: Leg) -> Self {
        let peer = leg.peer();
        let detail = format_args!(
            "{peer} uses TLS 1.2, which cannot renew a key that has encrypted too many records; let it use TLS 1.3"
        );
        Self::new(CloseReason::TlsRecordLimit, detail)
    }

    pub fn of_error(leg: Leg, error: &io::Error) -> Self {
        let (tls, unreachable, reset) = match leg {
            Leg::Client => (CloseReason::ClientTls, CloseReason::ClientUnreachable, CloseReason::ClientReset),
            Leg::Broker => (CloseReason::BrokerTls, CloseReason::BrokerUnreachable, CloseReason::BrokerReset),
        };
        let tls_error = tls_error(error);
        match error.kind() {
            _ if tls_error == Some(&rustls::Error::EncryptError) => Self::of_record_limit(leg),
            _ if tls_error.is_some() => Self::new(tls, explain(error, leg)),
            io::ErrorKind::TimedOut | io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => {
                Self::new(unreachable, "it answered no packet within dead_peer_timeout")
            }
            _ => Self::new(reset, error),
        }
    }
}

impl From<CloseReason> for Ending {
    fn from(reason: CloseReason) -> Self {
        Self { reason, detail: None, entry: None }
    }
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) | Fault::LoginRefused { refusal, .. } => refusal.into(),
            _ => Self::new(fault.reason(), fault),
        }
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        Self { entry: refusal.entry().cloned(), ..Self::new(refusal.reason(), refusal) }
    }
}

impl From<Distrust> for Ending {
    fn from(distrust: Distrust) -> Self {
        let reason = match distrust {
            Distrust::Expired => CloseReason::CertificateExpired,
            Distrust::Revoked => CloseReason::CertificateRevoked,
            Distrust::Untrusted => CloseReason::CertificateUntrusted,
        };
        Self::new(reason, distrust)
    }
}
