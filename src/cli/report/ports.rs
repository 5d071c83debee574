//! Brokers that have no port, and the range that would fit them all.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use super::section;
use crate::addr::{HostPort, NodeId, PortRange};
use crate::config::{BrokerPorts, Cluster, Mode};
use crate::routing::{Snapshot, endpoints};

/// A paragraph for each such broker, with its pin.
pub fn missing(cluster: &Cluster, routes: &Snapshot) -> Vec<String> {
    let mut free = free_ports(cluster, routes);
    let portless = routes.brokers.iter().filter(|(_, broker)| routes.lacks_port(broker)).map(|(&node, _)| node);
    let describe = |node: NodeId| {
        let cause = match (routes.ports.rival(cluster, node), cluster.broker_ports) {
            (Some(rival), _) => format!("broker {rival} has the port that its id maps to"),
            (None, BrokerPorts::Range { .. }) => "a pin has the port that its id maps to".to_owned(),
            (None, _) => "only pins are bound, and it has none".to_owned(),
        };
        let mut pin = vec!["[[cluster.broker]]".to_owned(), format!("id = {node}")];
        if let Some((bound, outside)) = free.next() {
            pin.push(format!("listen = \"{}\"", SocketAddr::new(cluster.listen.ip(), bound)));
            pin.push(format!("advertise = \"{}\"", HostPort::new(&cluster.advertise.host_of(node), outside)));
        }
        section(&format!("Broker {node} has no port: {cause}. This pin in the config file fixes it:"), pin)
    };
    portless.map(describe).collect()
}

/// Bound and outside ports that nothing has. Those of the range come first, since the firewall has them open.
fn free_ports(cluster: &Cluster, routes: &Snapshot) -> impl Iterator<Item = (u16, u16)> {
    let of_brokers = routes.brokers.keys().filter_map(|&node| endpoints::listen_addr(cluster, node));
    let listeners = cluster.pins.iter().filter_map(|pin| pin.listen.clone()).chain(of_brokers);
    let taken: BTreeSet<u16> = listeners.map(|listen| listen.port()).chain([cluster.listen.port()]).collect();
    let (bound, outside) = match cluster.broker_ports {
        BrokerPorts::Range { bound, advertised } => (bound.first, advertised.first),
        BrokerPorts::Sni | BrokerPorts::None => (cluster.listen.port(), cluster.bootstrap_endpoint.port),
    };
    (bound..=u16::MAX).zip(outside..=u16::MAX).filter(move |(port, _)| !taken.contains(port))
}

pub fn smallest_range(cluster: &Cluster, routes: &Snapshot) -> Option<String> {
    let (BrokerPorts::Range { bound, .. }, Mode::PerBroker) = (cluster.broker_ports, cluster.mode) else { return None };
    let has_own = |node: NodeId| cluster.pin(node).is_some_and(|pin| pin.listen.is_some());
    let nodes: Vec<NodeId> = routes.brokers.keys().copied().filter(|&node| !has_own(node)).collect();
    let pinned: BTreeSet<u16> = cluster.pins.iter().filter_map(|pin| Some(pin.listen.as_ref()?.port())).collect();
    let fits = |range: &PortRange| {
        let mut taken = pinned.clone();
        nodes.iter().all(|&node| taken.insert(range.port_of(node)))
    };
    let shortest = bound.first.checked_add(u16::try_from(nodes.len()).ok()?.checked_sub(1)?)?;
    let range = (shortest..=u16::MAX).map(|last| PortRange { first: bound.first, last }).find(fits)?;
    let caution =
        "It leaves no room for more, and resizing a range moves brokers between ports: choose before clients connect.";
    let lines = [format!("broker_ports = \"{range}\""), caution.to_owned()];
    Some(section("The smallest range that fits today's brokers:", lines))
}
