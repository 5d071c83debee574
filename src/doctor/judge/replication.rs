//! Step 3: did it land on enough brokers?

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;

use super::Judge;
use crate::client::partitions::{Partition, Topic};
use crate::doctor::facts::{OFFSETS_TOPIC, TopicConfig};
use crate::doctor::words::{count, named};
use crate::doctor::{Case, Code, Kind, Severity};
use crate::shell;

const NO_LEADER: Kind = Kind::error(
    Code::UnderReplicated,
    "Partitions have no leader",
    "They can be neither written nor read. For __consumer_offsets, groups find no coordinator, which looks like a \
     network fault.",
);
const TOO_FEW_IN_SYNC: Kind = Kind::error(
    Code::UnderReplicated,
    "Too few replicas are in sync",
    "acks=all writes fail with \"NOT_ENOUGH_REPLICAS\". For __consumer_offsets, so do commits.",
);
const OUT_OF_SYNC: Kind = Kind::warning(
    Code::UnderReplicated,
    "Replicas are out of sync",
    "New records have fewer copies than planned, and one more failure may stop writes.",
);
const NO_COORDINATOR: Kind = Kind::error(
    Code::NoCoordinator,
    "The topic that holds groups cannot be created",
    "Producers work, and consumer groups read nothing. Clients log \"COORDINATOR_NOT_AVAILABLE\".",
);
const SINGLE: Kind = Kind::warning(
    Code::SingleReplica,
    "Records have only one copy",
    "A restart of that broker stops the partition, and the loss of its disk loses the records, even with acks=all.",
);
const ONE_IS_ENOUGH: Kind = Kind::warning(
    Code::MinIsr,
    "acks=all can mean one copy",
    "While followers lag, the leader alone acknowledges a record. If it then fails, the record is lost.",
);
const NONE_TO_SPARE: Kind = Kind::warning(
    Code::MinIsr,
    "No replica may be down",
    "Whenever one broker restarts, acks=all writes fail with \"NOT_ENOUGH_REPLICAS\".",
);
const CANNOT_BE_MET: Kind = Kind::error(
    Code::MinIsr,
    "min.insync.replicas cannot be met",
    "Brokers as old as Kafka 2.8 refuse every acks=all write with \"NOT_ENOUGH_REPLICAS\".",
);
const NOT_MET: Kind = Kind::warning(
    Code::MinIsr,
    "min.insync.replicas cannot be met",
    "These brokers accept acks=all writes with fewer copies than were asked for, and none while a replica is down.",
);
const UNCLEAN: Kind = Kind::warning(
    Code::UncleanElection,
    "A replica that is out of sync may become leader",
    "Acknowledged records that it lacks are then erased from the others.",
);

const ADD_REPLICAS: &str = "Raise the topic to 3 replicas, with a plan that lists them for each partition:";

