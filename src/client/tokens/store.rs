//! The principals that have tokens. Their number is bounded, and time is an argument.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use super::error::TokenError;
use super::owner::{Need, Owner, Step};

/// Each takes a few KiB. One that is dropped for another costs one more token when it comes back.
const MOST_OWNERS: usize = 10_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Store<T> {
    owners: HashMap<Box<str>, Slot<T>>,
    swept_at: Option<Instant>,
}

struct Slot<T> {
    owner: Owner<T>,
    used_at: Instant,
    changed: Arc<Notify>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { owners: HashMap::new(), swept_at: None }
    }
}

impl<T> Store<T> {
    /// With what ends a [`Step::Wait`].
    pub fn next(
        &mut self,
        name: &str,
        need: Need,
        since: Instant,
        now: Instant,
    ) -> Result<(Step<T>, OwnedNotified), TokenError> {
        if self.swept_at.is_none_or(|at| at + SWEEP_INTERVAL <= now) {
            self.swept_at = Some(now);
            self.owners.retain(|_, slot| !slot.owner.is_spent(now));
        }
        if self.owners.len() >= MOST_OWNERS && !self.owners.contains_key(name) {
            let idle = self.owners.iter().filter(|(_, slot)| !slot.owner.is_busy());
            let oldest = idle.min_by_key(|(_, slot)| slot.used_at).map(|(name, _)| name.clone());
            self.owners.remove(&oldest.ok_or(TokenError::TooManyOwners(MOST_OWNERS))?);
        }
        let new = || Slot { owner: Owner::default(), used_at: now, changed: Arc::default() };
        let slot = self.owners.entry(name.into()).or_insert_with(new);
        slot.used_at = now;
        Ok((slot.owner.next(need, since, now), slot.changed.clone().notified_owned()))
    }

    /// Records what has happened, and has the sessions that wait ask again.
    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut Owner<T>)) {
        if let Some(slot) = self.owners.get_mut(name) {
            change(&mut slot.owner);
            slot.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::tokens::Issued;

    const LIFE: Duration = Duration::from_secs(3600);

    fn is_created(store: &mut Store<()>, name: &str, now: Instant) -> bool {
        let is_created = matches!(store.next(name, Need::Dial, now, now), Ok((Step::Create, _)));
        if is_created {
            store.update(name, |owner| owner.created(Ok(Issued { token: (), asked_at: now, life: LIFE }), now));
        }
        is_created
    }

    #[test]
    fn a_full_store_forgets_the_principal_that_was_used_longest_ago() {
        let (mut store, start) = (Store::default(), Instant::now());
        for count in 0..MOST_OWNERS {
            assert!(is_created(&mut store, &count.to_string(), start + Duration::from_micros(count as u64)));
        }
        let now = start + Duration::from_secs(1);
        assert_eq!(
            ["0", "new", "0", "2", "1"].map(|name| is_created(&mut store, name, now)),
            [false, true, false, false, true]
        );
        assert_eq!(store.owners.len(), MOST_OWNERS);
    }

    #[test]
    fn a_store_that_is_full_of_waiting_principals_refuses_another() {
        let (mut store, now) = (Store::<()>::default(), Instant::now());
        let taken = (0..=MOST_OWNERS).filter(|count| store.next(&count.to_string(), Need::Dial, now, now).is_ok());
        assert_eq!(taken.count(), MOST_OWNERS);
    }

    #[test]
    fn a_token_that_nobody_uses_is_not_replaced_and_is_forgotten() {
        let (mut store, now) = (Store::default(), Instant::now());
        assert!(is_created(&mut store, "gone", now) && is_created(&mut store, "other", now + LIFE));
        assert_eq!(Vec::from_iter(store.owners.keys().map(|name| &**name)), ["other"]);
    }
}
