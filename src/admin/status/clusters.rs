//! Clusters and their brokers: routes, health and traffic.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::seconds;
use super::totals::Totals;
use crate::addr::NodeId;
use crate::admin::text::shown;
use crate::cluster::ClusterHandle;
use crate::config::Mode;
use crate::metrics::BrokerMetrics;
use crate::routing::{Broker, Endpoint, Probed, Snapshot, State, endpoints};

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterStatus {
    pub name: String,
    pub cluster_id: Option<String>,
    pub mode: String,
    pub reachable: bool,
    /// The brokers give kafgate no metadata, so routes are learned from clients.
    #[serde(rename = "blind")]
    pub cannot_poll: bool,
    /// Why kafgate's own login fails.
    pub login_problem: Option<String>,
    pub discovery_age_seconds: Option<f64>,
    /// The bootstrap endpoint. `listen` and `traffic` are its own.
    pub endpoint: String,
    pub listen: String,
    pub traffic: Traffic,
    pub seeds: Vec<SeedStatus>,
    pub brokers: Vec<BrokerStatus>,
    /// Also those that have no broker yet, and so are in no `traffic`.
    pub open_sessions: usize,
    /// Addresses with an open session.
    pub client_count: usize,
    pub busiest_clients: Vec<ClientStatus>,
    pub session_limit: Option<usize>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ClientStatus {
    pub address: IpAddr,
    pub sessions: usize,
    /// The first few.
    pub client_ids: Vec<String>,
    /// The brokers on whose endpoints it has sessions; `None` is the bootstrap endpoint.
    pub endpoints: BTreeSet<Option<NodeId>>,
    /// The brokers to whose endpoints it has never connected.
    pub unreached: Vec<NodeId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SeedStatus {
    pub address: String,
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BrokerStatus {
    pub id: NodeId,
    pub state: BrokerState,
    pub problem: Option<String>,
    pub endpoint: Option<String>,
    pub listen: Option<String>,
    /// What the broker advertises.
    pub real: String,
    /// After pins and dial overrides.
    pub dialled: String,
    pub traffic: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BrokerState {
    Up,
    Checking,
    Down,
    Absent,
    #[serde(rename = "barred")]
    #[strum(to_string = "barred")]
    Unroutable,
    Portless,
}

/// Open sessions, and totals since the start.
#[derive(Debug, Serialize, Deserialize)]
pub struct Traffic {
    pub sessions: i64,
    pub requests: u64,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
    pub dial_failures: u64,
}

impl ClusterStatus {
    /// Without its clients.
    pub(super) fn of(handle: &ClusterHandle) -> Self {
        let routes = handle.routes();
        let config = &routes.config;
        let seed = |seed: &Probed| SeedStatus { address: seed.target.real().to_string(), problem: failure(seed) };
        Self {
            name: config.name.clone(),
            cluster_id: routes.cluster_id.as_deref().map(shown),
            mode: mode_name(config.mode).to_owned(),
            reachable: routes.health.reachable,
            cannot_poll: routes.health.cannot_poll,
            login_problem: routes.login_problem().map(ToString::to_string),
            discovery_age_seconds: discovery_age(&routes).map(seconds),
            endpoint: config.bootstrap_endpoint.to_string(),
            listen: config.listen.to_string(),
            traffic: Traffic::of(&handle.series(Endpoint::Bootstrap)),
            seeds: routes.seeds.iter().map(seed).collect(),
            brokers: routes.brokers.iter().map(|(&id, broker)| BrokerStatus::of(handle, &routes, id, broker)).collect(),
            open_sessions: 0,
            client_count: 0,
            busiest_clients: Vec::new(),
            session_limit: config.sessions,
            totals: Totals::default(),
        }
    }
}

impl BrokerStatus {
    fn of(handle: &ClusterHandle, routes: &Snapshot, id: NodeId, broker: &Broker) -> Self {
        let state = BrokerState::of(routes, broker);
        let listen = endpoints::listen_addr(&routes.config, id).filter(|_| broker.endpoint.is_some());
        Self {
            id,
            state,
            problem: problem(state, routes, id, broker),
            endpoint: broker.endpoint.as_ref().map(ToString::to_string),
            listen: listen.map(|listen| listen.to_string()),
            real: broker.address.target.real().to_string(),
            dialled: broker.address.target.dialled().to_string(),
            traffic: Traffic::of(&handle.series(Endpoint::Node(id))),
        }
    }
}

impl BrokerState {
    pub fn of(routes: &Snapshot, broker: &Broker) -> Self {
        match broker.state {
            State::Unroutable(_) => Self::Unroutable,
            _ if !broker.is_present() => Self::Absent,
            _ if routes.lacks_port(broker) => Self::Portless,
            State::AwaitingProbe | State::AwaitingMap { .. } => Self::Checking,
            _ if broker.address.live => Self::Up,
            _ => Self::Down,
        }
    }
}

fn problem(state: BrokerState, routes: &Snapshot, id: NodeId, broker: &Broker) -> Option<String> {
    const FIX: &str = "widen broker_ports, or give it a listen address of its own in [[cluster.broker]]";
    match state {
        BrokerState::Up | BrokerState::Checking => None,
        BrokerState::Down => failure(&broker.address).or_else(|| Some("it does not answer".to_owned())),
        BrokerState::Absent => Some("the cluster no longer lists it".to_owned()),
        BrokerState::Unroutable => broker.unroutable().map(|reason| reason.to_string()),
        BrokerState::Portless => Some(match routes.ports.rival(&routes.config, id) {
            Some(rival) => format!("broker {rival} has its port; {FIX}"),
            None => format!("it has no port; {FIX}"),
        }),
    }
}

/// A broker that answers, and only wants a login, has not failed.
fn failure(address: &Probed) -> Option<String> {
    address.failure.as_ref().filter(|_| !address.live).map(ToString::to_string)
}

impl Traffic {
    fn of(series: &BrokerMetrics) -> Self {
        let traffic = series.traffic();
        Self {
            sessions: series.sessions.get(),
            requests: traffic.all_requests(),
            bytes_to_broker: traffic.bytes_to_broker.get(),
            bytes_to_client: traffic.bytes_to_client.get(),
            dial_failures: series.dial_failures.get(),
        }
    }
}

pub fn discovery_age(routes: &Snapshot) -> Option<Duration> {
    routes.health.last_answer.map(|at| at.elapsed())
}

pub fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::PerBroker => "per-broker",
        Mode::SharedVip(_) => "shared-vip",
    }
}
