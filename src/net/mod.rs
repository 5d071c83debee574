//! Sockets, TLS and splice.

mod arrival;
mod buffer;
mod descriptors;
pub mod dial;
mod options;
mod pipe;
mod stream;
pub mod sys;
pub mod tls;

pub use arrival::Arrival;
pub use buffer::Buffer;
pub use descriptors::is_among_last;
pub use options::set_options;
pub use pipe::{MOST_PIPES, Pipe};
pub use stream::Stream;
