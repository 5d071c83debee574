//! One proxied cluster at run time: its settings, its routes and its health. It outlives reloads.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::probe::{Report, Target};
use super::registry::Registry;
use super::{announce, lock};
use crate::addr::NodeId;
use crate::client::Authenticator;
use crate::config::{ClientTls, Cluster};
use crate::metrics::{BrokerMetrics, Metrics};
use crate::net::dial::Dialer;
use crate::net::tls::{ServerContext, TlsFileError};
use crate::routes::endpoints::dial_target;
use crate::routes::{ClusterMap, Door, Extent, OtherCluster, Table, Trust};

/// A borrowed session costs its client a reconnect, and one is usually enough for all.
const BORROW_INTERVAL: Duration = Duration::from_millis(250);

/// A cluster's config, with its files loaded.
pub struct Settings {
    pub cluster: Arc<Cluster>,
    pub tls: Option<ServerContext>,
    pub dialer: Dialer,
    pub(super) authenticator: Option<Authenticator>,
}

impl Settings {
    pub(super) fn load(cluster: Cluster) -> Result<Self, TlsFileError> {
        let tls = match &cluster.tls {
            ClientTls::Terminate(tls) => Some(ServerContext::load(tls)?),
            ClientTls::Off | ClientTls::Passthrough => None,
        };
        Ok(Self {
            tls,
            dialer: Dialer::new(&cluster.upstream, cluster.dead_peer_timeout)?,
            authenticator: cluster.upstream.sasl.as_ref().map(|login| Authenticator::new(&login.credentials)),
            cluster: Arc::new(cluster),
        })
    }

    /// kafgate's own login, if it is lent to clients.
    pub(super) fn lent_login(&self) -> Option<&Authenticator> {
        let is_lent = self.cluster.upstream.sasl.as_ref().is_some_and(|login| login.log_in_clients);
        self.authenticator.as_ref().filter(|_| is_lent)
    }
}

/// What discovery last found.
#[derive(Clone, Default)]
pub struct Health {
    /// A broker of this cluster answered in the latest round and, if clients are lent a login, accepted it.
    pub reachable: bool,
    /// Brokers answer, but give kafgate no map, as it has no login that they accept.
    pub blind: bool,
    pub last_answer: Option<Instant>,
    /// No probe is still under way.
    pub(super) complete: bool,
    pub(super) rounds_begun: u64,
    pub(super) rounds_ended: u64,
    pub(super) reports: Arc<BTreeMap<Target, Report>>,
}

impl Health {
    /// Why nothing can be served, with the first probe's error.
    pub(super) fn trouble(&self) -> String {
        // Where a broker answers, its refusal of the login says more than another's silence.
        let failed = self
            .reports
            .iter()
            .filter_map(|(target, report)| Some((report.findings.live, target, report.error.as_ref()?)));
        match failed.min_by_key(|(live, ..)| !live) {
            Some((_, target, error)) => format!("no seed or broker can serve ({}: {error})", target.real),
            None => "no seed or broker has answered".to_owned(),
        }
    }
}

pub struct Gateway {
    name: String,
    settings: ArcSwap<Settings>,
    table: ArcSwap<Table>,
    /// Held while the table is changed. Readers never take it.
    writing: Mutex<()>,
    /// Also signals each change of the table.
    pub(super) health: watch::Sender<Health>,
    pub(super) refresh: Notify,
    pub(super) retired: CancellationToken,
    /// Whose turn it is on the bootstrap port.
    pub(super) turn: AtomicUsize,
    last_borrowed: Mutex<Option<Instant>>,
    metrics: Arc<Metrics>,
    series: Mutex<BTreeMap<NodeId, Arc<BrokerMetrics>>>,
    bootstrap_series: Arc<BrokerMetrics>,
    unrouted_series: Arc<BrokerMetrics>,
    /// `None` for a gateway that only surveys, and logs nothing.
    sessions: Option<Arc<Registry>>,
}

