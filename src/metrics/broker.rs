//! The series of one broker. All are made up front from fixed lists, so no client can add one.

use std::time::Duration;

use prometheus::core::{MetricVec, MetricVecBuilder};
use prometheus::{Histogram, IntCounter, IntGauge};
use strum::VariantArray;

use super::{CloseReason, Metrics};

const OTHER: &str = "other";
/// The APIs that carry data or hold a group together. Any other key counts as `other`.
const APIS: [(i16, &str); 13] = [
    (0, "Produce"),
    (1, "Fetch"),
    (2, "ListOffsets"),
    (3, "Metadata"),
    (8, "OffsetCommit"),
    (10, "FindCoordinator"),
    (11, "JoinGroup"),
    (12, "Heartbeat"),
    (18, "ApiVersions"),
    (26, "EndTxn"),
    (68, "ConsumerGroupHeartbeat"),
    (78, "ShareFetch"),
    (79, "ShareAcknowledge"),
];
/// Errors that show misrouting, fencing or lost durability.
const PRODUCE_ERRORS: [(i16, &str); 11] = [
    (3, "UNKNOWN_TOPIC_OR_PARTITION"),
    (6, "NOT_LEADER_OR_FOLLOWER"),
    (7, "REQUEST_TIMED_OUT"),
    (10, "MESSAGE_TOO_LARGE"),
    (19, "NOT_ENOUGH_REPLICAS"),
    (20, "NOT_ENOUGH_REPLICAS_AFTER_APPEND"),
    (29, "TOPIC_AUTHORIZATION_FAILED"),
    (45, "OUT_OF_ORDER_SEQUENCE_NUMBER"),
    (47, "INVALID_PRODUCER_EPOCH"),
    (48, "INVALID_TXN_STATE"),
    (90, "PRODUCER_FENCED"),
];
const DIRECTIONS: [&str; 2] = ["to_broker", "to_client"];

pub struct BrokerMetrics {
    pub sessions: IntGauge,
    pub bytes_to_broker: IntCounter,
    pub bytes_to_client: IntCounter,
    pub dial_failures: IntCounter,
    requests: Vec<IntCounter>,
    latencies: Vec<Histogram>,
    produce_errors: Vec<IntCounter>,
    closes: Vec<IntCounter>,
}

impl BrokerMetrics {
    pub(super) fn new(all: &Metrics, cluster: &str, broker: &str) -> Self {
        let labels = [cluster, broker];
        let [bytes_to_broker, bytes_to_client] =
            DIRECTIONS.map(|way| all.bytes.with_label_values(&[cluster, broker, way]));
        Self {
            sessions: all.sessions.with_label_values(&labels),
            bytes_to_broker,
            bytes_to_client,
            dial_failures: all.dial_failures.with_label_values(&labels),
            requests: series(&all.requests, labels, names(&APIS)),
            latencies: series(&all.latencies, labels, names(&APIS)),
            produce_errors: series(&all.produce_errors, labels, names(&PRODUCE_ERRORS)),
            closes: series(&all.closes, labels, reasons()),
        }
    }

    /// Ends the series of a broker that has left, so that replacements do not pile up.
    pub(super) fn remove(all: &Metrics, cluster: &str, broker: &str) {
        let labels = [cluster, broker];
        let _ = all.sessions.remove_label_values(&labels);
        let _ = all.dial_failures.remove_label_values(&labels);
        remove(&all.bytes, labels, DIRECTIONS.into_iter());
        remove(&all.requests, labels, names(&APIS));
        remove(&all.latencies, labels, names(&APIS));
        remove(&all.produce_errors, labels, names(&PRODUCE_ERRORS));
        remove(&all.closes, labels, reasons());
    }

    pub fn count_request(&self, key: i16) {
        self.requests[index(&APIS, key)].inc();
    }

    pub fn count_response(&self, key: i16, latency: Duration) {
        self.latencies[index(&APIS, key)].observe(latency.as_secs_f64());
    }

    pub fn count_produce_error(&self, code: i16) {
        self.produce_errors[index(&PRODUCE_ERRORS, code)].inc();
    }

    pub fn count_close(&self, reason: CloseReason) {
        self.closes[reason as usize].inc();
    }

    pub fn requests(&self) -> u64 {
        self.requests.iter().map(IntCounter::get).sum()
    }
}

fn index(known: &[(i16, &str)], number: i16) -> usize {
    known.iter().position(|&(candidate, _)| candidate == number).unwrap_or(known.len())
}

fn names(known: &'static [(i16, &str)]) -> impl Iterator<Item = &'static str> {
    known.iter().map(|&(_, name)| name).chain([OTHER])
}

fn reasons() -> impl Iterator<Item = &'static str> {
    CloseReason::VARIANTS.iter().map(|reason| reason.label())
}

fn series<B: MetricVecBuilder>(
    family: &MetricVec<B>,
    [cluster, broker]: [&str; 2],
    values: impl Iterator<Item = &'static str>,
) -> Vec<B::M> {
    values.map(|value| family.with_label_values(&[cluster, broker, value])).collect()
}

fn remove<B: MetricVecBuilder>(
    family: &MetricVec<B>,
    [cluster, broker]: [&str; 2],
    values: impl Iterator<Item = &'static str>,
) {
    for value in values {
        let _ = family.remove_label_values(&[cluster, broker, value]);
    }
}
