//! The edges that real Kafka cannot be brought to in a test's time. tests/kafka/diagnosis plants each fault for real.

use std::time::Duration;

use super::judge;
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::client::partitions::{Partition, Topic};
use crate::config::UpstreamTls;
use crate::doctor::facts::*;
use crate::doctor::properties::Properties;
use crate::doctor::{Code, Examination, Severity, Verdict};

const DAY: Duration = Duration::from_secs(86_400);
const NOW: i64 = 1_800_000_000_000;

struct Fixture {
    facts: Facts,
    examination: Examination,
}

fn addr(id: i32) -> RealAddr {
    RealAddr(HostPort::new(&format!("k{id}.example.com"), 9092))
}

fn orders(index: i32) -> PartitionId {
    ("orders".to_owned(), index)
}

/// Three brokers, a topic, and a group that has read all of it.
fn healthy() -> Fixture {
    let mut facts = Facts { now: NOW, source: Some(addr(1)), ..Facts::default() };
    facts.topology.brokers = (1..=3).map(|id| (NodeId(id), addr(id))).collect();
    let nodes: Vec<NodeId> = (1..=3).map(NodeId).collect();
    let mut group = Group::new("billing".into(), NodeId(1), GroupProtocol::Classic);
    let mut topic = Topic::default();
    for id in 1..=3 {
        let answer = Answer {
            cluster_id: None,
            brokers: facts.topology.brokers.clone(),
            identity: Identity::Is(NodeId(id)),
            untraced: None,
            lacks: Vec::new(),
            round_trip: Duration::ZERO,
            certificate_expires: None,
        };
        let resolved = vec![format!("10.0.0.{id}:9092").parse().unwrap()];
        facts.probes.push(Probe {
            addr: addr(id),
            resolved,
            overridden: false,
            attempts: vec![Ok(answer); 6],
            over_limit: 0,
        });
        let (replicas, in_sync) = (nodes.clone(), nodes.clone());
        topic.partitions.push(Partition {
            index: id - 1,
            leader: Some(NodeId(id)),
            replicas,
            in_sync,
            ..Default::default()
        });
        facts.logs.insert(orders(id - 1), Log { start: 100, end: 200, stable_end: 200, ..Log::default() });
        group.offsets.insert(orders(id - 1), 200);
    }
    group.members.push(Member::new("app", "/10.9.9.9", Some((0..3).map(orders).collect())));
    facts.seeds = facts.probes.clone();
    facts.topology.topics.insert("orders".into(), topic);
    facts.topics.insert("orders".into());
    facts
        .configs
        .insert("orders".into(), TopicConfig { retention: Some(7 * DAY), min_in_sync: Some(2), ..Default::default() });
    facts.groups.push(group);
    let examination = Examination {
        seeds: (1..=3).map(addr).collect(),
        upstream: Default::default(),
        client: None,
        topics: Vec::new(),
        groups: Vec::new(),
        watch: Duration::from_secs(6),
        outage: DAY,
        hold: None,
    };
    Fixture { facts, examination }
}

impl Fixture {
    fn verdict(&self) -> Verdict {
        judge(&self.facts, &self.examination)
    }

