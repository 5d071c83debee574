//! Client addresses, and the endpoints that they use or have never reached.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{BrokerState, ClientStatus, ClusterStatus};
use crate::addr::NodeId;
use crate::admin::text::shown;
use crate::process::Server;
use crate::session::{Reached, SessionStatus};

/// As many as the page's picture has room for.
const BUSIEST: usize = 6;
const IDS_OF_EACH: usize = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Reach {
    pub cluster: String,
    /// `None` is the bootstrap endpoint.
    pub broker: Option<NodeId>,
    pub endpoint: String,
    pub reached: bool,
}

/// The number of client addresses, and those with the most sessions.
pub(super) fn busiest(server: &Server, cluster: &ClusterStatus, open: &[&SessionStatus]) -> (usize, Vec<ClientStatus>) {
    let mut by_address = BTreeMap::<IpAddr, Vec<&SessionStatus>>::new();
    for session in open {
        by_address.entry(session.client.ip()).or_default().push(session);
    }
    let mut clients: Vec<_> = by_address.into_iter().collect();
    clients.sort_by_key(|(_, sessions)| Reverse(sessions.len()));
    let describe = |(address, sessions): &(IpAddr, Vec<&SessionStatus>)| {
        let ids: BTreeSet<&str> = sessions.iter().filter_map(|session| session.client_id.as_deref()).collect();
        let endpoint =
            |session: &&SessionStatus| if session.via_bootstrap { Some(None) } else { session.broker.map(Some) };
        let missed = reach(cluster, &server.reached_by(*address)).into_iter().filter(|reach| !reach.reached);
        ClientStatus {
            address: *address,
            sessions: sessions.len(),
            client_ids: ids.into_iter().take(IDS_OF_EACH).map(shown).collect(),
            endpoints: sessions.iter().filter_map(endpoint).collect(),
            unreached: missed.filter_map(|reach| reach.broker).collect(),
        }
    };
    (clients.len(), clients.iter().take(BUSIEST).map(describe).collect())
}

/// Every endpoint that clients are told of now. Behind a shared VIP that is the bootstrap endpoint alone.
pub(super) fn reach(cluster: &ClusterStatus, reached: &Reached) -> Vec<Reach> {
    let listed = cluster.brokers.iter().filter(|broker| broker.state != BrokerState::Absent);
    let own = listed.filter_map(|broker| Some((Some(broker.id), broker.endpoint.as_ref()?)));
    let endpoints = [(None, &cluster.endpoint)].into_iter().chain(own.filter(|(_, at)| **at != cluster.endpoint));
    let describe = |(broker, endpoint): (_, &String)| Reach {
        cluster: cluster.name.clone(),
        broker,
        endpoint: endpoint.clone(),
        reached: reached.contains(&(cluster.name.as_str().into(), broker)),
    };
    endpoints.map(describe).collect()
}
