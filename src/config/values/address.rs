//! Addresses, as people type them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{Parsed, bad, port};
use crate::addr::{HostPort, RealAddr};

pub const KAFKA_PORT: u16 = 9092;

/// An address taken apart, with its host not yet checked.
pub struct Parts {
    /// In lower case.
    pub scheme: Option<String>,
    /// In lower case, without brackets; it may be empty.
    pub host: String,
    pub port: Option<String>,
}

impl Parts {
    pub fn of(text: &str) -> Parsed<Self> {
        if text.contains('@') {
            return Err(bad(
                "holds a user name or a password",
                "remove the part up to the @; credentials have settings of their own",
            ));
        }
        let text = text.to_ascii_lowercase();
        let (scheme, rest) =
            text.split_once("://").map_or((None, text.as_str()), |(scheme, rest)| (Some(scheme.trim()), rest));
        let rest = rest.trim().trim_end_matches('/');
        let (host, port) = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, after)) if host.parse::<Ipv6Addr>().is_ok() => match after.trim().strip_prefix(':') {
                Some(port) => (host, Some(port)),
                None if after.is_empty() => (host, None),
                None => {
                    return Err(bad("has text after its IPv6 address", "write [ADDRESS]:PORT, such as \"[::1]:9092\""));
                }
            },
            _ if rest.matches(':').count() > 1 => {
                return Err(bad(
                    "has more than one colon",
                    "put an IPv6 address in brackets, such as \"[::1]:9092\", and a comma between the addresses of a list",
                ));
            }
            _ => rest.split_once(':').map_or((rest, None), |(host, port)| (host, Some(port))),
        };
        Ok(Self {
            scheme: scheme.map(str::to_owned),
            host: HostPort::new(host.trim(), 0).host,
            port: port.map(|port| port.trim().to_owned()),
        })
    }

    /// The scheme may be any listener's name, as for Kafka's own clients, but not that of a web address.
    pub fn of_kafka(text: &str) -> Parsed<Self> {
        let parts = Self::of(text)?;
        let is_listener_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-+".contains(c));
        match parts.scheme.as_deref() {
            Some("http" | "https") => {
                Err(bad("is a web address", "write the HOST:PORT of a Kafka listener, with no http://"))
            }
            Some(name) if !is_listener_name(name) => {
                Err(bad("has a prefix that is no listener's name", "write HOST:PORT"))
            }
            _ => Ok(parts),
        }
    }

    pub fn port(&self) -> Parsed<Option<u16>> {
        self.port.as_deref().map(port).transpose()
    }
}

/// Whether a prefix such as `SASL_SSL://` says that the address speaks TLS; `None` if it says nothing.
pub fn claims_tls(text: &str) -> Option<bool> {
    match Parts::of(text).ok()?.scheme?.as_str() {
        "ssl" | "sasl_ssl" => Some(true),
        "plaintext" | "sasl_plaintext" => Some(false),
        _ => None,
    }
}

/// Accepts an IP address, or a name that could be in DNS.
pub fn check_host(host: &str) -> Parsed<()> {
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    if host.parse::<IpAddr>().is_ok() {
        Ok(())
    } else if host.is_empty() {
        Err(bad("has no host", "write HOST:PORT, such as \"kafka.example.com:9092\""))
    } else if name.chars().all(|c| c.is_ascii_digit() || c == '.') {
        Err(bad(
            "is neither a name nor an IP address",
            "write four numbers up to 255 with no leading zeros, such as \"10.0.0.5\", or a name",
        ))
    } else if name.len() > 253 || !name.split('.').all(is_label) {
        Err(bad(
            "has a host that is not a valid name",
            "a name has ASCII letters, digits and hyphens, in parts of up to 63 with dots between",
        ))
    } else {
        Ok(())
    }
}

fn is_wildcard(host: &str) -> bool {
    host == "*" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_unspecified())
}

/// A seed, or the `upstream` of a pin.
pub fn broker(text: &str) -> Parsed<RealAddr> {
    let parts = Parts::of_kafka(text)?;
    if is_wildcard(&parts.host) {
        return Err(bad(
            "is a wildcard, which cannot be dialled",
            "write a name or an IP address at which the broker is reached",
        ));
    }
    check_host(&parts.host)?;
    Ok(RealAddr(HostPort::new(&parts.host, parts.port()?.unwrap_or(KAFKA_PORT))))
}

/// An address to bind, of which either part may be left to a default.
#[derive(Clone, Copy, Default)]
pub struct Listen {
    pub ip: Option<IpAddr>,
    pub port: Option<u16>,
}

impl Listen {
    pub fn or(self, default: SocketAddr) -> SocketAddr {
        SocketAddr::new(self.ip.unwrap_or(default.ip()), self.port.unwrap_or(default.port()))
    }
}

pub fn listen(text: &str) -> Parsed<Listen> {
    let any_port = |text: &str| if text == "0" { Ok(0) } else { port(text) };
    if text.chars().all(|c| c.is_ascii_digit()) {
        let port = any_port(text)
            .map_err(|_| bad("is not an address to listen on", "write IP:PORT, such as \"10.0.0.5:9092\""))?;
        return Ok(Listen { ip: None, port: Some(port) });
    }
    let parts = Parts::of_kafka(text)?;
    let ip = match parts.host.as_str() {
        "" | "*" => Ipv4Addr::UNSPECIFIED.into(),
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        host => host.parse::<IpAddr>().map_err(|_| {
            bad("is not an IP address", "write an address of this machine, such as \"10.0.0.5:9092\" or \"0.0.0.0:9092\"; a name belongs in `advertise`")
        })?,
    };
    Ok(Listen { ip: Some(ip.to_canonical()), port: parts.port.as_deref().map(any_port).transpose()? })
}

/// What clients are told. The host may hold `{id}`.
#[derive(Clone)]
pub struct Advertise {
    pub host: String,
    pub port: Option<u16>,
}

pub fn advertise(text: &str) -> Parsed<Advertise> {
    let parts = Parts::of_kafka(text)?;
    if is_wildcard(&parts.host.replace("{id}", "0")) {
        return Err(bad(
            "is a wildcard, which no client can dial",
            "write the name or IP address at which clients reach kafgate",
        ));
    }
    let sample = parts.host.replacen("{id}", "1", 1);
    if sample.contains(['{', '}', '$']) {
        return Err(bad(
            "has a placeholder that kafgate cannot fill",
            "the only one is {id}, at most once, as in \"kafka-{id}.example.com\"",
        ));
    }
    check_host(&sample)?;
    Ok(Advertise { port: parts.port()?, host: parts.host })
}
