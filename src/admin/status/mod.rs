//! The document at `/status`, which the page and `kafgate status` show.

mod clients;
mod clusters;
mod filter;
mod sessions;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use clients::Reach;
pub use clusters::{BrokerState, BrokerStatus, ClientStatus, ClusterStatus, SeedStatus, Traffic};
pub(super) use clusters::{discovery_age, mode_name};
pub use filter::{BadFilter, Filter, Order};
pub use sessions::{OldestRequest, Session};

use crate::process::Server;

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub pid: u32,
    pub uptime_seconds: f64,
    pub ready: bool,
    pub draining: bool,
    pub session_limit: usize,
    pub open_sessions: usize,
    pub clusters: Vec<ClusterStatus>,
    /// Each endpoint, and whether the filter's client address has connected to it.
    pub reach: Option<Vec<Reach>>,
    /// Before the filter's `offset` and `limit`.
    pub matching_sessions: usize,
    pub sessions: Vec<Session>,
}

impl Status {
    pub(super) fn of(server: &Server, filter: &Filter) -> Result<Self, BadFilter> {
        let open = server.sessions();
        let mut clusters = Vec::from_iter(server.clusters().iter().map(|cluster| ClusterStatus::of(cluster)));
        for cluster in &mut clusters {
            (cluster.client_count, cluster.busiest_clients) = clients::busiest(server, cluster, &open);
        }
        filter.check_cluster(&clusters)?;
        let reach = filter.client()?.map(|(address, _)| {
            let reached = server.reached_by(address);
            let chosen = clusters.iter().filter(|cluster| filter.wants_cluster(Some(&cluster.name)));
            chosen.flat_map(|cluster| clients::reach(cluster, &reached)).collect()
        });
        let open_sessions = open.len();
        let (matching_sessions, sessions) = filter.apply(open.into_iter().map(Session::from))?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            uptime_seconds: seconds(server.uptime()),
            ready: !server.is_draining() && server.clusters().iter().any(|cluster| cluster.routes().health.ready),
            draining: server.is_draining(),
            session_limit: server.session_limit(),
            open_sessions,
            clusters,
            reach,
            matching_sessions,
            sessions,
        })
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

/// A peer's text with control characters spelt out, so that it is harmless even after `jq -r`.
fn spelt_out(text: &str) -> String {
    text.escape_debug().to_string()
}