impl Gateway {
    pub(super) fn new(
        settings: Settings,
        table: Table,
        metrics: Arc<Metrics>,
        sessions: Option<Arc<Registry>>,
    ) -> Self {
        let name = settings.cluster.name.clone();
        let gateway = Self {
            settings: ArcSwap::from_pointee(settings),
            table: ArcSwap::default(),
            writing: Mutex::default(),
            health: watch::Sender::default(),
            refresh: Notify::new(),
            retired: CancellationToken::new(),
            turn: AtomicUsize::default(),
            last_borrowed: Mutex::default(),
            series: Mutex::default(),
            bootstrap_series: metrics.add_broker(&name, "bootstrap"),
            unrouted_series: metrics.add_broker(&name, "none"),
            name,
            metrics,
            sessions,
        };
        gateway.update(|empty, _| *empty = table);
        gateway
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn config(&self) -> Arc<Cluster> {
        self.settings.load().cluster.clone()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.load_full()
    }

    pub fn table(&self) -> Arc<Table> {
        self.table.load_full()
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// The series of sessions that came through `door`.
    pub fn series(&self, door: Door) -> Arc<BrokerMetrics> {
        if door == Door::Bootstrap {
            return self.bootstrap_series.clone();
        }
        let node = self.table.load().node_behind(door);
        node.and_then(|node| lock(&self.series).get(&node).cloned()).unwrap_or_else(|| self.unrouted_series.clone())
    }

    pub(super) fn is_serving(&self) -> bool {
        self.sessions.is_some()
    }

    pub(super) fn reconfigure(&self, settings: Settings) {
        let before = self.settings.swap(Arc::new(settings));
        self.update(|table, cluster| {
            // A broker that is dialled elsewhere now must be probed there first.
            for (&node, broker) in &mut table.brokers {
                if dial_target(&before.cluster, node, &broker.real) != dial_target(cluster, node, &broker.real) {
                    (broker.vetted, broker.bar) = (false, None);
                }
            }
        });
        self.refresh.notify_one();
    }

    pub(super) fn retire(&self) {
        self.retired.cancel();
        let nodes = std::mem::take(&mut *lock(&self.series)).into_keys().map(|node| node.to_string());
        for broker in nodes.chain(["bootstrap".to_owned(), "none".to_owned()]) {
            self.metrics.remove_broker(&self.name, &broker);
        }
    }

    /// Takes in the brokers that a response names.
    pub(super) fn overhear(&self, map: &ClusterMap, extent: Extent) -> Result<(), OtherCluster> {
        let table = self.table.load();
        table.check_cluster(map).inspect_err(|_| self.refresh.notify_one())?;
        let trust = if self.health.borrow().blind { Trust::OnlySource } else { Trust::Rumour };
        if table.is_news(map, extent, trust) {
            self.update(|table, cluster| table.overhear(cluster, map, extent, trust, SystemTime::now()));
            self.refresh.notify_one();
        }
        Ok(())
    }

    /// The one way in which the table changes.
    pub(super) fn update(&self, change: impl FnOnce(&mut Table, &Cluster)) {
        let _writing = lock(&self.writing);
        let (before, cluster) = (self.table(), self.config());
        let mut table = Table::clone(&before);
        change(&mut table, &cluster);
        table.arrange(&cluster, SystemTime::now());
        if table == *before {
            return;
        }
        self.match_series(&table);
        let table = Arc::new(table);
        self.table.store(table.clone());
        self.health.send_modify(|_| {});
        if let Some(sessions) = &self.sessions {
            announce::changes(&cluster, &before, &table);
            if !table.has_same_holders(&before) {
                sessions.poke_all();
            }
        }
    }

    pub(super) fn may_borrow(&self) -> bool {
        let mut last = lock(&self.last_borrowed);
        let allowed = last.is_none_or(|last| last.elapsed() >= BORROW_INTERVAL);
        if allowed {
            *last = Some(Instant::now());
        }
        allowed
    }

    fn match_series(&self, table: &Table) {
        let mut series = lock(&self.series);
        for (node, _) in series.extract_if(.., |node, _| !table.brokers.contains_key(node)) {
            self.metrics.remove_broker(&self.name, &node.to_string());
        }
        for &node in table.brokers.keys().filter(|_| !self.retired.is_cancelled()) {
            series.entry(node).or_insert_with(|| self.metrics.add_broker(&self.name, &node.to_string()));
        }
    }
}
