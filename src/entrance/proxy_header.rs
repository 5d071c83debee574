//! The PROXY protocol header, in which a load balancer names its client.

use std::net::SocketAddr;

use ppp::{HeaderResult, PartialResult, v1, v2};

use super::peek::{first_bytes, peek_more};
use crate::metrics::CloseReason;
use crate::net::Arrival;
use crate::session::Ending;
use crate::wire::Foreign;

/// Of version 1, by its specification.
const LONGEST_LINE: usize = 107;

/// For a port on which the header is optional.
pub async fn has_proxy_header(arrival: &mut Arrival) -> Result<bool, Ending> {
    Ok(Foreign::recognise(first_bytes(arrival, CloseReason::ClientProxyHeader).await?) == Some(Foreign::Proxy))
}

/// The client that a balancer names, or `None` for a connection of its own, such as a health check.
pub async fn read_proxy_header(arrival: &mut Arrival) -> Result<Option<SocketAddr>, Ending> {
    first_bytes(arrival, CloseReason::ClientProxyHeader).await?;
    loop {
        let parsed = HeaderResult::parse(arrival.peeked.bytes());
        // ppp judges a v1 line that has not ended by its fields so far, and one with too few as incomplete.
        let is_line = arrival.peeked.bytes().starts_with(b"PROXY ");
        let awaits_end = arrival.peeked.len() < LONGEST_LINE && !arrival.peeked.bytes().contains(&b'\n');
        if (is_line && awaits_end) || (!is_line && parsed.is_incomplete()) {
            peek_more(arrival, CloseReason::ClientProxyHeader).await?;
            continue;
        }
        let (size, client) = client_in(&parsed).ok_or_else(no_proxy_header)?;
        arrival.peeked.consume(size);
        return Ok(client.map(|client| SocketAddr::new(client.ip().to_canonical(), client.port())));
    }
}

/// After the length of the header.
fn client_in(parsed: &HeaderResult<'_>) -> Option<(usize, Option<SocketAddr>)> {
    let of_v4 = |ends: v2::IPv4| Some((ends.source_address, ends.source_port).into());
    let of_v6 = |ends: v2::IPv6| Some((ends.source_address, ends.source_port).into());
    Some(match parsed {
        HeaderResult::V1(Ok(v1::Header { header, addresses })) => match *addresses {
            v1::Addresses::Tcp4(ends) => (header.len(), of_v4(ends)),
            v1::Addresses::Tcp6(ends) => (header.len(), of_v6(ends)),
            v1::Addresses::Unknown => (header.len(), None),
        },
        HeaderResult::V2(Ok(header)) => match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => (header.len(), of_v4(ends)),
            (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => (header.len(), of_v6(ends)),
            _ => (header.len(), None),
        },
        _ => return None,
    })
}

fn no_proxy_header() -> Ending {
    let detail = "this address is in proxy_protocol_from, and sent no valid PROXY protocol header; turn that on in \
                  the load balancer, or take it off the list";
    Ending::new(CloseReason::ClientProxyHeader, detail)
}
