//! Turns the brokers' counts into series at each scrape, and decides whose detailed series are exported.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{LabelPair, Metric, MetricFamily, MetricType};

use super::broker::BrokerMetrics;

/// Up to this many brokers in the process, even those with no session are exported in detail: a scrape of 3 MB.
const MAX_ALWAYS_DETAILED: usize = 128;

/// The values of the labels `cluster` and `broker`.
type Key = (String, String);

#[derive(Clone, Default)]
pub(super) struct Traffic {
    brokers: Arc<Mutex<BTreeMap<Key, Entry>>>,
    /// Connections that ended on a shared port before they named a cluster. Only the closes are exported.
    pub without_cluster: Arc<BrokerMetrics>,
}

struct Entry {
    counts: Arc<BrokerMetrics>,
    detail: Detail,
}

/// What the latest scrape showed of a broker's detailed series.
#[derive(Clone, Copy)]
enum Detail {
    Omitted,
    /// `rate()` misses what a counter held when it first appeared, so new series start at 0.
    Zeros,
    Counts,
}

impl Traffic {
    pub fn add(&self, cluster: &str, broker: &str) -> Arc<BrokerMetrics> {
        let new = || Entry { counts: Arc::default(), detail: Detail::Omitted };
        self.brokers.lock().entry((cluster.to_owned(), broker.to_owned())).or_insert_with(new).counts.clone()
    }

    pub fn remove(&self, cluster: &str, broker: &str) {
        self.brokers.lock().remove(&(cluster.to_owned(), broker.to_owned()));
    }

    /// A copy, so that `add` and `remove` do not wait while the series are built.
    fn begin_scrape(&self) -> Vec<(Key, Arc<BrokerMetrics>, Detail)> {
        let mut brokers = self.brokers.lock();
        let are_few = brokers.len() <= MAX_ALWAYS_DETAILED;
        let advance = |(key, entry): (&Key, &mut Entry)| {
            entry.detail = match entry.detail {
                _ if are_few => Detail::Counts,
                _ if !entry.counts.has_had_session() => Detail::Omitted,
                Detail::Omitted => Detail::Zeros,
                Detail::Zeros | Detail::Counts => Detail::Counts,
            };
            (key.clone(), entry.counts.clone(), entry.detail)
        };
        brokers.iter_mut().map(advance).collect()
    }
}

impl Collector for Traffic {
    /// The registry uses these only to refuse a name that is registered twice.
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        use MetricType::{COUNTER, GAUGE, HISTOGRAM};
        let mut sessions = family("sessions", GAUGE, "Open sessions.");
        let mut bytes = family("bytes_total", COUNTER, "Bytes passed on, without TLS overhead.");
        let mut dial_failures = family("dial_failures_total", COUNTER, "Failed dials for sessions.");
        let mut requests = family("requests_total", COUNTER, "Requests passed on.");
        let mut latencies =
            family("request_duration_seconds", HISTOGRAM, "From a request's first byte to its response's first byte.");
        let mut errors = family("produce_errors_total", COUNTER, "Partitions with an error in Produce responses.");
        let mut closes = family("sessions_closed_total", COUNTER, "Sessions that have ended or were refused.");

        let zeros = BrokerMetrics::default();
        for (key, counts, detail) in &self.begin_scrape() {
            push(&mut sessions, key, None, &counts.sessions);
            push(&mut dial_failures, key, None, &counts.dial_failures);
            let traffic = counts.traffic();
            let directions = [("to_broker", &traffic.bytes_to_broker), ("to_client", &traffic.bytes_to_client)];
            push_each(&mut bytes, key, "direction", directions);
            let (details, closed) = match detail {
                Detail::Omitted => continue,
                Detail::Zeros => (zeros.traffic(), &zeros.closes),
                Detail::Counts => (traffic, &counts.closes),
            };
            push_each(&mut requests, key, "api", details.requests());
            push_each(&mut latencies, key, "api", details.latencies());
            push_each(&mut errors, key, "error", details.produce_errors());
            push_each(&mut closes, key, "reason", closed.by_reason());
        }
        push_each(&mut closes, &(String::new(), "none".to_owned()), "reason", self.without_cluster.closes.by_reason());
        vec![sessions, bytes, dial_failures, requests, latencies, errors, closes]
    }
}

fn family(name: &str, kind: MetricType, help: &str) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("kafgate_{name}"));
    family.set_field_type(kind);
    family.set_help(help.to_owned());
    family
}

fn push_each(
    family: &mut MetricFamily,
    key: &Key,
    label: &str,
    values: impl IntoIterator<Item = (&'static str, impl Into<Metric>)>,
) {
    for (text, value) in values {
        push(family, key, Some((label, text)), value);
    }
}

fn push(family: &mut MetricFamily, (cluster, broker): &Key, more: Option<(&str, &str)>, value: impl Into<Metric>) {
    let pair = |(name, text): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(text.to_owned());
        pair
    };
    let mut labels: Vec<_> = [("cluster", &**cluster), ("broker", broker)].into_iter().chain(more).map(pair).collect();
    // As the library orders the labels of its own series.
    labels.sort();
    let mut metric = value.into();
    metric.set_label(labels);
    family.mut_metric().push(metric);
}
