//! One row of the session table.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::seconds;
use crate::addr::NodeId;
use crate::admin::text::shown;
use crate::session::SessionStatus;
use crate::wire::api;

#[derive(Debug, Serialize, Deserialize)]
pub struct Session {
    pub id: u64,
    /// `None` until the handshake has ended.
    pub cluster: Option<String>,
    pub client: SocketAddr,
    pub client_id: Option<String>,
    pub software: Option<String>,
    /// This and `mechanism` are known once the broker has accepted the login.
    pub user: Option<String>,
    pub mechanism: Option<String>,
    pub subject: Option<String>,
    pub sans: Vec<String>,
    pub admitted: bool,
    pub entry: Option<String>,
    /// The principal of `act_as`, without `User:`.
    pub acts_as: Option<String>,
    pub via_bootstrap: bool,
    /// `None` until the first request.
    pub broker: Option<NodeId>,
    /// kafgate's end of the broker connection, which is what the broker logs.
    pub upstream_source: Option<SocketAddr>,
    /// The other end of it.
    pub upstream_peer: Option<SocketAddr>,
    pub age_seconds: f64,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
    pub requests_in_flight: u64,
    pub oldest_request: Option<OldestRequest>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OldestRequest {
    pub api: String,
    pub age_seconds: f64,
}

impl From<&SessionStatus> for Session {
    fn from(session: &SessionStatus) -> Self {
        let identity = &session.identity;
        let oldest = |(key, age)| OldestRequest { api: api::name(key), age_seconds: seconds(age) };
        Self {
            id: session.id,
            cluster: session.cluster.as_deref().map(str::to_owned),
            client: session.client,
            client_id: session.client_id.as_deref().map(shown),
            software: session.software.as_deref().map(shown),
            user: identity.user().map(shown),
            mechanism: identity.login.as_ref().map(|login| shown(&login.mechanism)),
            subject: identity.subject().map(shown),
            sans: identity.certificate.iter().flat_map(|it| &it.sans).map(|name| shown(name)).collect(),
            admitted: identity.is_admitted,
            entry: identity.entry_name().map(str::to_owned),
            acts_as: identity.acts_as().map(shown),
            via_bootstrap: session.via_bootstrap,
            broker: session.broker,
            upstream_source: session.upstream_source,
            upstream_peer: session.upstream_peer,
            age_seconds: seconds(session.age),
            bytes_to_broker: session.bytes_to_broker,
            bytes_to_client: session.bytes_to_client,
            requests_in_flight: session.requests_in_flight,
            oldest_request: session.oldest_request.map(oldest),
        }
    }
}
