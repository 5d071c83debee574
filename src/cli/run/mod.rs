//! `kafgate run`: starts a server, and follows the supervisor's orders until it has drained.

mod reload;
mod serve;

use std::cell::OnceCell;
use std::error::Error;
use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use tracing::{error, info, warn};

use super::command::{BAD_USAGE, block_on, complain, fail};
use super::logging::Logging;
use super::report::print_start;
use crate::admin::AdminListener;
use crate::config::{AuditPath, Config, Mode, Source};
use crate::process::Server;
use crate::process::supervisor::{self, CaughtSignals, Orders, Supervisor};

pub fn run(source: &Source, signals: io::Result<CaughtSignals>) -> ExitCode {
    // The supervisor still logs when this process's server has ended.
    let log = OnceCell::new();
    let serve = |supervisor: &Supervisor, orders| block_on(run_server(source, &log, supervisor, orders)).unwrap_or(1);
    signals.and_then(|signals| supervisor::run(signals, serve)).map_or_else(|error| fail(1, error), ExitCode::from)
}

/// Returns the exit status. The only orders for a server that does not accept yet are to end.
async fn run_server(source: &Source, log: &OnceCell<Logging>, supervisor: &Supervisor, mut orders: Orders) -> u8 {
    let (config, notes) = tokio::select! {
        loaded = reload::read_config(source) => match loaded {
            Ok(loaded) => loaded,
            Err(faults) => {
                complain(faults);
                return BAD_USAGE;
            }
        },
        _ = orders.next() => return 0,
    };
    let log = log.get_or_init(|| Logging::start(config.log));
    notes.iter().for_each(|note| warn!(detail = note, "settings"));
    let (server, admin) = tokio::select! {
        started = start(config, supervisor) => match started {
            Ok(started) => started,
            Err(cause) => {
                error!(detail = %cause, "cannot start");
                return 1;
            }
        },
        _ = orders.next() => return 0,
    };
    tokio::select! {
        status = serve::serve(source, &server, admin, supervisor, orders) => status,
        () = log.count_repeats() => 1,
    }
}

async fn start(config: Config, supervisor: &Supervisor) -> Result<(Arc<Server>, AdminListener), Box<dyn Error>> {
    let server = Arc::new(Server::take_over(config, supervisor.receive_listeners().await?).await?);
    let admin = AdminListener::start(&server)?;
    info!(
        pid = std::process::id(),
        instance = server.shared().audit.instance(),
        version = env!("CARGO_PKG_VERSION"),
        session_limit = server.session_limit(),
        "listening"
    );
    supervisor.report_accepting()?;
    introduce_clusters(&server);
    Ok((server, admin))
}

fn introduce_clusters(server: &Arc<Server>) {
    for cluster in server.clusters() {
        if cluster.config().mode != Mode::PerBroker {
            let detail = "every broker is advertised at one endpoint, on purpose; clients will fail, and acks=0 records are lost";
            warn!(cluster = &**cluster.name(), detail, "mode is shared-vip");
        }
        if cluster.config().leaderless {
            let detail = "any broker is taken to serve any partition, so brokers may share an address";
            info!(cluster = &**cluster.name(), detail, "cluster is leaderless");
        }
        let server = Arc::downgrade(server);
        let has_stdout = move || {
            server.upgrade().is_some_and(|it| it.shared().state.load().config.audit != Some(AuditPath::StandardOutput))
        };
        tokio::spawn(async move {
            let routes = cluster.routes_once(|routes| routes.health.complete).await;
            print_start(&routes, has_stdout()).await;
            if !routes.health.reachable {
                let routes = cluster.routes_once(|routes| routes.health.complete && routes.health.reachable).await;
                print_start(&routes, has_stdout()).await;
            }
        });
    }
}
