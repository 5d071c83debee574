//! `/metrics`. Traffic is counted as it passes; the gauges that show state are set here.

use std::time::UNIX_EPOCH;

use prometheus::TextEncoder;

use super::status::{discovery_age, is_reachable, mode_name};
use crate::server::{Gateway, Server};

/// Two calls must not overlap, as each empties the gauges first.
pub(super) fn render(server: &Server) -> prometheus::Result<String> {
    let metrics = server.metrics();
    metrics.forget_state();
    metrics.session_limit.set(server.session_limit() as i64);
    metrics.draining.set(server.is_draining().into());
    for gateway in server.clusters() {
        set_state(server, &gateway);
    }
    TextEncoder::new().encode_to_string(&metrics.registry.gather())
}

fn set_state(server: &Server, gateway: &Gateway) {
    let (metrics, name, cluster, table) = (server.metrics(), gateway.name(), gateway.config(), gateway.table());
    metrics.cluster_up.with_label_values(&[name]).set(is_reachable(gateway).into());
    metrics
        .discovery_age
        .with_label_values(&[name])
        .set(discovery_age(gateway).unwrap_or(server.uptime()).as_secs_f64());
    metrics.mode.with_label_values(&[name, mode_name(cluster.mode)]).set(1);
    for (id, broker) in &table.brokers {
        metrics.broker_up.with_label_values(&[name, &id.to_string()]).set(broker.live.into());
    }

    let present = || table.brokers.iter().filter(|(_, broker)| broker.is_present());
    let portless = present().filter(|(id, _)| table.endpoint(&cluster, **id).is_none()).count();
    metrics.port_conflicts.with_label_values(&[name]).set(portless as i64);
    let barred = present().filter(|(_, broker)| broker.bar.is_some()).count();
    metrics.barred_routes.with_label_values(&[name]).set(barred as i64);

    for (leg, expiry) in gateway.settings().certificate_expiries() {
        let seconds = expiry.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        metrics.certificate_expiry.with_label_values(&[name, leg]).set(seconds as i64);
    }
}
