//! The hosts that a cluster's certificate must cover.

use std::collections::BTreeSet;

use crate::config::Cluster;
use crate::routing::{Snapshot, endpoints};

/// What clients dial under `cluster`: for bootstrap, for pinned brokers, and for those that `routes` has at present.
pub fn advertised_hosts(cluster: &Cluster, routes: Option<&Snapshot>) -> BTreeSet<String> {
    let present = routes.iter().flat_map(|routes| &routes.brokers).filter(|(_, broker)| broker.is_present());
    let nodes = cluster.pins.iter().map(|pin| pin.id).chain(present.map(|(node, _)| *node));
    let of_brokers = nodes.filter_map(|node| Some(endpoints::advertised(cluster, node)?.0.host));
    of_brokers.chain([cluster.bootstrap_endpoint.host.clone()]).collect()
}
