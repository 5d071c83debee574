//! Connecting from one address of this machine.

use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::net::{TcpSocket, TcpStream};

use super::error::DialError;
use crate::net::sys::choose_port_at_connect;

/// Fails unless connections can be made from `ip`.
pub fn check_source(ip: IpAddr) -> Result<(), DialError> {
    match bound_to(ip) {
        Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable => Err(DialError::ForeignSource(ip)),
        // Such as a lack of descriptors, which the dial reports.
        _ => Ok(()),
    }
}

pub(super) async fn connect(source: Option<IpAddr>, to: SocketAddr) -> io::Result<TcpStream> {
    match source {
        Some(ip) => bound_to(ip)?.connect(to).await,
        None => TcpStream::connect(to).await,
    }
}

fn bound_to(ip: IpAddr) -> io::Result<TcpSocket> {
    let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    choose_port_at_connect(&socket);
    socket.bind(SocketAddr::new(ip, 0)).map(|()| socket)
}
