//! Certificates, keys and rustls settings of both legs.
//!
//! Neither leg resumes TLS sessions. Kafka connections are long, so it would save little, and a full handshake is
//! what checks a certificate against today's CA file, today's date and this cluster's settings.

mod authorities;
mod brokers;
mod certificate;
mod client;
mod clients;
mod contents;
mod crl;
mod der;
mod error;
mod explain;
mod flaw;
mod hosts;
mod identity;
mod jks;
mod key;
mod pkcs12;
mod proof;
mod provider;
mod records;
mod refused;
mod restated;
mod server;
mod snapshot;
mod stream;
mod strength;
mod subject;
mod trust;
mod usage;
mod watch;
mod words;

pub use certificate::expiry_of;
pub use client::ClientContext;
pub use clients::{Distrust, valid_until};
pub use contents::{StoreFormat, store_format};
pub use error::{FileTrouble, TlsFileError};
pub use explain::{Leg, explain, not_tls, tls_error};
pub use server::ServerContext;
pub use stream::TlsStream;
pub use subject::certified;
pub use words::{in_words, is_own_limit};
