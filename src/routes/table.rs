//! Which broker is where, and which one has each port.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Door, endpoints};
use crate::addr::{AdvertisedAddr, NodeId, RealAddr};
use crate::config::{ClientTls, Cluster};

/// It passes to a new binary in an upgrade, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub cluster_id: Option<String>,
    pub brokers: BTreeMap<NodeId, Broker>,
    /// By bound port.
    holders: BTreeMap<u16, NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    pub real: RealAddr,
    /// Since when the cluster's map has lacked it.
    pub absent_since: Option<SystemTime>,
    /// Its address has been probed, so `bar` and `live` mean something.
    pub vetted: bool,
    pub bar: Option<Bar>,
    /// It has lately answered ApiVersions.
    pub live: bool,
    pub dial_failed: bool,
    /// A response contradicted `real`, and this is the address at which to find out.
    pub doubt: Option<RealAddr>,
    /// A doubt that proved false. A stale broker will repeat it.
    pub(super) dismissed: Option<RealAddr>,
}

/// Why a broker's address must not be dialled for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Bar {
    #[error(
        "it shares its address with broker {0}, so a connection could reach either; give each broker its own \
         advertised.listeners, or pin each one's upstream in [[cluster.broker]]"
    )]
    SharedAddress(NodeId),
    #[error("it has left the cluster, and broker {0} has its address")]
    Replaced(NodeId),
    #[error("another broker answers at its address; fix its advertised.listeners, or give --dial or a pinned upstream")]
    WrongBroker,
    #[error("another cluster answers at its address; give --dial or a pinned upstream")]
    OtherCluster,
    #[error("its address leads back to kafgate; give --dial or a pinned upstream with the place where it really is")]
    LeadsBack,
    /// Through a balancer or NAT, a way back to kafgate looks like this, and each session on it would open another.
    #[error(
        "its address accepts connections and answers none: it is frozen, or needs [cluster.upstream.tls], or leads \
         back to kafgate and needs --dial or a pinned upstream"
    )]
    Silent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    Known(NodeId, &'a Broker),
    /// Discovery must have a look first.
    Doubtful(NodeId, &'a Broker),
    Barred(NodeId, &'a Bar),
    Unknown,
}

impl Broker {
    pub(super) fn at(real: RealAddr) -> Self {
        Self {
            real,
            absent_since: None,
            vetted: false,
            bar: None,
            live: false,
            dial_failed: false,
            doubt: None,
            dismissed: None,
        }
    }

    pub fn is_present(&self) -> bool {
        self.absent_since.is_none()
    }
}

impl Table {
    pub fn node_behind(&self, door: Door) -> Option<NodeId> {
        match door {
            Door::Slot(port) => self.holders.get(&port).copied(),
            Door::Node(node) => Some(node),
            Door::Bootstrap | Door::ByName => None,
        }
    }

    pub fn has_same_holders(&self, other: &Self) -> bool {
        self.holders == other.holders
    }

    pub fn route(&self, door: Door) -> Route<'_> {
        let Some((&node, broker)) = self.node_behind(door).and_then(|node| self.brokers.get_key_value(&node)) else {
            return Route::Unknown;
        };
        match &broker.bar {
            _ if !broker.vetted || broker.doubt.is_some() => Route::Doubtful(node, broker),
            Some(bar) => Route::Barred(node, bar),
            None => Route::Known(node, broker),
        }
    }

    /// `None` for a broker that has no port.
    pub fn endpoint(&self, cluster: &Cluster, node: NodeId) -> Option<AdvertisedAddr> {
        if self.rival(cluster, node).is_some() {
            return None;
        }
        endpoints::advertised(cluster, node)
    }

    /// The broker that has the port that `node` would have.
    pub fn rival(&self, cluster: &Cluster, node: NodeId) -> Option<NodeId> {
        let port = endpoints::slot(cluster, node)?;
        self.holders.get(&port).copied().filter(|&holder| holder != node)
    }

    /// Brings the table in line with the config and the time. Every change ends with this.
    pub fn arrange(&mut self, cluster: &Cluster, now: SystemTime) {
        if cluster.cluster_id.is_some() && cluster.cluster_id != self.cluster_id {
            *self = Self { cluster_id: cluster.cluster_id.clone(), ..Self::default() };
        }
        if cluster.tls == ClientTls::Passthrough {
            self.take_from_pins(cluster);
        }
        let has_left = |since| now.duration_since(since).is_ok_and(|absence| absence >= cluster.port_reuse_after);
        self.brokers.retain(|_, broker| !broker.absent_since.is_some_and(has_left));
        self.assign_ports(cluster);
    }

    /// Under passthrough no map can be read, and the pins are all that is known.
    fn take_from_pins(&mut self, cluster: &Cluster) {
        self.brokers.retain(|&node, broker| endpoints::pinned_upstream(cluster, node) == Some(&broker.real));
        for pin in &cluster.pins {
            if let Some(upstream) = &pin.upstream {
                self.brokers.entry(pin.id).or_insert_with(|| Broker::at(upstream.clone()));
            }
        }
    }

    fn assign_ports(&mut self, cluster: &Cluster) {
        let Self { brokers, holders, .. } = self;
        holders.retain(|&port, node| brokers.contains_key(node) && endpoints::slot(cluster, *node) == Some(port));
        let (present, absent): (Vec<_>, Vec<_>) = brokers.iter().partition(|(_, broker)| broker.is_present());
        for (&node, broker) in present.into_iter().chain(absent) {
            let Some(port) = endpoints::slot(cluster, node) else { continue };
            let holder = holders.entry(port).or_insert(node);
            // Of two live ids the lower has the port, so that replicas agree. An absent one may be restarting,
            // and one that has not answered may exist only in a stale map.
            if node < *holder && broker.live && broker.is_present() && brokers[holder].is_present() {
                *holder = node;
            }
        }
    }
}
