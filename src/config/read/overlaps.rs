//! Listeners that could not both be bound, and brokers' addresses that lead back to kafgate.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::cluster::Draft;
use super::table::Table;
use crate::addr::{HostPort, PortRange, bracketed};
use crate::config::keys::cluster::{self as key, broker};
use crate::config::keys::{self, Key};
use crate::config::place::Place;
use crate::config::{Admin, BrokerPorts, Cluster};

/// Ports that something binds.
struct Claim<'a> {
    ip: IpAddr,
    ports: PortRange,
    owner: String,
    table: &'a Table<'a>,
    key: &'static Key,
    kind: Kind<'a>,
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Exclusive,
    /// Other clusters that route by SNI may share it.
    SniPort(&'a Cluster),
    /// The cluster's own pins may take ports out of it.
    Range(&'a Cluster),
    Pin(&'a Cluster),
}

pub fn check<'a>(drafts: &[&'a Draft<'a>], admin: Option<(&Admin, &'a Table<'a>)>) {
    let mut claims: Vec<Claim> = drafts.iter().flat_map(|draft| claims_of(draft)).collect();
    claims.extend(admin.map(|(admin, table)| {
        Claim::of_listener(admin.listen, "the admin listener".to_owned(), table, keys::admin::listen)
    }));
    claims.retain(|claim| claim.ports.first != 0);
    for (index, claim) in claims.iter().enumerate() {
        if let Some(earlier) =
            claims[..index].iter().find(|earlier| earlier.overlaps(claim) && !earlier.yields_to(claim))
        {
            report(earlier, claim);
        }
    }
    for draft in drafts.iter().filter(|draft| draft.cluster.upstream.tunnel.is_none()) {
        let seeds = draft.seeds.iter().map(|(seed, place)| (draft.cluster.upstream.target(seed), *place));
        let pins = draft.cluster.pins.iter().zip(&draft.pin_tables);
        let pinned = pins.filter_map(|(pin, table)| Some((pin.upstream.clone()?.0, table.place(broker::upstream))));
        for (target, place) in seeds.chain(pinned) {
            check_loop(&target, place, &claims);
        }
    }
}

fn claims_of<'a>(draft: &'a Draft<'a>) -> Vec<Claim<'a>> {
    let Draft { cluster, table, .. } = draft;
    let of_cluster = if table.has(key::name) { format!(" of cluster {}", cluster.name) } else { String::new() };
    let mut claims = vec![Claim {
        kind: if cluster.broker_ports == BrokerPorts::Sni { Kind::SniPort(cluster) } else { Kind::Exclusive },
        ..Claim::of_listener(cluster.listen.0, format!("the bootstrap port{of_cluster}"), table, key::listen)
    }];
    if let BrokerPorts::Range { bound, .. } = cluster.broker_ports {
        let listener =
            Claim::of_listener(cluster.listen.0, format!("the range of broker ports{of_cluster}"), table, key::listen);
        claims.push(Claim { ports: bound, key: key::broker_ports, kind: Kind::Range(cluster), ..listener });
    }
    claims.extend(cluster.pins.iter().zip(&draft.pin_tables).filter_map(|(pin, table)| {
        let owner = format!("the pin of broker {}{of_cluster}", pin.id);
        Some(Claim {
            kind: Kind::Pin(cluster),
            ..Claim::of_listener(pin.listen.as_ref()?.0, owner, table, broker::listen)
        })
    }));
    claims
}

fn report(earlier: &Claim, later: &Claim) {
    let is_same_socket = earlier.ip == later.ip;
    if let (Kind::SniPort(first), Kind::SniPort(second), true) = (earlier.kind, later.kind, is_same_socket) {
        if first.proxy_protocol_from != second.proxy_protocol_from {
            let problem = format!(
                "clusters {} and {} share a port, but differ in `proxy_protocol_from`",
                first.name, second.name
            );
            later.table.fault(
                key::proxy_protocol_from,
                problem,
                "give both the same list: a PROXY header comes before the name that picks the cluster",
            );
        }
        return;
    }
    // Point at something that the user wrote, if there is a choice.
    let (blamed, other) =
        if !later.table.has(later.key) && earlier.table.has(earlier.key) { (earlier, later) } else { (later, earlier) };
    let mut fix = format!("give {} other ports, or another IP address", blamed.table.name(blamed.key));
    if !is_same_socket {
        fix += "; a wildcard takes its ports on every address";
    }
    blamed.table.fault(blamed.key, format!("{} overlaps {}", blamed.describe(), other.describe()), fix);
}

fn check_loop(target: &HostPort, place: &Place, claims: &[Claim]) {
    let is_localhost = target.host.trim_end_matches('.') == "localhost";
    let Some(ip) = target.ip().or(is_localhost.then_some(Ipv4Addr::LOCALHOST.into())) else { return };
    let ip = ip.to_canonical();
    let takes = |claim: &&Claim| {
        claim.ports.ports().contains(&target.port) && (claim.ip == ip || (ip.is_loopback() && covers(claim.ip, ip)))
    };
    if let Some(claim) = claims.iter().find(takes) {
        let example = if claim.key != key::broker_ports && target.port == 9092 { ", such as 19092" } else { "" };
        claim.table.findings.add_rule(
            place,
            format!("{target} is not a broker but kafgate itself: {}", claim.describe()),
            format!(
                "name a broker; if one is at that address, move {} to another port{example}",
                claim.table.name(claim.key)
            ),
        );
    }
}

/// Whether binding `wide` takes the port on `ip` too. `[::]` takes IPv4 as well.
fn covers(wide: IpAddr, ip: IpAddr) -> bool {
    wide == ip || (wide.is_unspecified() && (wide.is_ipv6() || ip.is_ipv4()))
}

impl<'a> Claim<'a> {
    fn of_listener(addr: SocketAddr, owner: String, table: &'a Table<'a>, key: &'static Key) -> Self {
        let ports = PortRange { first: addr.port(), last: addr.port() };
        Self { ip: addr.ip(), ports, owner, table, key, kind: Kind::Exclusive }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.ports.first <= other.ports.last
            && other.ports.first <= self.ports.last
            && (covers(self.ip, other.ip) || covers(other.ip, self.ip))
    }

    fn yields_to(&self, other: &Self) -> bool {
        matches!((self.kind, other.kind), (Kind::Range(own), Kind::Pin(of)) if std::ptr::eq(own, of))
    }

    fn describe(&self) -> String {
        let host = bracketed(&self.ip.to_string());
        let default = if self.table.has(self.key) { "" } else { ", the default" };
        format!("{} ({host}:{}{default})", self.owner, self.ports)
    }
}
