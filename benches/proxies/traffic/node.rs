//! Where the brokers are.

use std::net::{Ipv4Addr, SocketAddr};

use super::load::{Setup, Tls};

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

    /// A setup for each of a broker's listeners.
    pub const LISTENERS: [Setup; 3] =
        [Setup::PLAIN, Setup { tls: Tls::Both, ..Setup::PLAIN }, Setup { tls: Tls::Both, mlkem: true, ..Setup::PLAIN }];

    /// Longer as text than a proxy's address, so that rewriting changes a frame's length.
    pub fn ip(self) -> Ipv4Addr {
        Ipv4Addr::new(10, 9, 1, 110 + self as u8)
    }

    /// The listener that a proxy with this setup dials.
    pub fn real_addr(self, setup: Setup) -> SocketAddr {
        let port = match (setup.tls, setup.mlkem) {
            (Tls::Off | Tls::Clients, _) => 9092,
            (Tls::Both, false) => 9093,
            (Tls::Both, true) => 9094,
        };
        (self.ip(), port).into()
    }
}
