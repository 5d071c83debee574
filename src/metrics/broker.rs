//! What is counted for one broker, in under 2 KiB. The labels come from fixed lists, so no client can add a series.

use std::time::Duration;

use strum::VariantArray;

use super::close_reason::CloseReason;
use super::values::{Counter, Gauge, Histogram};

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

#[derive(Default)]
pub struct BrokerMetrics {
    pub sessions: Gauge,
    pub bytes_to_broker: Counter,
    pub bytes_to_client: Counter,
    pub dial_failures: Counter,
    pub(super) details: Details,
}

impl BrokerMetrics {
    pub fn count_request(&self, key: i16) {
        self.details.requests[index(&APIS, key)].inc();
    }

    pub fn count_response(&self, key: i16, latency: Duration) {
        self.details.latencies[index(&APIS, key)].observe(latency);
    }

    pub fn count_produce_error(&self, code: i16) {
        self.details.produce_errors[index(&PRODUCE_ERRORS, code)].inc();
    }

    pub fn count_close(&self, reason: CloseReason) {
        self.details.closes[reason as usize].inc();
    }

    pub fn requests(&self) -> u64 {
        self.details.requests.iter().map(Counter::get).sum()
    }

    pub(super) fn has_had_session(&self) -> bool {
        self.sessions.get() > 0
            || self.details.requests().chain(self.details.closes()).any(|(_, count)| count.get() > 0)
    }
}

/// The counts by API, error and close reason, which are nearly all of a broker's series.
pub(super) struct Details {
    requests: [Counter; APIS.len() + 1],
    latencies: [Histogram; APIS.len() + 1],
    produce_errors: [Counter; PRODUCE_ERRORS.len() + 1],
    closes: [Counter; CloseReason::VARIANTS.len()],
}

impl Default for Details {
    fn default() -> Self {
        Self {
            requests: Default::default(),
            latencies: Default::default(),
            produce_errors: Default::default(),
            closes: std::array::from_fn(|_| Counter::default()),
        }
    }
}

impl Details {
    pub fn requests(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        names(&APIS).zip(&self.requests)
    }

    pub fn latencies(&self) -> impl Iterator<Item = (&'static str, &Histogram)> {
        names(&APIS).zip(&self.latencies)
    }

    pub fn produce_errors(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        names(&PRODUCE_ERRORS).zip(&self.produce_errors)
    }

    pub fn closes(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        CloseReason::VARIANTS.iter().map(|reason| reason.label()).zip(&self.closes)
    }
}

fn index(known: &[(i16, &str)], number: i16) -> usize {
    known.iter().position(|&(candidate, _)| candidate == number).unwrap_or(known.len())
}

fn names(known: &'static [(i16, &str)]) -> impl Iterator<Item = &'static str> {
    known.iter().map(|&(_, name)| name).chain([OTHER])
}
