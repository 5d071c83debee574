//! The per-session state machine. It has no sockets and no clock: it is shown bytes, and says what to do with them.

mod admission;
mod fault;
mod login;
mod requests;
mod responses;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::VecDeque;
use std::time::Instant;

pub use fault::Fault;
use fault::Stop;
use login::Login;
use responses::Awaiting;
use writes::WriteTracker;

use crate::addr::{AdvertisedAddr, NodeId};
use crate::config::Limits;
use crate::policy::Refusal;
use crate::routing::{ClusterMap, Extent, OtherCluster};
use crate::wire::api::Api;

/// What to do at the start of the bytes that were shown. The next call is shown what follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Pass this many bytes on. They need not have arrived yet, which is how bodies stream.
    Pass(usize),
    /// Discard this many bytes, which likewise need not have arrived.
    Drop(usize),
    /// Send `with` in place of this many bytes.
    Replace(usize, Vec<u8>),
    /// Show the same bytes again once there are at least this many.
    Need(usize),
    /// Show the same request again after the next response.
    Hold,
    /// A borrowed session's login succeeded. The response that says so is this long, and must not be passed on.
    LoggedIn(usize),
}

/// What the state machine asks of its session, and tells it.
pub trait Context {
    /// Takes in the brokers that a response names, and says what the client is to be told for each.
    fn observe(&mut self, map: ClusterMap, extent: Extent) -> Result<impl Fn(NodeId) -> AdvertisedAddr, OtherCluster>;
    /// This kafgate's id, if the client is a kafgate's probe.
    fn id_for_probe(&self) -> Option<u32>;
    fn limits(&self) -> &Limits;
    fn denies(&self, key: i16) -> bool;
    /// The APIs that the client is sure to be denied, though it may have yet to log in.
    fn apis_not_offered(&self) -> Vec<i16>;
    fn oauth_user_claim(&self) -> &str;
    /// Judges the name that a token claims, under the last mechanism noted. `None` is one that cannot be read.
    fn claim(&mut self, user: Option<String>) -> Result<(), Refusal>;
    fn admit(&mut self, basis: Basis) -> Result<(), Refusal>;
    /// Whether the memory budget grants the relay this many bytes in all, while it judges what it was shown.
    fn may_hold(&mut self, bytes: usize) -> bool;
    fn now(&self) -> Instant;
    fn note(&mut self, event: Event<'_>);
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Request {
        key: i16,
    },
    Response {
        key: i16,
        asked_at: Instant,
    },
    ProduceError {
        code: i16,
    },
    ClientId(&'a [u8]),
    /// Name and version.
    Software([&'a [u8]; 2]),
    InFlightLimitReached,
    /// A login starts.
    Mechanism(&'a [u8]),
}

/// What a client is judged on, besides its address and its certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    NoLogin,
    /// The last name that it claimed.
    Login,
    /// It goes on without waiting for its login, or although that has failed.
    UnfinishedLogin,
}

/// The broker's own message is left out, since it may repeat what the client sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginFailure {
    #[error("the broker rejected the client's credentials")]
    Credentials,
    #[error("the broker's listener does not have the client's SASL mechanism")]
    Mechanism,
    #[error("the broker's listener takes no SASL login")]
    NoSasl,
}

/// What a session is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Proxy,
    /// kafgate has logged in for the client, which therefore must not try to.
    ProxyLoggedIn,
    /// Only a login passes, so that kafgate can ask for Metadata with the client's rights.
    Borrowed,
    /// End-to-end TLS: there are no frames to see.
    Passthrough,
}

pub struct Relay {
    purpose: Purpose,
    /// Responses name neither API nor version, but come in order.
    owed: VecDeque<Owed>,
    login: Login,
    /// It stands until the broker accepts a login or serves the client without one.
    failed_login: Option<LoginFailure>,
    awaiting: Awaiting,
    /// What is left of a request whose front was replaced.
    request_rest: u32,
    /// The latest Produce with acks=0, which some servers answer all the same.
    unacknowledged: Option<Api>,
    pub writes: WriteTracker,
    seen_request: bool,
    answered: Answered,
    closing: bool,
}

/// How far the broker has gone with this client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Answered {
    Nothing,
    /// What it answers before a login.
    Login,
    Request,
}

#[derive(Clone, Copy, Debug)]
struct Owed {
    api: Api,
    /// `None` for a bare SASL token, whose reply has no header.
    correlation_id: Option<i32>,
    asked_at: Instant,
}

impl Relay {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            // Most sessions never have more.
            owed: VecDeque::with_capacity(1),
            login: Login::NEW,
            failed_login: None,
            awaiting: Awaiting::Frame,
            request_rest: 0,
            unacknowledged: None,
            writes: WriteTracker::default(),
            seen_request: false,
            answered: Answered::Nothing,
            closing: false,
        }
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// Borrows the session. Its first request may have been seen, and must not have been answered.
    pub fn borrow(&mut self) -> Result<(), Fault> {
        self.purpose = Purpose::Borrowed;
        match self.unacknowledged.or_else(|| self.owed.iter().map(|owed| owed.api).find(|&api| !login::is_part(api))) {
            Some(api) => Err(Fault::NotLogin(api)),
            None => Ok(()),
        }
    }

    /// From now on the client can be sent nothing. It will send again whatever expects a response, so that is
    /// dropped; it will not send an acks=0 Produce again, so those still pass.
    pub fn close(&mut self) {
        self.closing = true;
    }

    /// Whether a request awaits its response, or a response has been shown only in part.
    pub fn owes_response(&self) -> bool {
        !self.owed.is_empty() || !matches!(self.awaiting, Awaiting::Frame)
    }

    /// Whether the broker has answered a request that it answers only after a login, if it wants one.
    pub fn has_served(&self) -> bool {
        self.answered == Answered::Request || self.purpose == Purpose::Passthrough
    }

    /// Whether the next request bytes belong to a request that has been passed in part.
    pub fn is_within_request(&self) -> bool {
        self.request_rest > 0
    }

    /// How many bytes of a response that has been shown in part are yet to be judged.
    pub fn response_rest(&self) -> usize {
        match self.awaiting {
            Awaiting::Frame => 0,
            Awaiting::Rest(size) | Awaiting::Body { left: size, .. } | Awaiting::Hints { size, .. } => size,
        }
    }

    /// The memory of the queue of requests in flight.
    pub fn queue_size(&self) -> usize {
        self.owed.capacity() * size_of::<Owed>()
    }

    /// Whether the client has sent a Produce with acks=0, or could have done so unseen.
    pub fn may_carry_acks_0(&self) -> bool {
        self.unacknowledged.is_some() || self.purpose == Purpose::Passthrough
    }

    pub fn requests_in_flight(&self) -> usize {
        self.owed.len()
    }

    /// The API key of the oldest request in flight, and when it came.
    pub fn oldest_request(&self) -> Option<(i16, Instant)> {
        self.owed.front().map(|owed| (owed.api.key, owed.asked_at))
    }
}

/// Frameless bytes pass this many at a time.
const PASSTHROUGH_RUN: usize = usize::MAX / 2;
