//! The stages of a drain, with no sockets and no clock.
//!
//! The next process may start only when this one has exited, so all the time with closed ports is an outage. The ports
//! therefore stay open while slow sessions finish, and close only when what is left will end at once.

use std::time::{Duration, Instant};

use crate::config;
use crate::session::DrainPlan;

/// A handful of sessions need no five seconds to be spread over.
const SPREAD_PER_SESSION: Duration = Duration::from_millis(100);
/// While new sessions are served, a read may take one part in this many of the deadline.
const READS_SHARE: u32 = 10;
/// While they are not, it may take as long as a Fetch does by default.
const READS_PATIENCE: Duration = Duration::from_millis(500);
/// Enough to cut a read, and then to give its client a second to close.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(2);
/// From turning clients away to the exit. It leaves two seconds of five for the next process and the reconnect.
const LONGEST_OUTAGE: Duration = Duration::from_secs(3);
/// Between two outages, clients have this long to get back in after their backoff.
const LEAST_SERVICE: Duration = Duration::from_secs(3);

pub struct Drain {
    pub plan: DrainPlan,
    stage: Stage,
    /// When the ports close, whatever is still open.
    close_by: Instant,
    deadline: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The sessions that were open close, and new ones are served.
    Serving {
        at_least_until: Instant,
    },
    /// Every session closes, new ones too. If one is slow to, new ones are served again.
    ClosingAll,
    PortsClosed,
}

impl Drain {
    pub fn before_exit(settings: config::Drain, sessions: usize, now: Instant) -> Self {
        let Self { plan, deadline, .. } = Self::after_upgrade(settings, sessions, now);
        Self {
            plan: DrainPlan { opened_by: Some(now), patience: Some(settings.deadline / READS_SHARE), ..plan },
            stage: Stage::Serving { at_least_until: now },
            close_by: deadline - LONGEST_OUTAGE.min(settings.deadline / 2),
            deadline,
        }
    }

    /// The new process serves, so every response is awaited until the deadline.
    pub fn after_upgrade(settings: config::Drain, sessions: usize, now: Instant) -> Self {
        let others = u32::try_from(sessions.saturating_sub(1)).unwrap_or(u32::MAX);
        let spread = settings.spread.min(settings.deadline / 2).min(SPREAD_PER_SESSION * others);
        let deadline = now + settings.deadline;
        let plan = DrainPlan { began: now, opened_by: None, spread, patience: None, cut_at: deadline };
        Self { plan, stage: Stage::PortsClosed, close_by: now, deadline }
    }

    pub fn closes_ports(&self) -> bool {
        self.stage == Stage::PortsClosed
    }

    /// Says whether there is a new plan. `oldest` is when the oldest open session came.
    pub fn advance(&mut self, oldest: Option<Instant>, now: Instant) -> bool {
        let DrainPlan { began, opened_by, .. } = self.plan;
        let have_closed = oldest.is_none_or(|oldest| oldest > opened_by.unwrap_or(began));
        // An attempt that fails must not run into the last outage.
        let may_attempt = |from| from <= now && now + LONGEST_ATTEMPT + LEAST_SERVICE <= self.close_by;
        let close_all = DrainPlan {
            began: now,
            opened_by: None,
            spread: Duration::ZERO,
            patience: Some(READS_PATIENCE),
            cut_at: self.deadline,
        };
        (self.stage, self.plan) = match self.stage {
            Stage::PortsClosed => return false,
            _ if now >= self.close_by => (Stage::PortsClosed, close_all),
            Stage::Serving { at_least_until } if oldest.is_none() || (have_closed && may_attempt(at_least_until)) => {
                (Stage::ClosingAll, close_all)
            }
            // The sessions that came since were closed at once, and have sent nothing that has a response.
            Stage::ClosingAll if have_closed => {
                (Stage::PortsClosed, DrainPlan { cut_at: self.deadline.min(began + LONGEST_OUTAGE), ..self.plan })
            }
            Stage::ClosingAll if now >= began + LONGEST_ATTEMPT => (
                Stage::Serving { at_least_until: now + LEAST_SERVICE },
                DrainPlan { opened_by: Some(now), ..self.plan },
            ),
            Stage::Serving { .. } | Stage::ClosingAll => return false,
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(100);

    /// The times, in tenths of a second, at which new clients are turned away and served again, and at last the cut.
    /// Clients come at every step. `takes` says how long the slowest session of each round needs to close.
    fn outages(deadline: u64, takes: &[u32]) -> Vec<u128> {
        let settings = config::Drain { deadline: Duration::from_secs(deadline), ..config::Drain::default() };
        let (start, mut takes) = (Instant::now(), takes.iter().map(|&steps| STEP * steps));
        let mut drain = Drain::before_exit(settings, 1, start);
        let (mut now, mut closed_at, mut times) = (start, start + takes.next().unwrap(), Vec::new());
        while !drain.closes_ports() {
            now += STEP;
            let was_serving = drain.plan.opened_by.is_some();
            drain.advance(Some(if now < closed_at { start } else { now }), now);
            if was_serving != drain.plan.opened_by.is_some() {
                times.push(now);
            }
            if was_serving && drain.stage == Stage::ClosingAll {
                closed_at = now + takes.next().unwrap();
            }
        }
        times.push(drain.plan.cut_at);
        times.iter().map(|&time| (time - start).as_millis() / STEP.as_millis()).collect()
    }

    #[test]
    fn new_clients_are_served_until_the_slowest_session_has_closed() {
        assert_eq!(outages(30, &[1, 1]), [1, 31]);
        assert_eq!(outages(30, &[150, 19]), [150, 180]);
        assert_eq!(outages(30, &[9999]), [270, 300]);
        assert_eq!(outages(2, &[9999]), [10, 20]);
    }

    #[test]
    fn clients_are_served_again_when_a_new_session_is_slow_too() {
        assert_eq!(outages(30, &[1, 100, 1]), [1, 21, 101, 131]);
        assert_eq!(outages(30, &[1, 21, 1]), [1, 21, 51, 81]);
        assert_eq!(outages(30, &[230]), [270, 300]);
    }

    #[test]
    fn no_outage_is_long_or_follows_another_closely_however_slow_the_sessions_are() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (deadline, slowest) = (random.u64(1..90), random.u32(2..400));
            let times = outages(deadline, &[0; 30].map(|_| random.u32(1..slowest)));
            assert!(times.chunks(2).all(|outage| outage[1] - outage[0] <= 30), "{times:?}");
            assert!(times[1..].chunks_exact(2).all(|service| service[1] - service[0] >= 30), "{times:?}");
            assert!(times.iter().all(|&time| time <= u128::from(deadline) * 10), "{times:?}");
        }
    }

    #[test]
    fn after_an_upgrade_the_ports_close_at_once_and_no_read_is_cut() {
        let (settings, now) = (config::Drain::default(), Instant::now());
        let drain = Drain::after_upgrade(settings, 1000, now);
        let DrainPlan { opened_by, spread, patience, cut_at, .. } = drain.plan;
        assert!(drain.closes_ports());
        assert_eq!((opened_by, spread, patience, cut_at), (None, settings.spread, None, now + settings.deadline));
    }
}
