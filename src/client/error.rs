//! Why a request or a login failed.

use std::fmt;
use std::io;
use std::time::Duration;

use humantime::format_duration;
use kafka_protocol::ResponseError;

use crate::net::tls::{Leg, explain, tls_error};
use crate::wire::Foreign;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "the broker closed the connection before its first answer; if its listener uses TLS, add \
             [cluster.upstream.tls], and if it is behind a load balancer, that may have no live broker"
    )]
    ClosedAtOnce,
    #[error("the broker closed the connection")]
    Closed,
    #[error("{0}")]
    Io(io::Error),
    /// In TLS 1.3 a broker's refusal of a client certificate arrives after the handshake.
    #[error("TLS failed: {}", explain(.0, Leg::Broker))]
    Tls(io::Error),
    #[error("the broker did not answer {api} within {}", format_duration(*.after))]
    TimedOut { api: Api, after: Duration },
    #[error("an earlier request on this connection got no whole answer")]
    OutOfStep,
    #[error("{}", foreign_advice(*.0))]
    Foreign(Foreign),
    #[error("the answer to {api} claims {size} bytes, over the limit of {limit}; is this a Kafka listener?")]
    TooLarge { api: Api, size: u32, limit: usize },
    #[error("the answer to {api} is malformed: {detail}")]
    Malformed { api: Api, detail: String },
    #[error("{api} v{version} cannot carry this request: {detail}")]
    Unencodable { api: Api, version: i16, detail: String },
    #[error("this is a KRaft controller, which serves no clients; dial a broker's listener")]
    Controller,
    #[error("the broker offers no version of {0} that kafgate knows")]
    Unsupported(Api),
    #[error("the broker answered {api} with error {} ({})", .error.code(), error_name(*.error))]
    Broker { api: Api, error: ResponseError },
    #[error("the broker wants a SASL login, by {}; [cluster.upstream.sasl] gives kafgate one", .mechanisms.join(" or "))]
    SaslRequired { mechanisms: Vec<String> },
    #[error("the broker expects no SASL login here; use its SASL listener, or remove [cluster.upstream.sasl]")]
    SaslNotExpected,
    #[error("the broker has not enabled {mechanism}; set upstream.sasl.mechanism to {}", .enabled.join(" or "))]
    MechanismNotEnabled { mechanism: &'static str, enabled: Vec<String> },
    #[error("the broker rejected the login: {reason}")]
    LoginRejected { reason: String },
    #[error("{cause}; the next attempt is in {} s, or when the secret changes", .retry_in.as_secs() + 1)]
    LoginPaused { cause: String, retry_in: Duration },
    /// A secret could not be read, or a token could not be fetched.
    #[error("cannot log in: {0}")]
    NoCredentials(String),
}

impl From<io::Error> for ClientError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        match error.kind() {
            UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe => Self::Closed,
            _ if tls_error(&error).is_some() => Self::Tls(error),
            _ => Self::Io(error),
        }
    }
}

/// An API key, shown by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Api(pub i16);

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::wire::api::name(self.0))
    }
}

/// The name by which Kafka's documents and clients know an error.
pub fn error_name(error: ResponseError) -> String {
    match error {
        ResponseError::Unknown(code) => format!("ERROR_{code}"),
        known => {
            let split = |(at, c): (usize, char)| (at > 0 && c.is_uppercase()).then_some('_').into_iter().chain([c]);
            known.to_string().char_indices().flat_map(split).collect::<String>().to_uppercase()
        }
    }
}

fn foreign_advice(protocol: Foreign) -> String {
    match protocol {
        Foreign::Tls => "the broker speaks TLS, and was sent plaintext; add [cluster.upstream.tls]".to_owned(),
        other => format!("the peer speaks {other}, not Kafka; check the host and the port"),
    }
}

/// A peer's words, made fit for one line of a log or a terminal.
pub(super) fn one_line(text: &str) -> String {
    const MAX_CHARS: usize = 500;
    text.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
