//! kafgate's own SASL login.

mod authenticator;
mod backoff;
mod cache;
mod history;
mod https;
mod mechanism;
mod messages;
#[cfg(feature = "aws-msk-iam")]
mod msk;
#[cfg(feature = "aws-msk-iam")]
mod msk_credentials;
mod oauth;
mod scram;
mod token;

pub use authenticator::{Authenticator, renewal_delay};
pub(super) use backoff::Backoff;
pub(super) use messages::handshake;
pub use token::Token;
