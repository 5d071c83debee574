//! The table of broker, endpoint and real address.

use super::{columns, with_commas};
use crate::addr::{NodeId, bracketed};
use crate::admin::status::BrokerState;
use crate::config::{BrokerPorts, ClientTls, Cluster, Mode};
use crate::routing::{Broker, Snapshot, endpoints};

const HEADER: [&str; 4] = ["BROKER", "ENDPOINT", "REAL ADDRESS", "STATE"];
const LEARNED: &str = "learned from the cluster";

pub fn found(routes: &Snapshot) -> String {
    let row = |(&id, broker): (&NodeId, &Broker)| {
        let (real, dialled) = (broker.address.target.real(), broker.address.target.dialled());
        let real = if *dialled == real.0 { dialled.to_string() } else { format!("{real} via {dialled}") };
        let shared = routes.config.leaderless.then_some(&routes.config.bootstrap_endpoint);
        let endpoint = broker.endpoint.as_ref().or(shared).map_or("none".to_owned(), ToString::to_string);
        vec![id.to_string(), endpoint, real, BrokerState::of(routes, broker).to_string()]
    };
    columns(&HEADER, routes.brokers.iter().map(row))
}

pub fn planned(cluster: &Cluster) -> String {
    let bootstrap = cluster.bootstrap_endpoint.to_string();
    let mut rows = vec![vec!["bootstrap".to_owned(), bootstrap, with_commas(&cluster.bootstrap)]];
    rows.extend(cluster.pins.iter().map(|pin| {
        let endpoint = endpoints::advertised(cluster, pin.id).map_or("none".to_owned(), |addr| addr.to_string());
        vec![pin.id.to_string(), endpoint, pin.upstream.as_ref().map_or(LEARNED.to_owned(), |real| real.to_string())]
    }));
    if let Some(rule) = rule_for_others(cluster) {
        let who = if cluster.pins.is_empty() { "any" } else { "others" };
        rows.push(vec![who.to_owned(), rule, LEARNED.to_owned()]);
    }
    columns(&HEADER[..3], rows)
}

fn rule_for_others(cluster: &Cluster) -> Option<String> {
    let host = bracketed(&cluster.advertise.0);
    match cluster.broker_ports {
        _ if cluster.tls == ClientTls::Passthrough => None,
        _ if cluster.mode != Mode::PerBroker => Some(cluster.bootstrap_endpoint.to_string()),
        BrokerPorts::Range { advertised, .. } => {
            Some(format!("{host}:{} + id mod {}", advertised.first, advertised.size()))
        }
        BrokerPorts::Sni => Some(format!("{host}:{}", cluster.bootstrap_endpoint.port)),
        BrokerPorts::None => cluster.leaderless.then(|| cluster.bootstrap_endpoint.to_string()),
    }
}
