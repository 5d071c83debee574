//! A connection to one broker, with one call at a time.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, MetadataRequest, MetadataResponse, SaslHandshakeRequest, TopicName,
};
use kafka_protocol::protocol::{Request, StrBytes};
use tokio::io::AsyncReadExt;
use tokio::time::Instant;

use super::error::{Api, ClientError};
use super::exchange::{Bounds, exchange, response, send, within};
use super::login::{Authenticator, handshake, renewal_delay};
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::net::Stream;
use crate::routing::ClusterMap;
use crate::wire::sasl::PROBE_MECHANISM;
use crate::wire::versions::{CLIENT_ID, marked_id};

const DEFAULT_RESPONSE_LIMIT: usize = 16 << 20;
/// The first version of ApiVersions that names the broker which the client expects (KIP-1242).
const IDENTITY_VERSION: i16 = 5;

pub struct Connection {
    stream: Stream,
    versions: Vec<ApiVersion>,
    bounds: Bounds,
    renewal: Option<Renewal>,
    /// Stays set after a request that failed or was cancelled, when the stream may be in the middle of a frame.
    unanswered: bool,
}

/// The login to repeat before the broker's session limit.
struct Renewal {
    authenticator: Authenticator,
    broker: RealAddr,
    due: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerIdentity {
    Right,
    Wrong,
    /// The broker is older than Kafka 4.4, and cannot say.
    Unchecked,
}

impl Connection {
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Asks for versions and logs in. Without an authenticator, fails if the broker wants a login.
    pub async fn open(
        stream: Stream,
        broker: &RealAddr,
        authenticator: Option<&Authenticator>,
    ) -> Result<Self, ClientError> {
        let mut connection = Self::adopt(stream).await?;
        connection.start(broker, authenticator).await?;
        Ok(connection)
    }

    /// Only asks for versions: for a stream that is logged in already, or to see that a broker is alive.
    pub async fn adopt(mut stream: Stream) -> Result<Self, ClientError> {
        // Every broker takes v0, so there is no fallback, and one request is all that is allowed before a login.
        let response = match exchange(&mut stream, 0, &ApiVersionsRequest::default(), Bounds::SMALL).await {
            Err(ClientError::Closed) => return Err(ClientError::ClosedAtOnce),
            other => other?,
        };
        succeeded::<ApiVersionsRequest>(response.error_code)?;
        let bounds = Bounds { size: DEFAULT_RESPONSE_LIMIT, ..Bounds::SMALL };
        let connection = Self { stream, versions: response.api_keys, bounds, renewal: None, unanswered: false };
        // Only controllers vote. A broker behind `deny_apis` may lack any one of the others.
        let serves_clients =
            [ApiKey::Produce, ApiKey::ListOffsets, ApiKey::FindCoordinator].iter().any(|&api| connection.offers(api));
        if connection.offers(ApiKey::Vote) && !serves_clients { Err(ClientError::Controller) } else { Ok(connection) }
    }

    /// The rest of [`Self::open`], after [`Self::adopt`].
    pub async fn start(&mut self, broker: &RealAddr, authenticator: Option<&Authenticator>) -> Result<(), ClientError> {
        let Some(authenticator) = authenticator else { return self.expect_no_login().await };
        let lifetime = authenticator.log_in(&mut self.stream, broker).await?;
        self.plan_renewal(authenticator.clone(), broker.clone(), lifetime);
        Ok(())
    }

    /// The ids of the kafgates that this connection passes through.
    pub fn kafgates(&self) -> impl Iterator<Item = u32> {
        self.versions.iter().filter_map(|api| marked_id([api.api_key, api.min_version, api.max_version]))
    }

    /// The cheapest request that there is.
    pub async fn ping(&mut self) -> Result<(), ClientError> {
        self.call_at(0, &ApiVersionsRequest::default()).await.map(drop)
    }

    /// Returns when the broker closes the connection, or sends what nobody asked for.
    pub async fn closed(&mut self) {
        let _ = self.stream.read(&mut [0]).await;
    }

    /// How long each response may take; 10 s at first.
    pub fn set_timeout(&mut self, time: Duration) {
        self.bounds.time = time;
    }

    /// How large each response may be; 16 MiB at first.
    pub fn set_response_limit(&mut self, size: usize) {
        self.bounds.size = size;
    }

    pub fn into_stream(self) -> Stream {
        self.stream
    }

    /// At any version.
    pub fn offers(&self, api: ApiKey) -> bool {
        self.versions.iter().any(|offered| offered.api_key == api as i16)
    }

    /// The highest version of `R` that both sides know.
    pub fn version_of<R: Request>(&self) -> Option<i16> {
        let offered = self.versions.iter().find(|api| api.api_key == R::KEY)?;
        let best = offered.max_version.min(R::VERSIONS.max);
        (best >= offered.min_version.max(R::VERSIONS.min)).then_some(best)
    }

    /// The brokers and the cluster id.
    pub async fn cluster_map(&mut self) -> Result<ClusterMap, ClientError> {
        let response = self.metadata_within(Some(&[]), Bounds { size: Bounds::SMALL.size, ..self.bounds }).await?;
        let brokers = response.brokers.iter().filter_map(|broker| {
            let port = u16::try_from(broker.port).ok()?;
            Some((NodeId(broker.node_id.0), RealAddr(HostPort::new(&broker.host, port))))
        });
        Ok(ClusterMap { cluster_id: response.cluster_id.as_deref().map(str::to_owned), brokers: brokers.collect() })
    }

    /// Metadata for the named topics, or for all. It never creates one.
    pub async fn metadata(&mut self, topics: Option<&[&str]>) -> Result<MetadataResponse, ClientError> {
        self.metadata_within(topics, self.bounds).await
    }

