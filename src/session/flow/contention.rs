//! Whether several flows of this thread are moving large frames at once. Then CPU time is what delays them, and
//! larger batches pay. A flow that has the thread to itself is better served as its bytes come.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// About the time that a frame of a few MiB takes.
const AT_ONCE: Duration = Duration::from_millis(2);

thread_local! {
    static SEEN: Cell<Contention> = const { Cell::new(Contention { last: None, until: None }) };
}

#[derive(Clone, Copy, Default)]
struct Contention {
    /// The flow that last took in much, by its address.
    last: Option<(usize, Instant)>,
    until: Option<Instant>,
}

impl Contention {
    fn after_intake(self, flow: usize, now: Instant) -> Self {
        let follows_another = self.last.is_some_and(|(other, at)| other != flow && now < at + AT_ONCE);
        let until = if follows_another { Some(now + 4 * AT_ONCE) } else { self.until.filter(|until| now < *until) };
        Self { last: Some((flow, now)), until }
    }
}

pub(super) fn note_large_intake(flow: usize) {
    SEEN.set(SEEN.get().after_intake(flow, Instant::now()));
}

/// As of the last large intake.
pub(super) fn is_contended() -> bool {
    SEEN.get().until.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flows_that_take_turns_within_moments_contend() {
        let start = Instant::now();
        let contends = |intakes: &[(usize, u64)]| {
            let take = |seen: Contention, &(flow, ms): &_| seen.after_intake(flow, start + Duration::from_millis(ms));
            intakes.iter().fold(Contention::default(), take).until.is_some()
        };
        assert!(contends(&[(1, 0), (2, 1), (2, 3)]));
        assert!(!contends(&[(1, 0), (1, 1)]) && !contends(&[(1, 0), (2, 5)]) && !contends(&[(1, 0), (2, 1), (2, 20)]));
    }
}
