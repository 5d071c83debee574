//! What outlives a router: the endpoints that clients may hold, and enough of the routes to go on serving them.
//!
//! An upgrade passes these types to the next binary as JSON, so a change needs a new version of that format.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::endpoints;
use super::map::OtherCluster;
use super::snapshot::{Broker, Snapshot, State, Unroutable};
use crate::addr::{AdvertisedAddr, ListenAddr, NodeId, PortRange, RealAddr};
use crate::config::{BrokerPorts, Cluster, Mode};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub cluster_id: Option<String>,
    pub seeds: Vec<RealAddr>,
    pub range: Option<PortRange>,
    pub brokers: Vec<KnownBroker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownBroker {
    pub id: NodeId,
    pub real: RealAddr,
    pub endpoint: Option<(ListenAddr, AdvertisedAddr)>,
    pub absent_for: Option<Duration>,
    pub live: bool,
    /// Addresses at which it may be, and whose maps are awaited.
    pub unconfirmed: Vec<RealAddr>,
    /// Somebody else was found at its address. Without a login, probes would not find that again.
    pub displaced: bool,
}

impl Layout {
    pub fn of(routes: &Snapshot, now: Instant) -> Self {
        use Unroutable::{Moved, OtherCluster, Replaced, WrongBroker};
        let cluster = &routes.config;
        let known = |(&id, broker): (&NodeId, &Broker)| KnownBroker {
            id,
            real: broker.address.target.real().clone(),
            endpoint: endpoints::listen_addr(cluster, id)
                .zip(broker.endpoint.clone())
                .filter(|_| cluster.mode == Mode::PerBroker),
            absent_for: broker.absent_since.map(|since| now - since),
            live: broker.address.live,
            unconfirmed: match &broker.state {
                State::AwaitingMap { at, .. } => at.iter().map(|target| target.real().clone()).collect(),
                State::AwaitingRecovery => vec![broker.address.target.real().clone()],
                _ => Vec::new(),
            },
            displaced: matches!(broker.unroutable(), Some(Replaced(_) | Moved | WrongBroker | OtherCluster)),
        };
        Self {
            name: cluster.name.clone(),
            cluster_id: routes.cluster_id.clone(),
            seeds: cluster.bootstrap.clone(),
            range: if let BrokerPorts::Range { bound, .. } = cluster.broker_ports { Some(bound) } else { None },
            brokers: routes.brokers.iter().map(known).collect(),
        }
    }

    /// The layout of the Kafka cluster that `cluster`, one of `all`, configures, perhaps under a new name.
    pub fn find<'a>(layouts: &'a [Self], cluster: &Cluster, all: &[Cluster]) -> Option<&'a Self> {
        let is_renamed =
            |layout: &&Self| layout.seeds == cluster.bootstrap && all.iter().all(|other| other.name != layout.name);
        let layout =
            layouts.iter().find(|layout| layout.name == cluster.name).or_else(|| layouts.iter().find(is_renamed))?;
        OtherCluster::check(layout.cluster_id.as_deref(), cluster.cluster_id.as_deref()).is_ok().then_some(layout)
    }
}
