//! Seeds and brokers that failed their probes, with the setting that fixes each.

use std::collections::{BTreeMap, BTreeSet};

use super::section;
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::config::Cluster;
use crate::routing::{Broker, FailureKind, Probed, Snapshot, endpoints};
use crate::shell;

const UNKNOWN_PLACE: &str = "HOST:PORT";

pub fn answering_seeds(routes: &Snapshot) -> impl Iterator<Item = &Probed> {
    routes.seeds.iter().filter(|seed| seed.live && seed.failure.is_none())
}

pub fn of_seeds(routes: &Snapshot) -> Option<String> {
    let failed =
        routes.seeds.iter().filter_map(|seed| Some(format!("{}: {}", seed.target.real(), seed.failure.as_ref()?)));
    let lines: Vec<String> = failed.collect();
    let heading = match () {
        _ if lines.is_empty() => return None,
        _ if routes.health.cannot_poll => {
            "kafgate cannot list the brokers itself, and learns them from clients that log in:"
        }
        _ if lines.len() == routes.seeds.len() => "No seed gave the list of brokers:",
        _ => "Some seeds did not answer:",
    };
    Some(section(heading, lines))
}

/// `located` has the brokers that were found behind a seed.
pub fn of_brokers(cluster: &Cluster, routes: &Snapshot, located: &BTreeMap<NodeId, HostPort>) -> Vec<String> {
    let describe = |(&node, broker): (&NodeId, &Broker)| {
        let heading = match (broker.unroutable(), &broker.address.failure) {
            (Some(reason), _) => format!("Broker {node} at {} is not routed: {reason}.", broker.address.target.real()),
            (None, Some(failure)) if !broker.address.live => format!("Broker {node} cannot be reached: {failure}."),
            (None, _) => return None,
        };
        let fix = || fix(cluster, routes, node, broker, located.get(&node));
        Some(if is_misplaced(broker) { section(&heading, [fix()]) } else { heading })
    };
    routes.brokers.iter().filter_map(describe).collect()
}

/// Whether dialling somewhere else could help. Other failures name their own fix.
pub fn is_misplaced(broker: &Broker) -> bool {
    let failure = broker.address.failure.as_ref().map(|failure| failure.kind);
    broker.unroutable().is_some() || matches!(failure, Some(FailureKind::Dns | FailureKind::Unreachable))
}

fn fix(cluster: &Cluster, routes: &Snapshot, node: NodeId, broker: &Broker, located: Option<&HostPort>) -> String {
    let real = broker.address.target.real();
    let (lead, place) = match (located, beside_seed(routes, real)) {
        (Some(seed), _) => (
            format!("The seed at {seed} answers as this broker. Unless that is a load balancer, use:"),
            seed.to_string(),
        ),
        (None, Some(guess)) => {
            ("If its port is published on the seed's host, as with Docker, use:".to_owned(), guess.to_string())
        }
        (None, None) => (
            format!("If it is up, put an address at which this machine reaches it for {UNKNOWN_PLACE}:"),
            UNKNOWN_PLACE.to_owned(),
        ),
    };
    let is_ambiguous = routes.brokers.values().filter(|other| other.address.target.real() == real).count() > 1;
    if is_ambiguous || endpoints::pinned_upstream(cluster, node).is_some() {
        return section(
            &lead,
            ["[[cluster.broker]]".to_owned(), format!("id = {node}"), format!("upstream = \"{place}\"")],
        );
    }
    let mut lines = vec![
        format!("--dial {}={}", shell::word(real), shell::word(&place)),
        format!("or in the config file: dial = [\"{real}={place}\"]"),
    ];
    if *broker.address.target.dialled() != real.0 {
        lines.push("Put it before the rule that matches this broker now.".to_owned());
    }
    section(&lead, lines)
}

/// Docker's usual form: no broker is reachable, each has a port of its own, and a seed answers on one of those.
fn beside_seed(routes: &Snapshot, real: &RealAddr) -> Option<HostPort> {
    let ports: BTreeSet<u16> = routes.brokers.values().map(|broker| broker.address.target.real().port).collect();
    if ports.len() != routes.brokers.len() || !routes.brokers.values().all(is_misplaced) {
        return None;
    }
    let seed =
        answering_seeds(routes).map(|seed| seed.target.dialled().clone()).find(|seed| ports.contains(&seed.port))?;
    Some(HostPort { port: real.port, ..seed })
}
