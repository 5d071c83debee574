//! Where each log starts and ends, and how old its records are. Ages come from timestamp look-ups, not from fetches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::{DescribeLogDirsRequest, TopicName};

use super::{Gaps, LEFT_OUT, Link, Why};
use crate::client::Connection;
use crate::client::partitions::{EARLIEST, FoundOffset, Isolation, LATEST, OffsetQuery, Partition, checked, text};
use crate::doctor::facts::{COMMIT_INTERVAL, Facts, Gap, Log, NEAR_DELETION, PartitionId, STUCK_AFTER};

/// For each partition, the lowest offset that some groups have committed.
type Lowest = BTreeMap<PartitionId, i64>;

pub async fn read(links: &mut [Link], watch: Duration, facts: &mut Facts, gaps: &Gaps) {
    let (mut of_all, mut of_active) = (Lowest::new(), Lowest::new());
    for group in links.iter().flat_map(|link| &link.groups) {
        for (id, &committed) in &group.offsets {
            let lowests = [Some(&mut of_all), Some(&mut of_active).filter(|_| !group.members.is_empty())];
            for lowest in lowests.into_iter().flatten() {
                lowest.entry(id.clone()).and_modify(|offset| *offset = committed.min(*offset)).or_insert(committed);
            }
        }
    }
    let examined = || facts.topology.partitions().filter(|(topic, _)| facts.topics.contains(*topic));
    let (without_leader, led): (Vec<_>, Vec<_>) = examined().partition(|(_, partition)| partition.leader.is_none());
    gaps.note(Gap::Offsets, "not every partition has a leader", without_leader.iter().map(|(topic, _)| topic));
    let out_of_reach = led.iter().filter(|(_, partition)| !links.iter().any(|link| link.serves(partition)));
    gaps.note(Gap::Offsets, "not every leader was reached", out_of_reach.map(|(topic, _)| topic));

    let leaders = links.iter_mut().map(|link| {
        let own = led.iter().filter(|(_, partition)| link.serves(partition));
        let entries =
            own.map(|&(topic, partition)| Entry { id: (topic.to_owned(), partition.index), partition, log: None });
        let entries = entries.collect();
        Leader { connection: &mut link.connection, entries, gaps }.read(facts, watch, &of_all, &of_active)
    });
    let logs: BTreeMap<PartitionId, Log> = join_all(leaders).await.into_iter().flatten().collect();

    let limited =
        examined().filter(|(topic, _)| facts.configs.get(*topic).is_some_and(|it| it.retention_bytes.is_some()));
    let unread = limited.filter(|(topic, partition)| !logs.contains_key(&(topic.to_string(), partition.index)));
    gaps.note(Gap::Sizes, "its offsets could not be read", unread.map(|(topic, _)| topic));
    facts.logs = logs;
}

struct Leader<'a> {
    connection: &'a mut Connection,
    entries: Vec<Entry<'a>>,
    gaps: &'a Gaps,
}

struct Entry<'a> {
    id: PartitionId,
    partition: &'a Partition,
    log: Option<Log>,
}

