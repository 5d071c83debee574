//! Why there is no token, with the fix.

use std::time::Duration;

use humantime::format_duration;

use crate::addr::RealAddr;
use crate::client::error::ClientError;
use crate::net::dial::DialError;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error(
        "the brokers do not let {requester} create tokens for {owner:?}; grant it the operation CreateTokens on that \
         resource, or on a prefix of it (kafka-acls --add --operation CreateTokens --user-principal)"
    )]
    NotAuthorized { requester: String, owner: String },
    #[error(
        "the certificate names {0}, which is kafgate's own user; give the client another name, or leave it out of the \
         entry"
    )]
    OwnName(String),
    #[error(
        "the brokers have tokens turned off; set the same delegation.token.secret.key on each broker and controller"
    )]
    Disabled,
    #[error(
        "the brokers take no token requests on this listener: PLAINTEXT and one-way SSL take none; use a SASL_SSL or \
         SASL_PLAINTEXT listener that has SCRAM"
    )]
    WrongListener,
    #[error(
        "the brokers cannot create a token for another user (CreateDelegationToken v3), which takes Kafka 3.3 with \
         ZooKeeper or 3.6 with KRaft; with older ones and with Redpanda, give each entry a login of its own"
    )]
    Unsupported,
    #[error(
        "a login with a token is SCRAM, and this listener has only {}; add SCRAM-SHA-512 to its \
         sasl.enabled.mechanisms",
        .0.join(" and ")
    )]
    NoScram(Vec<String>),
    #[error("the broker answered with a token for {0:?}, which was not asked for and is not used")]
    OtherOwner(String),
    #[error("the brokers' tokens last only {}; raise delegation.token.expiry.time.ms", format_duration(*.0))]
    ShortLived(Duration),
    #[error(
        "{broker} does not accept a new token ({reason}); check that it has caught up with the controller, and has \
         the controller's delegation.token.secret.key and time of day"
    )]
    NotAccepted { broker: RealAddr, reason: String },
    #[error("{cause}; the next attempt is in {} s", .retry_in.as_secs() + 1)]
    Paused { cause: String, retry_in: Duration },
    #[error("tokens for {0} principals are being created already; is the controller slow?")]
    TooManyOwners(usize),
    #[error("no broker that could create it has answered; check the brokers and their controller")]
    Unanswered,
    #[error("{0}")]
    Dial(#[from] DialError),
    #[error("{0}")]
    Client(ClientError),
}

impl TokenError {
    /// Whether kafgate may not stand for this principal, so that the tokens which it has must go too.
    pub(super) fn forbids(&self) -> bool {
        matches!(self, Self::NotAuthorized { .. } | Self::OwnName(_))
    }

    /// Whether another broker may do better.
    pub fn is_one_brokers(&self) -> bool {
        matches!(self, Self::Unanswered | Self::Dial(_) | Self::Client(_))
    }
}

impl From<ClientError> for TokenError {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::SaslNotExpected => Self::WrongListener,
            other => Self::Client(other),
        }
    }
}
