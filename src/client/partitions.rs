//! Topics, their leaders and their offsets: what `doctor` and `compare` both ask.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, FetchRequest, ListOffsetsRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::connection::Connection;
use super::error::ClientError;
pub use super::error::error_name;
use crate::addr::{HostPort, NodeId, RealAddr};

/// The timestamps by which ListOffsets means the two ends of a log.
pub const EARLIEST: i64 = -2;
pub const LATEST: i64 = -1;

/// Later versions name topics by id.
const LAST_FETCH_BY_NAME: i16 = 12;

/// A response's error code as a result.
pub fn checked(code: i16) -> Result<(), ResponseError> {
    ResponseError::try_from_code(code).map_or(Ok(()), Err)
}

pub fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// A Metadata response.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    pub cluster_id: Option<String>,
    pub controller: Option<NodeId>,
    pub brokers: BTreeMap<NodeId, RealAddr>,
    pub topics: BTreeMap<String, Topic>,
}

#[derive(Clone, Debug, Default)]
pub struct Topic {
    pub error: Option<ResponseError>,
    pub internal: bool,
    /// By index.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub index: i32,
    pub error: Option<ResponseError>,
    pub leader: Option<NodeId>,
    pub leader_epoch: i32,
    pub replicas: Vec<NodeId>,
    pub in_sync: Vec<NodeId>,
}

impl From<MetadataResponse> for Topology {
    fn from(response: MetadataResponse) -> Self {
        let node = |id: BrokerId| (id.0 >= 0).then_some(NodeId(id.0));
        let nodes = |ids: Vec<BrokerId>| ids.into_iter().filter_map(node).collect();
        let brokers = response.brokers.iter().map(|broker| {
            (NodeId(broker.node_id.0), RealAddr(HostPort::new(&broker.host, broker.port.try_into().unwrap_or(0))))
        });
        let topics = response.topics.into_iter().filter_map(|topic| {
            let partitions = topic.partitions.into_iter().map(|partition| Partition {
                index: partition.partition_index,
                error: checked(partition.error_code).err(),
                leader: node(partition.leader_id),
                leader_epoch: partition.leader_epoch,
                replicas: nodes(partition.replica_nodes),
                in_sync: nodes(partition.isr_nodes),
            });
            let mut partitions: Vec<Partition> = partitions.collect();
            partitions.sort_by_key(|partition| partition.index);
            let error = checked(topic.error_code).err();
            Some((topic.name?.to_string(), Topic { error, internal: topic.is_internal, partitions }))
        });
        Self {
            cluster_id: response.cluster_id.map(|id| id.to_string()),
            controller: node(response.controller_id),
            brokers: brokers.collect(),
            topics: topics.collect(),
        }
    }
}

impl Topology {
    pub fn partitions(&self) -> impl Iterator<Item = (&str, &Partition)> {
        self.topics.iter().flat_map(|(name, topic)| topic.partitions.iter().map(move |each| (name.as_str(), each)))
    }

    /// The brokers that advertise `addr`.
    pub fn brokers_at(&self, addr: &RealAddr) -> Vec<NodeId> {
        self.brokers.iter().filter(|(_, theirs)| *theirs == addr).map(|(&node, _)| node).collect()
    }

    pub fn led_by(&self, node: NodeId) -> impl Iterator<Item = (&str, &Partition)> {
        self.partitions().filter(move |(_, partition)| partition.leader == Some(node))
    }

    pub fn partition(&self, topic: &str, index: i32) -> Option<&Partition> {
        let partitions = &self.topics.get(topic)?.partitions;
        partitions.get(partitions.binary_search_by_key(&index, |partition| partition.index).ok()?)
    }

    /// A few partitions of each leader, for [`Connection::leader_among`]. One alone might have just moved.
    pub fn witnesses(&self) -> Vec<(&str, &Partition)> {
        let mut taken: BTreeMap<NodeId, usize> = self.brokers.keys().map(|&node| (node, 0)).collect();
        let is_needed = |(_, partition): &(&str, &Partition)| {
            partition.leader.and_then(|leader| taken.get_mut(&leader)).is_some_and(|count| {
                *count += 1;
                *count <= 3
            })
        };
        self.partitions().filter(is_needed).collect()
    }

    /// A copy with no partitions but the witnesses.
    pub fn outline(&self) -> Self {
        let mut topics: BTreeMap<String, Topic> = BTreeMap::new();
        for (name, partition) in self.witnesses() {
            topics.entry(name.to_owned()).or_default().partitions.push(partition.clone());
        }
        Self { cluster_id: self.cluster_id.clone(), controller: self.controller, brokers: self.brokers.clone(), topics }
    }
}

