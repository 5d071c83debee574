//! A pause that doubles with each failure.

use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_secs(1);
/// Also the longest that an outage lasts after its cause was fixed at the other end.
const LONGEST: Duration = Duration::from_secs(30);

pub(in crate::client) struct Backoff {
    pub cause: String,
    length: Duration,
    until: Instant,
}

impl Backoff {
    pub fn after(earlier: Option<Self>, cause: String, now: Instant) -> Self {
        let length = earlier.map_or(FIRST, |earlier| (earlier.length * 2).min(LONGEST));
        Self { cause, length, until: now + length }
    }

    /// `None` once the pause is over.
    pub fn remaining(&self, now: Instant) -> Option<Duration> {
        self.until.checked_duration_since(now).filter(|left| !left.is_zero())
    }

    /// Whether it ended so long ago that the next failure starts with the first pause again.
    pub fn is_stale(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.until) > LONGEST * 10
    }
}
