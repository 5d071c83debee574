//! From a listener to a session: binding, accepting, the PROXY header and the TLS handshake.

mod accept;
mod admission;
mod client_hello;
mod hosts;
mod listeners;
mod peek;
mod proxy_header;
mod session_limit;

pub use accept::Acceptor;
pub use hosts::advertised_hosts;
pub use listeners::{BindError, Sockets, bind_all, leads_to};
pub use proxy_header::{has_proxy_header, read_proxy_header};
pub use session_limit::{probe_connections, probes_of, session_limit};
