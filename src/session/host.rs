//! A session's view of the process: its routes, its limits, its counters and its orders.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tracing::warn;

use super::account::{Account, Parts, count_unsent};
use super::admission::Admission;
use super::ending::Ending;
use super::entry::client_text;
use super::report::{Report, Unreported};
use super::shared::{Shared, State};
use super::table::SessionPermit;
use super::{CloseOrder, Host};
use crate::addr::{AdvertisedAddr, NodeId};
use crate::cluster::ClusterHandle;
use crate::config::{Cluster, Limits};
use crate::metrics::{BrokerMetrics, CloseReason, TrafficCounts};
use crate::net::Stream;
use crate::policy::Refusal;
use crate::relay::{Basis, Context, Event, Relay};
use crate::routing::{ClusterMap, Endpoint, Extent, OtherCluster, Source};
use crate::wire::versions::CLIENT_ID;

/// What a client that may no longer be here gets for the responses that it is owed. No new request waits for one.
const CUT_OFF_WITHIN: Duration = Duration::from_millis(500);

pub(super) struct SessionHost {
    pub shared: Arc<Shared>,
    pub cluster: Arc<ClusterHandle>,
    pub permit: SessionPermit,
    pub admission: Admission,
    /// Why the client may no longer be here.
    pub cut_off: Option<CloseReason>,
    pub endpoint: Endpoint,
    pub series: Arc<BrokerMetrics>,
    pub traffic: Arc<TrafficCounts>,
    /// The broker that the endpoint led to when it was dialled.
    pub routed_to: Option<NodeId>,
    /// Where and when the broker was dialled.
    pub source: Option<Source>,
    pub unreported: Unreported,
    state: Arc<State>,
    listener: SocketAddr,
    now: Instant,
    account: Account,
    warned_of_depth: bool,
    noted_as_reached: bool,
}

impl SessionHost {
    pub fn new(
        shared: Arc<Shared>,
        listener: SocketAddr,
        cluster: Arc<ClusterHandle>,
        endpoint: Endpoint,
        permit: SessionPermit,
        admission: Admission,
    ) -> Self {
        let (series, state) = (cluster.series(endpoint), shared.state.load_full());
        series.sessions.inc();
        Self {
            shared,
            cluster,
            permit,
            admission,
            cut_off: None,
            endpoint,
            traffic: series.of_this_thread(),
            series,
            routed_to: None,
            source: None,
            unreported: Unreported::Nothing,
            state,
            listener,
            now: Instant::now(),
            account: Account::default(),
            warned_of_depth: false,
            noted_as_reached: false,
        }
    }

    /// Counts the session for the broker that its endpoint has turned out to lead to.
    pub fn move_series(&mut self) {
        let series = self.cluster.series(self.endpoint);
        series.sessions.inc();
        self.traffic = series.of_this_thread();
        std::mem::replace(&mut self.series, series).sessions.dec();
    }

    /// Remembers that the client's address can reach this endpoint, as soon as it is known whose that is.
    pub fn note_reached(&mut self) {
        if self.noted_as_reached {
            return;
        }
        let node = self.cluster.routes().broker_behind(self.endpoint).map(|(node, _)| node);
        self.noted_as_reached = node.is_some() || self.endpoint == Endpoint::Bootstrap;
        if self.noted_as_reached {
            let client = self.permit.entry.details().client.ip();
            self.shared.sessions.note_reached(client, self.cluster.name(), node);
        }
    }

    pub fn report_admission(&mut self) {
        if self.source.is_some() && self.unreported == Unreported::Admission {
            Report::of(&self.shared, &self.permit.entry, &self.permit.entry.details()).admitted();
            self.unreported = Unreported::Opening;
        }
    }

    /// Why the client must come back on a new connection.
    fn why_outdated(&self) -> Option<Ending> {
        let mut endpoints = self.state.listeners.get(&self.listener).into_iter().flatten();
        let Some(&(_, endpoint)) = endpoints.find(|(cluster, _)| Arc::ptr_eq(cluster, &self.cluster)) else {
            return Some(Ending::new(CloseReason::Reconfigured, "its listener is no longer in the config"));
        };
        match (self.routed_to, self.cluster.routes().ports.node_behind(endpoint)) {
            (Some(was), Some(now)) if was != now => Some(Ending::new(
                CloseReason::PortReassigned,
                format_args!("the port of broker {was} has passed to broker {now}"),
            )),
            _ => None,
        }
    }
}

impl Drop for SessionHost {
    fn drop(&mut self) {
        self.series.sessions.dec();
    }
}

impl Context for SessionHost {
    fn observe(&mut self, map: ClusterMap, extent: Extent) -> Result<impl Fn(NodeId) -> AdvertisedAddr, OtherCluster> {
        let routes = self.cluster.routes();
        let (is_news, checked) = (routes.is_news(&map, extent), routes.check_cluster(&map));
        let endpoints = checked.map(|()| routes.advertise(&map));
        if let Some(source) = self.source.as_ref().filter(|_| is_news) {
            self.cluster.observe(source, map, extent);
        }
        endpoints
    }

