//! The one task that feeds a router its events and carries out its commands.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::handle::{ClusterHandle, Message, View};
use super::probe::Prober;
use super::series::Series;
use super::settings::Settings;
use crate::config::Cluster;
use crate::metrics::Metrics;
use crate::routing::{Command, Decision, Event, Layout, Request, Router, Snapshot, Target};

/// Senders wait beyond this, or drop what probes would find anyway.
const INBOX: usize = 1024;
/// Each may list thousands of brokers.
const QUEUED_MAPS: usize = 64;

/// A step over a thousand brokers takes milliseconds, on the thread that accepts. Events gather for up to this long.
const LONGEST_GATHERING: Duration = Duration::from_millis(20);

struct Driver<F> {
    handle: Arc<ClusterHandle>,
    router: Router,
    settings: Arc<Settings>,
    on_change: F,
    probers: HashMap<Target, Prober>,
    waiting: HashMap<u64, oneshot::Sender<(Arc<View>, Decision)>>,
    last_ticket: u64,
}

/// Routes a cluster until `stop` is cancelled. `on_change` is shown each snapshot, after the one that it replaces.
pub fn start(
    settings: Settings,
    layout: Option<&Layout>,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
    on_change: impl Fn(&Snapshot, &Snapshot) + Send + 'static,
) -> Arc<ClusterHandle> {
    let (settings, (inbox, messages), (maps, queued_maps)) =
        (Arc::new(settings), mpsc::channel(INBOX), mpsc::channel(QUEUED_MAPS));
    let router = Router::new(settings.config.clone(), layout, Instant::now());
    let routes = router.snapshot().clone();
    let series = Series::new(&metrics, &settings.config.name).matching(&metrics, &routes);
    let handle = Arc::new(ClusterHandle {
        name: settings.config.name.as_str().into(),
        id: fastrand::u32(..),
        view: ArcSwap::from_pointee(View { routes, settings: settings.clone(), series }),
        published: Notify::new(),
        inbox,
        maps,
        unread_maps: 0.into(),
        turn: 0.into(),
        metrics,
        stop: stop.clone(),
    });
    let (probers, waiting) = Default::default();
    let driver = Driver { handle: handle.clone(), router, settings, on_change, probers, waiting, last_ticket: 0 };
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = driver.run(messages, queued_maps) => {}
        }
    });
    handle
}

/// Asks the seeds and probes each broker, once, and binds nothing.
pub async fn survey(cluster: Cluster) -> Result<Arc<Snapshot>, Box<dyn std::error::Error>> {
    let stop = CancellationToken::new();
    let _stop_on_drop = stop.clone().drop_guard();
    let handle = start(Settings::load(cluster)?, None, Arc::new(Metrics::new()?), stop, |_, _| {});
    Ok(handle.routes_once(|routes| routes.health.complete).await)
}

impl<F: Fn(&Snapshot, &Snapshot)> Driver<F> {
    async fn run(mut self, mut inbox: mpsc::Receiver<Message>, mut queued_maps: mpsc::Receiver<Event>) {
        let (mut messages, mut maps) = (Vec::new(), Vec::new());
        loop {
            let began = Instant::now();
            let wake_at = self.step(std::mem::take(&mut messages), std::mem::take(&mut maps));
            let gathering = (8 * began.elapsed()).min(LONGEST_GATHERING);
            tokio::select! {
                _ = inbox.recv_many(&mut messages, INBOX) => {}
                _ = queued_maps.recv_many(&mut maps, QUEUED_MAPS) => {}
                () = tokio::time::sleep_until(wake_at.into()) => {}
            }
            // The timer cannot wait for less than a millisecond.
            if gathering.as_millis() > 1 {
                tokio::time::sleep_until((began + gathering).into()).await;
            }
            tokio::task::yield_now().await;
            messages.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(INBOX));
            // Last, so that no request is decided before a map that its client has seen.
            maps.extend(std::iter::from_fn(|| queued_maps.try_recv().ok()).take(QUEUED_MAPS));
        }
    }

    fn step(&mut self, messages: Vec<Message>, mut events: Vec<Event>) -> Instant {
        let (maps_read, mut reloads) = (events.len(), Vec::new());
        events.extend(messages.into_iter().map(|message| match message {
            Message::Event(event) => event,
            Message::Request { endpoint, may_borrow, reply } => {
                self.last_ticket += 1;
                self.waiting.insert(self.last_ticket, reply);
                Event::Request(Request { ticket: self.last_ticket, endpoint, may_borrow })
            }
            Message::Reconfigure(settings, done) => {
                reloads.push(done);
                self.probers.clear();
                self.settings = settings;
                Event::Reconfigured(self.settings.config.clone())
            }
        }));
        let mut wake_at = Instant::now();
        for command in self.router.handle(events, wake_at) {
            match command {
                Command::Publish(routes) => self.publish(routes),
                Command::Probe(probe) => {
                    let start = || Prober::start(&self.handle, self.settings.clone());
                    self.probers.entry(probe.source.target.clone()).or_insert_with(start).ask(probe);
                }
                Command::Answer(ticket, decision) => {
                    let _ =
                        self.waiting.remove(&ticket).map(|reply| reply.send((self.handle.view.load_full(), decision)));
                }
                Command::WakeAt(at) => wake_at = at,
            }
        }
        self.handle.unread_maps.fetch_sub(maps_read, Release);
        reloads.into_iter().for_each(|done| _ = done.send(()));
        wake_at
    }

    fn publish(&mut self, routes: Arc<Snapshot>) {
        let Self { handle, router, probers, settings, on_change, .. } = self;
        probers.retain(|target, _| router.tracks(target));
        let before = handle.view.load_full();
        let series = before.series.matching(&handle.metrics, &routes);
        handle.view.store(Arc::new(View { routes: routes.clone(), settings: settings.clone(), series }));
        handle.published.notify_waiters();
        on_change(&before.routes, &routes);
    }
}
