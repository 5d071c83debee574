//! The name that a broker gives a connection in its log: its own address, kafgate's, and up to two numbers.
//!
//! Kafka 4 writes `10.1.0.7:9092-10.0.0.5:57818-0-12`, and earlier versions have one number or none. IPv6 addresses have
//! no brackets.

use std::net::{IpAddr, SocketAddr};

/// An IPv6 address with a zone and a port is shorter.
const LONGEST_ADDRESS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ConnectionName {
    broker: SocketAddr,
    source: SocketAddr,
}

impl ConnectionName {
    /// The first in `text`, which may be a whole line of the log.
    pub fn find_in(text: &str) -> Option<Self> {
        text.split(|c: char| !c.is_ascii_alphanumeric() && !".:%-_".contains(c)).find_map(|word| {
            let (broker, rest) = split_address(word.trim_end_matches(['.', ':']))?;
            Some(Self { broker, source: split_address(rest)?.0 })
        })
    }

    pub fn of(broker: SocketAddr, source: SocketAddr) -> Self {
        let [broker, source] = [broker, source].map(|addr| SocketAddr::new(addr.ip().to_canonical(), addr.port()));
        Self { broker, source }
    }
}

/// The address at the start, and what follows its dash. A zone, as in `%br-lan`, may have dashes too.
fn split_address(text: &str) -> Option<(SocketAddr, &str)> {
    let ends = text.match_indices('-').map(|(at, _)| at).chain([text.len()]);
    ends.take_while(|&end| end <= LONGEST_ADDRESS).find_map(|end| {
        let (host, port) = text[..end].rsplit_once(':')?;
        let ip: IpAddr = host.split('%').next()?.parse().ok()?;
        Some((SocketAddr::new(ip.to_canonical(), port.parse().ok()?), text.get(end + 1..).unwrap_or_default()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_versions_form_is_found_wherever_it_stands() {
        let name = |broker: &str, source: &str| ConnectionName::of(broker.parse().unwrap(), source.parse().unwrap());
        for text in [
            "10.1.0.7:9092-10.0.0.5:57818",
            "10.1.0.7:9092-10.0.0.5:57818-12",
            " 10.1.0.7:9092-10.0.0.5:57818-0-12.",
            "Failed authentication with /10.0.0.5 (channelId=10.1.0.7:9092-10.0.0.5:57818-0-12) (SSL handshake failed)",
            "from connection 10.1.0.7:9092-10.0.0.5:57818-3;totalTime:0.4",
        ] {
            assert_eq!(ConnectionName::find_in(text), Some(name("10.1.0.7:9092", "[::ffff:10.0.0.5]:57818")), "{text}");
        }
        for text in ["fe80:0:0:0:0:0:0:7:9092-fe80:0:0:0:0:0:0:5:57818-0-12", "fe80::7%br-1:9092-fe80::5%2:57818-1"] {
            assert_eq!(ConnectionName::find_in(text), Some(name("[fe80::7]:9092", "[fe80::5%2]:57818")), "{text}");
        }
        for text in ["", "-", "10.1.0.7:9092", "10.1.0.7:9092-", "10.1.0.7:9092-10.0.0.5", "é-é:1", "orders-1-2"] {
            assert_eq!(ConnectionName::find_in(text), None, "{text}");
        }
    }
}
