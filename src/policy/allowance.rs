//! What an entry's clients have used of its limits.

use std::time::{Duration, Instant};

use super::client::Refusal;
use crate::config::ClientEntry;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    pub open: usize,
    /// Each new session moves this on by its share of a second. It may run up to a second ahead.
    spent_until: Option<Instant>,
}

impl Allowance {
    /// Charges the rate for one more session, if both limits have room for it.
    pub fn take(&mut self, entry: &ClientEntry, now: Instant) -> Result<(), Refusal> {
        if let Some(most) = entry.sessions.filter(|most| self.open >= *most) {
            return Err(Refusal::EntryFull(entry.name.clone(), most));
        }
        if let Some(rate) = entry.new_sessions_per_second {
            let share = SECOND / u32::try_from(rate).unwrap_or(u32::MAX);
            let spent_until = self.spent_until.map_or(now, |until| until.max(now)) + share;
            if spent_until > now + SECOND {
                return Err(Refusal::TooFast(entry.name.clone(), rate));
            }
            self.spent_until = Some(spent_until);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seconds_worth_may_come_at_once_and_refusals_cost_nothing() {
        let entry = ClientEntry { new_sessions_per_second: Some(50), ..ClientEntry::default() };
        let (mut allowance, start) = (Allowance::default(), Instant::now());
        let mut admitted_at = |millis| {
            (0..1000).filter(|_| allowance.take(&entry, start + Duration::from_millis(millis)).is_ok()).count()
        };
        assert_eq!([0, 10, 100, 60_000].map(&mut admitted_at), [50, 0, 5, 50]);
    }
}
