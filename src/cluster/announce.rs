//! Logs what has changed in a cluster's routes.

use std::net::SocketAddr;

use tracing::{error, info, warn};

use crate::addr::{HostPort, NodeId};
use crate::config::BrokerPorts;
use crate::routing::{Broker, Endpoint, FailureKind, Probed, Refusal, Snapshot, State, endpoints};

pub fn announce(before: &Snapshot, after: &Snapshot) {
    let cluster = after.config.name.as_str();
    for seed in &after.seeds {
        if let Some(detail) = new_failure(before.seeds.iter().find(|was| was.target == seed.target), seed) {
            warn!(cluster, seed = %seed.target.real(), detail, "seed probe failed");
        }
    }
    for (&node, broker) in &after.brokers {
        announce_broker(after, node, before.brokers.get(&node), broker);
    }

    let (was, health) = (&before.health, &after.health);
    if !health.started || (was.started && was.reachable == health.reachable) {
        return;
    }
    if health.reachable {
        let brokers = after.brokers.values().filter(|broker| broker.is_present()).count();
        let detail =
            health.cannot_poll.then_some("the brokers need SASL, so routes are learned from clients' sessions");
        info!(cluster, brokers, detail, "cluster is reachable");
    } else {
        let detail = format!("{}; kafgate stays up and keeps asking", Refusal::of(after, Endpoint::Bootstrap));
        error!(cluster, detail, "cluster is unreachable");
    }
}

fn announce_broker(routes: &Snapshot, node: NodeId, was: Option<&Broker>, is: &Broker) {
    let (cluster, broker, real) = (routes.config.name.as_str(), node.0, is.address.target.real());
    let is_same = |was: &Broker| {
        was.address.target.real() == real && was.endpoint == is.endpoint && (was.is_present() || !is.is_present())
    };
    if let Some(endpoint) = is.endpoint.as_ref().filter(|_| !was.is_some_and(is_same)) {
        info!(cluster, broker, %real, %endpoint, "route");
    }
    let lacks_port = |it: &Broker| routes.lacks_port(it) && it.state != State::AwaitingProbe;
    if lacks_port(is) && !was.is_some_and(lacks_port) {
        error!(cluster, broker, detail = no_port(routes, node), "port conflict");
    }
    if let Some(reason) = is.unroutable().filter(|&reason| was.and_then(Broker::unroutable) != Some(reason)) {
        error!(cluster, broker, %real, detail = %reason, "broker cannot be routed");
    }
    if let Some(detail) = new_failure(was.map(|was| &was.address), &is.address) {
        warn!(cluster, broker, %real, detail, "broker probe failed");
    }
    if was.is_some_and(Broker::is_present) && !is.is_present() {
        info!(cluster, broker, "broker has left the cluster");
    }
}

fn new_failure<'a>(was: Option<&Probed>, is: &'a Probed) -> Option<&'a str> {
    let known = [was.and_then(|was| was.failure.as_ref()).map(|was| was.kind), Some(FailureKind::LoginNeeded)];
    is.failure.as_ref().filter(|failure| !known.contains(&Some(failure.kind))).map(|failure| &*failure.detail)
}

fn no_port(routes: &Snapshot, node: NodeId) -> String {
    let cause = match routes.ports.rival(&routes.config, node) {
        Some(rival) => format!("broker {rival} has the port of broker {node}"),
        None => format!("broker {node} has no port"),
    };
    let (cluster, port) = (&routes.config, free_port(routes, node));
    let listen = SocketAddr::new(cluster.listen.ip(), port);
    let outside_port = match cluster.broker_ports {
        BrokerPorts::Range { bound, advertised } => advertised.first.saturating_add(port.saturating_sub(bound.first)),
        BrokerPorts::Sni | BrokerPorts::None => port,
    };
    // A pin would otherwise advertise its `listen`, which clients behind NAT cannot reach.
    let advertise = HostPort::new(&cluster.advertise.host_of(node), outside_port);
    // One line and no double quotes, so that no log format escapes any of it.
    format!(
        "{cause}, so clients cannot reach it; add this pin to any others, under [[cluster]]: \
         broker = [{{ id = {node}, listen = '{listen}', advertise = '{advertise}' }}]"
    )
}

/// Another for each broker that lacks one. Those of the range come first, since firewalls pass them already.
fn free_port(routes: &Snapshot, node: NodeId) -> u16 {
    let listeners = endpoints::listeners(&routes.config);
    let is_free = |endpoint| matches!(endpoint, Endpoint::Port(_)) && routes.ports.node_behind(endpoint).is_none();
    let in_range = listeners.iter().rev().filter(|(_, endpoint)| is_free(*endpoint)).map(|(addr, _)| addr.port());
    let highest = listeners.iter().map(|(addr, _)| addr.port()).max().unwrap_or_default();
    let earlier = routes.brokers.range(..node).filter(|(_, broker)| routes.lacks_port(broker)).count();
    in_range.chain((highest..=u16::MAX).skip(1)).nth(earlier).unwrap_or(highest)
}
