//! The socket options of both legs.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

/// Cloud load balancers forget a flow after 240 s of silence.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const KEEPALIVE_PROBES: u32 = 4;
/// Linux takes no more.
const MOST_PROBES: u64 = 127;

/// Sets TCP_NODELAY, and keepalive so that an idle peer's death is noticed within `dead_peer_timeout`.
pub fn set_options(tcp: &TcpStream, dead_peer_timeout: Duration) -> io::Result<()> {
    let (silence, interval, probes) = keepalive_times(dead_peer_timeout);
    tcp.set_nodelay(true)?;
    SockRef::from(tcp)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(silence).with_interval(interval).with_retries(probes))
}

/// The silence before the first probe, the time between probes, and their number.
fn keepalive_times(dead_peer_timeout: Duration) -> (Duration, Duration, u32) {
    let second = Duration::from_secs(1);
    let silence = (dead_peer_timeout / 3).clamp(second, LONGEST_SILENCE);
    let rest = dead_peer_timeout.saturating_sub(silence);
    let interval = (rest / KEEPALIVE_PROBES).clamp(second, LONGEST_SILENCE).as_secs();
    let interval = interval.max(rest.as_secs().div_ceil(MOST_PROBES));
    (silence, Duration::from_secs(interval), (rest.as_secs() / interval).max(1) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keepalive_gives_up_in_the_last_sixth_of_any_dead_peer_timeout() {
        for timeout in (24..=8 * 3600).map(Duration::from_secs) {
            let (silence, interval, probes) = keepalive_times(timeout);
            assert!((timeout * 5 / 6..=timeout).contains(&(silence + interval * probes)), "{timeout:?}");
            assert!(u64::from(probes) <= MOST_PROBES, "{timeout:?}");
        }
    }
}
