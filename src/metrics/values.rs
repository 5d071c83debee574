//! Numbers with no name or labels. The library's own types keep both in each series, at hundreds of bytes apiece.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use prometheus::proto::{self, Metric};

/// From a produce on a local network to a JoinGroup. Few, as each is a series for every broker and API.
const BOUNDS_IN_MICROS: [u64; 9] = [1_000, 2_500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 30_000_000];

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn inc(&self) {
        self.inc_by(1);
    }

    pub fn inc_by(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Gauge(AtomicI64);

impl Gauge {
    pub fn inc(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn dec(&self) {
        self.0.fetch_sub(1, Relaxed);
    }

    pub fn get(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub(super) struct Histogram {
    /// In nanoseconds, the long polls of 10,000 consumers would overflow it in three weeks.
    sum_in_micros: Counter,
    /// The last is for what exceeds every bound.
    buckets: [Counter; BOUNDS_IN_MICROS.len() + 1],
}

impl Histogram {
    pub fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.buckets.iter().chain([&self.sum_in_micros])
    }

    pub fn observe(&self, latency: Duration) {
        let micros = latency.as_micros() as u64;
        self.buckets[BOUNDS_IN_MICROS.iter().take_while(|&&bound| bound < micros).count()].inc();
        self.sum_in_micros.inc_by(micros);
    }
}

impl From<&Counter> for Metric {
    fn from(counter: &Counter) -> Self {
        let (mut metric, mut sample) = (Self::default(), proto::Counter::default());
        sample.set_value(counter.get() as f64);
        metric.set_counter(sample);
        metric
    }
}

impl From<&Gauge> for Metric {
    fn from(gauge: &Gauge) -> Self {
        let mut sample = proto::Gauge::default();
        sample.set_value(gauge.get() as f64);
        Self::from_gauge(sample)
    }
}

impl From<&Histogram> for Metric {
    fn from(histogram: &Histogram) -> Self {
        let seconds = |micros| micros as f64 / 1e6;
        // Each bucket is read once, so the counts agree with each other while responses arrive.
        let mut total = 0;
        let totals = histogram.buckets.each_ref().map(|bucket| {
            total += bucket.get();
            total
        });
        let buckets = BOUNDS_IN_MICROS.into_iter().zip(totals).map(|(bound, count)| {
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(seconds(bound));
            bucket.set_cumulative_count(count);
            bucket
        });
        let (mut metric, mut sample) = (Self::default(), proto::Histogram::default());
        sample.set_bucket(buckets.collect());
        sample.set_sample_count(total);
        sample.set_sample_sum(seconds(histogram.sum_in_micros.get()));
        metric.set_histogram(sample);
        metric
    }
}

#[cfg(test)]
mod tests {
    use prometheus::HistogramOpts;
    use prometheus::core::Metric as _;

    use super::*;

    #[test]
    fn a_histogram_agrees_with_the_librarys_on_each_side_of_each_bound() {
        let bounds = vec![0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];
        let theirs = prometheus::Histogram::with_opts(HistogramOpts::new("name", "help").buckets(bounds)).unwrap();
        let ours = Histogram::default();
        for micros in BOUNDS_IN_MICROS.into_iter().flat_map(|bound| [0, bound - 1, bound, bound + 1]) {
            ours.observe(Duration::from_micros(micros));
            theirs.observe(Duration::from_micros(micros).as_secs_f64());
        }
        let (ours, theirs) = (Metric::from(&ours), theirs.metric());
        let (ours, theirs) = (ours.get_histogram(), theirs.get_histogram());
        assert_eq!(ours.get_bucket(), theirs.get_bucket());
        assert_eq!(ours.get_sample_count(), theirs.get_sample_count());
        assert!((ours.get_sample_sum() - theirs.get_sample_sum()).abs() < 1e-9);
    }
}
