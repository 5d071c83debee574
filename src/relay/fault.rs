//! Why a session cannot be relayed any further.

use bytesize::ByteSize;

use crate::metrics::CloseReason;
use crate::policy::Refusal;
use crate::routing::OtherCluster;
use crate::wire::api::{self, Api};
use crate::wire::{Foreign, WireError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the client speaks {0} where Kafka was expected; {fix}", fix = client_fix(*.0))]
    ClientSpeaks(Foreign),
    #[error("the request is malformed: {0}")]
    MalformedRequest(WireError),
    #[error("a request of {} is over limits.request_size ({})", ByteSize(*.size as u64), ByteSize(*.limit as u64))]
    RequestTooLarge { size: usize, limit: usize },
    #[error("the client sent {0}, which it was not offered and whose addresses kafgate could not rewrite")]
    VersionNotOffered(Api),
    #[error("the client sent {}, which {}", api::name(*.0), why_denied(*.0))]
    Denied(i16),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The client is sent `answer`, and then nothing.
    #[error("{refusal}")]
    LoginRefused { refusal: Refusal, answer: Vec<u8> },
    #[error("the client sent SASL, but kafgate logs in for it; turn off the client's SASL, or kafgate's login for it")]
    LoginNotWanted,
    #[error("the client sent {0} before a login; the brokers need SASL")]
    NotLogin(Api),
    #[error("kafgate cannot tell where this SASL mechanism ends; {0}")]
    LoginEndUnknown(&'static str),
    #[error("the broker speaks {0} where Kafka was expected; {fix}", fix = broker_fix(*.0))]
    BrokerSpeaks(Foreign),
    #[error("the broker's response cannot be rewritten: {0}")]
    MalformedResponse(WireError),
    #[error("the broker sent a response, with correlation id {0}, that no request awaits")]
    UnexpectedResponse(i32),
    #[error("to rewrite a response, more than limits.held_response_size ({}) would be held", ByteSize(*.0 as u64))]
    HeldResponseTooLarge(usize),
    #[error("the memory budget (limits.memory) has no room for the {} that rewriting a response needs", ByteSize(*.0 as u64))]
    NoMemory(usize),
    #[error(transparent)]
    OtherCluster(#[from] OtherCluster),
}

/// Why a frame was not judged. Which side a `Wire` error is charged to depends on the direction.
#[derive(Debug, thiserror::Error)]
pub(super) enum Stop {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl Fault {
    pub fn reason(&self) -> CloseReason {
        match self {
            Self::ClientSpeaks(_) => CloseReason::ClientNotKafka,
            Self::MalformedRequest(_) => CloseReason::ClientMalformed,
            Self::RequestTooLarge { .. } => CloseReason::RequestTooLarge,
            Self::VersionNotOffered(_) => CloseReason::UnsupportedVersion,
            Self::Denied(_) => CloseReason::ApiDenied,
            Self::Refused(refusal) | Self::LoginRefused { refusal, .. } => refusal.reason(),
            Self::LoginNotWanted | Self::NotLogin(_) | Self::LoginEndUnknown(_) => CloseReason::ClientSasl,
            Self::BrokerSpeaks(_) => CloseReason::BrokerNotKafka,
            Self::MalformedResponse(_) | Self::UnexpectedResponse(_) => CloseReason::BrokerMalformed,
            Self::HeldResponseTooLarge(_) => CloseReason::ResponseTooLarge,
            Self::NoMemory(_) => CloseReason::MemoryLimit,
            Self::OtherCluster(_) => CloseReason::WrongCluster,
        }
    }
}

fn why_denied(key: i16) -> &'static str {
    match api::DELEGATION_TOKENS.contains(&key) {
        true => "is in deny_apis, or would use one of kafgate's logins or certificates",
        false => "is in deny_apis",
    }
}

fn client_fix(spoken: Foreign) -> &'static str {
    match spoken {
        Foreign::Tls => "give kafgate a certificate in [cluster.tls], or the client a security.protocol without SSL",
        Foreign::Http => "health checks belong on admin.listen, and a load balancer must work at the TCP level",
        Foreign::Proxy => "list the load balancer in proxy_protocol_from, or stop it sending the header",
    }
}

fn broker_fix(spoken: Foreign) -> &'static str {
    match spoken {
        Foreign::Tls => "turn on [cluster.upstream.tls]",
        Foreign::Http | Foreign::Proxy => "check bootstrap, dial and the broker's advertised.listeners",
    }
}
