//! Sockets, TLS and splice.

mod buffer;
pub mod dial;
mod socket;
mod stream;
pub mod sys;
pub mod tls;

pub use buffer::Buffer;
pub use socket::Socket;
pub use stream::Stream;
