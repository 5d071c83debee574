//! One row of the session table.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{seconds, spelt_out};
use crate::addr::NodeId;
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
    pub via_bootstrap: bool,
    /// `None` until the first request.
    pub broker: Option<NodeId>,
    /// kafgate's end of the broker connection, which is what the broker logs.
    pub upstream_source: Option<SocketAddr>,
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

impl From<SessionStatus> for Session {
    fn from(session: SessionStatus) -> Self {
        let oldest = |(key, age)| OldestRequest { api: api::name(key), age_seconds: seconds(age) };
        Self {
            id: session.id,
            cluster: session.cluster,
            client: session.client,
            client_id: session.client_id.as_deref().map(spelt_out),
            software: session.software.as_deref().map(spelt_out),
            via_bootstrap: session.via_bootstrap,
            broker: session.broker,
            upstream_source: session.upstream_source,
            age_seconds: seconds(session.age),
            bytes_to_broker: session.bytes_to_broker,
            bytes_to_client: session.bytes_to_client,
            requests_in_flight: session.requests_in_flight,
            oldest_request: session.oldest_request.map(oldest),
        }
    }
}
