//! Who is connected to a cluster, by client entry and by user.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::admin::selection::Selected;
use crate::admin::text::shown;
use crate::config::{Access, ClientEntry, Cluster};
use crate::session::{EntryCounts, Group, SessionStatus, Shared};

/// Of entries, and of users. One that a filter names comes first, and then those with the most sessions.
const MOST_ROWS: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub entry_count: usize,
    pub entries: Vec<EntryTotal>,
    pub user_count: usize,
    pub users: Vec<UserTotal>,
}

/// Open sessions, and totals since the start.
#[derive(Debug, Serialize, Deserialize)]
pub struct EntryTotal {
    /// `None` is for the clients that no entry matches.
    pub name: Option<String>,
    pub denies: bool,
    pub sessions: usize,
    pub session_limit: Option<usize>,
    pub admitted: u64,
    pub refused: u64,
    pub failed_logins: u64,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
}

/// A user with an open session. A client that has only a certificate is known by its subject.
#[derive(Debug, Serialize, Deserialize)]
pub struct UserTotal {
    pub user: Option<String>,
    pub subject: Option<String>,
    pub sessions: usize,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
}

impl Totals {
    /// `open` are the sessions of `cluster`.
    pub(super) fn of(shared: &Shared, cluster: &Cluster, open: &[&SessionStatus], selected: &Selected<'_>) -> Self {
        let bytes = |group| shared.sessions.totals.bytes(&cluster.name, group);

        let mut entries = if cluster.clients.entries.is_empty() { Vec::new() } else { entry_counts(shared, cluster) };
        entries.sort_by_cached_key(|(entry, counts)| {
            let is_named = entry.is_some_and(|entry| selected.entry == Some(&entry.name));
            Reverse((is_named, counts.allowance.open, counts.admitted + counts.refused + counts.failed_logins > 0))
        });
        let entries = entries.into_iter().map(|(entry, counts)| {
            let name = entry.map(|entry| &*entry.name);
            let [bytes_to_broker, bytes_to_client] = bytes(Group::Entry(name));
            EntryTotal {
                name: name.map(str::to_owned),
                denies: entry.map_or(cluster.clients.unlisted, |entry| entry.access) == Access::Deny,
                sessions: counts.allowance.open,
                session_limit: entry.and_then(|entry| entry.sessions),
                admitted: counts.admitted,
                refused: counts.refused,
                failed_logins: counts.failed_logins,
                bytes_to_broker,
                bytes_to_client,
            }
        });

        let users = busiest_users(open, selected).into_iter().map(|(group, sessions)| {
            let [bytes_to_broker, bytes_to_client] = bytes(group);
            let user = if let Group::User(user) = group { Some(shown(user)) } else { None };
            let subject = if let Group::Subject(subject) = group { Some(shown(subject)) } else { None };
            UserTotal { user, subject, sessions, bytes_to_broker, bytes_to_client }
        });
        Self {
            entry_count: entries.len(),
            entries: entries.take(MOST_ROWS).collect(),
            user_count: users.len(),
            users: users.take(MOST_ROWS).collect(),
        }
    }
}

/// Each entry in the order of the config, and then `None` for the clients that no entry matches.
pub fn entry_counts<'a>(shared: &Shared, cluster: &'a Cluster) -> Vec<(Option<&'a ClientEntry>, EntryCounts)> {
    let counted = shared.quotas.of_entries(&cluster.name);
    let entries = cluster.clients.entries.iter().map(|entry| Some(&**entry)).chain([None]);
    entries.map(|entry| (entry, counted.get(&entry.map(|it| it.name.clone())).copied().unwrap_or_default())).collect()
}

fn busiest_users<'a>(open: &[&'a SessionStatus], selected: &Selected<'_>) -> Vec<(Group<'a>, usize)> {
    let mut sessions = HashMap::<Group<'_>, usize>::new();
    for group in open.iter().filter_map(|session| Group::of_user(&session.identity)) {
        *sessions.entry(group).or_default() += 1;
    }
    let is_named = |group| match group {
        Group::User(user) => selected.user.as_ref().is_some_and(|named| named.include(user)),
        Group::Subject(subject) => selected.subject.as_ref().is_some_and(|named| named.include(subject)),
        Group::Entry(_) => false,
    };
    let mut users = Vec::from_iter(sessions);
    users.sort_by_cached_key(|&(group, sessions)| (Reverse((is_named(group), sessions)), group));
    users
}
