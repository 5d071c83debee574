//! Picks up changed certificates, keys and CA files. Live sessions keep what they began with.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tracing::{error, info, warn};

use crate::cluster::Settings;
use crate::metrics::Metrics;
use crate::net::tls::TlsFileError;
use crate::session::Shared;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn watch(shared: Arc<Shared>, metrics: Arc<Metrics>) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        for settings in shared.state.load_full().clusters.iter().map(|cluster| cluster.settings()) {
            if settings.tls.is_some() || settings.dialer.tls().is_some() {
                let metrics = metrics.clone();
                let _ = tokio::task::spawn_blocking(move || reload(&metrics, &settings)).await;
            }
        }
    }
}

/// An expired certificate is served all the same: clients then name the cause, and a new one can be put in place.
pub(super) fn warn_of_flaws(settings: &Settings) {
    let cluster = settings.config.name.as_str();
    for (leg, expiry) in settings.certificate_expiries() {
        if expiry < SystemTime::now() {
            warn!(cluster, leg, expired_at = %humantime::format_rfc3339_seconds(expiry), "certificate has expired");
        }
    }
    let host = &settings.config.bootstrap_endpoint.host;
    if settings.tls.as_ref().is_some_and(|tls| !tls.covers(host)) {
        warn!(cluster, host, "certificate does not cover the advertised host");
    }
}

fn reload(metrics: &Metrics, settings: &Settings) {
    let report = |leg: &str, outcome: Option<Result<(), TlsFileError>>| {
        let Some(outcome) = outcome else { return };
        let cluster = settings.config.name.as_str();
        metrics.count_reload("certificates", outcome.is_ok());
        match outcome {
            Ok(()) => {
                info!(cluster, leg, "certificates reloaded");
                warn_of_flaws(settings);
            }
            Err(error) => error!(cluster, leg, detail = error.to_string(), "certificates not reloaded"),
        }
    };
    report("client", settings.tls.as_ref().and_then(|tls| tls.reload_if_changed()));
    report("broker", settings.dialer.tls().and_then(|tls| tls.reload_if_changed()));
}
