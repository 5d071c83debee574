//! Every metric.

mod broker;
mod close_reason;

use prometheus::core::Collector;
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

pub use broker::BrokerMetrics;
pub use close_reason::CloseReason;

/// From a produce on a local network to a JoinGroup. Few, as each is a series for every broker and API.
const LATENCY_BUCKETS: [f64; 9] = [0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];

pub struct Metrics {
    pub registry: Registry,

    sessions: IntGaugeVec,
    bytes: IntCounterVec,
    requests: IntCounterVec,
    latencies: HistogramVec,
    produce_errors: IntCounterVec,
    dial_failures: IntCounterVec,
    closes: IntCounterVec,
    reloads: IntCounterVec,

    // These show state, and are set just before a scrape.
    pub broker_up: IntGaugeVec,
    pub cluster_up: IntGaugeVec,
    pub discovery_age: GaugeVec,
    pub port_conflicts: IntGaugeVec,
    pub barred_routes: IntGaugeVec,
    pub mode: IntGaugeVec,
    pub certificate_expiry: IntGaugeVec,
    pub session_limit: IntGauge,
    pub draining: IntGauge,
    pub last_reload_ok: IntGauge,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("kafgate");
        let counters = |name, help, labels| add(&registry, IntCounterVec::new(opts(name, help), labels));
        let gauges = |name, help, labels| add(&registry, IntGaugeVec::new(opts(name, help), labels));
        let gauge = |name, help| add(&registry, IntGauge::with_opts(opts(name, help)));

        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        gauges("build_info", "Always 1, with the version as a label.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        let latency = opts("request_duration_seconds", "From a request's first byte to its response's first byte.");
        let latency = HistogramOpts::from(latency).buckets(LATENCY_BUCKETS.to_vec());
        let age = opts("discovery_age_seconds", "Since a broker last answered discovery, or since the start.");
        let metrics = Self {
            sessions: gauges("sessions", "Open sessions.", &["cluster", "broker"])?,
            bytes: counters(
                "bytes_total",
                "Bytes passed on, without TLS overhead.",
                &["cluster", "broker", "direction"],
            )?,
            requests: counters("requests_total", "Requests passed on.", &["cluster", "broker", "api"])?,
            latencies: add(&registry, HistogramVec::new(latency, &["cluster", "broker", "api"]))?,
            produce_errors: counters(
                "produce_errors_total",
                "Partitions with an error in Produce responses.",
                &["cluster", "broker", "error"],
            )?,
            dial_failures: counters("dial_failures_total", "Failed dials for sessions.", &["cluster", "broker"])?,
            closes: counters("sessions_closed_total", "Sessions that have ended.", &["cluster", "broker", "reason"])?,
            reloads: counters("reloads_total", "Reloads of the config or of certificates.", &["what", "result"])?,
            broker_up: gauges("broker_up", "1 if the broker has lately answered ApiVersions.", &["cluster", "broker"])?,
            cluster_up: gauges("cluster_up", "1 if any broker has lately answered.", &["cluster"])?,
            discovery_age: add(&registry, GaugeVec::new(age, &["cluster"]))?,
            port_conflicts: gauges("port_conflicts", "Live brokers that have no port.", &["cluster"])?,
            barred_routes: gauges(
                "barred_routes",
                "Live brokers whose address could reach a wrong broker.",
                &["cluster"],
            )?,
            mode: gauges("mode", "Always 1, with the cluster's mode as a label.", &["cluster", "mode"])?,
            certificate_expiry: gauges(
                "certificate_expiry_timestamp_seconds",
                "When kafgate's own certificate expires.",
                &["cluster", "leg"],
            )?,
            session_limit: gauge("session_limit", "The most sessions that kafgate will hold.")?,
            draining: gauge("draining", "1 while kafgate is shutting down.")?,
            last_reload_ok: gauge("last_reload_successful", "0 if the latest config reload was refused.")?,
            registry,
        };
        metrics.last_reload_ok.set(1);
        for what in ["config", "certificates"] {
            for result in ["applied", "refused"] {
                metrics.reloads.with_label_values(&[what, result]);
            }
        }
        Ok(metrics)
    }

    pub fn add_broker(&self, cluster: &str, broker: &str) -> BrokerMetrics {
        BrokerMetrics::new(self, cluster, broker)
    }

    pub fn remove_broker(&self, cluster: &str, broker: &str) {
        BrokerMetrics::remove(self, cluster, broker);
    }

    /// Empties the labelled gauges that show state, so that what has been removed vanishes.
    pub fn forget_state(&self) {
        self.discovery_age.reset();
        [
            &self.broker_up,
            &self.cluster_up,
            &self.port_conflicts,
            &self.barred_routes,
            &self.mode,
            &self.certificate_expiry,
        ]
        .into_iter()
        .for_each(IntGaugeVec::reset);
    }

    pub fn count_reload(&self, what: &str, applied: bool) {
        self.reloads.with_label_values(&[what, if applied { "applied" } else { "refused" }]).inc();
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> prometheus::Result<C> {
    let collector = made?;
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
