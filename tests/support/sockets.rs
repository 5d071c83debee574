//! What the kernel says about TCP sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use super::{Client, eventually};

/// A row of `/proc/net/tcp`.
pub struct TcpSocket {
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// Bytes that the peer has not acknowledged.
    pub unsent: usize,
    /// Bytes that the owner has not read or, for a listener, connections that it has not accepted.
    pub unread: usize,
    pub keepalive_in: Option<Duration>,
}

/// The IPv4 sockets of any process that have `addr` at either end.
pub fn sockets_of(addr: SocketAddr) -> Vec<TcpSocket> {
    let SocketAddr::V4(addr) = addr else { panic!("only IPv4 sockets are read") };
    let wanted = format!("{:08X}:{:04X}", u32::from_ne_bytes(addr.ip().octets()), addr.port());
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    table.lines().filter(|row| row.contains(&wanted)).map(parse).collect()
}

/// Waits until more has been written to `reader` than its socket takes.
pub fn await_back_pressure_from(reader: SocketAddr) {
    let is_full = |socket: &TcpSocket| socket.peer == reader && socket.unsent > 64 << 10;
    eventually("a socket is full", || sockets_of(reader).iter().any(is_full));
}

impl Client {
    pub fn addr(&self) -> SocketAddr {
        self.socket().local_addr().unwrap()
    }

    /// Waits until the other side has read all that this client wrote.
    pub fn await_being_read(&self) {
        let own = self.addr();
        let pending = |socket: &TcpSocket| if socket.local == own { socket.unsent } else { socket.unread };
        eventually("the other side reads", || sockets_of(own).iter().all(|socket| pending(socket) == 0));
    }
}

fn parse(row: &str) -> TcpSocket {
    const KEEPALIVE_TIMER: u32 = 2;
    let fields = row.split([' ', ':']).filter(|field| !field.is_empty()).skip(1).take(9);
    let fields: Vec<u32> = fields.map(|field| u32::from_str_radix(field, 16).unwrap()).collect();
    let addr = |at: usize| SocketAddr::from((Ipv4Addr::from(fields[at].to_ne_bytes()), fields[at + 1] as u16));
    let due = Duration::from_secs(fields[8].into()) / rustix::param::clock_ticks_per_second() as u32;
    let keepalive_in = (fields[7] == KEEPALIVE_TIMER).then_some(due);
    TcpSocket { local: addr(0), peer: addr(2), unsent: fields[5] as usize, unread: fields[6] as usize, keepalive_in }
}
