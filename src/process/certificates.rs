//! Picks up changed certificates, keys, CA files and revocation lists, and has open sessions verify their clients
//! again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, stream};
use tracing::{error, info, warn};

use crate::cluster::{ClusterHandle, Settings};
use crate::entrance::advertised_hosts;
use crate::metrics::Metrics;
use crate::net::tls::{ServerContext, TlsFileError};
use crate::routing::Snapshot;
use crate::session::Shared;

/// A revoked client must stop within two seconds, even if one look finds the list half written.
const INTERVAL: Duration = Duration::from_millis(500);
/// Each cluster waits for its changed files to settle, and many may share one list.
const CLUSTERS_AT_ONCE: usize = 16;
/// Added to the interval of entries' certificates for each one, so that a thousand cost next to nothing.
const PER_ENTRY: Duration = Duration::from_millis(10);

/// Entries' certificates are watched apart, as many that change at once must not hold up a revocation.
pub(super) async fn watch(shared: Arc<Shared>, metrics: Arc<Metrics>) {
    tokio::join!(watch_clusters(&shared, &metrics), watch_entries(&shared, &metrics));
}

async fn watch_entries(shared: &Shared, metrics: &Arc<Metrics>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        for settings in shared.state.load_full().clusters.iter().map(|cluster| cluster.settings()) {
            let (count, metrics) = (settings.entries.certificates().len() as u32, metrics.clone());
            let reload = move || {
                for (leg, certificate) in settings.entries.certificates() {
                    report(&metrics, &settings, leg, certificate.reload_if_changed());
                }
            };
            if count > 0 {
                let _ = tokio::task::spawn_blocking(reload).await;
                tokio::time::sleep(PER_ENTRY * count).await;
            }
        }
    }
}

async fn watch_clusters(shared: &Shared, metrics: &Arc<Metrics>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        shared.sessions.notify_expired(SystemTime::now());
        let state = shared.state.load_full();
        let look = |cluster| look_at(cluster, shared, metrics.clone());
        stream::iter(&state.clusters).for_each_concurrent(CLUSTERS_AT_ONCE, look).await;
    }
}

async fn look_at(cluster: &Arc<ClusterHandle>, shared: &Shared, metrics: Arc<Metrics>) {
    let (settings, routes) = (cluster.settings(), cluster.routes());
    if settings.tls.is_none() && settings.dialer.tls().is_none() {
        return;
    }
    let trust_id = || cluster.settings().tls.as_ref().map(ServerContext::trust_id);
    let before = trust_id();
    let _ = tokio::task::spawn_blocking(move || reload(&metrics, &settings, &routes)).await;
    if trust_id() != before {
        shared.sessions.notify_all();
    }
}

/// Holds the certificates of a config to the rule for changed files, with the hosts that this config advertises.
pub(super) fn check_config(running: &[Arc<ClusterHandle>], all: &[Settings]) -> Result<(), TlsFileError> {
    for new in all {
        let renamed = || running.iter().find(|old| old.config().bootstrap_endpoint == new.config.bootstrap_endpoint);
        let Some(old) = running.iter().find(|old| **old.name() == new.config.name).or_else(renamed) else { continue };
        if let (Some(tls), Some(in_use)) = (&new.tls, &old.settings().tls) {
            tls.check_replaces(in_use, &advertised_hosts(&new.config, Some(&old.routes())))?;
        }
    }
    all.iter().for_each(warn_of_flaws);
    Ok(())
}

/// An expired certificate is served all the same: clients then name the cause, and a new one can be put in place.
fn warn_of_flaws(settings: &Settings) {
    let cluster = settings.config.name.as_str();
    for (leg, expiry) in settings.certificate_expiries() {
        if expiry < SystemTime::now() {
            warn!(cluster, leg, expired_at = %humantime::format_rfc3339_seconds(expiry), "certificate has expired");
        }
    }
    if let Some(expiry) =
        settings.tls.as_ref().and_then(ServerContext::crl_expires_at).filter(|at| *at < SystemTime::now())
    {
        warn!(cluster, expired_at = %humantime::format_rfc3339_seconds(expiry), "revocation list is out of date");
    }
    let host = &settings.config.bootstrap_endpoint.host;
    if settings.tls.as_ref().is_some_and(|tls| !tls.covers(host)) {
        warn!(cluster, host, "certificate does not cover the advertised host");
    }
}

fn reload(metrics: &Metrics, settings: &Settings, routes: &Snapshot) {
    let hosts = advertised_hosts(&settings.config, Some(routes));
    let client = settings.tls.as_ref().and_then(|tls| tls.reload_if_changed(&hosts));
    let broker = || settings.dialer.tls().and_then(|tls| tls.reload_if_changed());
    if report(metrics, settings, "client", client) | report(metrics, settings, "broker", broker()) {
        warn_of_flaws(settings);
    }
}

/// Says whether new files are in use.
fn report(metrics: &Metrics, settings: &Settings, leg: &str, outcome: Option<Result<(), TlsFileError>>) -> bool {
    let Some(outcome) = outcome else { return false };
    let cluster = settings.config.name.as_str();
    metrics.count_reload("certificates", outcome.is_ok());
    match &outcome {
        Ok(()) => info!(cluster, leg, "certificates reloaded"),
        Err(error) => error!(cluster, leg, detail = error.to_string(), "certificates not reloaded"),
    }
    outcome.is_ok()
}
