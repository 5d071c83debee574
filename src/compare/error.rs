//! Why a comparison could not be made.

use kafka_protocol::ResponseError;

use crate::addr::{NodeId, RealAddr};
use crate::client::ClientError;
use crate::client::partitions::error_name;
use crate::net::dial::DialError;
use crate::net::tls::TlsFileError;
use crate::process::StartError;

const SEE_DOCTOR: &str = "`kafgate doctor` with the same flags says why, and how to fix it";

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    TlsFile(#[from] TlsFileError),
    #[error("no seed answered: {}\n{SEE_DOCTOR}", .0.brief())]
    NoSeed(Failure),
    #[error("broker {node} at {addr} must be reachable, to see what it really stores: {}\n{SEE_DOCTOR}", .cause.brief())]
    Unreachable { node: NodeId, addr: RealAddr, cause: Failure },
    #[error("the brokers themselves share the address {0}, so none can be reached for certain\n{SEE_DOCTOR}")]
    SharedAddress(RealAddr),
    #[error("cannot {action}: {cause}{}", .cause.hint())]
    Step { action: &'static str, cause: Failure },
    #[error("cannot start the proxy: {0}")]
    Proxy(#[from] StartError),
    #[error("the proxy found no route to broker {0}\n{SEE_DOCTOR}")]
    NoRoute(NodeId),
    #[error("interrupted")]
    Interrupted,
}

/// Of one connection or request.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Dial(#[from] DialError),
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("the broker answered {}", error_name(*.0))]
    Refused(#[from] ResponseError),
    #[error("the broker answered {} ({message})", error_name(*.error))]
    Explained { error: ResponseError, message: String },
}

impl Failure {
    pub(super) fn code(&self) -> Option<ResponseError> {
        match self {
            Self::Refused(error) | Self::Explained { error, .. } | Self::Client(ClientError::Broker { error, .. }) => {
                Some(*error)
            }
            Self::Dial(_) | Self::Client(_) => None,
        }
    }

    /// As the table counts it.
    pub(super) fn name(&self) -> String {
        match (self.code(), self) {
            (Some(error), _) => error_name(error),
            (None, Self::Client(ClientError::TimedOut { .. })) => "TIMED_OUT".to_owned(),
            (None, _) => "DISCONNECTED".to_owned(),
        }
    }

    /// Without the advice that follows a semicolon, which is about the proxy's settings.
    fn brief(&self) -> String {
        self.to_string().split("; ").next().unwrap_or_default().to_owned()
    }

    fn hint(&self) -> String {
        use ResponseError::{
            ClusterAuthorizationFailed, GroupAuthorizationFailed, PolicyViolation, TopicAuthorizationFailed,
        };
        match self.code() {
            Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed) => format!(
                "\nthis user needs Create, Write, Read and Delete on topics, and Read and Delete on groups, whose names start with {}",
                super::PREFIX
            ),
            Some(PolicyViolation) => String::new(),
            _ => format!("\n{SEE_DOCTOR}"),
        }
    }
}
