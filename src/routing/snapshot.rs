//! The routes at one moment. Sessions read this without a lock, and people read it as the status.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use super::endpoints::{self, Endpoint};
use super::evidence::{Failure, FailureKind, Target};
use super::map::{ClusterMap, Extent, MOST_BROKERS, OtherCluster};
use super::ports::Ports;
use crate::addr::{AdvertisedAddr, NodeId, RealAddr};
use crate::config::{Cluster, Mode, VipLanding};

/// How many addresses one bootstrap session tries.
const BOOTSTRAP_ATTEMPTS: usize = 5;

#[derive(Debug)]
pub struct Snapshot {
    pub config: Arc<Cluster>,
    pub generation: u32,
    pub cluster_id: Option<String>,
    pub brokers: BTreeMap<NodeId, Broker>,
    pub seeds: Vec<Probed>,
    pub ports: Ports,
    pub health: Health,
    pub(super) bootstrap: Bootstrap,
}

#[derive(Debug)]
pub struct Broker {
    pub address: Probed,
    pub state: State,
    /// Since when the cluster's map has lacked it.
    pub absent_since: Option<Instant>,
    /// `None` for a broker that has no port.
    pub endpoint: Option<AdvertisedAddr>,
}

/// A target and its latest probe.
#[derive(Debug)]
pub struct Probed {
    pub target: Target,
    /// It has lately answered ApiVersions.
    pub live: bool,
    pub failure: Option<Failure>,
    pub resolved: Vec<SocketAddr>,
}

/// Only a confirmed broker is dialled for its endpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Confirmed,
    /// Its address is new, the config is, or a connection to it has failed.
    AwaitingProbe,
    /// It may have moved. A map that is fetched through one of the targets `at`, from `since` on, will tell.
    AwaitingMap {
        since: Instant,
        at: Vec<Target>,
    },
    /// Its address does not answer.
    AwaitingRecovery,
    Unroutable(Unroutable),
}

/// Why a broker's address must not be dialled for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unroutable {
    #[error(
        "it shares its address with broker {0}, so a connection could reach either; give each broker its own \
         advertised.listeners, or pin each one's upstream in [[cluster.broker]]. If any broker serves any partition, \
         as in WarpStream or Bufstream, set leaderless"
    )]
    SharedAddress(NodeId),
    #[error("it has left its address, and broker {0} has it")]
    Replaced(NodeId),
    #[error(
        "what answers at its address advertises another one, which kafgate cannot reach; if it has moved, give --dial \
         for the new address, and if a dial rule or pin leads to another of its listeners, correct that"
    )]
    Moved,
    #[error("another broker answers at its address; fix its advertised.listeners, or give --dial or a pinned upstream")]
    WrongBroker,
    #[error("another cluster answers at its address; give --dial or a pinned upstream")]
    OtherCluster,
    #[error(
        "its address leads back to kafgate; fix its advertised.listeners, or give --dial or a pinned upstream with \
         the place where it really is"
    )]
    LeadsBack,
    #[error("its address leads to another kafgate, although brokers answer directly; give --dial or a pinned upstream")]
    OtherKafgate,
    /// A probe that reaches this broker's own endpoint waits there for its own answer, and so looks like this.
    #[error(
        "its address accepts connections and answers none: it is frozen, or needs [cluster.upstream.tls], or leads \
         back to kafgate and needs --dial or a pinned upstream"
    )]
    Silent,
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    /// A seed or broker answered its latest probe and, if clients are lent a login, accepted it.
    pub reachable: bool,
    /// A client can be served beyond bootstrap.
    pub ready: bool,
    /// Brokers answer, but give kafgate no map, as it has no login that they accept.
    pub cannot_poll: bool,
    /// The first probes have ended, but for slow ones.
    pub started: bool,
    /// The slow ones have too.
    pub complete: bool,
    pub last_answer: Option<Instant>,
}

/// Where to dial for a session.
#[derive(Clone, Debug)]
pub struct Route {
    /// `None` for a seed or an unconfirmed address, which may be any broker.
    pub node: Option<NodeId>,
    pub target: Target,
}

#[derive(Debug, Default)]
pub(super) struct Bootstrap {
    /// Addresses whose maps only a client's login can fetch, and would confirm a route.
    pub unconfirmed: Vec<Route>,
    pub brokers: Vec<Route>,
    pub seeds: Vec<Route>,
    /// Those that are slow to answer, or have left the map.
    pub last_resort: Vec<Route>,
}

