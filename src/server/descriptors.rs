//! How many sessions the descriptor limit allows.

use std::fmt;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::net::MOST_PIPES;

/// For discovery's connections, health checks, name lookups and certificate files.
const RESERVE: usize = 400;
/// Standard streams, signals and the first runtime.
const BASE: usize = 12;
const PER_THREAD: usize = 3;
/// macOS reports no hard limit, yet refuses a soft one above this.
const WHEN_UNLIMITED: u64 = 10_240;

#[derive(Clone, Copy, Debug)]
pub(super) struct SessionLimit {
    pub sessions: usize,
    /// The descriptor limit, when it is the tighter one.
    descriptors: Option<usize>,
}

impl SessionLimit {
    /// Raises the soft descriptor limit to the hard one, and shares it out.
    pub fn new(configured: Option<usize>, listeners: usize, threads: usize) -> Self {
        let descriptors = raise_limit();
        let free = descriptors.saturating_sub(BASE + PER_THREAD * threads + listeners);
        let possible = ((free - (RESERVE + 2 * MOST_PIPES).min(free / 3)) / 2).max(1);
        match configured {
            Some(sessions) if sessions <= possible => Self { sessions, descriptors: None },
            _ => Self { sessions: possible, descriptors: Some(descriptors) },
        }
    }
}

impl fmt::Display for SessionLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.descriptors {
            None => write!(f, "limits.sessions is {}", self.sessions),
            Some(limit) => write!(
                f,
                "the descriptor limit of {limit} allows {} sessions; raise it with ulimit -n or LimitNOFILE",
                self.sessions
            ),
        }
    }
}

pub(super) fn raise_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = current.map(|current| maximum.unwrap_or(WHEN_UNLIMITED).max(current));
    let limit = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }).map_or(current, |()| wanted);
    limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
}