/// Asks for the first offset of a partition whose record is not older than `timestamp`.
#[derive(Clone, Copy)]
pub struct OffsetQuery<'a> {
    pub topic: &'a str,
    pub partition: &'a Partition,
    pub timestamp: i64,
}

#[derive(Clone, Copy)]
pub enum Isolation {
    ReadUncommitted = 0,
    ReadCommitted = 1,
}

/// Both are -1 when no record is new enough.
#[derive(Clone, Copy, Debug)]
pub struct FoundOffset {
    pub offset: i64,
    pub timestamp: i64,
}

impl Connection {
    /// Of the named topics, or of all. Asking creates none.
    pub async fn topology(&mut self, topics: Option<&[&str]>) -> Result<Topology, ClientError> {
        Ok(self.metadata(topics).await?.into())
    }

    /// One answer for each query, in order.
    pub async fn list_offsets(
        &mut self,
        queries: &[OffsetQuery<'_>],
        isolation: Isolation,
    ) -> Result<Vec<Result<FoundOffset, ResponseError>>, ClientError> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let topics = queries.chunk_by(|a, b| a.topic == b.topic).map(|queries| {
            let partitions = queries.iter().map(|query| {
                ListOffsetsPartition::default()
                    .with_partition_index(query.partition.index)
                    .with_current_leader_epoch(query.partition.leader_epoch)
                    .with_timestamp(query.timestamp)
            });
            ListOffsetsTopic::default()
                .with_name(TopicName(text(queries[0].topic)))
                .with_partitions(partitions.collect())
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id(BrokerId(-1))
            .with_isolation_level(isolation as i8)
            .with_topics(topics.collect());
        let response = self.call(&request).await?;
        let mut answers = BTreeMap::new();
        for topic in &response.topics {
            for partition in &topic.partitions {
                let found = FoundOffset { offset: partition.offset, timestamp: partition.timestamp };
                answers.insert(
                    (topic.name.as_str(), partition.partition_index),
                    checked(partition.error_code).map(|()| found),
                );
            }
        }
        let answer = |query: &OffsetQuery<'_>| answers.get(&(query.topic, query.partition.index)).copied();
        Ok(queries.iter().map(|query| answer(query).unwrap_or(Err(ResponseError::UnknownServerError))).collect())
    }

    /// Which broker this is, if it leads one of `witnesses`.
    pub async fn leader_among(&mut self, witnesses: &[(&str, &Partition)]) -> Result<Option<NodeId>, ClientError> {
        Ok(self.ask_witnesses(witnesses).await?.into_iter().find_map(|(leader, answer)| answer.ok().and(leader)))
    }

    /// The leader of each of `witnesses`, and whether this broker answers for it. Only a leader answers ListOffsets, and
    /// the leader epoch in the request keeps a successor from doing so.
    pub async fn ask_witnesses(
        &mut self,
        witnesses: &[(&str, &Partition)],
    ) -> Result<Vec<(Option<NodeId>, Result<(), ResponseError>)>, ClientError> {
        let queries = witnesses.iter().map(|&(topic, partition)| OffsetQuery { topic, partition, timestamp: EARLIEST });
        let answers = self.list_offsets(&queries.collect::<Vec<_>>(), Isolation::ReadUncommitted).await?;
        Ok(witnesses.iter().zip(answers).map(|((_, partition), answer)| (partition.leader, answer.map(drop))).collect())
    }

    /// Record batches from `offset` on. The broker holds the request for `hold`, whatever arrives meanwhile.
    pub async fn fetch(
        &mut self,
        topic: &str,
        partition: i32,
        offset: i64,
        hold: Duration,
    ) -> Result<Result<Bytes, ResponseError>, ClientError> {
        let partition = FetchPartition::default()
            .with_partition(partition)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(256 << 10);
        let request = FetchRequest::default()
            .with_max_wait_ms(hold.as_millis().try_into().unwrap_or(i32::MAX))
            .with_min_bytes(1 << 20)
            .with_topics(vec![
                FetchTopic::default().with_topic(TopicName(text(topic))).with_partitions(vec![partition]),
            ]);
        let response = self.call_up_to(LAST_FETCH_BY_NAME, &request).await?;
        Ok(checked(response.error_code).and_then(|()| {
            match response.responses.into_iter().flat_map(|topic| topic.partitions).next() {
                Some(data) => checked(data.error_code).map(|()| data.records.unwrap_or_default()),
                // A throttled response has no partitions.
                None => Ok(Bytes::new()),
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_have_the_names_that_clients_print() {
        let name = |code| error_name(checked(code).unwrap_err());
        assert_eq!([name(6), name(16), name(9000)], ["NOT_LEADER_OR_FOLLOWER", "NOT_COORDINATOR", "ERROR_9000"]);
    }
}
