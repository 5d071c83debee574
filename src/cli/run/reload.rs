//! Reads the config again, and applies it or says why not.

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use crate::config::{Config, Source};
use crate::process::supervisor::{ReloadOutcome, SHUTTING_DOWN};
use crate::process::{Server, read_files};

/// Far above what a working volume needs, and well within systemd's 90 s for a reload.
const TIME_TO_READ: Duration = Duration::from_secs(10);

pub async fn reload(source: &Source, server: &Server, stopping: &CancellationToken) -> ReloadOutcome {
    let outcome = read_and_apply(source, server, stopping).await;
    server.metrics().count_reload("config", outcome.is_ok());
    server.metrics().last_reload_ok.set(outcome.is_ok().into());
    match &outcome {
        Ok(_) => info!(clusters = server.clusters().len(), "reloaded"),
        Err(detail) => error!(%detail, "reload refused"),
    }
    outcome
}

/// With notes on what has no effect.
pub async fn read_config(source: &Source) -> Result<(Config, Vec<String>), String> {
    let source = source.clone();
    let read = move || source.load().map_err(|faults| faults.to_string());
    read_files(read).await.map_err(|error| error.to_string())?
}

async fn read_and_apply(source: &Source, server: &Server, stopping: &CancellationToken) -> ReloadOutcome {
    let prepare = async {
        let (mut config, mut notes) = read_config(source).await?;
        notes.iter().for_each(|note| warn!(detail = note, "settings"));
        notes.extend(keep_fixed_settings(&mut config, server.config()));
        Ok::<_, String>((server.prepare_reload(config).await.map_err(|error| error.to_string())?, notes))
    };
    let prepared = stopping.run_until_cancelled(tokio::time::timeout(TIME_TO_READ, prepare)).await;
    let (change, notes) = prepared.ok_or(SHUTTING_DOWN)?.map_err(|_| {
        let seconds = TIME_TO_READ.as_secs();
        format!("the config file, or a file that it names, could not be read within {seconds} s; check its volume")
    })??;
    server.reload(change).await.map_err(|error| error.to_string())?;
    Ok(notes)
}

/// Threads, the log and the admin port are set up once for each process. Returns a note for each that changed.
fn keep_fixed_settings(new: &mut Config, running: Config) -> Vec<String> {
    let admin_port = |config: &Config| config.admin.as_ref().map(|admin| admin.listen);
    let changes = [
        ("threads", new.threads != running.threads),
        ("log", new.log != running.log),
        ("admin.listen", admin_port(new) != admin_port(&running)),
    ];
    (new.threads, new.log) = (running.threads, running.log);
    if admin_port(new) != admin_port(&running) {
        new.admin = running.admin;
    }
    let note = |(setting, _)| {
        let detail = "it takes effect at the next upgrade (SIGUSR2) or restart";
        warn!(setting, detail, "setting not reloaded");
        format!("`{setting}` was not reloaded; {detail}")
    };
    changes.into_iter().filter(|(_, changed)| *changed).map(note).collect()
}
