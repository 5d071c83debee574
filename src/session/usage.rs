//! The counters of the memory budget: the process's, and each session's part of them.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::budget::{Budget, SESSION_COST};

#[derive(Default)]
pub struct Usage {
    limit: AtomicUsize,
    used: AtomicUsize,
    peak: AtomicUsize,
    sessions: AtomicUsize,
    holders: AtomicUsize,
    /// The use when sessions were last chosen to close, if it has been too high since.
    chosen_at: AtomicUsize,
    summary: Summary,
}

/// All that an ordinary turn reads. It seldom changes, and has a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Summary {
    is_tight: AtomicBool,
    measure_every: AtomicUsize,
}

/// What one session holds beyond its fixed cost. It fits the padding of the session's entry.
#[derive(Default)]
pub struct Holding {
    /// Only the session writes it.
    kib: AtomicU32,
    pub sends_acks_0: AtomicBool,
    /// The session must measure itself again.
    is_asked: AtomicBool,
    /// To close.
    pub is_chosen: AtomicBool,
}

impl Holding {
    pub fn bytes(&self) -> usize {
        (self.kib.load(Relaxed) as usize) << 10
    }

    pub fn take_question(&self) -> bool {
        self.is_asked.load(Acquire) && self.is_asked.swap(false, AcqRel)
    }

    pub fn ask(&self) {
        self.is_asked.store(true, Release);
    }
}

impl Usage {
    pub fn budget(&self) -> Budget {
        let [limit, used, sessions, holders] =
            [&self.limit, &self.used, &self.sessions, &self.holders].map(|count| count.load(Relaxed));
        Budget { limit, used, sessions, holders }
    }

    pub fn set_limit(&self, bytes: usize) {
        self.limit.store(bytes, Relaxed);
        self.summarise();
    }

    /// The highest use since the last call.
    pub fn take_peak(&self) -> usize {
        self.peak.swap(0, Relaxed)
    }

    pub(super) fn is_tight(&self) -> bool {
        self.summary.is_tight.load(Relaxed)
    }

    pub(super) fn measure_every(&self) -> usize {
        self.summary.measure_every.load(Relaxed)
    }

    pub(super) fn open_session(&self) {
        self.sessions.fetch_add(1, Relaxed);
        self.used.fetch_add(SESSION_COST, Relaxed);
        self.summarise();
    }

    pub(super) fn close_session(&self, holding: &Holding) {
        self.set(holding, 0);
        self.sessions.fetch_sub(1, Relaxed);
        self.used.fetch_sub(SESSION_COST, Relaxed);
        self.summarise();
    }

    /// Records what a session holds already, whether or not it fits.
    pub(super) fn set(&self, holding: &Holding, bytes: usize) {
        let before = holding.bytes();
        holding.kib.store(u32::try_from(bytes.div_ceil(1 << 10)).unwrap_or(u32::MAX), Relaxed);
        let after = holding.bytes();
        if after == before {
            return;
        }
        self.used.fetch_add(after.wrapping_sub(before), Relaxed);
        if before == 0 || after == 0 {
            self.holders.fetch_add(usize::from(after > 0).wrapping_sub(usize::from(before > 0)), Relaxed);
        }
        self.summarise();
    }

    /// Adds `more` to what a session holds, if the budget grants it.
    pub(super) fn try_add(&self, holding: &Holding, more: usize) -> bool {
        let (held, budget) = (holding.bytes(), self.budget());
        // Taken in one step with the decision, so that two threads cannot both have the last of it.
        let take = |used| Budget { used, ..budget }.grants(held, more).then(|| used + more);
        let is_granted = self.used.try_update(Relaxed, Relaxed, take).is_ok();
        if is_granted {
            self.set(holding, held + more);
            self.used.fetch_sub(more, Relaxed);
            self.summarise();
        }
        is_granted
    }

    /// Whether to choose sessions to close. That walks them all, so it waits for the use to rise further.
    pub(super) fn take_excess(&self) -> bool {
        let Budget { limit, used, .. } = self.budget();
        let rise = |last: usize| (used > limit && used > last.saturating_add(limit / 32)).then_some(used);
        self.chosen_at.try_update(Relaxed, Relaxed, rise).is_ok()
    }

    /// Threads may race here; the next change or review puts it right.
    pub(super) fn summarise(&self) {
        let budget = self.budget();
        if (self.is_tight(), self.measure_every()) != (budget.is_tight(), budget.measure_every()) {
            self.summary.is_tight.store(budget.is_tight(), Relaxed);
            self.summary.measure_every.store(budget.measure_every(), Relaxed);
        }
        self.peak.fetch_max(budget.used, Relaxed);
        if !budget.is_exceeded() {
            self.chosen_at.store(0, Relaxed);
        }
    }
}
