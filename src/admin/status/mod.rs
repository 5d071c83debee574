//! The document at `/status`, which the page and `kafgate status` show.

mod clients;
mod clusters;
mod connection_name;
mod filter;
mod matching;
mod order;
mod refusals;
mod sessions;
mod totals;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use clients::Reach;
pub use clusters::{BrokerState, BrokerStatus, ClientStatus, ClusterStatus, Traffic};
pub(super) use clusters::{discovery_age, mode_name};
pub use filter::Filter;
use matching::Matcher;
pub use refusals::Refusal;
pub use sessions::Session;
pub(super) use totals::entry_counts;
pub use totals::{EntryTotal, Totals, UserTotal};

use super::query::BadQuery;
use crate::cluster::ClusterHandle;
use crate::process::Server;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    /// Random, and new in each process. Counters and session ids start again with it.
    pub instance: String,
    pub uptime_seconds: f64,
    pub ready: bool,
    pub draining: bool,
    pub session_limit: usize,
    pub open_sessions: usize,
    pub clusters: Vec<ClusterStatus>,
    /// Each endpoint, and whether the filter's client address has connected to it.
    pub reach: Option<Vec<Reach>>,
    /// Whether this process knows of any connection from that address, even a refused one.
    pub client_seen: Option<bool>,
    /// Those that match the filter, newest first.
    pub refusals: Vec<Refusal>,
    /// Before the filter's `offset` and `limit`.
    pub matching_sessions: usize,
    pub sessions: Vec<Session>,
}

impl Status {
    pub(super) fn of(server: &Server, filter: &Filter) -> Result<Self, BadQuery> {
        let (shared, state) = (server.shared(), server.shared().state.load_full());
        let mut matcher = Matcher::new(filter, &state.config.clusters)?;
        let (open, refusals) = (shared.sessions.statuses(), shared.audit.latest_refusals());
        let describe = |handle: &ClusterHandle| {
            let own = Vec::from_iter(open.iter().filter(|session| session.cluster.as_ref() == Some(handle.name())));
            let mut cluster = ClusterStatus::of(handle);
            cluster.open_sessions = own.len();
            (cluster.client_count, cluster.busiest_clients) = clients::busiest(server, &cluster, &own);
            cluster.totals = Totals::of(shared, &handle.config(), &own, &matcher.selected);
            cluster
        };
        let clusters = Vec::from_iter(state.clusters.iter().map(|handle| describe(handle)));
        let client = matcher.selected.client.map(|(address, _)| (address, server.reached_by(address)));
        let reach = client.as_ref().map(|(_, reached)| {
            let chosen = clusters.iter().filter(|cluster| filter.selection.wants_cluster(Some(&cluster.name)));
            chosen.flat_map(|cluster| clients::reach(cluster, reached)).collect()
        });
        let client_seen = client.map(|(address, reached)| {
            let mut others = open.iter().map(|it| it.client).chain(refusals.iter().map(|it| it.client));
            !reached.is_empty() || others.any(|client| client.ip() == address)
        });
        let matching = Vec::from_iter(open.iter().filter(|session| matcher.session(session)));
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            instance: shared.audit.instance().to_owned(),
            uptime_seconds: seconds(server.uptime()),
            ready: !server.is_draining() && state.clusters.iter().any(|cluster| cluster.routes().health.ready),
            draining: server.is_draining(),
            session_limit: server.session_limit(),
            open_sessions: open.len(),
            clusters,
            reach,
            client_seen,
            refusals: refusals.iter().filter(|refusal| matcher.refusal(refusal)).map(Refusal::from).collect(),
            matching_sessions: matching.len(),
            sessions: filter.page(matching).map(Session::from).collect(),
        })
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
