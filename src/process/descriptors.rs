//! Shares out the descriptor limit, so that sessions never take what the rest of kafgate needs.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::info;

use crate::config::Config;
use crate::entrance::{probe_connections, probes_of, session_limit};
use crate::net::MOST_PIPES;
use crate::net::dial::LOOKUP_THREADS;
use crate::policy::{DescriptorBudget, MOST_ADMIN_CONNECTIONS};
use crate::session::Shared;

/// Standard streams, signals, the supervisor and the first runtime.
const BASE: usize = 17;
const PER_THREAD: usize = 3;
/// A resolver may have a socket for each of two servers.
const LOOKUPS: usize = 2 * LOOKUP_THREADS;
/// A connection that is being refused, files, token requests, and the channels of a reload or an upgrade.
const BRIEFLY_OPEN: usize = 48;
/// One descriptor in this many is for dials that try several addresses at once, and for brokers that are moving.
const FOR_DIALS_ONE_IN: usize = 100;
/// macOS reports no hard limit, yet refuses a soft one above this.
const WHEN_UNLIMITED: u64 = 10_240;
const LOG_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn budget(listeners: usize, threads: usize) -> DescriptorBudget {
    let limit = raise_limit();
    let reserve = MOST_ADMIN_CONNECTIONS + 2 * MOST_PIPES + LOOKUPS + BRIEFLY_OPEN + limit / FOR_DIALS_ONE_IN;
    DescriptorBudget { limit, fixed: BASE + PER_THREAD * threads + listeners, reserve }
}

/// Refuses a config whose added ports and clusters need descriptors that open sessions hold.
pub(super) fn check_room(shared: &Shared, config: &Config, wanted: DescriptorBudget) -> io::Result<()> {
    let state = shared.state.load();
    let is_running = |name: &str| state.clusters.iter().any(|cluster| **cluster.name() == *name);
    let added = config.clusters.iter().filter(|cluster| !is_running(&cluster.name));
    let probes = probe_connections(&state) + added.map(|cluster| probes_of(cluster.bootstrap.len(), 0)).sum::<usize>();
    let (open, possible) = (shared.sessions.count(), wanted.sessions(probes));
    if wanted.fixed <= state.descriptors.fixed || open <= possible {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{open} sessions are open, and with the added ports the descriptor limit of {} allows {possible}; apply the \
         config with an upgrade (SIGUSR2), or raise the limit",
        wanted.limit
    )))
}

/// The first line comes once the limit differs from that in the `listening` line.
pub(super) fn log_session_limit(shared: Arc<Shared>) -> impl Future<Output = ()> {
    let current = move || session_limit(&shared).sessions;
    let mut logged = current();
    async move {
        loop {
            tokio::time::sleep(LOG_INTERVAL).await;
            let before = std::mem::replace(&mut logged, current());
            if logged != before {
                info!(session_limit = logged, "session limit changed");
            }
        }
    }
}

/// Raises the soft limit to the hard one, and returns it.
pub(super) fn raise_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = current.map(|current| maximum.unwrap_or(WHEN_UNLIMITED).max(current));
    let limit = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }).map_or(current, |()| wanted);
    limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
}
