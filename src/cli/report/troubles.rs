//! Seeds and brokers that failed their probes, with the setting that fixes each.

use std::collections::{BTreeMap, BTreeSet};

use super::section;
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::config::Cluster;
use crate::net::dial::{DialError, Stage, TunnelError};
use crate::routes::endpoints;
use crate::server::{BrokerSurvey, ProbeError, Report, SeedSurvey, Survey};
use crate::shell;

const UNKNOWN_PLACE: &str = "HOST:PORT";

fn error_of(report: &Option<Report>) -> Option<&ProbeError> {
    report.as_ref()?.error.as_deref()
}

pub fn answering_seeds(survey: &Survey) -> impl Iterator<Item = &SeedSurvey> {
    survey.seeds.iter().filter(|seed| seed.report.as_ref().is_some_and(|report| report.error.is_none()))
}

pub fn of_seeds(survey: &Survey) -> Option<String> {
    let failed = survey.seeds.iter().filter_map(|seed| Some(format!("{}: {}", seed.seed, error_of(&seed.report)?)));
    let lines: Vec<String> = failed.collect();
    let heading = match () {
        _ if lines.is_empty() => return None,
        _ if survey.blind => "kafgate cannot list the brokers itself, and learns them from clients that log in:",
        _ if lines.len() == survey.seeds.len() => "No seed gave the list of brokers:",
        _ => "Some seeds did not answer:",
    };
    Some(section(heading, lines))
}

/// `located` has the brokers that were found behind a seed.
pub fn of_brokers(cluster: &Cluster, survey: &Survey, located: &BTreeMap<NodeId, HostPort>) -> Vec<String> {
    let describe = |found: &BrokerSurvey| {
        let BrokerSurvey { id, broker, report, .. } = found;
        let heading = match (&broker.bar, error_of(report)) {
            (Some(bar), _) => format!("Broker {id} at {} is not routed: {bar}.", broker.real),
            (None, Some(error)) if !broker.live => format!("Broker {id} cannot be reached: {error}."),
            (None, _) => return None,
        };
        Some(if is_misplaced(found) {
            section(&heading, [fix(cluster, survey, found, located.get(id))])
        } else {
            heading
        })
    };
    survey.brokers.iter().filter_map(describe).collect()
}

/// Whether dialling somewhere else could help. Other failures name their own fix.
pub fn is_misplaced(found: &BrokerSurvey) -> bool {
    match error_of(&found.report) {
        _ if found.broker.bar.is_some() => true,
        Some(ProbeError::Dial(error)) => match error {
            DialError::TimedOut { stage, .. } => *stage != Stage::Tls,
            DialError::Tunnel { cause, .. } => matches!(cause, TunnelError::Declined(_) | TunnelError::Closed),
            DialError::Unresolvable { .. } | DialError::Refused { .. } | DialError::Unreachable { .. } => true,
            _ => false,
        },
        _ => false,
    }
}

fn fix(cluster: &Cluster, survey: &Survey, found: &BrokerSurvey, located: Option<&HostPort>) -> String {
    let BrokerSurvey { id: node, broker, .. } = found;
    let (lead, place) = match (located, beside_seed(survey, &broker.real)) {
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
    let is_ambiguous = survey.brokers.iter().filter(|other| other.broker.real == broker.real).count() > 1;
    if is_ambiguous || endpoints::pinned_upstream(cluster, *node).is_some() {
        return section(
            &lead,
            ["[[cluster.broker]]".to_owned(), format!("id = {node}"), format!("upstream = \"{place}\"")],
        );
    }
    let mut lines = vec![
        format!("--dial {}={}", shell::word(&broker.real), shell::word(&place)),
        format!("or in the config file: dial = [\"{}={place}\"]", broker.real),
    ];
    if found.dialled != *broker.real {
        lines.push("Put it before the rule that matches this broker now.".to_owned());
    }
    section(&lead, lines)
}

/// Docker's usual form: no broker is reachable, each has a port of its own, and a seed answers on one of those.
fn beside_seed(survey: &Survey, real: &RealAddr) -> Option<HostPort> {
    let ports: BTreeSet<u16> = survey.brokers.iter().map(|found| found.broker.real.port).collect();
    if ports.len() != survey.brokers.len() || !survey.brokers.iter().all(is_misplaced) {
        return None;
    }
    let seed = answering_seeds(survey).map(|seed| seed.dialled.clone()).find(|seed| ports.contains(&seed.port))?;
    Some(HostPort { port: real.port, ..seed })
}
