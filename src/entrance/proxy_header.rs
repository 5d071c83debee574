//! The PROXY protocol header, in which a load balancer names its client.

use std::net::{IpAddr, SocketAddr};

use ppp::{HeaderResult, PartialResult, v1, v2};

use super::peek::peek_more;
use crate::metrics::CloseReason;
use crate::net::Arrival;
use crate::session::Ending;

/// The client that a balancer names, or `None` for the balancer's own health check.
pub(super) async fn read_proxy_header(arrival: &mut Arrival) -> Result<Option<SocketAddr>, Ending> {
    loop {
        peek_more(arrival, CloseReason::ClientProxyHeader).await?;
        let parsed = HeaderResult::parse(arrival.peeked.bytes());
        // ppp calls a v1 line with too few fields incomplete, even after its end.
        let line_has_ended = matches!(parsed, HeaderResult::V1(_)) && arrival.peeked.bytes().contains(&b'\n');
        if parsed.is_incomplete() && !line_has_ended {
            continue;
        }
        let (size, source): (usize, Option<(IpAddr, u16)>) = match parsed {
            HeaderResult::V1(Ok(header)) => match header.addresses {
                v1::Addresses::Tcp4(ends) => {
                    (header.header.len(), Some((ends.source_address.into(), ends.source_port)))
                }
                v1::Addresses::Tcp6(ends) => {
                    (header.header.len(), Some((ends.source_address.into(), ends.source_port)))
                }
                v1::Addresses::Unknown => (header.header.len(), None),
            },
            HeaderResult::V2(Ok(header)) => match (header.command, header.addresses) {
                (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => {
                    (header.len(), Some((ends.source_address.into(), ends.source_port)))
                }
                (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => {
                    (header.len(), Some((ends.source_address.into(), ends.source_port)))
                }
                _ => (header.len(), None),
            },
            _ => return Err(no_proxy_header()),
        };
        arrival.peeked.consume(size);
        return Ok(source.map(|(ip, port)| SocketAddr::new(ip.to_canonical(), port)));
    }
}

fn no_proxy_header() -> Ending {
    let detail = "this address is in proxy_protocol_from, and sent no valid PROXY protocol header; turn that on in \
                  the load balancer, or take it off the list";
    Ending::new(CloseReason::ClientProxyHeader, detail)
}
