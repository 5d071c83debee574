//! Whether a new config would send clients that cache an endpoint to a different broker.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Door, Table, endpoints};
use crate::addr::{AdvertisedAddr, ListenAddr, NodeId, PortRange, RealAddr};
use crate::config::{BrokerPorts, Cluster, Mode};

/// The endpoints that one cluster's clients may hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub table: Table,
    seeds: Vec<RealAddr>,
    range: Option<PortRange>,
    endpoints: Vec<(NodeId, ListenAddr, AdvertisedAddr)>,
}

/// An endpoint that its broker would lose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theft {
    cluster: String,
    node: NodeId,
    listen: ListenAddr,
    advertised: AdvertisedAddr,
    taker: String,
}

impl Layout {
    pub fn of(cluster: &Cluster, table: Table) -> Self {
        let endpoint = |&node| Some((node, endpoints::listen_addr(cluster, node)?, table.endpoint(cluster, node)?));
        let per_broker = table.brokers.keys().filter(|_| cluster.mode == Mode::PerBroker);
        let endpoints = per_broker.filter_map(endpoint).collect();
        Self {
            name: cluster.name.clone(),
            seeds: cluster.bootstrap.clone(),
            range: range_of(cluster),
            endpoints,
            table,
        }
    }

    /// Whether `cluster` configures the same Kafka cluster, perhaps under a new name.
    pub fn is_of(&self, cluster: &Cluster) -> bool {
        let same_id = cluster.cluster_id.as_ref().zip(self.table.cluster_id.as_ref()).map(|(new, old)| new == old);
        same_id.unwrap_or_else(|| cluster.name == self.name || cluster.bootstrap == self.seeds)
    }

    fn taker(
        &self,
        node: NodeId,
        listen: &ListenAddr,
        advertised: &AdvertisedAddr,
        new: &Self,
        cluster: &Cluster,
    ) -> Option<String> {
        let is_same = |other: NodeId| self.is_of(cluster) && other == node;
        let name = |other: NodeId| format!("broker {other} of cluster {:?}", cluster.name);
        if let Some((other, ..)) = new.endpoints.iter().find(|(other, _, addr)| addr == advertised && !is_same(*other))
        {
            return Some(name(*other));
        }
        let door = endpoints::listeners(cluster).into_iter().find(|(addr, _)| addr == listen).map(|(_, door)| door);
        let resized = self.is_of(cluster)
            && self
                .range
                .zip(new.range)
                .is_some_and(|(old, new)| old.size() != new.size() && old.first <= new.last && new.first <= old.last);
        match (door, door.and_then(|door| new.table.node_behind(door))) {
            (_, Some(other)) => (!is_same(other)).then(|| name(other)),
            (Some(Door::Bootstrap), _) => Some(format!("the bootstrap port of cluster {:?}", cluster.name)),
            (Some(Door::Slot(_)), _) if !self.is_of(cluster) => Some(format!("cluster {:?}", cluster.name)),
            _ if resized && endpoints::slot(cluster, node).is_some_and(|port| port != listen.port()) => {
                Some("another node id, as the range is resized".to_owned())
            }
            _ => None,
        }
    }
}

/// Every endpoint of `old` that would lead to a different broker under `clusters`.
pub fn thefts(old: &[Layout], clusters: &[Cluster], now: SystemTime) -> Vec<Theft> {
    let mut found = Vec::new();
    for cluster in clusters {
        let mut table =
            old.iter().find(|layout| layout.is_of(cluster)).map(|layout| layout.table.clone()).unwrap_or_default();
        table.arrange(cluster, now);
        let new = Layout::of(cluster, table);
        for layout in old {
            // A cluster that no longer answers may be replaced by naming the new one's id.
            if layout.name == cluster.name
                && !layout.is_of(cluster)
                && !layout.table.brokers.values().any(|broker| broker.live)
            {
                continue;
            }
            found.extend(layout.endpoints.iter().filter_map(|(node, listen, advertised)| {
                let taker = layout.taker(*node, listen, advertised, &new, cluster)?;
                Some(Theft {
                    cluster: layout.name.clone(),
                    node: *node,
                    listen: listen.clone(),
                    advertised: advertised.clone(),
                    taker,
                })
            }));
        }
    }
    found
}

fn range_of(cluster: &Cluster) -> Option<PortRange> {
    match cluster.broker_ports {
        BrokerPorts::Range { bound, .. } => Some(bound),
        BrokerPorts::Sni | BrokerPorts::None => None,
    }
}

impl fmt::Display for Theft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster, node, listen, advertised, taker } = self;
        writeln!(
            f,
            "clients hold {advertised} for broker {node} of cluster {cluster:?}, and it would pass to {taker}."
        )?;
        write!(
            f,
            "This pin keeps it:\n[[cluster.broker]]\nid = {node}\nlisten = \"{listen}\"\nadvertise = \"{advertised}\""
        )
    }
}
