//! How many sessions there may be, in all and from one address.

use std::net::IpAddr;

use bytesize::ByteSize;

use crate::config::Limits;

/// Each may hold one rendered answer.
pub const MOST_ADMIN_CONNECTIONS: usize = 32;
/// Linux has about 28,000 source ports towards each broker.
const DEFAULT_PER_CLIENT: usize = 20_000;
/// One session in this many is kept for addresses that hold few. Clients that share one address lose no more.
const KEPT_ONE_IN: usize = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct DescriptorBudget {
    pub limit: usize,
    /// Open for as long as the config holds, such as listeners.
    pub fixed: usize,
    /// The most that are open for a while, such as the admin port's connections.
    pub reserve: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct SessionLimit {
    pub sessions: usize,
    /// What decides `sessions`.
    when_full: Excess,
    per_client: Option<usize>,
}

/// Whom a connection is counted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Client(IpAddr),
    /// Its PROXY header has yet to come.
    Balancer(IpAddr),
}

/// The sessions that are open besides the one that wants in.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    pub total: usize,
    pub of_origin: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("limits.sessions is {0}")]
    Sessions(usize),
    #[error("the descriptor limit of {limit} allows {sessions} sessions; raise it with ulimit -n or LimitNOFILE")]
    Descriptors { limit: usize, sessions: usize },
    #[error("the memory budget of {size} allows {sessions} sessions; raise limits.memory")]
    Memory { size: ByteSize, sessions: usize },
    #[error("limits.sessions_per_client is {0}")]
    PerClient(usize),
    #[error(
        "this address holds {held} of {sessions} sessions, and the last {free} are kept for others; if all clients \
         share it, set limits.sessions_per_client to {sessions} or more"
    )]
    Share { held: usize, sessions: usize, free: usize },
}

impl DescriptorBudget {
    /// How many sessions fit beside the connections of `probes`.
    pub fn sessions(&self, probes: usize) -> usize {
        let free = self.limit.saturating_sub(self.fixed + probes);
        // Under a limit of a few hundred the whole reserve would leave nothing to serve with.
        ((free - self.reserve.min(free / 2)) / 2).max(1)
    }
}

impl SessionLimit {
    pub fn new(limits: &Limits, budget: &DescriptorBudget, probes: usize) -> Self {
        let possible = budget.sessions(probes);
        let (sessions, when_full) = match limits.sessions {
            Some(sessions) if sessions <= possible => (sessions, Excess::Sessions(sessions)),
            _ => (possible, Excess::Descriptors { limit: budget.limit, sessions: possible }),
        };
        Self { sessions, when_full, per_client: limits.sessions_per_client }
    }

    /// Lowers it to the `sessions` that a memory budget of `bytes` has room for.
    pub fn within_memory(self, bytes: usize, sessions: usize) -> Self {
        let when_full = Excess::Memory { size: ByteSize(bytes as u64), sessions };
        if sessions < self.sessions { Self { sessions, when_full, ..self } } else { self }
    }

    /// The last sessions go only to an address that holds fewer than are free. So each address that takes all it can
    /// leaves half of them to the next.
    pub fn check(&self, origin: Origin, Occupancy { total, of_origin: held }: Occupancy) -> Result<(), Excess> {
        let Self { sessions, when_full, per_client } = *self;
        let free = sessions.saturating_sub(total);
        let most = per_client.unwrap_or(DEFAULT_PER_CLIENT);
        let kept = if per_client >= Some(sessions) { 0 } else { sessions / KEPT_ONE_IN };
        if free == 0 {
            Err(when_full)
        } else if held >= most && matches!(origin, Origin::Client(_)) {
            Err(Excess::PerClient(most))
        } else if free <= held.min(kept) {
            Err(Excess::Share { held, sessions, free })
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    /// What each address gets when one after another takes all that it can.
    fn shares(sessions: usize, sessions_per_client: Option<usize>, origin: Origin) -> Vec<usize> {
        let limits = Limits { sessions: Some(sessions), sessions_per_client, ..Limits::default() };
        let limit = SessionLimit::new(&limits, &DescriptorBudget { limit: 1 << 20, fixed: 0, reserve: 0 }, 0);
        let mut before = 0;
        let take = || {
            let refused =
                |&held: &usize| limit.check(origin, Occupancy { total: before + held, of_origin: held }).is_err();
            (0..).find(refused).filter(|&held| held > 0).inspect(|held| before += held)
        };
        std::iter::from_fn(take).collect()
    }

    #[test]
    fn each_address_leaves_room_for_the_next_until_the_total_is_reached() {
        let shares = |sessions, per_client| shares(sessions, per_client, Origin::Client(HOST));
        assert_eq!(shares(10_000, None), [9_500, 250, 125, 63, 31, 16, 8, 4, 2, 1]);
        assert_eq!(shares(50_000, None)[..3], [20_000, 20_000, 7_500]);
        assert_eq!(shares(100, Some(50)), [50, 45, 3, 1, 1]);
        assert_eq!(shares(10_000, Some(10_000)), [10_000]);
        assert_eq!(shares(3, None), [3]);
    }

    #[test]
    fn a_balancer_is_not_held_to_the_limit_of_one_client() {
        assert_eq!(shares(100, Some(1), Origin::Balancer(HOST))[0], 95);
    }

    #[test]
    fn two_probes_cost_one_session_and_one_session_always_fits() {
        let budget = DescriptorBudget { limit: 20_000, fixed: 10_000, reserve: 400 };
        assert_eq!([0, 1_200, 9_900, 50_000].map(|probes| budget.sessions(probes)), [4_800, 4_200, 25, 1]);
    }
}
