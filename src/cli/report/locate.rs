//! A broker that cannot be reached where it says it is may be one of the seeds, which can.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::troubles::{answering_seeds, is_misplaced};
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::client::{Authenticator, BrokerIdentity, Connection};
use crate::config::Cluster;
use crate::net::dial::Dialer;
use crate::server::{SeedSurvey, Survey};

/// For such brokers, the address at which a seed answers as that broker.
pub async fn seeds_by_broker(cluster: &Cluster, survey: &Survey) -> BTreeMap<NodeId, HostPort> {
    let lost: Vec<NodeId> = survey.brokers.iter().filter(|found| is_misplaced(found)).map(|found| found.id).collect();
    // An address that is dialled for a broker already is no news; if it is for several, it is their shared VIP.
    let is_news = |seed: &&SeedSurvey| survey.brokers.iter().all(|found| found.dialled != seed.dialled);
    let seeds: Vec<&SeedSurvey> = answering_seeds(survey).filter(is_news).collect();

    let nodes = match (lost.as_slice(), survey.brokers.len()) {
        ([], _) => Vec::new(),
        ([only], 1) => vec![Some(*only)],
        _ => join_all(seeds.iter().map(|seed| identify(cluster, survey, &seed.seed, &lost))).await,
    };
    nodes.into_iter().zip(seeds).filter_map(|(node, seed)| Some((node?, seed.dialled.clone()))).collect()
}

/// Only Kafka 4.4 and later can be asked who they are.
async fn identify(cluster: &Cluster, survey: &Survey, seed: &RealAddr, candidates: &[NodeId]) -> Option<NodeId> {
    let cluster_id = survey.cluster_id.as_ref()?;
    let dialer = Dialer::new(&cluster.upstream, cluster.dead_peer_timeout).ok()?;
    let authenticator = cluster.upstream.sasl.as_ref().map(|login| Authenticator::new(&login.credentials));
    let stream = dialer.dial(seed, None).await.ok()?;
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
