//! `kafgate run`: starts the server, and turns signals into reloads, upgrades and the drain.

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::{error, info, warn};

use super::command::{BAD_USAGE, block_on};
use super::logging::Logging;
use super::report::print_start;
use crate::admin::AdminListener;
use crate::config::{Config, Mode, Source};
use crate::process::{OldProcess, Server};

pub fn run(source: Source) -> ExitCode {
    let (config, notes) = match source.load_with_notes() {
        Ok(loaded) => loaded,
        Err(faults) => {
            eprintln!("{faults}");
            return ExitCode::from(BAD_USAGE);
        }
    };
    let logging = Logging::start(config.log);
    notes.iter().for_each(|note| warn!(detail = note, "settings"));
    let served = block_on(async {
        tokio::select! {
            served = serve(&source, config) => served,
            () = logging.count_repeats() => Ok(()),
        }
    });
    match served {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(cause)) => {
            error!(detail = %cause, "cannot start");
            ExitCode::FAILURE
        }
        Err(status) => status,
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    async fn stop(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

async fn serve(source: &Source, config: Config) -> Result<(), Box<dyn Error>> {
    let mut signals =
        Signals { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? };
    let (mut hang_up, mut upgrade) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);
    let (old_process, handover) = OldProcess::find()?.unzip();
    let server = Arc::new(Server::take_over(config, handover.unwrap_or_default())?);
    let admin = AdminListener::start(&server)?;
    info!(
        pid = std::process::id(),
        version = env!("CARGO_PKG_VERSION"),
        session_limit = server.session_limit(),
        "listening"
    );
    match old_process {
        Some(old_process) => old_process.signal_ready()?,
        None => notify(&[NotifyState::Ready]),
    }
    introduce_clusters(&server);

    let (delay, signals_to_cut) = loop {
        tokio::select! {
            () = signals.stop() => {
                notify(&[NotifyState::Stopping]);
                break (server.config().drain.delay, 1);
            }
            _ = hang_up.recv() => reload(source, &server).await,
            _ = upgrade.recv() => match server.hand_over().await {
                Ok(pid) => {
                    admin.hand_over();
                    notify(&[NotifyState::MainPid(pid), NotifyState::Ready]);
                    info!(pid, "upgraded");
                    // The new process is ready on the same ports, so balancers have nothing to notice.
                    break (Duration::ZERO, 2);
                }
                Err(cause) => error!(detail = cause.to_string(), "upgrade failed"),
            },
        }
    };
    info!(sessions = server.session_count(), "draining");
    tokio::select! {
        () = server.drain_after(delay) => {}
        // Only the second request to stop cuts sessions, and an upgrade was none.
        () = async { for _ in 0..signals_to_cut { signals.stop().await } } => {}
    }
    admin.finish().await;
    info!(sessions_cut = server.session_count() + server.cut_at_deadline(), "stopped");
    Ok(())
}

async fn reload(source: &Source, server: &Server) {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
    let reloaded = async {
        let (mut config, notes) = source.load_with_notes().map_err(|faults| faults.to_string())?;
        notes.iter().for_each(|note| warn!(detail = note, "settings"));
        keep_fixed_settings(&mut config, server.config());
        server.reload(config).await.map_err(|error| error.to_string())
    };
    let reloaded = reloaded.await;
    server.metrics().count_reload("config", reloaded.is_ok());
    server.metrics().last_reload_ok.set(reloaded.is_ok().into());
    match reloaded {
        Ok(()) => info!(clusters = server.clusters().len(), "reloaded"),
        Err(detail) => error!(%detail, "reload refused"),
    }
    notify(&[NotifyState::Ready]);
}

/// Threads, the log and the admin port are set up once for each process.
fn keep_fixed_settings(new: &mut Config, running: Config) {
    let admin_port = |config: &Config| config.admin.as_ref().map(|admin| admin.listen);
    let changes = [
        ("threads", new.threads != running.threads),
        ("log", new.log != running.log),
        ("admin.listen", admin_port(new) != admin_port(&running)),
    ];
    for (setting, _) in changes.into_iter().filter(|(_, changed)| *changed) {
        warn!(setting, detail = "it takes effect at an upgrade (SIGUSR2), which loses nothing", "setting not reloaded");
    }
    (new.threads, new.log) = (running.threads, running.log);
    if admin_port(new) != admin_port(&running) {
        new.admin = running.admin;
    }
}

fn introduce_clusters(server: &Server) {
    for cluster in server.clusters() {
        if cluster.config().mode != Mode::PerBroker {
            let detail = "every broker is advertised at one endpoint, on purpose; clients will fail, and acks=0 records are lost";
            warn!(cluster = &**cluster.name(), detail, "mode is shared-vip");
        }
        if cluster.config().leaderless {
            let detail = "any broker is taken to serve any partition, so brokers may share an address";
            info!(cluster = &**cluster.name(), detail, "cluster is leaderless");
        }
        tokio::spawn(async move {
            let routes = cluster.routes_once(|routes| routes.health.complete).await;
            print_start(&routes).await;
            if !routes.health.reachable {
                print_start(&*cluster.routes_once(|routes| routes.health.complete && routes.health.reachable).await)
                    .await;
            }
        });
    }
}

/// Does nothing outside systemd.
fn notify(states: &[NotifyState<'_>]) {
    let _ = sd_notify::notify(states);
}
