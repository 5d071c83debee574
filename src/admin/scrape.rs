//! `/metrics`. Traffic is counted as it passes; the gauges that show state are set here.

use std::time::{SystemTime, UNIX_EPOCH};

use prometheus::TextEncoder;

use super::status::{discovery_age, entry_counts, mode_name};
use crate::cluster::ClusterHandle;
use crate::process::Server;

/// Two calls must not overlap, as each empties the gauges first.
pub(super) fn render(server: &Server) -> prometheus::Result<String> {
    let metrics = server.metrics();
    metrics.forget_state();
    metrics.session_limit.set(server.session_limit() as i64);
    metrics.memory_budget.set(i64::try_from(server.memory().limit).unwrap_or(i64::MAX));
    metrics.memory_used.set(server.memory().used as i64);
    metrics.draining.set(server.is_draining().into());
    metrics.audit_lost.inc_by(server.shared().audit.lost_records());
    for cluster in server.clusters() {
        set_entries(server, &cluster);
        set_state(server, &cluster);
    }
    TextEncoder::new().encode_to_string(&metrics.registry.gather())
}

/// Every entry has its series from the start, or `rate()` would miss its first refusal.
fn set_entries(server: &Server, cluster: &ClusterHandle) {
    let (metrics, config) = (server.metrics(), cluster.config());
    for (entry, counts) in entry_counts(server.shared(), &config) {
        let labels = &[&*config.name, entry.map_or("", |entry| &entry.name)];
        metrics.entry_sessions.with_label_values(labels).set(counts.allowance.open as i64);
        metrics.entry_admitted.with_label_values(labels).inc_by(counts.admitted);
        metrics.entry_refused.with_label_values(labels).inc_by(counts.refused);
        metrics.entry_failed_logins.with_label_values(labels).inc_by(counts.failed_logins);
        if let Some(limit) = entry.and_then(|entry| entry.sessions) {
            metrics.entry_session_limit.with_label_values(labels).set(limit as i64);
        }
    }
}

fn set_state(server: &Server, cluster: &ClusterHandle) {
    let (metrics, name, routes) = (server.metrics(), &**cluster.name(), cluster.routes());
    metrics.cluster_up.with_label_values(&[name]).set(routes.health.reachable.into());
    metrics.login_rejected.with_label_values(&[name]).set(routes.login_problem().is_some().into());
    let age = discovery_age(&routes).unwrap_or(server.uptime());
    metrics.discovery_age.with_label_values(&[name]).set(age.as_secs_f64());
    metrics.mode.with_label_values(&[name, mode_name(routes.config.mode)]).set(1);
    for (id, broker) in &routes.brokers {
        metrics.broker_up.with_label_values(&[name, &id.to_string()]).set(broker.address.live.into());
    }

    let present = || routes.brokers.values().filter(|broker| broker.is_present());
    let portless = present().filter(|broker| routes.lacks_port(broker)).count();
    metrics.port_conflicts.with_label_values(&[name]).set(portless as i64);
    let unroutable = present().filter(|broker| broker.unroutable().is_some()).count();
    metrics.barred_routes.with_label_values(&[name]).set(unroutable as i64);

    let settings = cluster.settings();
    let refusals = [
        settings.tls.as_ref().map(|tls| ("client", tls.has_refused_files())),
        settings.dialer.tls().map(|tls| ("broker", tls.has_refused_files())),
    ];
    let of_entries = settings.entries.certificates().map(|(leg, it)| (leg, it.has_refused_files()));
    for (leg, refused) in refusals.into_iter().flatten().chain(of_entries) {
        metrics.certificate_refused.with_label_values(&[name, leg]).set(refused.into());
    }
    let unix_time = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    if let Some(expiry) = settings.tls.as_ref().and_then(|tls| tls.crl_expires_at()) {
        metrics.crl_expiry.with_label_values(&[name]).set(unix_time(expiry));
    }
    for (leg, expiry) in settings.certificate_expiries() {
        metrics.certificate_expiry.with_label_values(&[name, leg]).set(unix_time(expiry));
    }
}
