//! A request and its response, encoded once. The request's client id tells the broker which exchange it is.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    BrokerId, FetchRequest, FetchResponse, MetadataRequest, MetadataResponse, ProduceRequest, ProduceResponse,
    TopicName,
};
use kafka_protocol::records::{Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
use uuid::Uuid;

use super::load::{Api, Load, Setup, Writes};
use super::node::Node;
use crate::Result;
use crate::support::{Map, request_frame, response_frame, text};

/// Versions whose responses may carry leader hints, so that a Kafka-aware proxy must look inside.
const PRODUCE_VERSION: i16 = 12;
const FETCH_VERSION: i16 = 17;
pub const METADATA_VERSION: i16 = 12;

const TOPIC_ID: Uuid = Uuid::from_u128(7);

static EXCHANGES: Mutex<Vec<Weak<Exchange>>> = Mutex::new(Vec::new());

pub struct Exchange {
    pub request: Bytes,
    /// As the broker sends it.
    pub response: Bytes,
    /// As the client must get it.
    pub expected: Bytes,
    pub writes: Writes,
}

impl Exchange {
    /// A request's length, key, version, correlation id and client id.
    pub const HEAD: usize = 14 + "load-00000".len();

    pub fn of(load: &Load) -> Result<Arc<Self>> {
        Self::register(|client_id| {
            let (request, response): (Bytes, Bytes) = match load.api {
                Api::Produce => (
                    fit(load, |batches| request_frame(PRODUCE_VERSION, 0, client_id, &produce_request(batches)))?,
                    response_frame(PRODUCE_VERSION, 0, &produce_response(load.partitions)).into(),
                ),
                Api::Fetch => (
                    request_frame(FETCH_VERSION, 0, client_id, &fetch_request(load.partitions)).into(),
                    fit(load, |batches| response_frame(FETCH_VERSION, 0, &fetch_response(batches)))?,
                ),
            };
            Ok(Self { request, expected: response.clone(), response, writes: load.writes })
        })
    }

    /// Metadata for every topic, which must reach the client with `endpoint` as each broker's address.
    pub fn metadata(partitions: usize, endpoint: impl Fn(Node) -> SocketAddr) -> Result<Arc<Self>> {
        Self::register(|client_id| {
            let real = metadata(|node| node.real_addr(Setup::PLAIN)).with_topics(topics(partitions));
            Ok(Self {
                request: request_frame(METADATA_VERSION, 0, client_id, &MetadataRequest::default().with_topics(None))
                    .into(),
                response: response_frame(METADATA_VERSION, 0, &real).into(),
                expected: response_frame(METADATA_VERSION, 0, &metadata(&endpoint).with_topics(real.topics)).into(),
                writes: Writes::Blocks,
            })
        })
    }

    /// The exchange whose request starts with `head`.
    pub fn named_in(head: &[u8]) -> Option<Arc<Self>> {
        let number: usize = str::from_utf8(head.get(14..Self::HEAD)?.strip_prefix(b"load-")?).ok()?.parse().ok()?;
        EXCHANGES.lock().unwrap_or_else(PoisonError::into_inner).get(number)?.upgrade()
    }

    fn register(build: impl FnOnce(Option<&str>) -> Result<Self>) -> Result<Arc<Self>> {
        let mut exchanges = EXCHANGES.lock().unwrap_or_else(PoisonError::into_inner);
        let exchange = Arc::new(build(Some(&format!("load-{:05}", exchanges.len())))?);
        exchanges.push(Arc::downgrade(&exchange));
        Ok(exchange)
    }
}

pub fn cluster_map(address: impl Fn(Node) -> SocketAddr) -> Map {
    let nodes = Node::ALL.map(|node| (node as i32, address(node).into()));
    Map { cluster_id: "c3ludGhldGljLWNsdXN0ZQ".to_owned(), nodes: nodes.into() }
}

pub fn metadata(address: impl Fn(Node) -> SocketAddr) -> MetadataResponse {
    cluster_map(address).metadata().with_controller_id(BrokerId(Node::Foreground as i32))
}

/// Sizes the records so that the frame has the load's size. A varint that grows may leave it a byte or two off.
fn fit(load: &Load, encode: impl Fn(Vec<Bytes>) -> Vec<u8>) -> Result<Bytes> {
    let with_values = |total: usize| -> Result<Bytes> {
        let each = total / load.partitions;
        let mut batches = vec![batch(each)?; load.partitions];
        batches[0] = batch(each + total % load.partitions)?;
        Ok(encode(batches).into())
    };
    let mut values = 0;
    let mut frame = with_values(values)?;
    if frame.len() > load.size {
        return Err(format!("{load}: the headers alone take {} bytes", frame.len()).into());
    }
    for _ in 0..3 {
        if frame.len() != load.size {
            values = (values + load.size).saturating_sub(frame.len());
            frame = with_values(values)?;
        }
    }
    Ok(frame)
}

fn batch(value_size: usize) -> Result<Bytes> {
    let mut value = vec![0; value_size];
    fastrand::Rng::with_seed(1).fill(&mut value);
    let record = Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: -1,
        timestamp: 0,
        key: None,
        value: Some(value.into()),
        headers: Default::default(),
    };
    let mut batch = bytes::BytesMut::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut batch, [&record], &options)?;
    Ok(batch.freeze())
}

fn topic_name() -> TopicName {
    TopicName(text("bench"))
}

fn produce_request(batches: Vec<Bytes>) -> ProduceRequest {
    let partition = |(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch));
    let topic = TopicProduceData::default()
        .with_name(topic_name())
        .with_partition_data((0..).zip(batches).map(partition).collect());
    ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic])
}

fn produce_response(partitions: usize) -> ProduceResponse {
    let partition = |index| PartitionProduceResponse::default().with_index(index);
    let topic = TopicProduceResponse::default()
        .with_name(topic_name())
        .with_partition_responses((0..).take(partitions).map(partition).collect());
    ProduceResponse::default().with_responses(vec![topic])
}

fn fetch_request(partitions: usize) -> FetchRequest {
    let partition = |index| FetchPartition::default().with_partition(index).with_partition_max_bytes(i32::MAX);
    let topic =
        FetchTopic::default().with_topic_id(TOPIC_ID).with_partitions((0..).take(partitions).map(partition).collect());
    FetchRequest::default().with_max_wait_ms(500).with_min_bytes(1).with_topics(vec![topic])
}

fn fetch_response(batches: Vec<Bytes>) -> FetchResponse {
    let partition = |(index, batch)| {
        PartitionData::default().with_partition_index(index).with_high_watermark(1).with_records(Some(batch))
    };
    let topic = FetchableTopicResponse::default()
        .with_topic_id(TOPIC_ID)
        .with_partitions((0..).zip(batches).map(partition).collect());
    FetchResponse::default().with_responses(vec![topic])
}

fn topics(partitions: usize) -> Vec<MetadataResponseTopic> {
    const PER_TOPIC: usize = 20;
    let replicas = Node::ALL.map(|node| BrokerId(node as i32));
    let partition = |index| {
        MetadataResponsePartition::default()
            .with_partition_index(index)
            .with_leader_id(replicas[0])
            .with_replica_nodes(replicas.to_vec())
            .with_isr_nodes(replicas.to_vec())
    };
    let topic = |number: usize| {
        MetadataResponseTopic::default()
            .with_name(Some(TopicName(text(&format!("orders.events.{number}")))))
            .with_topic_id(Uuid::from_u128(number as u128 + 100))
            .with_partitions((0..).take(PER_TOPIC).map(partition).collect())
    };
    (0..partitions / PER_TOPIC).map(topic).collect()
}
