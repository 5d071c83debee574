//! Facts become findings. There is no I/O and no clock here.

mod addresses;
mod client;
mod dependents;
mod explanations;
mod failures;
mod gaps;
mod groups;
mod refusals;
mod replication;
mod retention;
#[cfg(test)]
mod tests;
mod transactions;

use super::facts::{Facts, Group, GroupProtocol, PartitionId, TopicConfig};
use super::{Examination, Verdict, kafka_tool};
use crate::client::partitions::Topic;
use crate::shell;

pub fn judge(facts: &Facts, examination: &Examination) -> Verdict {
    let mut judge = Judge { facts, examination, verdict: Verdict::default() };
    judge.failures();
    judge.addresses();
    judge.retention();
    judge.replication();
    judge.client();
    judge.groups();
    judge.transactions();
    judge.gaps();
    judge.verdict
}

struct Judge<'a> {
    facts: &'a Facts,
    examination: &'a Examination,
    verdict: Verdict,
}

impl<'a> Judge<'a> {
    fn topics(&self) -> impl Iterator<Item = (&'a str, &'a Topic, Option<&'a TopicConfig>)> + use<'a> {
        let facts = self.facts;
        facts
            .topics
            .iter()
            .filter_map(|name| Some((name.as_str(), facts.topology.topics.get(name)?, facts.configs.get(name))))
    }

    fn tool(&self, tool: &str, arguments: &str) -> String {
        let seed = self.facts.source.as_ref().unwrap_or(&self.examination.seeds[0]);
        kafka_tool(tool, seed, self.examination.client.as_ref(), arguments)
    }

    fn alter_topic(&self, topic: &str, setting: &str) -> String {
        self.tool("kafka-configs", &format!("--alter --topic {} --add-config {setting}", shell::word(topic)))
    }

    fn describe_group(&self, group: &Group) -> String {
        let tool = match group.protocol {
            GroupProtocol::Classic | GroupProtocol::Consumer => "kafka-consumer-groups",
            GroupProtocol::Share => "kafka-share-groups",
            GroupProtocol::Streams => "kafka-streams-groups",
        };
        self.tool(tool, &format!("--describe --group {}", shell::word(&group.id)))
    }
}

/// As Kafka's logs write it.
fn partition_name((topic, index): &PartitionId) -> String {
    format!("{topic}-{index}")
}
