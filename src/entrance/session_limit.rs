//! The limit on sessions at this moment. It moves as brokers come and go, since kafgate keeps a connection to each.

use crate::metrics::CloseReason;
use crate::policy::{Excess, SessionLimit};
use crate::session::{Ending, Shared, State};

/// Counted for a cluster until its brokers are known. After a restart, clients are back before that.
const ASSUMED_BROKERS: usize = 12;

pub fn session_limit(shared: &Shared) -> SessionLimit {
    let (state, memory) = (shared.state.load(), shared.sessions.usage.budget());
    let limit = SessionLimit::new(&state.config.limits, &state.descriptors, probe_connections(&state));
    limit.within_memory(memory.limit, memory.most_sessions())
}

pub fn probe_connections(state: &State) -> usize {
    let routes = state.clusters.iter().map(|cluster| cluster.routes());
    routes.map(|routes| probes_of(routes.seeds.len(), routes.brokers.len())).sum()
}

/// The connections that kafgate itself may hold to one cluster.
pub fn probes_of(seeds: usize, brokers: usize) -> usize {
    seeds + if brokers == 0 { ASSUMED_BROKERS } else { brokers }
}

pub(super) fn refusal(excess: Excess) -> Ending {
    let reason = match excess {
        Excess::Sessions(_) | Excess::Descriptors { .. } | Excess::Memory { .. } => CloseReason::TooManySessions,
        Excess::PerClient(_) | Excess::Share { .. } => CloseReason::TooManySessionsFromClient,
    };
    Ending::new(reason, excess)
}
