//! The seven responses that carry addresses, with unknown tags wherever they fit.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use kafka_protocol::messages::{self as m, ApiKey};

use super::frame::{Request, produce, request_frame, text};

pub type Nodes = BTreeMap<i32, Node>;

pub const WITH_ADDRESSES: [ApiKey; 7] = [
    ApiKey::Metadata,
    ApiKey::FindCoordinator,
    ApiKey::DescribeCluster,
    ApiKey::Produce,
    ApiKey::Fetch,
    ApiKey::ShareFetch,
    ApiKey::ShareAcknowledge,
];

/// The tag at the top level of each flexible sample.
pub const VENDOR_TAG: (i32, &[u8]) = (70, b"from a vendor");

/// An address as a broker advertises it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub host: String,
    pub port: u16,
}

impl Node {
    pub fn new(host: &str, port: impl TryInto<u16>) -> Self {
        Self { host: host.to_owned(), port: port.try_into().ok().expect("not a port") }
    }

    pub fn socket_addr(&self) -> SocketAddr {
        SocketAddr::new(self.host.parse().expect("the host is not an IP address"), self.port)
    }
}

impl From<SocketAddr> for Node {
    fn from(addr: SocketAddr) -> Self {
        Self { host: addr.ip().to_string(), port: addr.port() }
    }
}

/// Bytes in which a slip by any distance shows.
pub fn records(length: usize) -> Bytes {
    let mut block = vec![0; length.min(65_521)];
    fastrand::Rng::with_seed(length as u64).fill(&mut block);
    Bytes::from(block.repeat(length / block.len().max(1) + 1)).slice(..length)
}

pub fn latest_request(key: ApiKey) -> Vec<u8> {
    request(key, key.valid_versions().max)
}

pub fn request(key: ApiKey, version: i16) -> Vec<u8> {
    let (id, client) = (1000 * key as i32 + i32::from(version), Some("test"));
    match key {
        ApiKey::Metadata => request_frame(version, id, client, &m::MetadataRequest::default()),
        ApiKey::FindCoordinator => request_frame(version, id, client, &m::FindCoordinatorRequest::default()),
        ApiKey::DescribeCluster => request_frame(version, id, client, &m::DescribeClusterRequest::default()),
        ApiKey::Produce => request_frame(version, id, client, &produce(-1, "records")),
        ApiKey::Fetch => request_frame(version, id, client, &m::FetchRequest::default()),
        ApiKey::ShareFetch => request_frame(version, id, client, &m::ShareFetchRequest::default()),
        ApiKey::ShareAcknowledge => request_frame(version, id, client, &m::ShareAcknowledgeRequest::default()),
        _ => panic!("{key:?} carries no address"),
    }
}

pub fn parse(request: &[u8]) -> Request {
    Request::parse(Bytes::copy_from_slice(&request[4..])).unwrap()
}

/// The frame, with its length, that names `nodes` in answer to `request`.
pub fn response(request: &Request, cluster_id: &str, nodes: &Nodes, records: &Bytes) -> Vec<u8> {
    let version = request.version;
    let tags = || BTreeMap::from([(VENDOR_TAG.0, Bytes::from_static(VENDOR_TAG.1))]);
    macro_rules! list {
        ($entry:ty, $with_id:ident $(, $with_rack:ident)?) => {
            nodes.iter().map(|(&id, node)| {
                <$entry>::default().$with_id(id.into()).with_host(text(&node.host)).with_port(node.port.into())
                    $(.$with_rack((id % 2 == 1).then(|| text("rack"))))?
                    .with_unknown_tagged_fields(tags())
            }).collect()
        };
    }
    macro_rules! frame {
        ($response:expr) => {
            request.response_frame(&$response.with_unknown_tagged_fields(tags()))
        };
    }
    let records = Some(records.clone());
    match ApiKey::try_from(request.key).unwrap() {
        ApiKey::Metadata => {
            let partitions = vec![m::metadata_response::MetadataResponsePartition::default(); 3];
            let topic = m::metadata_response::MetadataResponseTopic::default().with_partitions(partitions);
            let brokers = list!(m::metadata_response::MetadataResponseBroker, with_node_id, with_rack);
            let response = m::MetadataResponse::default().with_cluster_id(Some(text(cluster_id)));
            frame!(response.with_brokers(brokers).with_topics(vec![topic]))
        }
        ApiKey::FindCoordinator if version < 4 => {
            let (&id, node) = nodes.last_key_value().unwrap();
            let response = m::FindCoordinatorResponse::default().with_node_id(id.into());
            frame!(response.with_host(text(&node.host)).with_port(node.port.into()))
        }
        ApiKey::FindCoordinator => {
            let coordinators = list!(m::find_coordinator_response::Coordinator, with_node_id);
            frame!(m::FindCoordinatorResponse::default().with_coordinators(coordinators))
        }
        ApiKey::DescribeCluster => {
            let brokers = list!(m::describe_cluster_response::DescribeClusterBroker, with_broker_id, with_rack);
            frame!(m::DescribeClusterResponse::default().with_cluster_id(text(cluster_id)).with_brokers(brokers))
        }
        ApiKey::Produce => {
            let partition = m::produce_response::PartitionProduceResponse::default().with_error_code(6);
            let topic = m::produce_response::TopicProduceResponse::default().with_partition_responses(vec![partition]);
            let mut response = m::ProduceResponse::default().with_responses(vec![topic]);
            if version >= 10 {
                response.node_endpoints = list!(m::produce_response::NodeEndpoint, with_node_id, with_rack);
            }
            frame!(response)
        }
        ApiKey::Fetch => {
            let partition = m::fetch_response::PartitionData::default();
            let partitions = vec![partition.clone().with_records(records), partition.with_error_code(6)];
            let topic = m::fetch_response::FetchableTopicResponse::default().with_partitions(partitions);
            let mut response = m::FetchResponse::default().with_responses(vec![topic]);
            if version >= 16 {
                response.node_endpoints = list!(m::fetch_response::NodeEndpoint, with_node_id, with_rack);
            }
            frame!(response)
        }
        ApiKey::ShareFetch => {
            let partition = m::share_fetch_response::PartitionData::default();
            let partitions = vec![partition.clone().with_records(records), partition.with_error_code(6)];
            let topic = m::share_fetch_response::ShareFetchableTopicResponse::default().with_partitions(partitions);
            let endpoints = list!(m::share_fetch_response::NodeEndpoint, with_node_id, with_rack);
            frame!(m::ShareFetchResponse::default().with_responses(vec![topic]).with_node_endpoints(endpoints))
        }
        ApiKey::ShareAcknowledge => {
            let endpoints = list!(m::share_acknowledge_response::NodeEndpoint, with_node_id, with_rack);
            frame!(m::ShareAcknowledgeResponse::default().with_node_endpoints(endpoints))
        }
        key => panic!("{key:?} carries no address"),
    }
}
