//! Every metric.

mod broker;
mod close_reason;
mod traffic;
mod values;

use std::sync::Arc;

use prometheus::core::Collector;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

pub use broker::{BrokerMetrics, TrafficCounts};
pub use close_reason::CloseReason;
use traffic::Traffic;

const BY_ENTRY: &[&str] = &["cluster", "entry"];

pub struct Metrics {
    pub registry: Registry,

    traffic: Traffic,
    reloads: IntCounterVec,

    // These show state, and are set just before a scrape.
    pub broker_up: IntGaugeVec,
    pub cluster_up: IntGaugeVec,
    pub discovery_age: GaugeVec,
    pub port_conflicts: IntGaugeVec,
    pub barred_routes: IntGaugeVec,
    pub login_rejected: IntGaugeVec,
    pub mode: IntGaugeVec,
    pub certificate_expiry: IntGaugeVec,
    pub certificate_refused: IntGaugeVec,
    pub crl_expiry: IntGaugeVec,
    pub entry_sessions: IntGaugeVec,
    pub entry_session_limit: IntGaugeVec,
    pub entry_admitted: IntCounterVec,
    pub entry_refused: IntCounterVec,
    pub entry_failed_logins: IntCounterVec,
    pub audit_lost: IntCounter,
    pub session_limit: IntGauge,
    pub memory_budget: IntGauge,
    pub memory_used: IntGauge,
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
        let age = opts("discovery_age_seconds", "Seconds since a broker last answered a poll, or since the start.");
        let lost = opts("audit_lost_records_total", "Records that could not be written to the audit trail.");
        let metrics = Self {
            traffic: add(&registry, Ok(Traffic::default()))?,
            reloads: counters("reloads_total", "Reloads of the config or of certificates.", &["what", "result"])?,
            broker_up: gauges(
                "broker_up",
                "1 if the broker answered when it was last checked.",
                &["cluster", "broker"],
            )?,
            cluster_up: gauges("cluster_up", "1 if any broker answered when it was last checked.", &["cluster"])?,
            discovery_age: add(&registry, GaugeVec::new(age, &["cluster"]))?,
            port_conflicts: gauges("port_conflicts", "Current brokers that have no port.", &["cluster"])?,
            barred_routes: gauges(
                "barred_routes",
                "Current brokers that are not routed, because their address could reach a wrong broker.",
                &["cluster"],
            )?,
            login_rejected: gauges("login_rejected", "1 while brokers reject kafgate's own login.", &["cluster"])?,
            mode: gauges("mode", "Always 1, with the cluster's mode as a label.", &["cluster", "mode"])?,
            certificate_expiry: gauges(
                "certificate_expiry_timestamp_seconds",
                "When kafgate's own certificate expires.",
                &["cluster", "leg"],
            )?,
            certificate_refused: gauges(
                "certificate_refused",
                "1 while changed TLS files cannot be used, and the ones before them are.",
                &["cluster", "leg"],
            )?,
            crl_expiry: gauges(
                "crl_expiry_timestamp_seconds",
                "When the first revocation list is due to be replaced.",
                &["cluster"],
            )?,
            entry_sessions: gauges("entry_sessions", "Open sessions that a client entry has admitted.", BY_ENTRY)?,
            entry_session_limit: gauges("entry_session_limit", "The `sessions` of an entry that sets it.", BY_ENTRY)?,
            entry_admitted: counters("entry_admitted_total", "Sessions that a client entry has admitted.", BY_ENTRY)?,
            entry_refused: counters("entry_refused_total", "Clients that were refused or cut off.", BY_ENTRY)?,
            entry_failed_logins: counters("entry_failed_logins_total", "Logins that a broker rejected.", BY_ENTRY)?,
            audit_lost: add(&registry, IntCounter::with_opts(lost))?,
            session_limit: gauge("session_limit", "The most sessions that kafgate will hold.")?,
            memory_budget: gauge("memory_budget_bytes", "The memory that all sessions together may hold.")?,
            memory_used: gauge(
                "memory_used_bytes",
                "How much of the memory budget is in use, socket buffers included.",
            )?,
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

    /// Adding the same broker again gives the same counters.
    pub fn add_broker(&self, cluster: &str, broker: &str) -> Arc<BrokerMetrics> {
        self.traffic.add(cluster, broker)
    }

    /// Ends the series of a broker that has left, so that replacements do not pile up.
    pub fn remove_broker(&self, cluster: &str, broker: &str) {
        self.traffic.remove(cluster, broker);
    }

    pub fn count_close_without_cluster(&self, reason: CloseReason) {
        self.traffic.without_cluster.count_close(reason);
    }

    /// Empties the series that are set before a scrape, so that what has been removed vanishes.
    pub fn forget_state(&self) {
        self.discovery_age.reset();
        self.audit_lost.reset();
        [&self.entry_admitted, &self.entry_refused, &self.entry_failed_logins]
            .into_iter()
            .for_each(IntCounterVec::reset);
        [
            &self.broker_up,
            &self.cluster_up,
            &self.port_conflicts,
            &self.barred_routes,
            &self.login_rejected,
            &self.mode,
            &self.entry_sessions,
            &self.entry_session_limit,
            &self.certificate_expiry,
            &self.certificate_refused,
            &self.crl_expiry,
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
