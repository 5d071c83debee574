//! Puts a config to work, at the start and in each reload, and begins the drain.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use futures_util::future::join3;
use parking_lot::Mutex;
use tokio::io::unix::AsyncFd;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::certificates;
use super::descriptors::{self, raise_limit};
use super::files::read_files;
use super::handover::Handover;
use super::memory;
use super::workers::Workers;
use crate::audit::Trail;
use crate::cluster::{self, ClusterHandle, Settings, announce};
use crate::config::Config;
use crate::entrance::{Acceptor, BindError, Sockets, bind_all, leads_to, session_limit};
use crate::metrics::Metrics;
use crate::net::Buffer;
use crate::net::sys::watch_listener;
use crate::net::tls::TlsFileError;
use crate::routing::{Layout, Reassignment, Snapshot, reassignments};
use crate::session::{Budget, Reached, Shared, State};

/// Why a config was not put to work, at start or in a reload. Nothing has changed.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    Tls(#[from] TlsFileError),
    #[error("{}", .0.iter().map(Reassignment::to_string).collect::<Vec<_>>().join("\n"))]
    Reassignments(Vec<Reassignment>),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
}

/// Accepting and routing run on the runtime that started it, and sessions on threads of their own. Dropping it
/// cuts every session.
pub struct Server {
    shared: Arc<Shared>,
    metrics: Arc<Metrics>,
    acceptor: Arc<Acceptor>,
    threads: usize,
    listening: Mutex<Listening>,
    acceptors: TaskTracker,
    started: Instant,
    draining: AtomicBool,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

#[derive(Default)]
struct Listening {
    sockets: Sockets,
    accepting: BTreeMap<SocketAddr, DropGuard>,
}

/// A config whose ports are bound and whose files are read. Dropping it undoes that.
pub struct Prepared {
    config: Config,
    sockets: Sockets,
    settings: Vec<Settings>,
    trail: Option<Arc<Trail>>,
}

/// A config that is about to be put to work, with its sockets and those of them that nothing accepts on yet.
struct Change {
    config: Config,
    sockets: Sockets,
    new: Vec<(SocketAddr, AsyncFd<Arc<TcpListener>>)>,
    trail: Option<Arc<Trail>>,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::take_over(config, Handover::default()).await
    }

    /// Starts on the listeners and the routes of another process.
    pub async fn take_over(config: Config, Handover { sockets, layouts }: Handover) -> Result<Self, StartError> {
        raise_limit();
        let stop = CancellationToken::new();
        let stop_on_drop = stop.clone().drop_guard();
        let (clusters, listeners, descriptors) = Default::default();
        let shared = Arc::new(Shared {
            state: ArcSwap::from_pointee(State { config: config.clone(), clusters, listeners, descriptors }),
            sessions: Arc::default(),
            quotas: Default::default(),
            audit: Default::default(),
            drain: Default::default(),
            cut_at_deadline: AtomicUsize::new(0),
        });
        let workers = Workers::start(config.threads, &stop)?;
        let server = Self {
            threads: workers.len(),
            acceptor: Arc::new(Acceptor {
                shared: shared.clone(),
                spawn: Box::new(move |accepted| workers.spawn(Buffer::counted(accepted.serve()))),
                handed_over: AtomicBool::new(false),
            }),
            shared,
            metrics: Arc::new(Metrics::new()?),
            listening: Mutex::new(Listening { sockets, accepting: BTreeMap::new() }),
            acceptors: TaskTracker::new(),
            started: Instant::now(),
            draining: AtomicBool::new(false),
            stop,
            _stop_on_drop: stop_on_drop,
        };
        let (change, settings) = server.check(server.prepare_reload(config).await?, &layouts)?;
        let start = |settings: Settings| {
            server.start_cluster(Layout::find(&layouts, &settings.config, &change.config.clusters), settings)
        };
        let clusters = settings.into_iter().map(start).collect();
        server.commit(change, clusters);
        let shared = &server.shared;
        let watching = join3(
            certificates::watch(shared.clone(), server.metrics.clone()),
            descriptors::log_session_limit(shared.clone()),
            memory::review(shared.sessions.clone()),
        );
        tokio::spawn(server.stop.clone().run_until_cancelled_owned(watching));
        Ok(server)
    }

    /// The part of a reload that waits for files. It changes nothing, so it may be abandoned.
    pub async fn prepare_reload(&self, mut config: Config) -> Result<Prepared, StartError> {
        let sockets = bind_all(&mut config, &self.listening.lock().sockets)?;
        let clusters = config.clusters.clone();
        let settings = read_files(|| clusters.into_iter().map(Settings::load).collect::<Result<_, _>>()).await??;
        let (shared, path) = (self.shared.clone(), config.audit.clone());
        let trail = read_files(move || shared.audit.open(path)).await??;
        Ok(Prepared { config, sockets, settings, trail })
    }

    /// Applies all of the config or none of it. Sessions that it does not concern go on. No drain may have begun.
    pub async fn reload(&self, prepared: Prepared) -> Result<(), StartError> {
        let layouts = self.layouts();
        let (change, all_settings) = self.check(prepared, &layouts)?;
        let layout_of = |settings: &Settings| Layout::find(&layouts, &settings.config, &change.config.clusters);
        let keeps = |old: &ClusterHandle, new: &Settings| **old.name() == new.config.name && layout_of(new).is_some();
        let (kept, removed): (Vec<_>, Vec<_>) =
            self.clusters().into_iter().partition(|old| all_settings.iter().any(|new| keeps(old, new)));
        for cluster in removed {
            cluster.retire();
            self.shared.sessions.forget_reached(cluster.name(), |_| true);
        }
        let mut clusters = Vec::new();
        for settings in all_settings {
            clusters.push(match kept.iter().find(|old| keeps(old, &settings)) {
                Some(cluster) => {
                    cluster.reconfigure(settings).await;
                    cluster.clone()
                }
                None => self.start_cluster(layout_of(&settings), settings),
            });
        }
        self.commit(change, clusters);
        Ok(())
    }