    /// Asks the broker whether it is `node` of that cluster.
    pub async fn check_identity(&mut self, cluster_id: &str, node: NodeId) -> Result<BrokerIdentity, ClientError> {
        if self.version_of::<ApiVersionsRequest>() < Some(IDENTITY_VERSION) {
            return Ok(BrokerIdentity::Unchecked);
        }
        let request = ApiVersionsRequest::default()
            .with_client_software_name(StrBytes::from_static_str(CLIENT_ID))
            .with_client_software_version(StrBytes::from_static_str(env!("CARGO_PKG_VERSION")))
            .with_cluster_id(Some(cluster_id.to_owned().into()))
            .with_node_id(node.0);
        match self.call_at(IDENTITY_VERSION, &request).await?.error_code {
            code if code == ResponseError::RebootstrapRequired.code() => Ok(BrokerIdentity::Wrong),
            code => succeeded::<ApiVersionsRequest>(code).map(|()| BrokerIdentity::Right),
        }
    }

    /// Sends `request` at [`Self::version_of`].
    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, ClientError> {
        let version = self.version_of::<R>().ok_or(ClientError::Unsupported(Api(R::KEY)))?;
        self.call_at(version, request).await
    }

    /// Like [`Self::call`], for a request that is filled in for versions up to `newest` only.
    pub async fn call_up_to<R: Request + Sync>(
        &mut self,
        newest: i16,
        request: &R,
    ) -> Result<R::Response, ClientError> {
        match self.version_of::<R>() {
            Some(best) if best > newest => self.call_at(newest, request).await,
            _ => self.call(request).await,
        }
    }

    pub async fn call_at<R: Request>(&mut self, version: i16, request: &R) -> Result<R::Response, ClientError> {
        self.call_within(version, request, self.bounds).await
    }

    /// Like [`Self::call`], in one round trip. Nothing is read until all are sent, so they must be small.
    pub async fn call_each<R: Request>(&mut self, requests: &[R]) -> Result<Vec<R::Response>, ClientError> {
        let version = self.version_of::<R>().ok_or(ClientError::Unsupported(Api(R::KEY)))?;
        self.begin_request().await?;
        let (mut sent_ids, mut responses) = (Vec::new(), Vec::new());
        for request in requests {
            sent_ids.push(within::<R, _>(self.bounds, send(&mut self.stream, version, request)).await?);
        }
        for id in sent_ids {
            responses.push(
                within::<R, _>(self.bounds, response::<R>(&mut self.stream, version, id, self.bounds.size)).await?,
            );
        }
        self.unanswered = false;
        Ok(responses)
    }

    /// For a Produce with acks=0, which gets no response.
    pub async fn send_only<R: Request>(&mut self, version: i16, request: &R) -> Result<(), ClientError> {
        self.begin_request().await?;
        within::<R, _>(self.bounds, send(&mut self.stream, version, request)).await?;
        self.unanswered = false;
        Ok(())
    }

    async fn metadata_within(
        &mut self,
        topics: Option<&[&str]>,
        bounds: Bounds,
    ) -> Result<MetadataResponse, ClientError> {
        // Only v4 and later can forbid creating a topic, and in v0 an empty list means all.
        let oldest = if topics.is_some_and(|names| !names.is_empty()) { 4 } else { 1 };
        let version = self.version_of::<MetadataRequest>().filter(|version| *version >= oldest);
        let version = version.ok_or(ClientError::Unsupported(Api(MetadataRequest::KEY)))?;
        let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(TopicName(name.to_string().into())));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(topic).collect()))
            .with_allow_auto_topic_creation(version < 4);
        let response = self.call_within(version, &request, bounds).await?;
        succeeded::<MetadataRequest>(response.error_code).map(|()| response)
    }

    async fn call_within<R: Request>(
        &mut self,
        version: i16,
        request: &R,
        bounds: Bounds,
    ) -> Result<R::Response, ClientError> {
        self.begin_request().await?;
        let outcome = exchange(&mut self.stream, version, request, bounds).await;
        self.unanswered = !matches!(outcome, Ok(_) | Err(ClientError::Unencodable { .. }));
        outcome
    }

    async fn begin_request(&mut self) -> Result<(), ClientError> {
        if std::mem::replace(&mut self.unanswered, true) {
            return Err(ClientError::OutOfStep);
        }
        if let Some(Renewal { authenticator, broker, .. }) =
            self.renewal.take_if(|renewal| renewal.due <= Instant::now())
        {
            let lifetime = authenticator.renew(&mut self.stream, &broker).await?;
            self.plan_renewal(authenticator, broker, lifetime);
        }
        Ok(())
    }

    fn plan_renewal(&mut self, authenticator: Authenticator, broker: RealAddr, lifetime: Option<Duration>) {
        self.renewal =
            lifetime.map(|lifetime| Renewal { authenticator, broker, due: Instant::now() + renewal_delay(lifetime) });
    }

    /// A SASL listener meets any other request by closing, just as a dying broker does. A handshake gets an answer
    /// from both kinds of listener, and leaves a plain one usable.
    async fn expect_no_login(&mut self) -> Result<(), ClientError> {
        if self.version_of::<SaslHandshakeRequest>() < Some(1) {
            return Ok(());
        }
        match handshake(&mut self.stream, PROBE_MECHANISM).await {
            Err(ClientError::SaslNotExpected) => Ok(()),
            Err(ClientError::MechanismNotEnabled { enabled, .. }) => {
                Err(ClientError::SaslRequired { mechanisms: enabled })
            }
            other => other,
        }
    }
}

fn succeeded<R: Request>(code: i16) -> Result<(), ClientError> {
    ResponseError::try_from_code(code).map_or(Ok(()), |error| Err(ClientError::Broker { api: Api(R::KEY), error }))
}
