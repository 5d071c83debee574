//! Why a broker was not reached, with the setting that fixes it.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;

use crate::addr::{HostPort, RealAddr};
use crate::net::tls::{Leg, explain};

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("the name in {target} does not resolve here ({source}); fix DNS, or give another address with --dial")]
    Unresolvable { target: HostPort, source: Arc<io::Error> },
    #[error("{target} refused the connection: nothing listens there")]
    Refused { target: HostPort },
    #[error("cannot connect to {target}: {source}")]
    Unreachable { target: HostPort, source: io::Error },
    #[error("{target} timed out after {} (upstream.connect_timeout): {stage}", format_duration(*.after))]
    TimedOut { target: HostPort, stage: Stage, after: Duration },
    #[error("the tunnel at {tunnel} (upstream.proxy) did not connect to {target}: {cause}")]
    Tunnel { tunnel: HostPort, target: HostPort, cause: TunnelError },
    #[error("TLS to {advertised} failed: {}", explain(.source, Leg::Broker))]
    Tls { advertised: RealAddr, source: io::Error },
    #[error("{advertised} is not a name that a certificate can carry; fix the broker's advertised.listeners")]
    InvalidName { advertised: RealAddr },
    #[error("`source` is {0}, which is no address of this machine; add it to an interface, or correct the entry")]
    ForeignSource(IpAddr),
    #[error("`source` is {ip}, and {target} has no address of that family; give the entry one of the other")]
    SourceFamily { ip: IpAddr, target: HostPort },
}

impl DialError {
    pub(super) fn of_connect(target: &HostPort, source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::ConnectionRefused => Self::Refused { target: target.clone() },
            _ => Self::Unreachable { target: target.clone(), source },
        }
    }
}

/// What a dial was waiting for when its time ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Stage {
    #[strum(to_string = "DNS did not answer")]
    Resolving,
    #[strum(to_string = "TCP got no answer, so the host is down or a firewall drops the packets")]
    Connecting,
    #[strum(to_string = "TCP connected, but the TLS handshake got no answer; if that listener is plain, \
                         remove [cluster.upstream.tls]")]
    Tls,
}

#[derive(Debug, thiserror::Error)]
pub enum TunnelError {
    /// The tunnel itself was not reached.
    #[error("{}", without_dial_hint(.0))]
    Unreachable(Box<DialError>),
    #[error(
        "it did not answer within upstream.connect_timeout; it cannot reach the broker, or is of the other kind \
             (socks5:// or http://)"
    )]
    Silent,
    #[error("it wants a login; set upstream.proxy_username and upstream.proxy_password_file")]
    LoginRequired,
    #[error("it rejected upstream.proxy_username or the password")]
    LoginRejected,
    #[error("{0}")]
    Password(io::Error),
    #[error("it does not speak {0}; check the scheme (socks5:// or http://) and the port")]
    WrongProtocol(&'static str),
    #[error(
        "it closed the connection; its far end cannot reach the broker, or it is of the other kind \
             (socks5:// or http://)"
    )]
    Closed,
    #[error("its rules forbid that host or port")]
    Forbidden,
    #[error("the host is not a valid name")]
    InvalidTarget,
    #[error("it answered \"{0}\"")]
    Declined(String),
}

/// Dial overrides apply to brokers, so the usual advice would mislead for the tunnel's own name.
fn without_dial_hint(error: &DialError) -> String {
    match error {
        DialError::Unresolvable { source, .. } => format!("its own name does not resolve ({source})"),
        other => other.to_string(),
    }
}
