//! What the memory budget allows: pure decisions on a reading of its use. `docs/architecture.md` describes them.
//!
//! | Use | What happens |
//! |---|---|
//! | Up to 5/8 | Socket buffers that were limited are the kernel's to tune again |
//! | Above 3/4 | Socket buffers are limited, and a session may grow only within its share |
//! | Above the budget | The sessions that hold most close, until 7/8 is left |
//! | Above 9/8 | A session that grows closes without waiting for those, unless it may lose records |

use std::cmp::Reverse;

/// Two sockets in the kernel (8 KiB), a session with TLS on both legs (10 KiB), and what it may hold unmeasured.
pub const SESSION_COST: usize = 32 << 10;
/// This much heap is part of [`SESSION_COST`]. It fits a ClientHello, or the start of a frame.
pub const FREE_HEAP: usize = 6 << 10;
/// Linux's receive buffer before it has grown. A smaller one cannot take two of loopback's packets, and crawls.
pub const LEAST_RECEIVE_BUFFER: usize = 128 << 10;
const LEAST_SEND_BUFFER: usize = 32 << 10;
/// Measuring costs about as much as passing on 10 KiB.
const LONGEST_UNMEASURED: usize = 1 << 20;
const SHORTEST_UNMEASURED: usize = 8 << 10;

/// The budget and its use at one moment, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub limit: usize,
    pub used: usize,
    pub sessions: usize,
    /// Sessions that hold more than their fixed cost.
    pub holders: usize,
}

/// A session that could be closed.
#[derive(Clone, Copy, Debug)]
pub struct Holder<T> {
    pub held: usize,
    /// It may carry records that its client would not send again.
    pub sends_acks_0: bool,
    pub session: T,
}

impl Budget {
    /// Half is left for what sessions carry.
    pub fn most_sessions(self) -> usize {
        (self.eighths(4) / SESSION_COST).max(1)
    }

    pub fn is_tight(self) -> bool {
        self.used > self.eighths(6)
    }

    pub fn is_exceeded(self) -> bool {
        self.used > self.limit
    }

    /// Whether a session that has `held` may take `more`.
    pub fn grants(self, held: usize, more: usize) -> bool {
        let most = if held.saturating_add(more) <= self.share() { self.limit } else { self.eighths(6) };
        self.used.saturating_add(more) <= most
    }

    /// Whether a session's socket buffers may grow by `more`, and then as the kernel likes.
    pub fn has_room_for(self, more: usize) -> bool {
        self.used.saturating_add(more) <= self.eighths(5)
    }

    /// Whether the kernel may go on sending what a closed session has left. A little may be the response to a write.
    pub fn keeps_unsent(self, bytes: usize) -> bool {
        self.used.saturating_add(bytes) <= self.eighths(if bytes <= LEAST_SEND_BUFFER { 7 } else { 5 })
    }

    /// The next size of each of a session's four socket buffers while they are limited. It is a power of two, so that
    /// it seldom changes. It falls only while memory is short, since each fall loses the packets under way.
    pub fn buffer_limit(self, current: usize, is_busy: bool) -> usize {
        let size = match (self.is_tight(), is_busy) {
            (true, _) => self.share() / 4,
            (false, true) => current.max((self.eighths(6) - self.used) / 4),
            (false, false) => current,
        };
        1 << size.clamp(LEAST_SEND_BUFFER, 1 << 30).ilog2()
    }

    /// How many bytes a session may write before it measures its sockets. They may all still be there.
    pub fn measure_every(self) -> usize {
        1 << (self.limit / 16 / self.sessions.max(1)).clamp(SHORTEST_UNMEASURED, LONGEST_UNMEASURED).ilog2()
    }

    /// What a busy session counts as, now that it has `held` and was counted as `before`. While there is plenty, it
    /// leaves a small fall to the next review, so that threads seldom write to the counter that they share.
    pub fn count_for_busy(self, before: usize, held: usize) -> usize {
        let is_small = before.saturating_sub(held) <= self.limit / 16 / self.holders.max(1);
        if is_small && self.used <= self.eighths(4) { held.max(before) } else { held }
    }

    /// Whether a session closes, now that it has measured itself and no longer holds `before`. One that `is_chosen`
    /// stays if limiting its buffers has freed most of what it had, or if others have made room.
    pub fn closes(self, before: usize, now: Holder<()>, is_chosen: bool) -> bool {
        let target = if now.sends_acks_0 { self.limit } else { self.eighths(7) };
        let has_grown = now.held > before.max(LEAST_RECEIVE_BUFFER) && !now.sends_acks_0;
        (is_chosen && now.held > before / 2 && self.used > target) || (has_grown && self.used > self.eighths(9))
    }

    /// Chooses the sessions to close, beyond those that are `leaving` with so many bytes already. Large ones that can
    /// lose no record go first. The others go only if the budget cannot be met otherwise, and small ones last.
    pub fn choose<T>(self, leaving: usize, mut holders: Vec<Holder<T>>) -> Vec<Holder<T>> {
        let mut staying = self.used.saturating_sub(leaving);
        if staying <= self.limit {
            return Vec::new();
        }
        holders.sort_unstable_by_key(|holder| Reverse(holder.held));
        let median = holders.get(holders.len() / 2).map_or(0, |holder| holder.held);
        let rank = |holder: &Holder<T>| (holder.held < (median / 2).max(LEAST_RECEIVE_BUFFER), holder.sends_acks_0);
        holders.sort_by_key(rank);
        holders.retain(|holder| {
            let is_needed = staying > if rank(holder) == (false, false) { self.eighths(7) } else { self.limit };
            staying = staying.saturating_sub(if is_needed { holder.held } else { 0 });
            is_needed
        });
        holders
    }

