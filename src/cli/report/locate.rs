//! Finds out whether a broker whose advertised address fails can be reached at a seed's address.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::troubles::{answering_seeds, is_misplaced};
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::client::{Authenticator, BrokerIdentity, Connection};
use crate::config::Cluster;
use crate::net::dial::Dialer;
use crate::process::read_files;
use crate::routing::{Probed, Snapshot};

/// For such brokers, the address at which a seed answers as that broker.
pub async fn seeds_by_broker(cluster: &Cluster, routes: &Snapshot) -> BTreeMap<NodeId, HostPort> {
    let lost: Vec<NodeId> =
        routes.brokers.iter().filter(|(_, broker)| is_misplaced(broker)).map(|(&node, _)| node).collect();
    // An address that is already dialled for a broker cannot be the fix. If it is for several, it is their shared VIP.
    let is_unused =
        |seed: &&Probed| routes.brokers.values().all(|it| it.address.target.dialled() != seed.target.dialled());
    let seeds: Vec<&Probed> = answering_seeds(routes).filter(is_unused).collect();

    let nodes = match (lost.as_slice(), routes.brokers.len()) {
        ([], _) => Vec::new(),
        ([only], 1) => vec![Some(*only)],
        _ => join_all(seeds.iter().map(|seed| identify(cluster, routes, seed.target.real(), &lost))).await,
    };
    nodes.into_iter().zip(seeds).filter_map(|(node, seed)| Some((node?, seed.target.dialled().clone()))).collect()
}

/// Only Kafka 4.4 and later can be asked who they are.
async fn identify(cluster: &Cluster, routes: &Snapshot, seed: &RealAddr, candidates: &[NodeId]) -> Option<NodeId> {
    let cluster_id = routes.cluster_id.as_ref()?;
    let (upstream, dead_peer_timeout) = (cluster.upstream.clone(), cluster.dead_peer_timeout);
    let dialer = read_files(move || Dialer::new(&upstream, dead_peer_timeout)).await.ok()?.ok()?;
    let authenticator = cluster.upstream.sasl.as_ref().map(|login| Authenticator::new(&login.credentials));
    let stream = dialer.dial(seed).await.ok()?;
    let mut connection = Connection::open(stream, seed, authenticator.as_ref()).await.ok()?;
    for &node in candidates {
        match connection.check_identity(cluster_id, node).await.ok()? {
            BrokerIdentity::Right => return Some(node),
            BrokerIdentity::Wrong => {}
            BrokerIdentity::Unchecked => return None,
        }
    }
    None
}
