//! The table of open sessions. Brokers see only kafgate's address, so this is where a connection gets its owner.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::budget::Holder;
use super::usage::{Holding, Usage};
use crate::addr::NodeId;
use crate::cluster::ClusterHandle;
use crate::routing::Endpoint;

/// Client addresses whose history is kept. When one more comes, the half that was seen least lately is forgotten.
const MOST_REMEMBERED: usize = 20_000;
/// A client chooses its id, up to 32 KiB of it.
const LONGEST_TEXT: usize = 200;

/// The clusters and brokers whose endpoints a client address has connected to; `None` is the bootstrap port.
pub type Reached = BTreeSet<(Arc<str>, Option<NodeId>)>;

#[derive(Default)]
pub struct SessionTable {
    inner: Mutex<Inner>,
    emptied: Notify,
    pub usage: Usage,
}

#[derive(Default)]
struct Inner {
    next_id: u64,
    open: HashMap<u64, Arc<Entry>>,
    by_client: HashMap<IpAddr, usize>,
    reached: HashMap<IpAddr, (Instant, Reached)>,
}

pub struct Entry {
    id: u64,
    pub opened: Instant,
    details: Mutex<Details>,
    pub bytes_to_broker: AtomicU64,
    pub bytes_to_client: AtomicU64,
    /// See [`Entry::set_in_flight`].
    oldest_request: AtomicU64,
    in_flight: AtomicU64,
    pub holding: Holding,
    notified: AtomicBool,
    waker: OnceLock<Waker>,
}

#[derive(Clone)]
pub struct Details {
    pub client: SocketAddr,
    /// Whether `client` counts towards its address's limit.
    counted: bool,
    pub through: Option<(Arc<ClusterHandle>, Endpoint)>,
    pub broker: Option<NodeId>,
    pub upstream_source: Option<SocketAddr>,
    pub client_id: Option<Box<str>>,
    pub software: Option<Box<str>>,
}

/// One open session. The texts are the client's own, and may be hostile.
#[derive(Clone, Debug)]
pub struct SessionStatus {
    pub id: u64,
    /// `None` until the handshake has ended.
    pub cluster: Option<String>,
    pub client: SocketAddr,
    pub client_id: Option<Box<str>>,
    pub software: Option<Box<str>>,
    pub via_bootstrap: bool,
    pub broker: Option<NodeId>,
    /// kafgate's end of the broker connection, which is what the broker logs.
    pub upstream_source: Option<SocketAddr>,
    pub age: Duration,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
    pub requests_in_flight: u64,
    /// Its API key and its age.
    pub oldest_request: Option<(i16, Duration)>,
}

/// A session's place in the table, which ends when this is dropped.
pub struct SessionPermit {
    table: Arc<SessionTable>,
    pub entry: Arc<Entry>,
}

impl SessionTable {
    /// `None` if `limit` sessions are open.
    pub fn permit(self: &Arc<Self>, client: SocketAddr, limit: usize) -> Option<SessionPermit> {
        let mut inner = lock(&self.inner);
        if inner.open.len() >= limit {
            return None;
        }
        inner.next_id += 1;
        let details = Details {
            client,
            counted: false,
            through: None,
            broker: None,
            upstream_source: None,
            client_id: None,
            software: None,
        };
        let entry = Arc::new(Entry {
            id: inner.next_id,
            opened: Instant::now(),
            details: Mutex::new(details),
            bytes_to_broker: AtomicU64::new(0),
            bytes_to_client: AtomicU64::new(0),
            oldest_request: AtomicU64::new(0),
            in_flight: AtomicU64::new(0),
            holding: Holding::default(),
            // A new session has yet to learn what the server wants.
            notified: AtomicBool::new(true),
            waker: OnceLock::new(),
        });
        inner.open.insert(entry.id, entry.clone());
        self.usage.open_session();
        Some(SessionPermit { table: self.clone(), entry })
    }

    pub fn count(&self) -> usize {
        lock(&self.inner).open.len()
    }

