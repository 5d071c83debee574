//! From a listener to a session: binding, accepting, the PROXY header and the TLS handshake.

mod accept;
mod admission;
mod client_hello;
mod listeners;
mod peek;
mod proxy_header;

pub use accept::{Accepted, Acceptor};
pub use listeners::{BindError, Sockets, bind_all, leads_to};
