//! Reads ahead on a connection that has not been let in yet.

use crate::metrics::CloseReason;
use crate::net::Arrival;
use crate::session::Ending;

/// A PROXY header may be 64 KiB, and a ClientHello with post-quantum keys is about two.
const LONGEST_PEEK: usize = 66 << 10;

/// Enough to tell one protocol from another.
pub(super) async fn first_bytes(arrival: &mut Arrival, reason: CloseReason) -> Result<[u8; 4], Ending> {
    loop {
        match arrival.peeked.bytes().first_chunk() {
            Some(first) => return Ok(*first),
            None => peek_more(arrival, reason).await?,
        }
    }
}

pub(super) async fn peek_more(arrival: &mut Arrival, reason: CloseReason) -> Result<(), Ending> {
    if arrival.peeked.len() >= LONGEST_PEEK {
        return Err(Ending::new(reason, "the handshake is too long"));
    }
    match arrival.peek_more().await {
        Ok(()) => Ok(()),
        Err(_) if arrival.peeked.is_empty() => Err(CloseReason::Probe.into()),
        Err(_) => Err(Ending::new(reason, "the client left in the middle of its handshake")),
    }
}
