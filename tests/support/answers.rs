//! What a scripted broker says when the test has no answer of its own.

use std::collections::BTreeMap;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, MetadataResponse, ProduceRequest, ProduceResponse,
    SaslHandshakeResponse,
};

use super::frame::{Reply, Request, text};
use super::samples::Node;

/// A vendor's API key. Like any key that a scripted broker does not know, it is answered with the broker's id and
/// the request's body.
pub const ECHO: i16 = 10001;

const ILLEGAL_SASL_STATE: i16 = 34;
const UNSUPPORTED_VERSION: i16 = 35;
const REBOOTSTRAP_REQUIRED: i16 = 129;

/// The lowest and highest version of each API key.
pub type Versions = BTreeMap<i16, (i16, i16)>;

/// What a broker's answers depend on.
pub trait BrokerState {
    fn id(&self) -> i32;
    fn map(&self) -> Map;
    fn versions(&self) -> Versions;
}

/// What Metadata says.
#[derive(Clone, Debug)]
pub struct Map {
    pub cluster_id: String,
    pub nodes: BTreeMap<i32, Node>,
}

impl Map {
    /// Valid at every version.
    pub fn metadata(&self) -> MetadataResponse {
        let brokers = self.nodes.iter().map(|(&id, node)| {
            MetadataResponseBroker::default()
                .with_node_id(id.into())
                .with_host(text(&node.host))
                .with_port(node.port.into())
                .with_rack(Some(text(&format!("rack-{id}"))))
        });
        MetadataResponse::default().with_cluster_id(Some(text(&self.cluster_id))).with_brokers(brokers.collect())
    }
}

/// Every API at the versions of `kafka-protocol`, and Produce from v0 as real brokers offer it.
pub fn usual_versions() -> Versions {
    let range = |key: ApiKey| {
        let versions = key.valid_versions();
        (if key == ApiKey::Produce { 0 } else { versions.min }, versions.max)
    };
    ApiKey::iter().map(|key| (key as i16, range(key))).collect()
}

/// The answer of a broker that holds no records and needs no login.
pub fn answer(broker: &impl BrokerState, request: &Request) -> Reply {
    match ApiKey::try_from(request.key) {
        Ok(ApiKey::ApiVersions) => Reply::Send(api_versions(broker, request)),
        Ok(ApiKey::Metadata) => request.reply(&broker.map().metadata()),
        Ok(ApiKey::SaslHandshake) => Reply::Send(no_sasl(request)),
        Ok(ApiKey::Produce) if request.body::<ProduceRequest>().acks == 0 => Reply::Nothing,
        Ok(ApiKey::Produce) => request.reply(&ProduceResponse::default()),
        _ => request.raw_reply(&[&broker.id().to_be_bytes(), &request.rest[..]].concat()),
    }
}

/// How a listener without SASL answers a handshake.
pub fn no_sasl(handshake: &Request) -> Vec<u8> {
    handshake.response_frame(&SaslHandshakeResponse::default().with_error_code(ILLEGAL_SASL_STATE))
}

pub fn api_versions(broker: &impl BrokerState, request: &Request) -> Vec<u8> {
    let versions = broker.versions();
    let entry = |(&key, &(min, max)): (&i16, &(i16, i16))| {
        ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(max)
    };
    let own = versions.get_key_value(&request.key).unwrap();
    if request.version > own.1.1 {
        let refusal =
            ApiVersionsResponse::default().with_error_code(UNSUPPORTED_VERSION).with_api_keys(vec![entry(own)]);
        return Request { version: 0, ..request.clone() }.response_frame(&refusal);
    }
    // A broker of the future answers a version that the crate does not know in the last form that it does.
    let request = Request { version: request.version.min(5), ..request.clone() };
    let asked: ApiVersionsRequest = request.body();
    if asked.cluster_id.is_some_and(|id| *id != *broker.map().cluster_id || asked.node_id != broker.id()) {
        return request.response_frame(&ApiVersionsResponse::default().with_error_code(REBOOTSTRAP_REQUIRED));
    }
    request.response_frame(&ApiVersionsResponse::default().with_api_keys(versions.iter().map(entry).collect()))
}
