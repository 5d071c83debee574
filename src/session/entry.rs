//! What the session table knows of one session.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};

use super::usage::Holding;
use crate::addr::NodeId;
use crate::certified::Certified;
use crate::cluster::ClusterHandle;
use crate::config::{ClientEntry, EntryLogin};
use crate::policy::{Client, Origin, SaslLogin};
use crate::routing::Endpoint;

/// A client chooses its id, up to 32 KiB of it.
const LONGEST_TEXT: usize = 200;

pub struct Entry {
    pub id: u64,
    pub opened: Instant,
    details: Mutex<Details>,
    pub bytes_to_broker: AtomicU64,
    pub bytes_to_client: AtomicU64,
    /// How much of those two is in the totals by entry and user.
    pub(super) in_totals: [AtomicU64; 2],
    /// See [`Entry::set_in_flight`].
    oldest_request: AtomicU64,
    in_flight: AtomicU64,
    pub holding: Holding,
    notified: AtomicBool,
    is_disconnected: AtomicBool,
    /// When its certificate runs out, in seconds since 1970.
    valid_until: AtomicU64,
    waker: Mutex<Waker>,
}

#[derive(Clone)]
pub struct Details {
    pub client: SocketAddr,
    /// Whose limit it counts towards.
    pub origin: Origin,
    /// `None` until the client has said which cluster and endpoint it wants.
    pub through: Option<(Arc<ClusterHandle>, Endpoint)>,
    pub broker: Option<NodeId>,
    pub upstream_source: Option<SocketAddr>,
    pub upstream_peer: Option<SocketAddr>,
    pub client_id: Option<Box<str>>,
    pub software: Option<Box<str>>,
    pub identity: ClientIdentity,
    pub(super) claim: Option<Box<Claim>>,
}

/// A login that the broker has yet to accept. Its name may be a misplaced secret, so only the audit trail shows it.
#[derive(Clone, Default)]
pub(super) struct Claim {
    pub login: SaslLogin,
    /// The entry that would admit it.
    pub entry: Option<Arc<ClientEntry>>,
}

/// Only what has been verified.
#[derive(Clone, Debug, Default)]
pub struct ClientIdentity {
    pub certificate: Option<Arc<Certified>>,
    pub login: Option<Arc<SaslLogin>>,
    pub is_admitted: bool,
    /// The client entry that admitted it.
    pub entry: Option<Arc<ClientEntry>>,
}

/// One open session. The texts are the client's own, and may be hostile.
#[derive(Clone, Debug)]
pub struct SessionStatus {
    pub id: u64,
    /// `None` until the handshake has ended.
    pub cluster: Option<Arc<str>>,
    pub client: SocketAddr,
    pub client_id: Option<Box<str>>,
    pub software: Option<Box<str>>,
    pub identity: ClientIdentity,
    pub via_bootstrap: bool,
    pub broker: Option<NodeId>,
    /// kafgate's end of the broker connection, which is what the broker logs.
    pub upstream_source: Option<SocketAddr>,
    /// The other end of it.
    pub upstream_peer: Option<SocketAddr>,
    pub age: Duration,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
    pub requests_in_flight: u64,
    /// Its API key and its age.
    pub oldest_request: Option<(i16, Duration)>,
}

impl Details {
    pub(super) fn new(client: SocketAddr, origin: Origin) -> Self {
        let (through, broker, upstream_source, upstream_peer, client_id, software, identity) = Default::default();
        Self {
            client,
            origin,
            through,
            broker,
            upstream_source,
            upstream_peer,
            client_id,
            software,
            identity,
            claim: None,
        }
    }

    pub(super) fn start_login(&mut self, mechanism: &[u8]) {
        let login = SaslLogin { mechanism: client_text(mechanism).to_ascii_uppercase().into(), user: None };
        self.claim = Some(Box::new(Claim { login, entry: None }));
    }

