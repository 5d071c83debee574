//! Sockets, TLS and splice.

mod buffer;
pub mod dial;
mod pipe;
mod socket;
mod stream;
pub mod sys;
pub mod tls;

pub use buffer::Buffer;
pub use pipe::{MOST_PIPES, Pipe};
pub use socket::Socket;
pub use stream::Stream;
