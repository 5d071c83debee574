//! What one broker says that its cluster looks like.

use crate::addr::{NodeId, RealAddr};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterMap {
    pub cluster_id: Option<String>,
    pub brokers: Vec<(NodeId, RealAddr)>,
}

impl ClusterMap {
    pub fn address_of(&self, node: NodeId) -> Option<&RealAddr> {
        self.brokers.iter().find(|(id, _)| *id == node).map(|(_, real)| real)
    }
}

/// Whether a map lists every live broker, so that a missing one has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Part,
}

/// A whole map that kafgate asked for itself.
#[derive(Clone, Debug)]
pub struct View {
    pub from: RealAddr,
    pub map: ClusterMap,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it belongs to another cluster, {seen:?}, and kafgate holds {held:?}; fix the address or, if the cluster was \
     replaced, set cluster_id or restart kafgate"
)]
pub struct OtherCluster {
    pub held: String,
    pub seen: String,
}