    pub fn facts(&self) -> Client<'_> {
        let ClientIdentity { certificate, login, .. } = &self.identity;
        Client { address: self.client.ip(), certificate: certificate.as_deref(), login: login.as_deref() }
    }
}

impl ClientIdentity {
    pub fn user(&self) -> Option<&str> {
        self.login.as_ref()?.user.as_deref()
    }

    pub fn subject(&self) -> Option<&str> {
        self.certificate.as_ref().map(|certificate| &*certificate.subject)
    }

    pub fn entry_name(&self) -> Option<&str> {
        self.entry.as_ref().map(|entry| &*entry.name)
    }

    /// The principal of `act_as`, without `User:`.
    pub fn acts_as(&self) -> Option<&str> {
        let Some(EntryLogin::ActAs(part)) = self.entry.as_ref()?.upstream.login else { return None };
        part.name_in(self.certificate.as_ref()?)
    }
}

impl Entry {
    pub(super) fn new(id: u64, client: SocketAddr, origin: Origin) -> Self {
        Self {
            id,
            opened: Instant::now(),
            details: Mutex::new(Details::new(client, origin)),
            bytes_to_broker: AtomicU64::new(0),
            bytes_to_client: AtomicU64::new(0),
            in_totals: Default::default(),
            oldest_request: AtomicU64::new(0),
            in_flight: AtomicU64::new(0),
            holding: Holding::default(),
            // A reload or a drain may begin during its handshake.
            notified: AtomicBool::new(true),
            is_disconnected: AtomicBool::new(false),
            valid_until: AtomicU64::new(u64::MAX),
            waker: Mutex::new(Waker::noop().clone()),
        }
    }

    pub fn details(&self) -> MutexGuard<'_, Details> {
        self.details.lock()
    }

    /// Must come before the first [`Self::take_notice`], so that no notice is missed, and again in a new task.
    pub async fn wake_this_task(&self) {
        std::future::poll_fn(|cx| Poll::Ready(cx.waker().clone())).await.clone_into(&mut self.waker.lock());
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

    pub(super) fn notify(&self) {
        self.notified.store(true, Release);
        self.wake();
    }

    pub(super) fn disconnect(&self) {
        self.is_disconnected.store(true, Relaxed);
        self.notify();
    }

    pub(super) fn is_disconnected(&self) -> bool {
        self.is_disconnected.load(Relaxed)
    }

    pub fn set_valid_until(&self, end: Option<SystemTime>) {
        self.valid_until.store(end.map_or(u64::MAX, seconds), Relaxed);
    }

    pub(super) fn has_expired(&self, now: SystemTime) -> bool {
        self.valid_until.load(Relaxed) <= seconds(now)
    }

    pub(super) fn ask_to_measure(&self) {
        self.holding.ask();
        self.wake();
    }

    fn wake(&self) {
        self.waker.lock().wake_by_ref();
    }

    pub(super) fn status(&self) -> SessionStatus {
        let details = self.details().clone();
        let (age, in_flight) = (self.opened.elapsed(), self.in_flight.load(Acquire));
        let oldest = self.oldest_request.load(Relaxed);
        SessionStatus {
            id: self.id,
            cluster: details.through.as_ref().map(|(cluster, _)| cluster.name().clone()),
            client: details.client,
            client_id: details.client_id,
            software: details.software,
            identity: details.identity,
            via_bootstrap: matches!(details.through, Some((_, Endpoint::Bootstrap))),
            broker: details.broker,
            upstream_source: details.upstream_source,
            upstream_peer: details.upstream_peer,
            age,
            bytes_to_broker: self.bytes_to_broker.load(Relaxed),
            bytes_to_client: self.bytes_to_client.load(Relaxed),
            requests_in_flight: in_flight,
            oldest_request: (in_flight > 0)
                .then(|| (oldest as i16, age.saturating_sub(Duration::from_millis(oldest >> 16)))),
        }
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

pub(super) fn client_text(bytes: &[u8]) -> Box<str> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_TEXT)]).into()
}
