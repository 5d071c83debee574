//! Clusters and their brokers: routes, health and traffic.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ClientStatus, clients, seconds, spelt_out};
use crate::addr::NodeId;
use crate::config::Mode;
use crate::metrics::BrokerMetrics;
use crate::routes::Door;
use crate::server::{BrokerSurvey, Gateway, Report, SeedSurvey, Server, SessionStatus};

#[derive(Debug, Serialize, Deserialize)]
pub struct ClusterStatus {
    pub name: String,
    pub cluster_id: Option<String>,
    pub mode: String,
    pub reachable: bool,
    /// The brokers give kafgate no map, so routes are learned from clients.
    pub blind: bool,
    pub discovery_age_seconds: Option<f64>,
    /// The bootstrap endpoint. `listen` and `traffic` are its own.
    pub endpoint: String,
    pub listen: String,
    pub traffic: Traffic,
    pub seeds: Vec<SeedStatus>,
    pub brokers: Vec<BrokerStatus>,
    /// Addresses with an open session.
    pub client_count: usize,
    pub busiest_clients: Vec<ClientStatus>,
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
    Barred,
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
    pub(super) fn of(server: &Server, gateway: &Gateway, sessions: &[SessionStatus]) -> Self {
        let (config, survey) = (gateway.config(), gateway.survey());
        let mut cluster = Self {
            name: config.name.clone(),
            cluster_id: survey.cluster_id.as_deref().map(spelt_out),
            mode: mode_name(config.mode).to_owned(),
            reachable: is_reachable(gateway),
            blind: survey.blind,
            discovery_age_seconds: discovery_age(gateway).map(seconds),
            endpoint: config.bootstrap_endpoint.to_string(),
            listen: config.listen.to_string(),
            traffic: Traffic::of(&gateway.series(Door::Bootstrap)),
            seeds: survey.seeds.iter().map(SeedStatus::of).collect(),
            brokers: survey.brokers.iter().map(|broker| BrokerStatus::of(gateway, broker)).collect(),
            client_count: 0,
            busiest_clients: Vec::new(),
        };
        (cluster.client_count, cluster.busiest_clients) = clients::busiest(server, &cluster, sessions);
        cluster
    }
}

impl SeedStatus {
    fn of(seed: &SeedSurvey) -> Self {
        Self { address: seed.seed.to_string(), problem: failure(seed.report.as_ref()) }
    }
}

impl BrokerStatus {
    fn of(gateway: &Gateway, found: &BrokerSurvey) -> Self {
        let (state, problem) = judge(found);
        Self {
            id: found.id,
            state,
            problem,
            endpoint: found.endpoint.as_ref().map(ToString::to_string),
            listen: found.listen.as_ref().map(ToString::to_string),
            real: found.broker.real.to_string(),
            dialled: found.dialled.to_string(),
            traffic: Traffic::of(&gateway.series(Door::Node(found.id))),
        }
    }
}

fn judge(found: &BrokerSurvey) -> (BrokerState, Option<String>) {
    const FIX: &str = "widen broker_ports, or give it a listen address of its own in [[cluster.broker]]";
    let broker = &found.broker;
    let (state, problem) = match (&broker.bar, found.rival) {
        (None, _) if !broker.is_present() => (BrokerState::Absent, "the cluster's map no longer lists it".to_owned()),
        (Some(bar), _) => (BrokerState::Barred, bar.to_string()),
        (_, Some(rival)) => (BrokerState::Portless, format!("broker {rival} has its port; {FIX}")),
        _ if found.endpoint.is_none() => (BrokerState::Portless, format!("it has no port; {FIX}")),
        _ if !broker.vetted || broker.doubt.is_some() => return (BrokerState::Checking, None),
        _ if broker.live => return (BrokerState::Up, None),
        _ => (BrokerState::Down, failure(found.report.as_ref()).unwrap_or_else(|| "it does not answer".to_owned())),
    };
    (state, Some(problem))
}

/// A broker that answers, and only wants a login, has not failed.
fn failure(report: Option<&Report>) -> Option<String> {
    report.filter(|report| !report.findings.live)?.error.as_ref().map(ToString::to_string)
}

impl Traffic {
    fn of(series: &BrokerMetrics) -> Self {
        Self {
            sessions: series.sessions.get(),
            requests: series.requests(),
            bytes_to_broker: series.bytes_to_broker.get(),
            bytes_to_client: series.bytes_to_client.get(),
            dial_failures: series.dial_failures.get(),
        }
    }
}

/// Until its own first answer, an upgraded process goes by what the old one knew, so readiness has no gap.
pub fn is_reachable(gateway: &Gateway) -> bool {
    let health = gateway.health();
    health.reachable || (health.last_answer.is_none() && gateway.table().brokers.values().any(|broker| broker.live))
}

pub fn discovery_age(gateway: &Gateway) -> Option<Duration> {
    gateway.health().last_answer.map(|at| at.elapsed())
}

pub fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::PerBroker => "per-broker",
        Mode::SharedVip(_) => "shared-vip",
    }
}
