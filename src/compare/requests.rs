//! The requests of producers and group members, each for one partition.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::{Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest, ProduceRequest, TopicName,
};
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};

use super::Failure;
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::client::Connection;
use crate::client::partitions::{checked, text};

/// The last versions that take one group, and name topics by name.
const PRODUCE: i16 = 12;
const FIND_COORDINATOR: i16 = 3;
const OFFSET_FETCH: i16 = 7;
const OFFSET_COMMIT: i16 = 9;

/// Below the client's own limit, so that a slow follower shows as the broker's error.
const REPLICATION_TIMEOUT_MS: i32 = 8000;

/// With acks=all. Returns the offset of the first record.
pub async fn produce(connection: &mut Connection, topic: &str, partition: i32, records: i64) -> Result<i64, Failure> {
    let response = connection.call_up_to(PRODUCE, &produce_request(topic, partition, records)?.with_acks(-1)).await?;
    let answer = response.responses.iter().flat_map(|topic| &topic.partition_responses).next();
    let answer = answer.ok_or(ResponseError::UnknownServerError)?;
    checked(answer.error_code)?;
    Ok(answer.base_offset)
}

/// With acks=0.
pub async fn produce_unacknowledged(
    connection: &mut Connection,
    topic: &str,
    partition: i32,
    records: i64,
) -> Result<(), Failure> {
    let version = connection.version_of::<ProduceRequest>().ok_or(ResponseError::UnsupportedVersion)?;
    Ok(connection.send_only(version.min(PRODUCE), &produce_request(topic, partition, records)?.with_acks(0)).await?)
}

fn produce_request(topic: &str, partition: i32, records: i64) -> Result<ProduceRequest, ResponseError> {
    let timestamp = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let record = |offset| Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset,
        // The encoder keeps records in one batch only if their sequences rise with their offsets.
        sequence: offset as i32 - 1,
        timestamp,
        // A cluster whose topics are compacted by default wants a key.
        key: Some(Bytes::from(fastrand::u64(..).to_string())),
        value: Some(Bytes::from_static(b"kafgate compare")),
        headers: Default::default(),
    };
    let (records, mut batch) = ((0..records).map(record).collect::<Vec<_>>(), BytesMut::new());
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut batch, &records, &options).map_err(|_| ResponseError::InvalidRecord)?;
    let partition = PartitionProduceData::default().with_index(partition).with_records(Some(batch.freeze()));
    let topic = TopicProduceData::default().with_name(TopicName(text(topic))).with_partition_data(vec![partition]);
    Ok(ProduceRequest::default().with_timeout_ms(REPLICATION_TIMEOUT_MS).with_topic_data(vec![topic]))
}

pub async fn find_coordinator(connection: &mut Connection, group: &str) -> Result<(NodeId, RealAddr), Failure> {
    let response =
        connection.call_up_to(FIND_COORDINATOR, &FindCoordinatorRequest::default().with_key(text(group))).await?;
    checked(response.error_code)?;
    Ok((NodeId(response.node_id.0), RealAddr(HostPort::new(&response.host, response.port.try_into().unwrap_or(0)))))
}

/// A consumer reads nothing until the coordinator has said where the group left off.
pub async fn fetch_offsets(connection: &mut Connection, group: &str) -> Result<(), Failure> {
    let request = OffsetFetchRequest::default().with_group_id(GroupId(text(group))).with_topics(None);
    Ok(checked(connection.call_up_to(OFFSET_FETCH, &request).await?.error_code)?)
}

pub async fn commit(
    connection: &mut Connection,
    group: &str,
    topic: &str,
    partition: i32,
    offset: i64,
) -> Result<(), Failure> {
    let partition =
        OffsetCommitRequestPartition::default().with_partition_index(partition).with_committed_offset(offset);
    let topic = OffsetCommitRequestTopic::default().with_name(TopicName(text(topic))).with_partitions(vec![partition]);
    let request = OffsetCommitRequest::default().with_group_id(GroupId(text(group))).with_topics(vec![topic]);
    let response = connection.call_up_to(OFFSET_COMMIT, &request).await?;
    Ok(response.topics.iter().flat_map(|topic| &topic.partitions).try_for_each(|each| checked(each.error_code))?)
}