    /// Has every session look again at what the server wants of it.
    pub fn notify_all(&self) {
        for entry in self.entries() {
            entry.notified.store(true, Release);
            entry.wake();
        }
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

    pub fn statuses(&self) -> Vec<SessionStatus> {
        let mut entries = self.entries();
        entries.sort_by_cached_key(|entry| entry.id);
        entries.iter().map(|entry| entry.status()).collect()
    }

    pub fn note_reached(&self, client: IpAddr, cluster: &Arc<str>, node: Option<NodeId>) {
        let reached = &mut lock(&self.inner).reached;
        if reached.len() >= MOST_REMEMBERED {
            let mut seen: Vec<Instant> = reached.values().map(|(at, _)| *at).collect();
            let median = *seen.select_nth_unstable(MOST_REMEMBERED / 2).1;
            reached.retain(|_, (at, _)| *at > median);
        }
        let (at, endpoints) = reached.entry(client).or_insert_with(|| (Instant::now(), BTreeSet::new()));
        *at = Instant::now();
        endpoints.insert((cluster.clone(), node));
    }

    /// Forgets who has reached the endpoints of `cluster` that `is_gone`, so that replaced brokers do not pile up.
    pub fn forget_reached(&self, cluster: &str, is_gone: impl Fn(Option<NodeId>) -> bool) {
        for (_, endpoints) in lock(&self.inner).reached.values_mut() {
            endpoints.retain(|(name, node)| **name != *cluster || !is_gone(*node));
        }
    }

    pub fn reached(&self, client: IpAddr) -> Reached {
        lock(&self.inner).reached.get(&client).map(|(_, endpoints)| endpoints.clone()).unwrap_or_default()
    }

    fn holders(&self) -> Vec<Arc<Entry>> {
        lock(&self.inner).open.values().filter(|entry| entry.holding.bytes() > 0).cloned().collect()
    }

    fn entries(&self) -> Vec<Arc<Entry>> {
        lock(&self.inner).open.values().cloned().collect()
    }
}

impl SessionPermit {
    pub(super) fn table(&self) -> &SessionTable {
        &self.table
    }

    /// Gives the session its true client address. False if that address has `limit` sessions already.
    pub fn identify(&self, client: SocketAddr, limit: usize) -> bool {
        let mut inner = lock(&self.table.inner);
        let mut details = self.entry.details();
        details.client = client;
        details.counted = inner.by_client.get(&client.ip()).is_none_or(|&count| count < limit);
        if details.counted {
            *inner.by_client.entry(client.ip()).or_default() += 1;
        }
        details.counted
    }
}

impl Drop for SessionPermit {
    fn drop(&mut self) {
        let mut inner = lock(&self.table.inner);
        inner.open.remove(&self.entry.id);
        self.table.usage.close_session(&self.entry.holding);
        let details = self.entry.details();
        if let Some(count) = inner.by_client.get_mut(&details.client.ip()).filter(|_| details.counted) {
            *count -= 1;
            if *count == 0 {
                inner.by_client.remove(&details.client.ip());
            }
        }
        if inner.open.is_empty() {
            self.table.emptied.notify_one();
        }
    }
}

impl Entry {
    pub fn details(&self) -> MutexGuard<'_, Details> {
        lock(&self.details)
    }

    /// Must come before the first [`Self::take_notice`], so that no notice is missed.
    pub async fn wake_this_task(&self) {
        let waker = std::future::poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        self.waker.get_or_init(|| waker);
    }

    pub fn take_notice(&self) -> bool {
        self.notified.load(Acquire) && self.notified.swap(false, AcqRel)
    }

    /// The oldest request's key and its time in milliseconds share one word, so that no lock is taken.
    pub fn set_in_flight(&self, count: usize, oldest: Option<(i16, Instant)>) {
        if let Some((key, asked_at)) = oldest {
            let millis = asked_at.saturating_duration_since(self.opened).as_millis() as u64;
            self.oldest_request.store(millis << 16 | u64::from(key as u16), Relaxed);
        }
        self.in_flight.store(count as u64, Release);
    }

    fn ask_to_measure(&self) {
        self.holding.ask();
        self.wake();
    }

    fn wake(&self) {
        if let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    fn status(&self) -> SessionStatus {
        let details = self.details().clone();
        let (age, in_flight) = (self.opened.elapsed(), self.in_flight.load(Acquire));
        let oldest = self.oldest_request.load(Relaxed);
        SessionStatus {
            id: self.id,
            cluster: details.through.as_ref().map(|(cluster, _)| cluster.name().to_string()),
            client: details.client,
            client_id: details.client_id,
            software: details.software,
            via_bootstrap: matches!(details.through, Some((_, Endpoint::Bootstrap))),
            broker: details.broker,
            upstream_source: details.upstream_source,
            age,
            bytes_to_broker: self.bytes_to_broker.load(Relaxed),
            bytes_to_client: self.bytes_to_client.load(Relaxed),
            requests_in_flight: in_flight,
            oldest_request: (in_flight > 0)
                .then(|| (oldest as i16, age.saturating_sub(Duration::from_millis(oldest >> 16)))),
        }
    }
}

/// No update under these locks can be left half done, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn client_text(bytes: &[u8]) -> Box<str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]).into()
}
