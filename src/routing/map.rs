//! What one broker says that its cluster looks like.

use crate::addr::{NodeId, RealAddr};

/// Bounds the routes against a peer that invents ids.
pub(super) const MOST_BROKERS: usize = 10_000;
/// What Redpanda answers until it has chosen an id.
const PLACEHOLDER_ID: &str = "redpanda.initializing";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterMap {
    pub cluster_id: Option<String>,
    pub brokers: Vec<(NodeId, RealAddr)>,
}

/// Whether a map lists every live broker, so that a missing one has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Part,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it belongs to another cluster, {seen:?}, and kafgate serves {held:?}; fix the address or, if the cluster was \
     replaced, set cluster_id or restart kafgate"
)]
pub struct OtherCluster {
    pub held: String,
    pub seen: String,
}

impl OtherCluster {
    /// Fails if `seen` is the id of another cluster than the one whose id is `held`.
    pub fn check(held: Option<&str>, seen: Option<&str>) -> Result<(), Self> {
        match held.zip(seen) {
            Some((held, seen)) if held != seen && held != PLACEHOLDER_ID => {
                Err(Self { held: held.to_owned(), seen: seen.to_owned() })
            }
            _ => Ok(()),
        }
    }
}
