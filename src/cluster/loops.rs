//! Whether an address is one of kafgate's own, as far as that shows before it is dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use super::settings::Settings;
use crate::routing::{Probe, endpoints};

pub(super) fn leads_back(settings: &Settings, probe: &Probe, resolved: &[SocketAddr]) -> bool {
    let is_listener = |addr: &SocketAddr| {
        let ip = reached(addr.ip());
        let on_port = settings.listeners.iter().filter(|(listen, _)| listen.port() == addr.port());
        on_port.map(|(listen, _)| listen.ip().to_canonical()).any(|bound| {
            let takes_family = bound.is_ipv6() || ip.is_ipv4();
            bound == ip || (bound.is_unspecified() && takes_family && is_local(ip))
        })
    };
    // Behind NAT or a balancer the way back is an advertised address.
    let cluster = &settings.config;
    let endpoint = probe.expected.and_then(|node| endpoints::advertised(cluster, node));
    let mut advertised = endpoint.iter().chain([&cluster.bootstrap_endpoint]);
    let is_advertised = advertised.any(|own| own.ip().is_some() && own.0 == *probe.source.target.dialled());
    cluster.upstream.tunnel.is_none() && (is_advertised || resolved.iter().any(is_listener))
}

/// Where a connection to `ip` arrives.
fn reached(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    }
}

/// Connecting a UDP socket sends nothing, and consults the routing table. Binding alone shows nothing, as
/// `ip_nonlocal_bind` lets any address be bound.
fn is_local(ip: IpAddr) -> bool {
    // IPv4 refuses to route from an address that it does not have. IPv6 picks the destination itself, if it has it.
    let from = if ip.is_ipv4() { ip } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((from, 0)).and_then(|socket| socket.connect((ip, 9)).and(socket.local_addr()));
    source.is_ok_and(|source| source.ip() == ip)
}
