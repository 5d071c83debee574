//! The metrics of each endpoint of a cluster. They begin and end with its broker.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::addr::NodeId;
use crate::metrics::{BrokerMetrics, Metrics};
use crate::routing::Snapshot;

const BOOTSTRAP: &str = "bootstrap";
const NO_BROKER: &str = "none";

#[derive(Clone)]
pub(super) struct Series {
    pub bootstrap: Arc<BrokerMetrics>,
    pub no_broker: Arc<BrokerMetrics>,
    pub brokers: BTreeMap<NodeId, Arc<BrokerMetrics>>,
}

impl Series {
    pub fn new(metrics: &Metrics, cluster: &str) -> Self {
        let [bootstrap, no_broker] = [BOOTSTRAP, NO_BROKER].map(|label| metrics.add_broker(cluster, label));
        Self { bootstrap, no_broker, brokers: BTreeMap::new() }
    }

    /// Those of the brokers in `routes`.
    pub fn matching(&self, metrics: &Metrics, routes: &Snapshot) -> Self {
        let (mut series, cluster) = (self.clone(), &routes.config.name);
        for (node, _) in series.brokers.extract_if(.., |node, _| !routes.brokers.contains_key(node)) {
            metrics.remove_broker(cluster, &node.to_string());
        }
        for &node in routes.brokers.keys() {
            series.brokers.entry(node).or_insert_with(|| metrics.add_broker(cluster, &node.to_string()));
        }
        series
    }

    pub fn remove(&self, metrics: &Metrics, cluster: &str) {
        for label in self.brokers.keys().map(NodeId::to_string).chain([BOOTSTRAP, NO_BROKER].map(str::to_owned)) {
            metrics.remove_broker(cluster, &label);
        }
    }
}
