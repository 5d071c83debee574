//! Whether a new config would send clients that cache an endpoint to a different broker.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Door, Table, endpoints};
use crate::addr::{AdvertisedAddr, ListenAddr, NodeId, PortRange, RealAddr};
use crate::config::{BrokerPorts, Cluster, Mode};

type Endpoint = (NodeId, ListenAddr, AdvertisedAddr);

/// The endpoints that one cluster's clients may hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub table: Table,
    seeds: Vec<RealAddr>,
    range: Option<PortRange>,
    endpoints: Vec<Endpoint>,
}

/// An endpoint that its broker would lose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Theft {
    cluster: String,
    endpoint: Endpoint,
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

    /// The layout of the Kafka cluster that `cluster`, one of `all`, configures, perhaps under a new name.
    pub fn find<'a>(layouts: &'a [Self], cluster: &Cluster, all: &[Cluster]) -> Option<&'a Self> {
        let is_renamed =
            |layout: &&Self| layout.seeds == cluster.bootstrap && all.iter().all(|other| other.name != layout.name);
        let layout =
            layouts.iter().find(|layout| layout.name == cluster.name).or_else(|| layouts.iter().find(is_renamed))?;
        let ids = cluster.cluster_id.as_ref().zip(layout.table.cluster_id.as_ref());
        ids.is_none_or(|(new, old)| new == old).then_some(layout)
    }

    /// Who would get an endpoint of this layout under `cluster`, whose own layout is `new`.
    fn taker(
        &self,
        (node, listen, advertised): &Endpoint,
        new: &Self,
        cluster: &Cluster,
        same_cluster: bool,
    ) -> Option<String> {
        let is_stranger = |other: NodeId| !same_cluster || other != *node;
        let name = |other: NodeId| format!("broker {other} of cluster {:?}", cluster.name);
        if let Some((other, ..)) =
            new.endpoints.iter().find(|(other, _, addr)| addr == advertised && is_stranger(*other))
        {
            return Some(name(*other));
        }
        let door = endpoints::listeners(cluster).into_iter().find(|(addr, _)| addr == listen).map(|(_, door)| door);
        let is_resized = |(old, new): (PortRange, PortRange)| {
            old.size() != new.size() && old.first <= new.last && new.first <= old.last
        };
        let moves = endpoints::slot(cluster, *node).is_some_and(|port| port != listen.port());
        match (door, door.and_then(|door| new.table.node_behind(door))) {
            (_, Some(other)) => is_stranger(other).then(|| name(other)),
            (Some(Door::Bootstrap), _) => Some(format!("the bootstrap port of cluster {:?}", cluster.name)),
            (Some(Door::Slot(_)), _) if !same_cluster => Some(format!("cluster {:?}", cluster.name)),
            _ if same_cluster && moves && self.range.zip(new.range).is_some_and(is_resized) => {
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
        let own = Layout::find(old, cluster, clusters);
        let mut table = own.map(|layout| layout.table.clone()).unwrap_or_default();
        table.arrange(cluster, now);
        let new = Layout::of(cluster, table);
        for layout in old {
            let same_cluster = own.is_some_and(|own| own.name == layout.name);
            // A cluster that no longer answers may be replaced by naming the new one's id.
            if layout.name == cluster.name && !same_cluster && !layout.table.brokers.values().any(|broker| broker.live)
            {
                continue;
            }
            found.extend(layout.endpoints.iter().filter_map(|endpoint| {
                let taker = layout.taker(endpoint, &new, cluster, same_cluster)?;
                Some(Theft { cluster: layout.name.clone(), endpoint: endpoint.clone(), taker })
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
        let Self { cluster, endpoint: (node, listen, advertised), taker } = self;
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