impl Leader<'_> {
    async fn read(
        mut self,
        facts: &Facts,
        watch: Duration,
        of_all: &Lowest,
        of_active: &Lowest,
    ) -> Vec<(PartitionId, Log)> {
        use Isolation::{ReadCommitted, ReadUncommitted};
        let starts = self.ask(ReadUncommitted, |_| Some(EARLIEST)).await;
        // In this order, only an open transaction leaves the stable end behind the end.
        let ends = self.ask(ReadUncommitted, |_| Some(LATEST)).await;
        let stable_ends = self.ask(ReadCommitted, |_| Some(LATEST)).await;
        for (((entry, start), end), stable_end) in self.entries.iter_mut().zip(starts).zip(ends).zip(stable_ends) {
            if let (Some(start), Some(end), Some(stable)) = (start, end, stable_end) {
                let end = end.offset.max(stable.offset);
                entry.log = Some(Log { start: start.offset, end, stable_end: stable.offset, ..Log::default() });
            }
        }

        let ago = |age: Duration| facts.now.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)).max(0);
        let lags = |entry: &Entry<'_>, lowest: &Lowest| entry.log.as_ref()?.unread(*lowest.get(&entry.id)?);
        let config = |entry: &Entry<'_>| facts.configs.get(&entry.id.0);
        let near =
            |entry: &Entry<'_>| lags(entry, of_all).and(Some(ago(config(entry)?.retention?.mul_f64(NEAR_DELETION))));
        self.find(near, |log| &mut log.safe_from).await;
        self.find(|entry| lags(entry, of_active).map(|_| ago(COMMIT_INTERVAL)), |log| &mut log.fresh_from).await;
        let overdue = |entry: &Entry<'_>| {
            (*of_active.get(&entry.id)? < entry.log.as_ref()?.fresh_from?)
                .then(|| ago(STUCK_AFTER.saturating_sub(watch)))
        };
        self.find(overdue, |log| &mut log.recent_from).await;

        let full = self.full(|entry| config(entry)?.retention_bytes).await;
        let oldest = self.ask(ReadUncommitted, |entry| full.contains(&entry.id).then_some(0)).await;
        let logs = self.entries.into_iter().zip(oldest).filter_map(|(entry, oldest)| {
            let full_since = oldest.map(|found| found.timestamp).filter(|&timestamp| timestamp >= 0);
            if full_since.is_none() && full.contains(&entry.id) {
                self.gaps.note(Gap::Sizes, "the age of its oldest record is not known", [&entry.id.0]);
            }
            Some((entry.id, Log { full_since, ..entry.log? }))
        });
        logs.collect()
    }

    /// Sets a `field` of each log to the first offset that is not older than `timestamp`, if that gives one.
    async fn find(&mut self, timestamp: impl Fn(&Entry<'_>) -> Option<i64>, field: fn(&mut Log) -> &mut Option<i64>) {
        let found = self.ask(Isolation::ReadUncommitted, timestamp).await;
        for (entry, found) in self.entries.iter_mut().zip(found) {
            if let (Some(log), Some(found)) = (&mut entry.log, found) {
                // No record that new means that all are older.
                *field(log) = Some(if found.offset < 0 { log.end } else { found.offset });
            }
        }
    }

    /// One slot for each entry, filled if `timestamp` gives one and the broker answers.
    async fn ask(
        &mut self,
        isolation: Isolation,
        timestamp: impl Fn(&Entry<'_>) -> Option<i64>,
    ) -> Vec<Option<FoundOffset>> {
        let queries = self.entries.iter().enumerate().filter_map(|(slot, entry)| {
            Some((slot, OffsetQuery { topic: &entry.id.0, partition: entry.partition, timestamp: timestamp(entry)? }))
        });
        let (slots, queries): (Vec<usize>, Vec<OffsetQuery<'_>>) = queries.unzip();
        let mut found = vec![None; self.entries.len()];
        match self.connection.list_offsets(&queries, isolation).await {
            Ok(answers) => {
                for ((slot, query), answer) in slots.into_iter().zip(&queries).zip(answers) {
                    found[slot] = answer.map_err(|error| self.gaps.note(Gap::Offsets, error, [query.topic])).ok();
                }
            }
            Err(error) => self.gaps.note(Gap::Offsets, error, queries.iter().map(|query| query.topic)),
        }
        found
    }

    /// The partitions that have reached their `limit` in bytes.
    async fn full(&mut self, limit: impl Fn(&Entry<'_>) -> Option<u64>) -> BTreeSet<PartitionId> {
        let limited = self.entries.iter().filter(|entry| entry.log.as_ref().is_some_and(|log| log.end > log.start));
        let limits: BTreeMap<&PartitionId, u64> =
            limited.filter_map(|entry| Some((&entry.id, limit(entry)?))).collect();
        if limits.is_empty() {
            return BTreeSet::new();
        }
        let ids: Vec<&PartitionId> = limits.keys().copied().collect();
        let sizes = sizes(self.connection, &ids).await;
        let sizes = sizes.map_err(|why| self.gaps.note(Gap::Sizes, why, ids.iter().map(|(topic, _)| topic)));
        let Ok(sizes) = sizes else { return BTreeSet::new() };
        self.gaps.note(Gap::Sizes, LEFT_OUT, ids.iter().filter(|id| !sizes.contains_key(**id)).map(|(topic, _)| topic));
        let full = sizes.into_iter().filter(|(id, size)| limits.get(id).is_some_and(|limit| size >= limit));
        full.map(|(id, _)| id).collect()
    }
}

async fn sizes(connection: &mut Connection, ids: &[&PartitionId]) -> Result<BTreeMap<PartitionId, u64>, Why> {
    let topics = ids.chunk_by(|a, b| a.0 == b.0).map(|ids| {
        DescribableLogDirTopic::default()
            .with_topic(TopicName(text(&ids[0].0)))
            .with_partitions(ids.iter().map(|id| id.1).collect())
    });
    let response = connection.call(&DescribeLogDirsRequest::default().with_topics(Some(topics.collect()))).await?;
    checked(response.error_code)?;
    if response.results.is_empty() {
        // Before Kafka 3.2, a refusal is an empty answer.
        return Err(kafka_protocol::ResponseError::ClusterAuthorizationFailed.into());
    }
    let sizes = response.results.iter().flat_map(|folder| &folder.topics).flat_map(|topic| {
        let size = |size: i64| size.try_into().unwrap_or(0);
        topic
            .partitions
            .iter()
            .filter(|each| !each.is_future_key)
            .map(move |each| ((topic.name.to_string(), each.partition_index), size(each.partition_size)))
    });
    Ok(sizes.collect())
}