    /// Each holder's part of the last quarter.
    fn share(self) -> usize {
        self.eighths(2) / self.holders.max(1)
    }

    fn eighths(self, count: usize) -> usize {
        (self.limit / 8).saturating_mul(count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MIB: usize = 1 << 20;

    /// 64 MiB, with four holders, whose share is 4 MiB each.
    fn at(used_mib: usize) -> Budget {
        Budget { limit: 64 * MIB, used: used_mib * MIB, sessions: 100, holders: 4 }
    }

    fn holder(held: usize, sends_acks_0: bool) -> Holder<()> {
        Holder { held, sends_acks_0, session: () }
    }

    #[test]
    fn the_last_quarter_is_kept_for_sessions_within_their_share() {
        for (used, held, more, granted) in [
            (0, 0, 48, true),
            (0, 0, 49, false),
            (48, 4, 1, false),
            (48, 3, 1, true),
            (63, 0, 1, true),
            (64, 0, 1, false),
        ] {
            assert_eq!(at(used).grants(held * MIB, more * MIB), granted, "{used} used, {held} held, {more} more");
        }
    }

    #[test]
    fn limited_buffers_fall_to_the_share_when_memory_is_short_and_rise_with_the_room_for_a_busy_session() {
        for (used, current, is_busy, next) in [(49, 8, true, 1), (47, 8, true, 8), (32, 1, true, 4), (32, 1, false, 1)]
        {
            assert_eq!(at(used).buffer_limit(current * MIB, is_busy), next * MIB, "{used} used, from {current}");
        }
    }

    #[test]
    fn a_busy_session_counts_every_rise_and_leaves_out_a_small_fall_only_while_there_is_plenty() {
        for (used, before, held, counted) in [(32, 4, 5, 5), (32, 4, 3, 4), (32, 4, 2, 2), (33, 4, 3, 3)] {
            assert_eq!(at(used).count_for_busy(before * MIB, held * MIB), counted * MIB, "{used}, {before} to {held}");
        }
    }

    #[test]
    fn a_session_closes_only_if_it_is_still_needed_or_grows_far_past_the_budget() {
        for (used, before, held, is_chosen, closes) in [
            (65, 8, 8, true, true),
            (65, 8, 1, true, false),
            (56, 8, 8, true, false),
            (72, 1, 8, false, false),
            (73, 1, 8, false, true),
            (73, 8, 8, false, false),
        ] {
            assert_eq!(
                at(used).closes(before * MIB, holder(held * MIB, false), is_chosen),
                closes,
                "{used} used, {before} to {held}"
            );
        }
        assert!(!at(100).closes(0, holder(16 << 10, false), false), "a small session goes on");
        assert!(!at(100).closes(0, holder(MIB, true), false) && !at(64).closes(MIB, holder(MIB, true), true));
        assert!(at(65).closes(MIB, holder(MIB, true), true));
    }

    #[test]
    fn large_sessions_that_can_lose_no_record_close_first_and_small_ones_last() {
        let holders = [("small", 1, false), ("acks=0", 30, true), ("reader", 12, false), ("pipeline", 10, false)];
        let chosen = |used, leaving| {
            let holders =
                holders.map(|(session, held, sends_acks_0)| Holder { held: held * MIB, sends_acks_0, session });
            Vec::from_iter(at(used).choose(leaving * MIB, holders.into()).iter().map(|holder| holder.session))
        };
        assert!(chosen(64, 0).is_empty() && chosen(70, 6).is_empty());
        assert_eq!(chosen(65, 0), ["reader"]);
        assert_eq!(chosen(86, 0), ["reader", "pipeline"]);
        assert_eq!(chosen(87, 0), ["reader", "pipeline", "acks=0"]);
    }

    proptest! {
        #[test]
        fn closing_the_chosen_ends_the_excess_and_each_of_them_is_needed(
            held in prop::collection::vec((1..8 * MIB, any::<bool>()), 0..60),
        ) {
            let sessions = at(0).most_sessions();
            let used = sessions * SESSION_COST + held.iter().map(|(held, _)| held).sum::<usize>();
            let budget = Budget { used, sessions, holders: held.len(), ..at(0) };
            let holders = held.iter().map(|&(held, sends_acks_0)| holder(held, sends_acks_0));
            let chosen = budget.choose(0, holders.collect());
            let left = used - chosen.iter().map(|holder| holder.held).sum::<usize>();
            prop_assert!(left <= budget.limit);
            prop_assert_eq!(chosen.is_empty(), !budget.is_exceeded());
            prop_assert!(chosen.last().is_none_or(|last| left + last.held > budget.eighths(7)));
        }

        #[test]
        fn no_reading_grants_past_the_budget_or_frees_buffers_that_it_limits(
            (limit, used, sessions, holders, held, more) in any::<(usize, usize, usize, usize, usize, usize)>(),
        ) {
            let budget = Budget { limit, used, sessions, holders };
            prop_assert!(!budget.grants(held, more) || used.saturating_add(more) <= limit);
            prop_assert!(!(budget.is_tight() && budget.has_room_for(0)));
            prop_assert!(budget.buffer_limit(held, true).is_power_of_two() && budget.measure_every().is_power_of_two());
        }
    }
}
