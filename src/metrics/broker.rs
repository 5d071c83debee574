//! What is counted for one broker. The labels come from fixed lists, so no client can add a series.

use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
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
    pub dial_failures: Counter,
    pub(super) closes: Closes,
    /// Threads share no counter on the data path.
    by_thread: Mutex<Vec<(ThreadId, Arc<TrafficCounts>)>>,
}

/// About 1.5 KiB, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub struct TrafficCounts {
    pub bytes_to_broker: Counter,
    pub bytes_to_client: Counter,
    requests: [Counter; APIS.len() + 1],
    latencies: [Histogram; APIS.len() + 1],
    produce_errors: [Counter; PRODUCE_ERRORS.len() + 1],
}

pub(super) struct Closes([Counter; CloseReason::VARIANTS.len()]);

impl BrokerMetrics {
    pub fn of_this_thread(&self) -> Arc<TrafficCounts> {
        let (mut threads, this) = (self.by_thread.lock(), thread::current().id());
        let known = threads.iter().find(|(thread, _)| *thread == this).map(|(_, counts)| counts.clone());
        known.unwrap_or_else(|| threads.push_mut((this, Arc::default())).1.clone())
    }

    /// Of all threads together.
    pub fn traffic(&self) -> TrafficCounts {
        let sum = TrafficCounts::default();
        for (_, part) in self.by_thread.lock().iter() {
            sum.counters().zip(part.counters()).for_each(|(sum, part)| sum.inc_by(part.get()));
        }
        sum
    }

    pub fn count_close(&self, reason: CloseReason) {
        self.closes.0[reason as usize].inc();
    }

    pub(super) fn has_had_session(&self) -> bool {
        !self.by_thread.lock().is_empty() || self.closes.0.iter().any(|count| count.get() > 0)
    }
}

impl TrafficCounts {
    pub fn count_request(&self, key: i16) {
        self.requests[index(&APIS, key)].inc();
    }

    pub fn count_response(&self, key: i16, latency: Duration) {
        self.latencies[index(&APIS, key)].observe(latency);
    }

    pub fn count_produce_error(&self, code: i16) {
        self.produce_errors[index(&PRODUCE_ERRORS, code)].inc();
    }

    pub fn all_requests(&self) -> u64 {
        self.requests.iter().map(Counter::get).sum()
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        names(&APIS).zip(&self.requests)
    }

    pub(super) fn latencies(&self) -> impl Iterator<Item = (&'static str, &Histogram)> {
        names(&APIS).zip(&self.latencies)
    }

    pub(super) fn produce_errors(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        names(&PRODUCE_ERRORS).zip(&self.produce_errors)
    }

    fn counters(&self) -> impl Iterator<Item = &Counter> {
        let single = [&self.bytes_to_broker, &self.bytes_to_client].into_iter();
        single
            .chain(&self.requests)
            .chain(&self.produce_errors)
            .chain(self.latencies.iter().flat_map(Histogram::counters))
    }
}

impl Default for Closes {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Counter::default()))
    }
}

impl Closes {
    pub fn by_reason(&self) -> impl Iterator<Item = (&'static str, &Counter)> {
        CloseReason::VARIANTS.iter().map(|reason| reason.label()).zip(&self.0)
    }
}

fn index(known: &[(i16, &str)], number: i16) -> usize {
    known.iter().position(|&(candidate, _)| candidate == number).unwrap_or(known.len())
}

fn names(known: &'static [(i16, &str)]) -> impl Iterator<Item = &'static str> {
    known.iter().map(|&(_, name)| name).chain([OTHER])
}
