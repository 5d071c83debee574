//! What the router asks of an address, and what it is told. Each answer says where and when it was obtained.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use super::endpoints::pinned_upstream;
use super::map::ClusterMap;
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::config::Cluster;

/// An address of a seed or broker, and what is dialled for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target(Arc<(RealAddr, HostPort)>);

impl Target {
    pub fn of_seed(cluster: &Cluster, seed: &RealAddr) -> Self {
        Self(Arc::new((seed.clone(), cluster.upstream.target(seed))))
    }

    pub fn of_broker(cluster: &Cluster, node: NodeId, real: &RealAddr) -> Self {
        Self(Arc::new((real.clone(), cluster.upstream.pinned_target(real, pinned_upstream(cluster, node)))))
    }

    pub fn real(&self) -> &RealAddr {
        &self.0.0
    }

    /// After pins and dial rules.
    pub fn dialled(&self) -> &HostPort {
        &self.0.1
    }

    /// The brokers that `map` puts here.
    pub fn listed_in(&self, cluster: &Cluster, map: &ClusterMap) -> Vec<NodeId> {
        let is_here =
            |(node, real): &&(NodeId, RealAddr)| real == self.real() && Self::of_broker(cluster, *node, real) == *self;
        map.brokers.iter().filter(is_here).map(|(node, _)| *node).collect()
    }
}

/// What a piece of evidence is evidence of.
#[derive(Clone, Debug)]
pub struct Source {
    pub target: Target,
    /// Counts reloads, and so names the config that the target was dialled under.
    pub generation: u32,
    /// When the probe was asked for, or the session dialled. The answer may describe any later moment.
    pub at: Instant,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub source: Source,
    pub question: Question,
    /// The broker that is routed there.
    pub expected: Option<NodeId>,
}

/// A new connection may reach another process than the last one did, so it is always asked for its map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Whether the open connection still answers.
    Alive,
    Map,
    MapOnNewConnection,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub outcome: Outcome,
    pub resolved: Vec<SocketAddr>,
    /// How many kafgates passed the answer on, if there was one.
    pub hops: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Alive,
    Map(ClusterMap),
    /// The broker gave this map, and said that it is not the one that should be there (Kafka 4.4).
    WrongBroker(ClusterMap),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Failure {
    pub kind: FailureKind,
    pub detail: Arc<str>,
}

impl Failure {
    pub fn new(kind: FailureKind, detail: impl ToString) -> Self {
        Self { kind, detail: detail.to_string().into() }
    }
}

/// Those that say most about a cluster come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureKind {
    /// A broker answers, and kafgate's own login fails.
    LoginFailed,
    /// A broker answers, and wants a login that kafgate lacks.
    LoginNeeded,
    /// A broker answered ApiVersions, and nothing after it.
    NoMap,
    OtherCluster,
    LeadsBack,
    Tls,
    NotKafka,
    /// It accepted the connection, and answered nothing.
    Silent,
    Dns,
    /// Dialling somewhere else could help.
    Unreachable,
    /// The dial failed for a reason that another address would not change.
    Dial,
}

impl FailureKind {
    pub fn is_about_login(self) -> bool {
        matches!(self, Self::LoginFailed | Self::LoginNeeded)
    }
}