impl Judge<'_> {
    pub(super) fn replication(&mut self) {
        for (name, topic, config) in self.topics() {
            self.in_sync(name, topic, config.and_then(|config| config.min_in_sync));
        }
        if self.facts.is_leaderless() {
            return;
        }
        for (name, topic, config) in self.topics() {
            self.single_replica(name, topic);
            if let Some(config) = config {
                self.promises(name, topic, config);
            }
        }
        let brokers = self.facts.topology.brokers.len();
        if let Some(wanted) = self.facts.offsets_replicas.filter(|&wanted| wanted > brokers) {
            let seen = format!("needs {wanted} replicas, and the cluster has {}", count(brokers, "broker"));
            let advice = format!("Start more brokers, or set offsets.topic.replication.factor={brokers} on them.");
            self.verdict.add(NO_COORDINATOR, Case::new(format!("topic {OFFSETS_TOPIC}"), seen, advice));
        }
    }

    fn in_sync(&mut self, name: &str, topic: &Topic, minimum: Option<usize>) {
        let kind_of = |partition: &Partition| match partition.in_sync.len() {
            // It has a leader, which lacks this listener.
            _ if partition.error == Some(ResponseError::ListenerNotFound) => None,
            _ if partition.leader.is_none() => Some(NO_LEADER),
            in_sync if in_sync >= partition.replicas.len() => None,
            in_sync if minimum.is_some_and(|minimum| in_sync < minimum) => Some(TOO_FEW_IN_SYNC),
            _ => Some(OUT_OF_SYNC),
        };
        for kind in [NO_LEADER, TOO_FEW_IN_SYNC, OUT_OF_SYNC] {
            let partitions: Vec<&Partition> =
                topic.partitions.iter().filter(|each| kind_of(each) == Some(kind)).collect();
            if partitions.is_empty() {
                continue;
            }
            let missing = partitions.iter().flat_map(|partition| {
                partition.replicas.iter().filter(|node| partition.leader.is_none() || !partition.in_sync.contains(node))
            });
            let missing = named("broker", missing.collect::<BTreeSet<_>>());
            let seen =
                format!("is waiting for {missing} in {}", named("partition", partitions.iter().map(|each| each.index)));
            let advice = format!("Start {missing}, or look for a full disk or a slow link there. To follow it:");
            let command = self.tool("kafka-topics", &format!("--describe --topic {}", shell::word(name)));
            self.verdict.add(kind, Case::new(format!("topic {name}"), seen, advice).with_command(command));
        }
    }

    fn single_replica(&mut self, name: &str, topic: &Topic) {
        let single = topic.partitions.iter().filter(|partition| partition.replicas.len() == 1).count();
        if single == 0 {
            return;
        }
        let seen = match topic.partitions.len() {
            all if all == single => "has one replica".to_owned(),
            all => format!("has one replica in {single} of {all} partitions"),
        };
        if self.facts.topology.brokers.len() == 1 {
            let advice = "That is all that one broker can do. For data that matters, run three.";
            return self.verdict.add(SINGLE.at(Severity::Info), Case::new(format!("topic {name}"), seen, advice));
        }
        let advice = format!("Set default.replication.factor=3 for topics that are created by use. {ADD_REPLICAS}");
        self.verdict.add(SINGLE, Case::new(format!("topic {name}"), seen, advice).with_command(self.reassign()));
    }

    /// What the topic's settings promise, against the replicas that it has.
    fn promises(&mut self, name: &str, topic: &Topic, config: &TopicConfig) {
        let Some(replicas) = topic.partitions.iter().map(|partition| partition.replicas.len()).min() else { return };
        let subject = format!("topic {name}");
        if config.unclean_election && replicas > 1 {
            let case = Case::new(
                &subject,
                "has unclean.leader.election.enable=true",
                "Unless uptime matters more than records:",
            );
            self.verdict
                .add(UNCLEAN, case.with_command(self.alter_topic(name, "unclean.leader.election.enable=false")));
        }
        let Some(minimum) = config.min_in_sync else { return };
        let kind = match (minimum, replicas) {
            _ if minimum > replicas && self.facts.caps_min_in_sync => NOT_MET,
            _ if minimum > replicas => CANNOT_BE_MET,
            (_, ..=1) => return,
            (1, _) => ONE_IS_ENOUGH,
            _ if minimum == replicas => NONE_TO_SPARE,
            _ => return,
        };
        let seen = format!("has min.insync.replicas={minimum} with {}", count(replicas, "replica"));
        let (advice, command) = if replicas >= 3 {
            ("Ask for two copies:".to_owned(), self.alter_topic(name, "min.insync.replicas=2"))
        } else {
            (
                format!("It takes 3 replicas and min.insync.replicas=2 to be safe and stay up. {ADD_REPLICAS}"),
                self.reassign(),
            )
        };
        self.verdict.add(kind, Case::new(subject, seen, advice).with_command(command));
    }

    fn reassign(&self) -> String {
        self.tool("kafka-reassign-partitions", "--execute --reassignment-json-file plan.json")
    }
}
