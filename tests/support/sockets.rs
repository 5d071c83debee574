//! What the kernel says about a TCP socket of any process, so that tests wait for full or empty queues.

use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::{Client, eventually};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const KEEPALIVE_TIMER: u8 = 2;

#[derive(Default)]
pub struct TcpState {
    /// Bytes that the peer has not acknowledged.
    pub unsent: u32,
    /// Bytes that the owner has not read or, for a listener, connections that it has not accepted.
    pub unread: u32,
    pub keepalive_in: Option<Duration>,
}

/// Looks up one IPv4 socket, as `ss` does; `/proc/net/tcp` would walk them all. For a `peer` that is not connected,
/// this is the listener, or the default if there is none.
pub fn tcp_state(local: SocketAddr, peer: SocketAddr) -> TcpState {
    let (SocketAddr::V4(local), SocketAddr::V4(peer)) = (local, peer) else { panic!("only IPv4 sockets are read") };
    // A `nlmsghdr` and an `inet_diag_req_v2`.
    let request: [&[u8]; 13] = [
        &72_u32.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &[0xff; 4],
        &local.port().to_be_bytes(),
        &peer.port().to_be_bytes(),
        &local.ip().octets(),
        &[0; 12],
        &peer.ip().octets(),
        &[0; 16],
        &[0xff; 8],
    ];
    let mut kernel =
        Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into())).unwrap();
    kernel.send(&request.concat()).unwrap();
    let mut reply = [0; 1024];
    assert!(kernel.read(&mut reply).unwrap() > 0);
    if reply[4..6] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        return TcpState::default();
    }
    let word = |at: usize| u32::from_ne_bytes(reply[at..at + 4].try_into().unwrap());
    let keepalive_in = (reply[18] == KEEPALIVE_TIMER).then(|| Duration::from_millis(word(68).into()));
    TcpState { unread: word(72), unsent: word(76), keepalive_in }
}

/// Waits until `writer` has written more than the socket of `reader` takes.
pub fn await_back_pressure(writer: SocketAddr, reader: SocketAddr) {
    eventually("a socket is full", || tcp_state(writer, reader).unsent > 64 << 10);
}

/// Waits until the other side has read all that was written to `socket`.
pub fn await_being_read(socket: &TcpStream) {
    let (own, other) = (socket.local_addr().unwrap(), socket.peer_addr().unwrap());
    // Loopback delivers within the write, unless the window is closed, and then some bytes are unread.
    eventually("the other side reads", || tcp_state(other, own).unread == 0);
}

impl Client {
    pub fn addr(&self) -> SocketAddr {
        self.socket().local_addr().unwrap()
    }

    pub fn await_back_pressure(&self) {
        await_back_pressure(self.socket().peer_addr().unwrap(), self.addr());
    }

    pub fn await_being_read(&self) {
        await_being_read(self.socket());
    }
}
