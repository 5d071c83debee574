//! The synthetic brokers and clients. Their frames are encoded once, so a request costs them little but system calls.

mod broker;
mod exchange;
mod frame;
mod load;
mod session;

use std::net::{Ipv4Addr, SocketAddr};

pub use broker::start_broker;
pub use exchange::Exchange;
pub use load::{Api, KIB, Load, MIB};
pub use session::{Endpoint, Session, Tally, drive, open_sessions, tls_connector};

/// The two brokers, by node id.
#[derive(Clone, Copy)]
pub enum Node {
    /// Serves what is measured.
    Foreground = 1,
    /// Serves bulk sessions beside a measured one, on a thread that never delays it.
    Background = 2,
}

impl Node {
    pub const ALL: [Self; 2] = [Self::Foreground, Self::Background];

    /// Longer as text than a proxy's address, so that rewriting changes a frame's length.
    pub fn real_addr(self) -> SocketAddr {
        (Ipv4Addr::new(127, 0, 1, 10 + self as u8), 9092).into()
    }
}
