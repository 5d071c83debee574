//! The table of open sessions. Brokers see only kafgate's address, so only this says whose a connection is.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::budget::Holder;
use super::entry::{ClientIdentity, Entry, SessionStatus};
use super::recent::Recent;
use super::totals::Totals;
use super::usage::Usage;
use crate::addr::NodeId;
use crate::policy::{Excess, Occupancy, Origin, SessionLimit};

/// Client addresses whose history is kept.
const MOST_REMEMBERED: usize = 20_000;

/// The clusters and brokers whose endpoints a client address has connected to; `None` is the bootstrap port.
pub type Reached = BTreeSet<(Arc<str>, Option<NodeId>)>;

#[derive(Default)]
pub struct SessionTable {
    inner: Mutex<Inner>,
    emptied: Notify,
    pub usage: Usage,
    pub totals: Totals,
}

#[derive(Default)]
struct Inner {
    next_id: u64,
    open: HashMap<u64, Arc<Entry>>,
    by_origin: HashMap<Origin, usize>,
    reached: Recent<IpAddr, Reached, MOST_REMEMBERED>,
}

/// A session's place in the table, which ends when this is dropped.
pub struct SessionPermit {
    table: Arc<SessionTable>,
    pub entry: Arc<Entry>,
}

impl SessionTable {
    pub fn permit(
        self: &Arc<Self>,
        client: SocketAddr,
        origin: Origin,
        limit: SessionLimit,
    ) -> Result<SessionPermit, Excess> {
        let mut inner = self.inner.lock();
        let total = inner.open.len();
        inner.count_in(origin, total, limit)?;
        inner.next_id += 1;
        let entry = Arc::new(Entry::new(inner.next_id, client, origin));
        inner.open.insert(entry.id, entry.clone());
        self.usage.open_session();
        Ok(SessionPermit { table: self.clone(), entry })
    }

    pub fn count(&self) -> usize {
        self.inner.lock().open.len()
    }

    /// When the oldest session came, of those that have got as far as an endpoint.
    pub fn oldest_admitted(&self) -> Option<Instant> {
        self.entries().iter().filter(|entry| entry.details().through.is_some()).map(|entry| entry.opened).min()
    }

    /// Has every session check whether it may stay open, and take up the current settings.
    pub fn notify_all(&self) {
        for entry in self.entries() {
            entry.notify();
        }
    }

    /// Has the sessions whose certificates have run out verify them again.
    pub fn notify_expired(&self, now: SystemTime) {
        self.inner.lock().open.values().filter(|entry| entry.has_expired(now)).for_each(|entry| entry.notify());
    }

    /// Ends the sessions that `matches`, and counts them. A login that is under way counts as accepted: a broker reads
    /// SCRAM credentials at the first message, and takes the second even if they have been deleted since.
    pub fn disconnect(&self, matches: impl Fn(&SessionStatus) -> bool) -> usize {
        let is_meant = |entry: &Arc<Entry>| {
            // In this order, a login that is accepted meanwhile is seen in one of the two.
            let claim = entry.details().claim.clone();
            let status = entry.status();
            matches(&status)
                || claim.is_some_and(|claim| {
                    let (login, entry) = (Some(Arc::new(claim.login)), claim.entry);
                    matches(&SessionStatus { identity: ClientIdentity { login, entry, ..status.identity }, ..status })
                })
        };
        self.entries().into_iter().filter(is_meant).inspect(|entry| entry.disconnect()).count()
    }

    /// Has every session that holds memory measure it again.
    pub fn review_memory(&self) {
        self.usage.summarise();
        let budget = self.usage.budget();
        if budget.is_exceeded() {
            self.choose_sessions_to_close();
        }
        if budget.holders > 0 {
            self.holders().iter().for_each(|entry| entry.ask_to_measure());
        }
    }

    pub(super) fn choose_sessions_to_close(&self) {
        let (leaving, staying): (Vec<_>, Vec<_>) =
            self.holders().into_iter().partition(|entry| entry.holding.is_chosen.load(Relaxed));
        let holder = |session: Arc<Entry>| Holder {
            held: session.holding.bytes(),
            sends_acks_0: session.holding.sends_acks_0.load(Relaxed),
            session,
        };
        let leaving = leaving.iter().map(|entry| entry.holding.bytes()).sum();
        for Holder { session, .. } in self.usage.budget().choose(leaving, staying.into_iter().map(holder).collect()) {
            session.holding.is_chosen.store(true, Relaxed);
            session.ask_to_measure();
        }
    }

    pub async fn emptied(&self) {
        while self.count() > 0 {
            self.emptied.notified().await;
        }
    }

    /// Oldest first. It also brings the totals up to date.
    pub fn statuses(&self) -> Vec<SessionStatus> {
        let mut entries = self.entries();
        entries.sort_by_cached_key(|entry| entry.id);
        entries.iter().inspect(|entry| self.totals.count(entry)).map(|entry| entry.status()).collect()
    }

    pub fn note_reached(&self, client: IpAddr, cluster: &Arc<str>, node: Option<NodeId>) {
        self.inner.lock().reached.entry(client).insert((cluster.clone(), node));
    }

    /// Forgets who has reached the endpoints of `cluster` that `is_gone`, so that replaced brokers do not pile up.
    pub fn forget_reached(&self, cluster: &str, is_gone: impl Fn(Option<NodeId>) -> bool) {
        for endpoints in self.inner.lock().reached.values_mut() {
            endpoints.retain(|(name, node)| **name != *cluster || !is_gone(*node));
        }
    }

    pub fn reached(&self, client: IpAddr) -> Reached {
        self.inner.lock().reached.get(&client).cloned().unwrap_or_default()
    }

    fn holders(&self) -> Vec<Arc<Entry>> {
        self.inner.lock().open.values().filter(|entry| entry.holding.bytes() > 0).cloned().collect()
    }

    fn entries(&self) -> Vec<Arc<Entry>> {
        self.inner.lock().open.values().cloned().collect()
    }
}

impl Inner {
    fn count_in(&mut self, origin: Origin, total: usize, limit: SessionLimit) -> Result<(), Excess> {
        limit.check(origin, Occupancy { total, of_origin: self.by_origin.get(&origin).copied().unwrap_or(0) })?;
        *self.by_origin.entry(origin).or_default() += 1;
        Ok(())
    }

    fn count_out(&mut self, origin: Origin) {
        match self.by_origin.get_mut(&origin) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.by_origin.remove(&origin)),
        }
    }
}

impl SessionPermit {
    pub(super) fn table(&self) -> &Arc<SessionTable> {
        &self.table
    }

    /// Passes a balancer's connection to the client that its header names, if that one may have another.
    pub fn identify(&self, client: SocketAddr, limit: SessionLimit) -> Result<(), Excess> {
        let mut inner = self.table.inner.lock();
        let (mut details, origin, others) = (self.entry.details(), Origin::Client(client.ip()), inner.open.len() - 1);
        details.client = client;
        inner.count_in(origin, others, limit)?;
        inner.count_out(std::mem::replace(&mut details.origin, origin));
        Ok(())
    }
}

impl Drop for SessionPermit {
    fn drop(&mut self) {
        self.table.totals.count(&self.entry);
        let mut inner = self.table.inner.lock();
        inner.open.remove(&self.entry.id);
        self.table.usage.close_session(&self.entry.holding);
        inner.count_out(self.entry.details().origin);
        if inner.open.is_empty() {
            self.table.emptied.notify_one();
        }
    }
}
