//! The bytes of each client entry and each user.
//!
//! A session's new bytes are added when somebody asks and when it ends. So moving bytes costs nothing more, and no total
//! falls or leaps when a session closes or a reload gives it another entry.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::entry::{ClientIdentity, Entry};
use super::recent::Recent;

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
    bytes: Mutex<Recent<u64, [u64; 2], MOST_TOTALS>>,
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
        let mut bytes = self.bytes.lock();
        let total = bytes.entry(self.keys.hash_one((cluster, group)));
        *total = [0, 1].map(|way| total[way] + new[way]);
        *total
    }
}
