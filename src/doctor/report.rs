//! The result of an examination, and its JSON form.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::facts::{Facts, Identity, Probe};
use super::finding::{Finding, Verdict};
use super::properties::TakenFor;
use super::words::{NAMED, list};
use crate::addr::NodeId;

/// Causes that show only in the application's code.
pub const QUESTIONS: [&str; 3] = [
    "Is the result of every asynchronous send checked? A record that failed is reported nowhere else.",
    "Is an offset committed after processing failed? That record is then lost, unless it is sent again.",
    "Does a restarted producer keep its transactional.id? Only the same id fences the old producer.",
];

#[derive(Debug)]
pub struct Report {
    pub client: Option<TakenFor>,
    pub cluster_id: Option<String>,
    /// Empty if no seed answered.
    pub brokers: Vec<BrokerRow>,
    pub topics: usize,
    pub partitions: usize,
    pub groups: usize,
    pub verdict: Verdict,
    pub took: Duration,
}

#[derive(Debug, Serialize)]
pub struct BrokerRow {
    pub id: NodeId,
    pub address: String,
    /// Of the partitions examined.
    pub leads: usize,
    pub status: BrokerStatus,
    /// The brokers that answered at this address.
    pub reached: Vec<NodeId>,
    pub round_trip_ms: Option<u128>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BrokerStatus {
    Ok,
    /// It answers, but which broker it is could not be learned.
    Unidentified,
    /// It answers for the partitions of several leaders.
    Leaderless,
    WrongBroker,
    /// Some connections fail.
    Flaky,
    Failed,
}

impl Report {
    pub(super) fn new(facts: &Facts, client: Option<TakenFor>, verdict: Verdict, took: Duration) -> Self {
        let examined = || facts.topology.partitions().filter(|(topic, _)| facts.topics.contains(*topic));
        let brokers = facts.topology.brokers.iter().filter_map(|(&id, addr)| {
            let leads = examined().filter(|(_, partition)| partition.leader == Some(id)).count();
            Some(BrokerRow::new(id, leads, facts.probe_of(addr)?))
        });
        Self {
            client,
            cluster_id: facts.topology.cluster_id.clone(),
            brokers: brokers.collect(),
            topics: facts.topics.len(),
            partitions: examined().count(),
            groups: facts.groups.len(),
            verdict,
            took,
        }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "findings": self.verdict.findings.iter().map(finding_json).collect::<Vec<_>>(),
            "skipped": self.verdict.skipped,
            "passed": self.verdict.passed(),
            "questions": QUESTIONS,
            "client": self.client,
            "cluster_id": self.cluster_id,
            "brokers": self.brokers,
            "examined": { "topics": self.topics, "partitions": self.partitions, "groups": self.groups },
            "took_ms": self.took.as_millis(),
        })
    }
}

impl BrokerRow {
    fn new(id: NodeId, leads: usize, probe: &Probe) -> Self {
        let identities = || probe.answers().map(|answer| answer.identity);
        let mut reached: Vec<NodeId> = identities()
            .filter_map(|identity| if let Identity::Is(node) = identity { Some(node) } else { None })
            .collect();
        reached.sort();
        reached.dedup();
        let status = if probe.answers().next().is_none() {
            BrokerStatus::Failed
        } else if identities().any(|identity| identity.rules_out(id)) {
            BrokerStatus::WrongBroker
        } else if probe.failures().next().is_some() {
            BrokerStatus::Flaky
        } else if identities().any(|identity| identity == Identity::Unknown) {
            BrokerStatus::Unidentified
        } else if reached.is_empty() {
            BrokerStatus::Leaderless
        } else {
            BrokerStatus::Ok
        };
        let round_trip_ms = probe.answers().map(|answer| answer.round_trip.as_millis()).min();
        Self { id, address: probe.addr.to_string(), leads, status, reached, round_trip_ms }
    }
}

/// `subject`, `message` and `fix` sum up the cases, which follow in full.
fn finding_json(Finding { kind, cases }: &Finding) -> Value {
    let mut subjects: Vec<&str> = cases.iter().map(|case| case.subject.as_str()).collect();
    subjects.dedup();
    let mut message: Vec<String> = cases.iter().take(NAMED).map(|case| format!("{}.", case.sentence())).collect();
    if cases.len() > NAMED {
        message.push(format!("There are {} more.", cases.len() - NAMED));
    }
    let fix = cases.first().map(|case| match &case.command {
        Some(command) => format!("{} {command}", case.advice),
        None => case.advice.clone(),
    });
    json!({
        "code": kind.code,
        "severity": kind.severity,
        "title": kind.title,
        "subject": list(subjects),
        "message": message.join(" "),
        "cost": kind.cost,
        "fix": fix,
        "cases": cases,
    })
}
