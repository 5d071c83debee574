//! A session's view of the server: its routes, its limits, its counters and its orders.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tracing::warn;

use super::admission::{allows, not_allowed};
use super::registry::{Seat, client_text};
use super::{Gateway, Settings, Shared, State, lock};
use crate::addr::{AdvertisedAddr, NodeId};
use crate::config::{Cluster, Limits};
use crate::metrics::{BrokerMetrics, CloseReason};
use crate::relay::{Context, Event, Relay};
use crate::routes::{ClusterMap, Door, Extent, OtherCluster, endpoints};
use crate::session::{CloseOrder, Ending, Host};

pub(super) struct SessionHost {
    pub shared: Arc<Shared>,
    pub gateway: Arc<Gateway>,
    pub settings: Arc<Settings>,
    pub seat: Seat,
    pub door: Door,
    pub series: Arc<BrokerMetrics>,
    /// The broker that the door led to when it was dialled.
    pub routed_to: Option<NodeId>,
    state: Arc<State>,
    listener: SocketAddr,
    now: Instant,
    warned_of_depth: bool,
    noted_as_reached: bool,
}

impl SessionHost {
    pub fn new(shared: Arc<Shared>, listener: SocketAddr, gateway: Arc<Gateway>, door: Door, seat: Seat) -> Self {
        let (series, settings, state) = (gateway.series(door), gateway.settings(), shared.state.load_full());
        series.sessions.inc();
        Self {
            shared,
            gateway,
            settings,
            seat,
            door,
            series,
            routed_to: None,
            state,
            listener,
            now: Instant::now(),
            warned_of_depth: false,
            noted_as_reached: false,
        }
    }

    /// Counts the session for the broker that its door has turned out to lead to.
    pub fn move_series(&mut self) {
        let series = self.gateway.series(self.door);
        series.sessions.inc();
        std::mem::replace(&mut self.series, series).sessions.dec();
    }

    /// Remembers that the client's address can reach this endpoint, as soon as it is known whose that is.
    pub fn note_reached(&mut self) {
        if self.noted_as_reached {
            return;
        }
        let table = self.gateway.table();
        let node = table.node_behind(self.door).filter(|node| table.brokers.contains_key(node));
        self.noted_as_reached = node.is_some() || self.door == Door::Bootstrap;
        if self.noted_as_reached {
            let client = lock(&self.seat.entry.details).client.ip();
            self.shared.sessions.note_reached(client, self.gateway.name(), node);
        }
    }

    /// Why a session that was let in must go now.
    fn why_unwanted(&self) -> Option<Ending> {
        let client = lock(&self.seat.entry.details).client.ip();
        let doors = self.state.doors.get(&self.listener).into_iter().flatten();
        let Some(&(_, door)) = doors.into_iter().find(|(gateway, _)| Arc::ptr_eq(gateway, &self.gateway)) else {
            return Some(Ending::new(CloseReason::Reconfigured, "its listener is no longer in the config"));
        };
        match (self.routed_to, self.gateway.table().node_behind(door)) {
            (Some(was), Some(now)) if was != now => Some(Ending::new(
                CloseReason::PortReassigned,
                format_args!("the port of broker {was} has passed to broker {now}"),
            )),
            _ => (!allows(&self.settings.cluster, client)).then(|| not_allowed(client)),
        }
    }
}

impl Drop for SessionHost {
    fn drop(&mut self) {
        self.series.sessions.dec();
    }
}

impl Context for SessionHost {
    fn learn(&mut self, map: &ClusterMap, extent: Extent) -> Result<(), OtherCluster> {
        self.gateway.overhear(map, extent)
    }

    fn endpoint(&self, node: NodeId) -> AdvertisedAddr {
        self.gateway.table().endpoint(&self.settings.cluster, node).unwrap_or_else(|| endpoints::unreachable(node))
    }

    fn limits(&self) -> &Limits {
        &self.state.config.limits
    }

    fn denies(&self, key: i16) -> bool {
        self.settings.cluster.deny_apis.contains(&key)
    }

    fn now(&self) -> Instant {
        self.now
    }

    #[inline]
    fn note(&mut self, event: Event<'_>) {
        match event {
            Event::Request { key } => self.series.count_request(key),
            Event::Response { key, asked_at } => self.series.count_response(key, self.now - asked_at),
            Event::ProduceError { code } => self.series.count_produce_error(code),
            Event::ClientId(id) => lock(&self.seat.entry.details).client_id = Some(client_text(id)),
            Event::Software(parts) => lock(&self.seat.entry.details).software = Some(client_text(&parts.join(&b' '))),
            Event::InFlightLimitReached if !std::mem::replace(&mut self.warned_of_depth, true) => {
                let limit = self.limits().requests_in_flight;
                let client = lock(&self.seat.entry.details).client;
                let detail = format!("limits.requests_in_flight is {limit}; no more are read until the broker answers");
                warn!(cluster = self.gateway.name(), %client, detail, "too many requests in flight");
            }
            Event::InFlightLimitReached => {}
        }
    }
}

impl Host for SessionHost {
    fn cluster(&self) -> &Cluster {
        &self.settings.cluster
    }

    fn may_splice(&self) -> bool {
        self.state.config.splice
    }

    fn set_now(&mut self, now: Instant) {
        self.now = now;
    }

    fn record(&mut self, to_broker: usize, to_client: usize, relay: &Relay) {
        let entry = &self.seat.entry;
        let counts = [
            (to_broker, &entry.bytes_to_broker, &self.series.bytes_to_broker),
            (to_client, &entry.bytes_to_client, &self.series.bytes_to_client),
        ];
        for (bytes, of_session, of_broker) in counts.into_iter().filter(|(bytes, ..)| *bytes > 0) {
            // Only this session writes its own count.
            of_session.store(of_session.load(Relaxed) + bytes as u64, Relaxed);
            of_broker.inc_by(bytes as u64);
        }
        entry.set_in_flight(relay.requests_in_flight(), relay.oldest_request());
    }

    fn news(&mut self) -> Option<Option<CloseOrder>> {
        if !self.seat.entry.take_poke() {
            return None;
        }
        (self.state, self.settings) = (self.shared.state.load_full(), self.gateway.settings());
        let cut_at = self.now + self.state.config.drain.deadline;
        let unwanted = self.why_unwanted().map(|ending| CloseOrder { at: self.now, cut_at, ending });
        let drained = self.shared.drain.get().map(|plan| CloseOrder {
            at: plan.began + plan.spread.mul_f64(fastrand::f64()),
            cut_at: plan.cut_at,
            ending: CloseReason::Drained.into(),
        });
        Some(drained.or(unwanted))
    }
}
