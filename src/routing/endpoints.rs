//! Endpoints as a pure function of a node id and the config.

use crate::addr::{AdvertisedAddr, HostPort, ListenAddr, NodeId, RealAddr};
use crate::config::{BrokerPorts, Cluster, Mode};

/// What a client has dialled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// To any live broker.
    Bootstrap,
    /// To the broker that holds this port of the range.
    Port(u16),
    Node(NodeId),
    /// To wherever the TLS server name says; see [`named`].
    ByName,
}

/// Everything that a cluster binds.
pub fn listeners(cluster: &Cluster) -> Vec<(ListenAddr, Endpoint)> {
    if cluster.mode != Mode::PerBroker {
        return vec![(cluster.listen.clone(), Endpoint::Bootstrap)];
    }
    let first = if cluster.broker_ports == BrokerPorts::Sni { Endpoint::ByName } else { Endpoint::Bootstrap };
    let mut all = vec![(cluster.listen.clone(), first)];
    all.extend(cluster.pins.iter().filter_map(|pin| Some((pin.listen.clone()?, Endpoint::Node(pin.id)))));
    if let BrokerPorts::Range { bound, .. } = cluster.broker_ports {
        let free = bound.ports().filter(|&port| !is_pinned(cluster, port));
        all.extend(free.map(|port| (beside_bootstrap(cluster, port), Endpoint::Port(port))));
    }
    all
}

/// The endpoint for a TLS server name, which is in lower case and has no trailing dot.
pub fn named(cluster: &Cluster, name: &str) -> Option<Endpoint> {
    let is_name = |addr: &AdvertisedAddr| addr.host.trim_end_matches('.') == name;
    if is_name(&cluster.bootstrap_endpoint) {
        return Some(Endpoint::Bootstrap);
    }
    let pinned = cluster.pins.iter().find(|pin| pin.listen.is_none() && pin.advertise.as_ref().is_some_and(is_name));
    pinned.map(|pin| pin.id).or_else(|| cluster.advertise.node_of(name)).map(Endpoint::Node)
}

/// The port of the range that a broker would have, unless it has a listener of its own.
pub fn range_port(cluster: &Cluster, node: NodeId) -> Option<u16> {
    let BrokerPorts::Range { bound, .. } = cluster.broker_ports else { return None };
    let has_own = cluster.pin(node).is_some_and(|pin| pin.listen.is_some());
    let port = bound.port_of(node);
    (cluster.mode == Mode::PerBroker && !has_own && !is_pinned(cluster, port)).then_some(port)
}

/// Where a broker's sessions arrive, if no other id contests its port.
pub fn listen_addr(cluster: &Cluster, node: NodeId) -> Option<ListenAddr> {
    if cluster.mode != Mode::PerBroker {
        return Some(cluster.listen.clone());
    }
    let pinned = cluster.pin(node).and_then(|pin| pin.listen.clone());
    pinned.or_else(|| match cluster.broker_ports {
        BrokerPorts::Sni => Some(cluster.listen.clone()),
        _ => range_port(cluster, node).map(|port| beside_bootstrap(cluster, port)),
    })
}

/// What clients are told for a broker, if no other id contests its port.
pub fn advertised(cluster: &Cluster, node: NodeId) -> Option<AdvertisedAddr> {
    listen_addr(cluster, node).filter(|_| node.0 >= 0)?;
    if cluster.mode != Mode::PerBroker {
        return Some(cluster.bootstrap_endpoint.clone());
    }
    let port = cluster.advertised_port(node);
    let pinned = cluster.pin(node).and_then(|pin| pin.advertise.clone());
    Some(pinned.unwrap_or_else(|| AdvertisedAddr(HostPort { host: cluster.advertise.host_of(node), port })))
}

/// What clients are told for a broker that has no port. The name never resolves, and says why in the client's own log.
pub fn without_port(cluster: &Cluster, node: NodeId) -> AdvertisedAddr {
    if cluster.leaderless {
        return cluster.bootstrap_endpoint.clone();
    }
    AdvertisedAddr(HostPort { host: name_without_port(node), port: 9092 })
}

pub fn name_without_port(node: NodeId) -> String {
    format!("kafgate-has-no-port-for-broker-{node}.invalid")
}

/// A pin's `upstream`.
pub fn pinned_upstream(cluster: &Cluster, node: NodeId) -> Option<&RealAddr> {
    cluster.pin(node)?.upstream.as_ref()
}

fn beside_bootstrap(cluster: &Cluster, port: u16) -> ListenAddr {
    let mut addr = cluster.listen.0;
    addr.set_port(port);
    ListenAddr(addr)
}

/// A pin may take over a port of the range.
fn is_pinned(cluster: &Cluster, port: u16) -> bool {
    let ip = cluster.listen.ip();
    let mut pinned = cluster.pins.iter().filter_map(|pin| pin.listen.as_ref());
    pinned.any(|addr| addr.port() == port && (addr.ip() == ip || addr.ip().is_unspecified() || ip.is_unspecified()))
}
