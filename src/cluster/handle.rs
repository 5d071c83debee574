//! How sessions and the process reach a cluster's router. It outlives reloads.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::series::Series;
use super::settings::Settings;
use crate::config::Cluster;
use crate::metrics::{BrokerMetrics, Metrics};
use crate::routing::{ClusterMap, Decision, Endpoint, Event, Extent, Refusal, Snapshot, Source};

/// A map is queued only if it would fit this many bytes as often as there are maps ahead of it.
const QUEUED_BYTES: usize = 1 << 20;

pub struct ClusterHandle {
    pub(super) name: Arc<str>,
    /// Names this kafgate in answers to probes, so that it knows one of its own that comes back.
    pub(super) id: u32,
    pub(super) view: ArcSwap<View>,
    pub(super) published: Notify,
    pub(super) inbox: mpsc::Sender<Message>,
    /// Apart from the inbox, so that many waiting sessions leave room for them.
    pub(super) maps: mpsc::Sender<Event>,
    /// Maps that a client may have seen, and that `view` does not reflect yet.
    pub(super) unread_maps: AtomicUsize,
    /// Whose turn it is on the bootstrap port.
    pub(super) turn: AtomicUsize,
    pub(super) metrics: Arc<Metrics>,
    pub(super) stop: CancellationToken,
}

/// Routes, and the settings that they were probed under.
pub struct View {
    pub routes: Arc<Snapshot>,
    pub settings: Arc<Settings>,
    pub(super) series: Series,
}

pub(super) enum Message {
    Event(Event),
    Request { endpoint: Endpoint, may_borrow: bool, reply: oneshot::Sender<(Arc<View>, Decision)> },
    Reconfigure(Arc<Settings>, oneshot::Sender<()>),
}

impl ClusterHandle {
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn config(&self) -> Arc<Cluster> {
        self.view.load().settings.config.clone()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.view.load().settings.clone()
    }

    pub fn routes(&self) -> Arc<Snapshot> {
        self.view.load().routes.clone()
    }

    /// The first snapshot of which `holds` is true.
    pub async fn routes_once(&self, holds: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
        loop {
            let (published, routes) = (self.published.notified(), self.routes());
            if holds(&routes) {
                return routes;
            }
            published.await;
        }
    }

    /// The series of sessions that came through `endpoint`.
    pub fn series(&self, endpoint: Endpoint) -> Arc<BrokerMetrics> {
        let view = self.view.load();
        let of_broker = view.routes.ports.node_behind(endpoint).and_then(|node| view.series.brokers.get(&node));
        let otherwise = if endpoint == Endpoint::Bootstrap { &view.series.bootstrap } else { &view.series.no_broker };
        of_broker.unwrap_or(otherwise).clone()
    }

    /// Where to send a session. The router is asked only if the snapshot cannot say.
    pub async fn route(&self, endpoint: Endpoint, may_borrow: bool) -> (Arc<View>, Decision) {
        if self.unread_maps.load(Acquire) == 0 {
            let view = self.view.load_full();
            let turn = if endpoint == Endpoint::Bootstrap { self.turn.fetch_add(1, Relaxed) } else { 0 };
            let routes = view.routes.routes(endpoint, turn);
            if !routes.is_empty() {
                return (view, Decision::Dial(routes));
            }
        }
        let (reply, decided) = oneshot::channel();
        let _ = self.inbox.send(Message::Request { endpoint, may_borrow, reply }).await;
        decided.await.unwrap_or_else(|_| (self.view.load_full(), Decision::Refuse(Refusal::UnknownEndpoint)))
    }

    /// Shows the router a map before a client sees it. If the queue is full, it holds the same news many times over.
    pub fn observe(&self, source: &Source, map: ClusterMap, extent: Extent) {
        let size: usize = map.brokers.iter().map(|broker| size_of_val(broker) + broker.1.0.host.len()).sum();
        let size = size + map.cluster_id.as_ref().map_or(0, String::len);
        if size * self.unread_maps.load(Acquire) <= QUEUED_BYTES
            && let Ok(room) = self.maps.try_reserve()
        {
            self.unread_maps.fetch_add(1, Release);
            room.send(Event::Map(source.clone(), map, extent));
        }
    }

    /// For news that the next probes would bring too, and that may therefore be dropped under load.
    pub fn tell(&self, event: Event) {
        let _ = self.inbox.try_send(Message::Event(event));
    }

    /// Returns once new sessions go by `settings`.
    pub async fn reconfigure(&self, mut settings: Settings) {
        if let (Some(tokens), Some(old)) = (&mut settings.tokens, &self.settings().tokens) {
            tokens.take_over(old);
        }
        let (done, applied) = oneshot::channel();
        let _ = self.inbox.send(Message::Reconfigure(Arc::new(settings), done)).await;
        let _ = applied.await;
    }

    /// Ends its probes and its metrics.
    pub fn retire(&self) {
        self.stop.cancel();
        self.view.load().series.remove(&self.metrics, &self.name);
    }
}
