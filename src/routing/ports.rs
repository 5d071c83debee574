//! Which broker has each port of the range.

use std::collections::BTreeMap;

use super::endpoints::{self, Endpoint};
use crate::addr::NodeId;
use crate::config::Cluster;

/// By bound port.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports(BTreeMap<u16, NodeId>);

/// How strong a broker's right to its port is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    /// It may be restarting, so it keeps a port that it has.
    Absent,
    /// It may exist only in a stale map, so it takes no port from another.
    Listed,
    Certain,
}

impl Ports {
    pub fn node_behind(&self, endpoint: Endpoint) -> Option<NodeId> {
        match endpoint {
            Endpoint::Port(port) => self.0.get(&port).copied(),
            Endpoint::Node(node) => Some(node),
            Endpoint::Bootstrap | Endpoint::ByName => None,
        }
    }

    /// The broker that has the port that `node` would have.
    pub fn rival(&self, cluster: &Cluster, node: NodeId) -> Option<NodeId> {
        self.0.get(&endpoints::range_port(cluster, node)?).copied().filter(|&holder| holder != node)
    }

    /// Gives `node` its port, if that is free.
    pub(super) fn offer(&mut self, cluster: &Cluster, node: NodeId) {
        if let Some(port) = endpoints::range_port(cluster, node) {
            self.0.entry(port).or_insert(node);
        }
    }

    pub(super) fn assign(&mut self, cluster: &Cluster, brokers: &BTreeMap<NodeId, Presence>) {
        self.0.retain(|&port, node| brokers.contains_key(node) && endpoints::range_port(cluster, *node) == Some(port));
        let (absent, present): (Vec<_>, Vec<_>) = brokers.iter().partition(|(_, is)| **is == Presence::Absent);
        for (&node, &presence) in present.into_iter().chain(absent) {
            let Some(port) = endpoints::range_port(cluster, node) else { continue };
            let holder = self.0.entry(port).or_insert(node);
            // Of two live ids the lower has the port, so that replicas agree.
            if node < *holder && presence == Presence::Certain && brokers[holder] != Presence::Absent {
                *holder = node;
            }
        }
    }
}
