//! Whether a new config would send clients that cache an endpoint to a different broker.

use std::sync::Arc;
use std::time::Instant;

use super::endpoints::{self, Endpoint};
use super::layout::Layout;
use super::router::Router;
use super::snapshot::Snapshot;
use crate::addr::{AdvertisedAddr, ListenAddr, NodeId};
use crate::config::{BrokerPorts, Cluster};

/// An endpoint that its broker would lose.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "clients dial {advertised} for broker {node} of cluster {cluster:?}, and it would pass to {new_holder}.\n\
     This pin keeps it:\n[[cluster.broker]]\nid = {node}\nlisten = \"{listen}\"\nadvertise = \"{advertised}\""
)]
pub struct Reassignment {
    cluster: String,
    node: NodeId,
    listen: ListenAddr,
    advertised: AdvertisedAddr,
    new_holder: String,
}

/// Every endpoint of `old` that would lead to a different broker under `clusters`.
pub fn reassignments(old: &[Layout], clusters: &[Cluster], now: Instant) -> Vec<Reassignment> {
    let mut found = Vec::new();
    for cluster in clusters {
        let own = Layout::find(old, cluster, clusters);
        let new = Router::new(Arc::new(cluster.clone()), own, now).snapshot().clone();
        let listeners = endpoints::listeners(cluster);
        for layout in old {
            let is_same = own.is_some_and(|own| own.name == layout.name);
            // A cluster that no longer answers may be replaced by naming the new one's id.
            if layout.name == cluster.name && !is_same && !layout.brokers.iter().any(|broker| broker.live) {
                continue;
            }
            found.extend(layout.brokers.iter().filter_map(|broker| {
                let (listen, advertised) = broker.endpoint.clone()?;
                let endpoint = listeners.iter().find(|(addr, _)| *addr == listen).map(|(_, endpoint)| *endpoint);
                let held = Held { node: broker.id, listen: &listen, advertised: &advertised, layout, is_same };
                let new_holder = held.new_holder(&new, endpoint)?;
                Some(Reassignment { cluster: layout.name.clone(), node: broker.id, listen, advertised, new_holder })
            }));
        }
    }
    found
}

/// An endpoint that clients hold.
struct Held<'a> {
    node: NodeId,
    listen: &'a ListenAddr,
    advertised: &'a AdvertisedAddr,
    layout: &'a Layout,
    /// Whether `layout` is of the Kafka cluster that it is compared with.
    is_same: bool,
}

impl Held<'_> {
    /// Who would get it among the routes `new`, in which its listener is `endpoint`.
    fn new_holder(&self, new: &Snapshot, endpoint: Option<Endpoint>) -> Option<String> {
        let cluster = &new.config;
        let is_other = |other: &NodeId| !self.is_same || *other != self.node;
        let name = |other: NodeId| format!("broker {other} of cluster {:?}", cluster.name);
        let mut told = new.brokers.iter().filter(|(_, broker)| broker.endpoint.as_ref() == Some(self.advertised));
        if let Some((other, _)) = told.find(|(other, _)| is_other(other)) {
            return Some(name(*other));
        }
        let is_resized = match (self.layout.range, cluster.broker_ports) {
            (Some(old), BrokerPorts::Range { bound, .. }) => {
                old.size() != bound.size() && old.first <= bound.last && bound.first <= old.last
            }
            _ => false,
        };
        let moves = endpoints::range_port(cluster, self.node).is_some_and(|port| port != self.listen.port());
        match (endpoint, endpoint.and_then(|endpoint| new.ports.node_behind(endpoint))) {
            (_, Some(other)) => is_other(&other).then(|| name(other)),
            (Some(Endpoint::Bootstrap), _) => Some(format!("the bootstrap port of cluster {:?}", cluster.name)),
            (Some(Endpoint::Port(_)), _) if !self.is_same => Some(format!("cluster {:?}", cluster.name)),
            _ => (self.is_same && moves && is_resized).then(|| "another node id, as the range is resized".to_owned()),
        }
    }
}