    /// As in "error unreachable, info single-seed".
    fn found(&self) -> String {
        let findings = self.verdict().findings;
        findings
            .iter()
            .map(|finding| format!("{} {}", finding.kind.severity, finding.kind.code))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn first_case(&self) -> String {
        self.verdict().findings[0].cases[0].sentence()
    }

    fn log(&mut self) -> &mut Log {
        self.facts.logs.get_mut(&orders(0)).unwrap()
    }

    fn commit(&mut self, offset: i64) {
        self.facts.groups[0].offsets.insert(orders(0), offset);
    }

    fn answers(&mut self) -> impl Iterator<Item = &mut Answer> {
        self.facts.probes.iter_mut().flat_map(|probe| probe.attempts.iter_mut().flatten())
    }
}

#[test]
fn a_healthy_cluster_has_no_finding_and_passes_only_what_was_checked() {
    let fixture = healthy();
    assert_eq!(fixture.found(), "");
    let passed = fixture.verdict().passed();
    assert!(
        passed.contains(&Code::WrongBroker)
            && !passed.contains(&Code::WeakAcks)
            && !passed.contains(&Code::CutConnections)
    );
}

#[test]
fn nothing_passes_when_no_seed_answers() {
    let mut fixture = healthy();
    let seed = Probe { attempts: vec![Err(Failure::Refused)], ..fixture.facts.seeds.remove(0) };
    fixture.facts = Facts { seeds: vec![seed], ..Facts::default() };
    assert_eq!((fixture.found().as_str(), fixture.verdict().passed()), ("error unreachable", vec![]));
}

#[test]
fn a_dead_seed_among_live_ones_is_only_a_warning() {
    let mut fixture = healthy();
    fixture.facts.seeds.push(Probe {
        addr: addr(9),
        resolved: vec![],
        overridden: false,
        attempts: vec![Err(Failure::Unresolvable)],
        over_limit: 0,
    });
    assert_eq!(fixture.found(), "warning unresolvable");
}

#[test]
fn one_wrong_landing_in_six_is_an_error() {
    let mut fixture = healthy();
    fixture.answers().next().unwrap().identity = Identity::Is(NodeId(3));
    assert_eq!(fixture.found(), "error wrong-broker");
    assert!(fixture.first_case().ends_with("5 reached broker 1 and 1 reached broker 3"));
}

#[test]
fn names_for_one_socket_are_wrong_without_tls_and_unchecked_with_it() {
    let mut fixture = healthy();
    fixture.answers().for_each(|answer| answer.identity = Identity::Unknown);
    fixture.facts.probes.iter_mut().for_each(|probe| probe.resolved = vec!["10.0.0.5:9092".parse().unwrap()]);
    assert_eq!(fixture.found(), "error wrong-broker");
    fixture.examination.upstream.tls = Some(UpstreamTls::default());
    assert_eq!(fixture.found(), "");
    assert!(fixture.verdict().is_skipped(Code::WrongBroker));
}

#[test]
fn loopback_is_a_fault_only_of_a_remote_cluster_with_no_override() {
    let mut fixture = healthy();
    fixture.facts.probes[1].resolved = vec!["127.0.0.1:9092".parse().unwrap()];
    fixture.facts.probes[1].attempts = vec![Err(Failure::Refused)];
    assert_eq!(fixture.found(), "error local-address");
    fixture.facts.probes[1].overridden = true;
    assert_eq!(fixture.found(), "error unreachable");
    fixture.facts.probes[1].overridden = false;
    fixture.facts.seeds[0].resolved = vec!["127.0.0.1:19092".parse().unwrap()];
    assert_eq!(fixture.found(), "error unreachable");
}

#[test]
fn a_group_is_placed_as_kafka_places_it() {
    // Java hashes these to 99162322 and to Integer.MIN_VALUE.
    assert_eq!(super::dependents::slot_of("hello", 50), 22);
    assert_eq!(super::dependents::slot_of("polygenelubricants", 50), 0);
}

#[test]
fn like_cases_are_one_finding_and_the_likeliest_cause_is_first() {
    let mut fixture = healthy();
    fixture.facts.configs.get_mut("orders").unwrap().retention = Some(DAY / 2);
    fixture.commit(10);
    fixture.facts.probes[1].attempts = vec![Err(Failure::TimedOut)];
    fixture.facts.probes[2].attempts = vec![Err(Failure::Refused)];
    assert_eq!(fixture.found(), "error unreachable, error offsets-lost, warning short-retention");
    assert_eq!(fixture.verdict().findings[0].cases.len(), 2);
    assert!(fixture.verdict().is_skipped(Code::Certificate), "no certificate was seen at those two");
}

#[test]
fn the_marker_that_ends_a_transaction_is_not_lag() {
    let mut fixture = healthy();
    (fixture.log().safe_from, fixture.log().fresh_from) = (Some(200), Some(200));
    fixture.facts.groups[0].unchanged_for = Some(Duration::from_secs(6));
    fixture.log().recent_from = Some(200);
    fixture.commit(199);
    assert_eq!(fixture.found(), "");
    fixture.commit(198);
    assert_eq!(fixture.found(), "warning lag-near-retention, warning stalled-consumer");
    fixture.log().stable_end = 198;
    assert_eq!(fixture.found(), "", "a reader that waits for an open transaction is not at fault");
}

#[test]
fn a_consumer_that_commits_rarely_is_a_note_until_its_oldest_record_is_minutes_old() {
    let mut fixture = healthy();
    fixture.facts.groups[0].unchanged_for = Some(Duration::from_secs(6));
    fixture.commit(154);
    (fixture.log().fresh_from, fixture.log().recent_from) = (Some(180), Some(120));
    assert_eq!(fixture.found(), "info stalled-consumer");
    fixture.log().recent_from = Some(155);
    assert_eq!(fixture.found(), "warning stalled-consumer");
}

#[test]
fn a_share_group_has_lost_only_what_it_has_not_acknowledged() {
    let mut fixture = healthy();
    fixture.commit(50);
    for (backlog, expected) in [(0, ""), (100, ""), (150, "error offsets-lost")] {
        fixture.facts.groups[0].backlog.insert(orders(0), backlog);
        assert_eq!(fixture.found(), expected);
    }
}

#[test]
fn one_connection_that_cannot_be_traced_leaves_the_address_unchecked() {
    let mut fixture = healthy();
    fixture.answers().next().unwrap().identity = Identity::Unknown;
    assert!(fixture.verdict().is_skipped(Code::WrongBroker));
}

#[test]
fn a_commit_on_any_partition_clears_a_member_for_good() {
    let mut fixture = healthy();
    fixture.log().fresh_from = Some(200);
    fixture.commit(150);
    let (group, logs) = (&mut fixture.facts.groups[0], &fixture.facts.logs);
    let mut later = group.clone();
    group.update(later.clone());
    assert!(group.is_suspect(logs));
    later.offsets.insert(orders(1), 201);
    for _ in 0..2 {
        group.update(later.clone());
        assert!(!group.is_suspect(logs));
    }
}

#[test]
fn a_size_limit_is_short_when_it_fills_within_the_outage() {
    let mut fixture = healthy();
    fixture.facts.configs.get_mut("orders").unwrap().retention_bytes = Some(1 << 30);
    assert_eq!(fixture.found(), "");
    fixture.log().full_since = Some(NOW - 2 * 86_400_000);
    assert_eq!(fixture.found(), "");
    fixture.commit(110);
    assert_eq!(fixture.found(), "warning lag-near-retention");
    fixture.log().full_since = Some(NOW - 3_600_000);
    assert_eq!(fixture.found(), "warning lag-near-retention, warning short-retention");
}

#[test]
fn min_isr_is_weighed_against_the_replicas() {
    for (replicas, minimum, expected) in [
        (3, 1, "warning min-isr"),
        (3, 2, ""),
        (3, 3, "warning min-isr"),
        (1, 1, "warning single-replica"),
        (1, 2, "error min-isr, warning single-replica"),
    ] {
        let mut fixture = healthy();
        fixture.facts.topology.topics.get_mut("orders").unwrap().partitions[0].replicas.truncate(replicas);
        fixture.facts.configs.get_mut("orders").unwrap().min_in_sync = Some(minimum);
        assert_eq!(fixture.found(), expected, "{replicas} replicas, min.insync.replicas={minimum}");
    }
}

#[test]
fn a_transaction_is_judged_by_its_age_and_its_coordinator() {
    let running = |age: i64| Owner::Running { transactional_id: "t".into(), since: NOW - age * 1000, timeout: DAY };
    for (owner, expected) in [
        (running(1), None),
        (running(30), Some(Severity::Info)),
        (running(90), Some(Severity::Warning)),
        (Owner::Unknown, Some(Severity::Warning)),
        (Owner::Nobody, Some(Severity::Error)),
    ] {
        let mut fixture = healthy();
        fixture.facts.transactions =
            vec![OpenTransaction { partition: orders(0), producer_id: 7, first_offset: 150, last_write: 0, owner }];
        assert_eq!(fixture.verdict().findings.first().map(|finding| finding.kind.severity), expected);
    }
}

#[test]
fn a_setting_is_a_warning_and_a_default_is_a_note() {
    for (file, expected) in [
        ("acks=0", "warning weak-acks"),
        ("request.required.acks=1\nenable.idempotence=true", "error conflicting-settings, warning weak-acks"),
        ("acks=all\nretries=0", "warning weak-acks"),
        ("acks=all\ntopic.request.required.acks=0", "warning weak-acks, info weak-acks"),
        ("acks=all\nenable.idempotence=False", "warning weak-acks"),
        ("acks=all\nsasl.username=u", "info weak-acks"),
        ("acks=all", ""),
        ("enable.auto.commit=true\nauto.offset.reset=largest\ndebug=all", "warning auto-commit, warning reset-latest"),
        ("group.id=g", "info auto-commit, info reset-latest"),
        ("group.id=g\nenable.auto.commit=true\nenable.auto.offset.store=false\nauto.offset.reset=earliest", ""),
        ("security.protocol=SSL", ""),
    ] {
        let mut fixture = healthy();
        fixture.examination.client = Some(("client.properties".into(), Properties::parse(file).unwrap()));
        assert_eq!(fixture.found(), expected, "{file}");
    }
}

#[test]
fn an_expired_certificate_that_the_client_accepts_is_called_expired() {
    let mut fixture = healthy();
    fixture.answers().for_each(|answer| answer.certificate_expires = Some(NOW - 3 * 86_400_000));
    assert_eq!(fixture.found(), "warning certificate");
    assert!(fixture.first_case().ends_with("expired 3 days ago"), "{}", fixture.first_case());
}

#[test]
fn an_algorithm_that_kafgate_lacks_is_no_error_and_no_pass() {
    for (fault, found) in
        [(CertificateFault::OwnLimit("Ed448".into()), ""), (CertificateFault::OfferRefused, "warning certificate")]
    {
        let mut fixture = healthy();
        let mut seeds = fixture.facts.seeds;
        seeds.iter_mut().for_each(|seed| seed.attempts.fill(Err(Failure::Certificate(fault.clone()))));
        fixture.facts = Facts { seeds, ..Facts::default() };
        assert_eq!((fixture.found().as_str(), fixture.verdict().passed()), (found, Vec::new()));
    }
}
