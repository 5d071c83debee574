//! The ports to open, and the firewall rules that are needed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::{columns, section, with_commas};
use crate::addr::{HostPort, PortRange};
use crate::config::{BrokerPorts, Cluster, Credentials, Mode};
use crate::routing::{Probed, Snapshot, endpoints};

/// TCP ports, by host.
#[derive(Default, PartialEq)]
struct Openings(BTreeMap<String, BTreeSet<u16>>);

/// All that the config binds, which leaves room for brokers to come.
pub fn ports_to_open(cluster: &Cluster) -> String {
    let bound: Openings = endpoints::listeners(cluster).into_iter().map(|(listen, _)| listen.0.into()).collect();
    let mut outside = Openings::from_iter([cluster.bootstrap_endpoint.0.clone()]);
    outside.extend(cluster.pins.iter().filter_map(|pin| Some(pin.advertise.clone()?.0)));
    let ports = match cluster.broker_ports {
        _ if cluster.mode != Mode::PerBroker => None,
        BrokerPorts::Range { advertised, .. } => Some(advertised.ports()),
        BrokerPorts::Sni => Some(cluster.bootstrap_endpoint.port..=cluster.bootstrap_endpoint.port),
        BrokerPorts::None => None,
    };
    outside.extend(ports.into_iter().flatten().map(|port| HostPort { host: cluster.advertise.0.clone(), port }));

    let mut lines: Vec<String> =
        outside.rules().into_iter().map(|(hosts, ports)| format!("{ports} on {hosts}")).collect();
    if outside != bound {
        lines.extend(bound.rules().into_iter().map(|(hosts, ports)| format!("kafgate binds {ports} on {hosts}")));
    }
    section("Ports to open (TCP):", lines)
}

/// For the brokers that there are now.
pub fn fewest_rules(cluster: &Cluster, routes: &Snapshot) -> String {
    let sources = match (cluster.allow.is_empty(), cluster.proxy_protocol_from.is_empty()) {
        (true, _) => "clients".to_owned(),
        (false, true) => networks(&cluster.allow),
        (false, false) => networks(&[cluster.allow.as_slice(), &cluster.proxy_protocol_from].concat()),
    };
    let rows = |direction: &str, from: &str, openings: Openings| -> Vec<Vec<String>> {
        let row = |(hosts, ports)| vec![direction.to_owned(), from.to_owned(), hosts, ports];
        openings.rules().into_iter().map(row).collect()
    };
    let mut rules = rows("inbound", &sources, inbound(cluster, routes));
    rules.extend(rows("outbound", "kafgate", outbound(cluster, routes)));
    let own: Vec<_> = cluster.clients.entries.iter().filter_map(|entry| Some(entry.upstream.source?.into())).collect();
    if !own.is_empty() {
        rules.extend(rows("outbound", &networks(&own), outbound(cluster, routes)));
    }
    let mut lines = vec![columns(&["DIRECTION", "FROM", "TO", "TCP PORTS"], rules)];
    if let Some(Credentials::OauthClient { token_url, .. }) =
        cluster.upstream.sasl.as_ref().map(|login| &login.credentials)
    {
        let origin: Vec<&str> = token_url.split(['/', '?']).take(3).collect();
        lines.push(format!("kafgate must also reach {} for its tokens.", origin.join("/")));
    }
    section("The fewest firewall rules for today's brokers:", lines)
}

fn inbound(cluster: &Cluster, routes: &Snapshot) -> Openings {
    let mut openings = Openings::from_iter([cluster.bootstrap_endpoint.0.clone()]);
    let mut in_range = BTreeSet::new();
    for (node, endpoint) in routes.brokers.iter().filter_map(|(&id, broker)| Some((id, broker.endpoint.clone()?))) {
        if cluster.mode != Mode::PerBroker || cluster.pin(node).is_some_and(|pin| pin.advertise.is_some()) {
            openings.extend([endpoint.0]);
        } else {
            in_range.insert(endpoint.port);
        }
    }
    // The ports between two brokers' are kafgate's too, so one rule may span them.
    if let Some((&first, &last)) = in_range.first().zip(in_range.last()) {
        openings.extend((first..=last).map(|port| HostPort { host: cluster.advertise.0.clone(), port }));
    }
    openings
}

fn outbound(cluster: &Cluster, routes: &Snapshot) -> Openings {
    if let Some(tunnel) = &cluster.upstream.tunnel {
        return Openings::from_iter([tunnel.addr.clone()]);
    }
    let addresses = |probed: &Probed| match &probed.resolved[..] {
        [] => vec![probed.target.dialled().clone()],
        resolved => resolved.iter().copied().map(HostPort::from).collect(),
    };
    routes.addresses().flat_map(addresses).collect()
}

impl Openings {
    /// Hosts with the same ports share a rule.
    fn rules(&self) -> Vec<(String, String)> {
        let mut by_ports: BTreeMap<&BTreeSet<u16>, Vec<&str>> = BTreeMap::new();
        for (host, ports) in &self.0 {
            by_ports.entry(ports).or_default().push(host);
        }
        by_ports.into_iter().map(|(ports, hosts)| (host_list(&hosts), with_commas(runs(ports)))).collect()
    }
}

impl Extend<HostPort> for Openings {
    fn extend<T: IntoIterator<Item = HostPort>>(&mut self, addresses: T) {
        for HostPort { host, port } in addresses {
            self.0.entry(host).or_default().insert(port);
        }
    }
}

impl FromIterator<HostPort> for Openings {
    fn from_iter<T: IntoIterator<Item = HostPort>>(addresses: T) -> Self {
        let mut openings = Self::default();
        openings.extend(addresses);
        openings
    }
}

fn runs(ports: &BTreeSet<u16>) -> Vec<PortRange> {
    let ports: Vec<u16> = ports.iter().copied().collect();
    ports.chunk_by(|a, b| a + 1 == *b).map(|run| PortRange { first: run[0], last: run[run.len() - 1] }).collect()
}

fn host_list(hosts: &[&str]) -> String {
    let ips: Vec<IpNet> = hosts.iter().filter_map(|host| host.parse::<IpAddr>().ok()).map(IpNet::from).collect();
    let names = hosts.iter().filter(|host| host.parse::<IpAddr>().is_err()).map(|name| name.escape_debug().to_string());
    with_commas((!ips.is_empty()).then(|| networks(&ips)).into_iter().chain(names))
}

/// Merged only where the larger network holds no further address. One or two addresses read better as they are.
fn networks(networks: &[IpNet]) -> String {
    let show = |net: IpNet| {
        if net.prefix_len() + 1 < net.max_prefix_len() { net.to_string() } else { with_commas(net.hosts()) }
    };
    with_commas(IpNet::aggregate(&networks.to_vec()).into_iter().map(show))
}