impl Snapshot {
    /// What to try for a session, in order. It is empty if the router must be asked. `turn` counts the calls.
    pub fn routes(&self, endpoint: Endpoint, turn: usize) -> Vec<Route> {
        if endpoint != Endpoint::Bootstrap {
            let confirmed = self.broker_behind(endpoint).filter(|(_, broker)| broker.state == State::Confirmed);
            return Vec::from_iter(confirmed.map(|(node, broker)| broker.route(node)));
        }
        let turn = if self.config.mode == Mode::SharedVip(VipLanding::Floating) { 0 } else { turn };
        let Bootstrap { unconfirmed, brokers, seeds, last_resort } = &self.bootstrap;
        // Only every other session, as an unconfirmed address may reject every login.
        let (turn, lists) = match (unconfirmed.is_empty(), turn % 2) {
            (true, _) => (turn, [brokers, seeds, unconfirmed, last_resort]),
            (false, 0) => (turn / 2, [unconfirmed, brokers, seeds, last_resort]),
            (false, _) => (turn / 2, [brokers, seeds, unconfirmed, last_resort]),
        };
        let in_turn = lists.into_iter().flat_map(|list| {
            let (last, first) = list.split_at(turn.checked_rem(list.len()).unwrap_or(0));
            first.iter().chain(last)
        });
        let mut seen = BTreeSet::new();
        in_turn.filter(|route| seen.insert(&route.target)).take(BOOTSTRAP_ATTEMPTS).cloned().collect()
    }

    pub fn broker_behind(&self, endpoint: Endpoint) -> Option<(NodeId, &Broker)> {
        let node = self.ports.node_behind(endpoint)?;
        Some((node, self.brokers.get(&node)?))
    }

    /// What clients are told for the brokers of `map`, which the router may not have seen yet.
    pub fn advertise(self: Arc<Self>, map: &ClusterMap) -> impl Fn(NodeId) -> AdvertisedAddr + use<> {
        let new: BTreeSet<_> = map
            .brokers
            .iter()
            .map(|(node, _)| *node)
            .filter(|node| node.0 >= 0 && !self.brokers.contains_key(node))
            .collect();
        let mut new_ports = Ports::default();
        new.into_iter().for_each(|node| new_ports.offer(&self.config, node));
        move |node| {
            let is_free = |ports: &Ports| ports.rival(&self.config, node).is_none();
            let endpoint = match self.brokers.get(&node) {
                Some(broker) => broker.endpoint.clone(),
                None => {
                    endpoints::advertised(&self.config, node).filter(|_| is_free(&self.ports) && is_free(&new_ports))
                }
            };
            endpoint.unwrap_or_else(|| endpoints::without_port(&self.config, node))
        }
    }

    /// Whether clients cannot reach `broker`, one of these, for want of a port.
    pub fn lacks_port(&self, broker: &Broker) -> bool {
        broker.endpoint.is_none() && broker.is_present() && !self.config.leaderless
    }

    pub fn check_cluster(&self, map: &ClusterMap) -> Result<(), OtherCluster> {
        OtherCluster::check(self.cluster_id.as_deref(), map.cluster_id.as_deref())
    }

    /// Whether the router must see a map that passes to a client. Nearly all stop here.
    pub fn is_news(&self, map: &ClusterMap, extent: Extent) -> bool {
        let only_source = self.health.cannot_poll;
        let differs = |(node, real): &(NodeId, RealAddr)| match self.brokers.get(node) {
            None => self.brokers.len() < MOST_BROKERS && node.0 >= 0,
            Some(broker) if broker.address.target.real() != real => true,
            Some(broker) => only_source && (broker.state != State::Confirmed || !broker.is_present()),
        };
        let present = || self.brokers.values().filter(|broker| broker.is_present()).count();
        let lacks_one = only_source && extent == Extent::Whole && map.brokers.len() < present();
        (map.cluster_id.is_some() && map.cluster_id != self.cluster_id) || lacks_one || map.brokers.iter().any(differs)
    }

    /// Of the seeds, and then of the brokers.
    pub fn addresses(&self) -> impl Iterator<Item = &Probed> {
        self.seeds.iter().chain(self.brokers.values().map(|broker| &broker.address))
    }

    /// The failure that says most about why a cluster is not served, and where it was met.
    pub fn worst_failure(&self) -> Option<(&RealAddr, &Failure)> {
        let failed = self.addresses().filter_map(|address| Some((address.target.real(), address.failure.as_ref()?)));
        failed.min_by_key(|(_, failure)| failure.kind)
    }

    /// Why kafgate's own login fails, at any seed or broker.
    pub fn login_problem(&self) -> Option<&Failure> {
        self.worst_failure().map(|(_, failure)| failure).filter(|failure| failure.kind == FailureKind::LoginFailed)
    }
}

impl Broker {
    pub fn is_present(&self) -> bool {
        self.absent_since.is_none()
    }

    pub fn unroutable(&self) -> Option<Unroutable> {
        if let State::Unroutable(reason) = self.state { Some(reason) } else { None }
    }

    pub(super) fn route(&self, node: NodeId) -> Route {
        Route { node: Some(node), target: self.address.target.clone() }
    }
}
