//! The synthetic brokers and clients. Their frames are encoded once, so a request costs them little but system calls.

mod broker;
mod exchange;
mod frame;
mod load;
mod node;
mod session;
mod stream;
pub mod tls;

pub use broker::start_broker;
pub use exchange::Exchange;
pub use load::{Api, KIB, Load, MIB, Mechanism, Setup, Tls};
pub use node::Node;
pub use session::{Endpoint, Session, Tally, drive, open_sessions, reconnect};
