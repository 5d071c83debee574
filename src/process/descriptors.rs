//! How many sessions the descriptor limit allows.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::net::MOST_PIPES;
use crate::session::SessionLimit;

/// For probes' connections, health checks, name lookups and certificate files.
const RESERVE: usize = 400;
/// Standard streams, signals and the first runtime.
const BASE: usize = 12;
const PER_THREAD: usize = 3;
/// macOS reports no hard limit, yet refuses a soft one above this.
const WHEN_UNLIMITED: u64 = 10_240;

/// Raises the soft descriptor limit to the hard one, and shares it out.
pub(super) fn session_limit(configured: Option<usize>, listeners: usize, threads: usize) -> SessionLimit {
    let limit = raise_limit();
    let free = limit.saturating_sub(BASE + PER_THREAD * threads + listeners);
    let possible = ((free - (RESERVE + 2 * MOST_PIPES).min(free / 3)) / 2).max(1);
    let (sessions, cause) = match configured {
        Some(sessions) if sessions <= possible => (sessions, format!("limits.sessions is {sessions}")),
        _ => (
            possible,
            format!(
                "the descriptor limit of {limit} allows {possible} sessions; raise it with ulimit -n or LimitNOFILE"
            ),
        ),
    };
    SessionLimit { sessions, cause }
}

pub(super) fn raise_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = current.map(|current| maximum.unwrap_or(WHEN_UNLIMITED).max(current));
    let limit = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }).map_or(current, |()| wanted);
    limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
}