    fn id_for_probe(&self) -> Option<u32> {
        (self.permit.entry.details().client_id.as_deref() == Some(CLIENT_ID)).then(|| self.cluster.id())
    }

    fn limits(&self) -> &Limits {
        &self.state.config.limits
    }

    #[inline]
    fn denies(&self, key: i16) -> bool {
        self.admission.denies(key, &self.cluster, &self.permit.entry)
    }

    fn apis_not_offered(&self) -> Vec<i16> {
        self.admission.apis_not_offered(&self.cluster, &self.permit.entry)
    }

    fn oauth_user_claim(&self) -> &str {
        &self.admission.settings.config.oauth_user_claim
    }

    fn claim(&mut self, user: Option<String>) -> Result<(), Refusal> {
        self.admission.claim(user, &self.permit.entry)
    }

    fn admit(&mut self, basis: Basis) -> Result<(), Refusal> {
        let Self { shared, cluster, permit, admission, now, .. } = self;
        if admission.admit(basis, cluster, &permit.entry, &shared.quotas, *now)? {
            self.unreported = Unreported::Admission;
            self.report_admission();
        }
        Ok(())
    }

    fn may_hold(&mut self, bytes: usize) -> bool {
        self.account.may_hold(&self.permit, bytes)
    }

    fn now(&self) -> Instant {
        self.now
    }

    #[inline]
    fn note(&mut self, event: Event<'_>) {
        match event {
            Event::Request { key } => self.traffic.count_request(key),
            Event::Response { key, asked_at } => self.traffic.count_response(key, self.now - asked_at),
            Event::ProduceError { code } => self.traffic.count_produce_error(code),
            Event::ClientId(id) => self.permit.entry.details().client_id = Some(client_text(id)),
            Event::Software(parts) => self.permit.entry.details().software = Some(client_text(&parts.join(&b' '))),
            Event::InFlightLimitReached if !std::mem::replace(&mut self.warned_of_depth, true) => {
                let limit = self.limits().requests_in_flight;
                let client = self.permit.entry.details().client;
                let detail = format!("limits.requests_in_flight is {limit}; no more are read until the broker answers");
                warn!(cluster = &**self.cluster.name(), %client, detail, "too many requests in flight");
            }
            Event::InFlightLimitReached => {}
            Event::Mechanism(name) => self.permit.entry.details().start_login(name),
        }
    }
}

impl Host for SessionHost {
    fn cluster(&self) -> &Cluster {
        &self.admission.settings.config
    }

    fn may_splice(&self) -> bool {
        self.state.config.splice
    }

    fn set_now(&mut self, now: Instant) {
        self.now = now;
    }

    fn record(&mut self, to_broker: usize, to_client: usize, relay: &Relay) {
        let entry = &self.permit.entry;
        let counts = [
            (to_broker, &entry.bytes_to_broker, &self.traffic.bytes_to_broker),
            (to_client, &entry.bytes_to_client, &self.traffic.bytes_to_client),
        ];
        for (bytes, of_session, of_broker) in counts.into_iter().filter(|(bytes, ..)| *bytes > 0) {
            // Only this session writes its own count.
            of_session.store(of_session.load(Relaxed) + bytes as u64, Relaxed);
            of_broker.inc_by(bytes as u64);
        }
        entry.set_in_flight(relay.requests_in_flight(), relay.oldest_request());
        self.account.note_written(to_broker + to_client);
        if self.unreported == Unreported::Opening && (relay.has_served() || relay.may_carry_acks_0()) {
            Report::of(&self.shared, entry, &entry.details()).opened();
            self.unreported = Unreported::Nothing;
        }
    }

    #[inline]
    fn settle(&mut self, parts: &Parts<'_>) -> Result<(), Ending> {
        self.account.settle(&self.permit, parts)
    }

    fn count_unsent(&self, client: &TcpStream) {
        count_unsent(&self.permit, client);
    }

    fn news(&mut self, client: &Stream) -> Option<Option<CloseOrder>> {
        if !self.permit.entry.take_notice() {
            return None;
        }
        self.state = self.shared.state.load_full();
        let outdated = match self.admission.review(client, &self.cluster, &self.permit.entry, &self.shared.quotas) {
            Err(ending) if ending.reason == CloseReason::Reconfigured => Some(ending),
            Err(ending) => {
                self.cut_off = Some(ending.reason);
                let order = CloseOrder::new(self.now, self.now + CUT_OFF_WITHIN, ending);
                return Some(Some(CloseOrder { hurry_at: Some(self.now), ..order }));
            }
            Ok(()) => self.why_outdated(),
        };
        let cut_at = self.now + self.state.config.drain.deadline;
        let drained = self.shared.drain.load().as_ref().and_then(|plan| plan.order_for(self.permit.entry.opened));
        Some(drained.or(outdated.map(|ending| CloseOrder::new(self.now, cut_at, ending))))
    }
}
