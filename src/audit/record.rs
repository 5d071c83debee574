//! What is recorded of a client.

use std::net::SocketAddr;

use crate::addr::NodeId;
use crate::certified::Certified;
use crate::metrics::CloseReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Admitted,
    Left,
    Refused,
    LoginFailed,
}

#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub event: Event,
    /// `None` for a connection that was refused as it came.
    pub session: Option<u64>,
    pub cluster: Option<&'a str>,
    pub client: SocketAddr,
    pub client_id: Option<&'a str>,
    pub certificate: Option<&'a Certified>,
    pub mechanism: Option<&'a str>,
    /// The broker has accepted it.
    pub user: Option<&'a str>,
    /// It may be a misplaced secret, so it goes to the trail and nowhere else.
    pub claimed_user: Option<&'a str>,
    pub entry: Option<&'a str>,
    /// The principal of `act_as`, without `User:`.
    pub acts_as: Option<&'a str>,
    pub broker: Option<NodeId>,
    /// kafgate's end of the broker connection.
    pub upstream_source: Option<SocketAddr>,
    /// `None` when a client is admitted.
    pub end: Option<End<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct End<'a> {
    pub reason: CloseReason,
    pub detail: Option<&'a str>,
    pub age_ms: u64,
    pub bytes_to_broker: u64,
    pub bytes_to_client: u64,
}
