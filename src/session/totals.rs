//! The bytes of each client entry and each user.
//!
//! A session's new bytes are added when somebody asks and when it ends. So moving bytes costs nothing more, and no total
//! falls or leaps when a session closes or a reload gives it another entry.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::{ClientIdentity, Entry, lock};

/// When there are this many, the half that was used least lately is forgotten.
const MOST_TOTALS: usize = 40_000;

/// Sessions of one cluster that are counted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group<'a> {
    /// `None` is for the clients that no entry matches.
    Entry(Option<&'a str>),
    User(&'a str),
    /// For a client with a certificate and no user.
    Subject(&'a str),
}

#[derive(Default)]
pub struct Totals {
    /// A group is kept under its hash, so that long names take no room.
    keys: RandomState,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    totals: HashMap<u64, Total>,
    uses: u64,
}

#[derive(Default)]
struct Total {
    bytes: [u64; 2],
    last_use: u64,
}

impl<'a> Group<'a> {
    pub fn of_user(identity: &'a ClientIdentity) -> Option<Self> {
        let user = identity.user().or(identity.acts_as()).map(Self::User);
        user.or(identity.subject().map(Self::Subject)).filter(|_| identity.is_admitted)
    }
}

impl Totals {
    /// To brokers and to clients.
    pub fn bytes(&self, cluster: &str, group: Group<'_>) -> [u64; 2] {
        self.add(cluster, group, [0; 2])
    }

    pub(super) fn count(&self, session: &Entry) {
        let details = session.details();
        let (Some((cluster, _)), true) = (&details.through, details.identity.is_admitted) else { return };
        let moved = [&session.bytes_to_broker, &session.bytes_to_client].map(|bytes| bytes.load(Relaxed));
        let new = [0, 1].map(|way| moved[way].saturating_sub(session.in_totals[way].fetch_max(moved[way], Relaxed)));
        if new != [0; 2] {
            let groups = [Some(Group::Entry(details.identity.entry_name())), Group::of_user(&details.identity)];
            groups.into_iter().flatten().for_each(|group| _ = self.add(cluster.name(), group, new));
        }
    }

    fn add(&self, cluster: &str, group: Group<'_>, new: [u64; 2]) -> [u64; 2] {
        let key = self.keys.hash_one((cluster, group));
        let Table { totals, uses } = &mut *lock(&self.table);
        if totals.len() >= MOST_TOTALS {
            let mut last_uses: Vec<u64> = totals.values().map(|total| total.last_use).collect();
            let median = *last_uses.select_nth_unstable(MOST_TOTALS / 2).1;
            totals.retain(|_, total| total.last_use > median);
        }
        *uses += 1;
        let total = totals.entry(key).or_default();
        *total = Total { bytes: [0, 1].map(|way| total.bytes[way] + new[way]), last_use: *uses };
        total.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_that_is_being_read_outlasts_any_number_of_other_users() {
        let totals = Totals::default();
        totals.add("main", Group::User("billing"), [3, 4]);
        for user in 0..2 * MOST_TOTALS {
            totals.add("main", Group::User(&user.to_string()), [1, 1]);
            if user % 10_000 == 0 {
                assert_eq!(totals.bytes("main", Group::User("billing")), [3, 4]);
            }
        }
        assert!(lock(&totals.table).totals.len() <= MOST_TOTALS);
        assert_eq!(totals.bytes("main", Group::Subject("billing")), [0, 0]);
    }
}
