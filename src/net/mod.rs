//! Sockets, TLS and splice.

pub mod dial;
pub mod tls;
