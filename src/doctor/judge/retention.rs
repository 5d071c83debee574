//! Step 2: is the data still there?

use bytesize::ByteSize;
use kafka_protocol::ResponseError;

use super::{Judge, partition_name};
use crate::doctor::facts::{Group, NEAR_DELETION, TopicConfig};
use crate::doctor::words::{count, list, span};
use crate::doctor::{Case, Code, Kind};

/// The default size of one batch. A limit that low is a mistake at any rate of writes.
const TINY_LIMIT: u64 = 1 << 20;

const UNKNOWN_TOPIC: Kind = Kind::error(
    Code::UnknownTopic,
    "A topic does not exist",
    "Clients fail with \"UNKNOWN_TOPIC_OR_PARTITION\", or create an empty topic by asking for it.",
);
const SHORT: Kind = Kind::warning(
    Code::ShortRetention,
    "Retention is too short to outlast an outage",
    "If a consumer is down for longer, records are deleted before it reads them.",
);
const LOST: Kind = Kind::error(
    Code::OffsetsLost,
    "Records were deleted before a group read them",
    "They are gone. The group goes on from where auto.offset.reset says, without an error.",
);
const MAYBE_LOST: Kind = Kind::info(
    Code::OffsetsLost,
    "A group is one offset behind the start of a log",
    "Either one record went unread, or only the marker that ends a transaction.",
);
const NEAR: Kind = Kind::warning(
    Code::LagNearRetention,
    "Unread records are close to deletion",
    "Unless the group catches up, it will never see them.",
);

impl Judge<'_> {
    pub(super) fn retention(&mut self) {
        for name in &self.examination.topics {
            let error = self.facts.topology.topics.get(name).and_then(|topic| topic.error);
            if matches!(error, Some(ResponseError::UnknownTopicOrPartition | ResponseError::InvalidTopicException)) {
                let case =
                    Case::new(format!("topic {name}"), "is not in this cluster", "Check the name and the cluster:");
                self.verdict.add(UNKNOWN_TOPIC, case.with_command(self.tool("kafka-topics", "--list")));
            }
        }
        for (name, _, config) in self.topics() {
            if let Some(config) = config {
                self.short_retention(name, config);
            }
        }
        for group in &self.facts.groups {
            self.offsets_lost(group);
            self.lag_near_retention(group);
        }
    }

    fn short_retention(&mut self, name: &str, config: &TopicConfig) {
        let (subject, outage) = (format!("topic {name}"), self.examination.outage);
        let advice = format!("Keep records for at least {}, the outage that --outage names:", span(outage));
        if let Some(retention) = config.retention.filter(|&retention| retention < outage) {
            let seen = format!("keeps records for {} (retention.ms={})", span(retention), retention.as_millis());
            let command = self.alter_topic(name, &format!("retention.ms={}", outage.as_millis()));
            self.verdict.add(SHORT, Case::new(&subject, seen, &advice).with_command(command));
        }
        let Some(limit) = config.retention_bytes else { return };
        let logs = self.facts.logs.range((name.to_owned(), 0)..=(name.to_owned(), i32::MAX));
        let shortest = logs.filter_map(|(_, log)| log.full_since).max().map(|since| self.facts.age_of(since));
        let mut seen = format!("keeps {} of each partition (retention.bytes={limit})", ByteSize(limit));
        match shortest.filter(|&held| held < outage) {
            Some(held) => seen += &format!(", which was full after {}", span(held)),
            None if limit > TINY_LIMIT => return,
            None => {}
        }
        let advice = "Raise retention.bytes to what the disks allow, or leave deletion to retention.ms:";
        self.verdict
            .add(SHORT, Case::new(subject, seen, advice).with_command(self.alter_topic(name, "retention.bytes=-1")));
    }

    fn offsets_lost(&mut self, group: &Group) {
        let gaps =
            group.positions(&self.facts.logs).map(|(id, log, position)| (id, log.start.saturating_sub(position)));
        let gaps: Vec<_> = gaps.filter(|&(_, gap)| gap > 0).collect();
        if gaps.is_empty() {
            return;
        }
        let kind = if gaps.iter().any(|&(_, gap)| gap > 1) { LOST } else { MAYBE_LOST };
        let missed = count(gaps.iter().fold(0i64, |sum, &(_, gap)| sum.saturating_add(gap)), "record");
        let idle = if group.members.is_empty() { ", and has no members" } else { "" };
        let seen = format!("missed {missed} of {}{idle}", list(gaps.iter().map(|(id, _)| partition_name(id))));
        let advice = "Send them again from their source, and raise the topic's retention. With auto.offset.reset=earliest \
            the group skips nothing more. If it is no longer used, delete it. To see its offsets:";
        let case = Case::new(format!("group {}", group.id), seen, advice);
        self.verdict.add(kind, case.with_command(self.describe_group(group)));
    }

    fn lag_near_retention(&mut self, group: &Group) {
        let (mut by_time, mut by_size) = (Vec::new(), Vec::new());
        for (id, log, committed) in group.positions(&self.facts.logs) {
            let Some(unread) = log.unread(committed).filter(|_| committed >= log.start) else { continue };
            if log.safe_from.is_some_and(|safe| committed < safe) {
                by_time.push(id);
            } else if log.full_since.is_some() && unread as f64 > NEAR_DELETION * (log.end as f64 - log.start as f64) {
                by_size.push(id);
            }
        }
        for (partitions, setting) in [(by_time, "retention.ms"), (by_size, "retention.bytes")] {
            let Some((topic, _)) = partitions.first() else { continue };
            let seen = format!(
                "has unread records in {} that have used over {:.0}% of {setting}",
                list(partitions.iter().map(|id| partition_name(id))),
                NEAR_DELETION * 100.0
            );
            let case = Case::new(
                format!("group {}", group.id),
                seen,
                "Start or add consumers. Until they catch up, lift the limit:",
            );
            self.verdict.add(NEAR, case.with_command(self.alter_topic(topic, &format!("{setting}=-1"))));
        }
    }
}