    /// To a new process. This server goes on as before, and if the listeners do not arrive the other one says so.
    pub fn send_listeners(&self, channel: UnixStream) {
        let handover = Handover { sockets: self.listening.lock().sockets.clone(), layouts: self.layouts() };
        tokio::task::spawn_blocking(move || handover.send(&channel));
    }

    /// Another process accepts on the listeners, so a drain leaves their queued connections to it.
    pub fn leave_listeners(&self) {
        self.acceptor.handed_over.store(true, Relaxed);
    }

    /// Goes on accepting for `delay`, then closes each session at a quiet point, and returns when none is left.
    pub async fn drain_after(&self, delay: Duration) {
        self.draining.store(true, Relaxed);
        tokio::time::sleep(delay).await;
        let close_ports = async {
            *self.listening.lock() = Listening::default();
            self.acceptors.close();
            self.acceptors.wait().await;
        };
        super::drain::run(&self.shared, self.acceptor.handed_over.load(Relaxed), close_ports).await;
    }

    pub async fn drain(&self) {
        self.drain_after(self.config().drain.delay).await;
    }

    pub fn clusters(&self) -> Vec<Arc<ClusterHandle>> {
        self.shared.state.load().clusters.clone()
    }

    /// With the ports that were really bound.
    pub fn config(&self) -> Config {
        self.shared.state.load().config.clone()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    pub fn session_count(&self) -> usize {
        self.shared.sessions.count()
    }

    /// Sessions that a drain has ended by force.
    pub fn cut_at_deadline(&self) -> usize {
        self.shared.cut_at_deadline.load(Relaxed)
    }

    pub fn session_limit(&self) -> usize {
        session_limit(&self.shared).sessions
    }

    pub fn memory(&self) -> Budget {
        self.shared.sessions.usage.budget()
    }

    pub fn reached_by(&self, client: IpAddr) -> Reached {
        self.shared.sessions.reached(client.to_canonical())
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    /// The server binds it with the rest, so that it too passes on in an upgrade.
    pub fn admin_listener(&self) -> io::Result<Option<TcpListener>> {
        let addr = self.shared.state.load().config.admin.as_ref().map(|admin| admin.listen);
        addr.and_then(|addr| Some(self.listening.lock().sockets.get(&addr)?.try_clone())).transpose()
    }

    fn layouts(&self) -> Vec<Layout> {
        self.clusters().iter().map(|cluster| Layout::of(&cluster.routes(), Instant::now())).collect()
    }

    /// The rest of what can fail. It changes nothing.
    fn check(&self, prepared: Prepared, layouts: &[Layout]) -> Result<(Change, Vec<Settings>), StartError> {
        let Prepared { config, sockets, settings, trail } = prepared;
        let listening = self.listening.lock();
        let reassigned = reassignments(layouts, &config.clusters, Instant::now());
        if !reassigned.is_empty() {
            return Err(StartError::Reassignments(reassigned));
        }
        let admin = config.admin.as_ref().map(|admin| admin.listen);
        let new = sockets.iter().filter(|(addr, _)| !listening.accepting.contains_key(addr) && Some(**addr) != admin);
        let new = new.map(|(addr, socket)| Ok((*addr, watch_listener(socket.clone())?))).collect::<io::Result<_>>()?;
        descriptors::check_room(&self.shared, &config, descriptors::budget(sockets.len(), self.threads))?;
        certificates::check_config(&self.clusters(), &settings)?;
        Ok((Change { config, sockets, new, trail }, settings))
    }

    fn commit(&self, Change { config, sockets, new, trail }: Change, clusters: Vec<Arc<ClusterHandle>>) {
        memory::set_budget(&self.shared.sessions, config.limits.memory);
        self.shared.audit.switch_to(trail);
        self.shared.quotas.forget_removed(&config);
        let descriptors = descriptors::budget(sockets.len(), self.threads);
        self.shared.state.store(Arc::new(State { config, listeners: leads_to(&clusters), clusters, descriptors }));
        let mut listening = self.listening.lock();
        listening.accepting.retain(|addr, _| sockets.contains_key(addr));
        for (addr, socket) in new {
            let stop = self.stop.child_token();
            self.acceptors.spawn(self.acceptor.clone().run(addr, socket, stop.clone()));
            listening.accepting.insert(addr, stop.drop_guard());
        }
        listening.sockets = sockets;
        self.shared.sessions.notify_all();
    }

    fn start_cluster(&self, layout: Option<&Layout>, settings: Settings) -> Arc<ClusterHandle> {
        let sessions = self.shared.sessions.clone();
        let on_change = move |before: &Snapshot, after: &Snapshot| {
            announce(before, after);
            if before.ports != after.ports {
                sessions.notify_all();
            }
            let is_gone = |node| !after.brokers.contains_key(&node);
            if before.brokers.keys().copied().any(is_gone) {
                sessions.forget_reached(&after.config.name, |node| node.is_some_and(is_gone));
            }
        };
        cluster::start(settings, layout, self.metrics.clone(), self.stop.child_token(), on_change)
    }
}
