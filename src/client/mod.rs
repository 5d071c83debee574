//! A small Kafka client for discovery and diagnosis, and kafgate's own SASL login.

mod connection;
mod error;
mod exchange;
mod login;
pub mod partitions;
pub mod tokens;

pub use connection::{BrokerIdentity, Connection};
pub use error::{Api, ClientError};
pub use login::{Authenticator, Token, renewal_delay};
