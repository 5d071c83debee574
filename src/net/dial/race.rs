//! Connecting to the first of several addresses that answers, after RFC 8305.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::source;

/// How long an attempt runs alone before the next joins it. RFC 8305 recommends this figure.
const HEAD_START: Duration = Duration::from_millis(250);

/// An attempt that fails starts the next at once. The caller bounds the time.
pub(super) async fn connect(from: Option<IpAddr>, addrs: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if let [only] = addrs[..] {
        return source::connect(from, only).await;
    }
    let mut waiting = alternate_families(addrs).into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure: Option<io::Error> = None;
    loop {
        attempts.extend(waiting.next().map(|to| source::connect(from, to)));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            // A refusal shows that the host is there, which says more than a missing IPv6 route does.
            Ok(Some(Err(error))) if failure.is_none() || error.kind() == io::ErrorKind::ConnectionRefused => {
                failure = Some(error);
            }
            Ok(Some(Err(_))) | Err(_) => {}
            Ok(None) => return Err(failure.unwrap_or_else(|| io::Error::other("the name has no address"))),
        }
    }
}

/// Keeps the resolver's order within each family. A network that drops one family then costs one head start.
fn alternate_families(addrs: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let prefers_v6 = addrs.first().is_some_and(SocketAddr::is_ipv6);
    let (preferred, other): (Vec<_>, Vec<_>) = addrs.into_iter().partition(|addr| addr.is_ipv6() == prefers_v6);
    let mut turns: Vec<_> = preferred.into_iter().enumerate().chain(other.into_iter().enumerate()).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, addr)| addr).collect()
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    /// Bound and not listening, so it refuses, and no other test can take its port.
    fn refusing() -> TcpSocket {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        socket
    }

    #[tokio::test]
    async fn a_silent_and_a_refusing_address_are_passed_over() {
        // Once its backlog is full, a listener drops SYNs as a firewall does.
        let silent = refusing().listen(1).unwrap();
        let mut backlog = Vec::new();
        while let Ok(stream) = timeout(HEAD_START, TcpStream::connect(silent.local_addr().unwrap())).await {
            backlog.push(stream);
        }
        let (refusing, live) = (refusing(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let addrs = [silent.local_addr(), refusing.local_addr(), live.local_addr()].map(Result::unwrap);

        let stream = timeout(Duration::from_secs(30), connect(None, addrs.to_vec())).await.unwrap().unwrap();

        assert_eq!(stream.peer_addr().unwrap(), addrs[2]);
    }

    #[tokio::test]
    async fn when_all_refuse_so_does_the_dial() {
        let sockets = [refusing(), refusing()];
        let error =
            connect(None, sockets.iter().map(|socket| socket.local_addr().unwrap()).collect()).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
    }

    #[test]
    fn families_take_turns() {
        let [a, b, c, d] = ["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"].map(|text| text.parse().unwrap());
        assert_eq!(alternate_families(vec![a, b, c, d]), [a, d, b, c]);
    }
}
