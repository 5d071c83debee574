//! What one broker says that its cluster looks like.

use crate::addr::{NodeId, RealAddr};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterMap {
    pub cluster_id: Option<String>,
    pub brokers: Vec<(NodeId, RealAddr)>,
}
