//! The line in the log, and the count, with which each connection ends.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Level;

use super::ending::Ending;
use super::shared::Shared;
use super::table::Entry;
use crate::cluster::ClusterHandle;
use crate::metrics::CloseReason;
use crate::routing::Endpoint;

/// Counts and logs a connection that was not let in. On a port that clusters share, it is no cluster's until it names one.
pub fn log_refusal(
    shared: &Shared,
    listener: SocketAddr,
    through: Option<(Arc<ClusterHandle>, Endpoint)>,
    client: SocketAddr,
    ending: &Ending,
) {
    let state = shared.state.load();
    let choices = state.listeners.get(&listener).map_or(&[][..], Vec::as_slice);
    let through = through.as_ref().or(choices.first().filter(|_| choices.len() == 1));
    match (through, choices.first()) {
        (Some((cluster, endpoint)), _) => cluster.series(*endpoint).count_close(ending.reason),
        (None, Some((any, _))) => any.metrics().count_close_without_cluster(ending.reason),
        (None, None) => {}
    }
    log_close(through.map(|(cluster, _)| &**cluster.name()), client, None, ending);
}

pub(super) fn log_close(cluster: Option<&str>, client: SocketAddr, entry: Option<&Entry>, ending: &Ending) {
    let details = entry.map(|entry| entry.details().clone());
    let details = details.as_ref();
    macro_rules! log_at {
        ($level:expr) => {
            tracing::event!(
                $level,
                cluster,
                %client,
                client_id = details.and_then(|details| details.client_id.as_deref()),
                broker = details.and_then(|details| details.broker).map(|node| node.0),
                upstream_port = details.and_then(|details| details.upstream_source).map(|addr| addr.port()),
                reason = ending.reason.label(),
                detail = ending.detail.as_deref(),
                age_ms = entry.map(|entry| entry.opened.elapsed().as_millis() as u64),
                bytes_to_broker = entry.map(|entry| entry.bytes_to_broker.load(Relaxed)),
                bytes_to_client = entry.map(|entry| entry.bytes_to_client.load(Relaxed)),
                "session closed"
            )
        };
    }
    match ending.reason {
        CloseReason::Probe => log_at!(Level::DEBUG),
        reason if reason.is_fault() => log_at!(Level::WARN),
        _ => log_at!(Level::INFO),
    }
}
