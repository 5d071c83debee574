//! Everything that was seen, and nothing of what it means. `gather` fills it in and `judge` reads it.

mod group;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

pub use group::{Group, GroupProtocol, Member};

use crate::addr::{NodeId, RealAddr};
use crate::client::Api;
use crate::client::partitions::Topology;

/// Consumers commit every 5 seconds by default, so a record may be this old without anyone being late.
pub const COMMIT_INTERVAL: Duration = Duration::from_secs(5);

/// Kafka Streams commits every 30 seconds and Kafka Connect every minute. This is the default `max.poll.interval.ms`,
/// the longest that a consumer is expected to work on one batch.
pub const STUCK_AFTER: Duration = Duration::from_secs(300);

/// The share of a topic's retention after which a record counts as close to deletion.
pub const NEAR_DELETION: f64 = 0.8;

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// A topic and a partition index.
pub type PartitionId = (String, i32);

#[derive(Debug, Default)]
pub struct Facts {
    /// Milliseconds since 1970, as are all instants here.
    pub now: i64,
    pub seeds: Vec<Probe>,
    /// The first seed that answered, which gave `topology`.
    pub source: Option<RealAddr>,
    pub topology: Topology,
    /// Of each address that `topology` advertises.
    pub probes: Vec<Probe>,
    /// The topics to judge.
    pub topics: BTreeSet<String>,
    pub configs: BTreeMap<String, TopicConfig>,
    pub logs: BTreeMap<PartitionId, Log>,
    /// `offsets.topic.replication.factor`, asked only while that topic does not exist.
    pub offsets_replicas: Option<usize>,
    /// The brokers are known to lower `min.insync.replicas` to a partition's number of replicas.
    pub caps_min_in_sync: bool,
    pub groups: Vec<Group>,
    /// Named by the user, and known to no coordinator.
    pub unknown_groups: Vec<String>,
    pub transactions: Vec<OpenTransaction>,
    pub cuts: Vec<Cut>,
    /// What could not be read, with why, and for whom.
    pub gaps: BTreeMap<(Gap, String), BTreeSet<String>>,
}

impl Facts {
    pub fn probe_of(&self, addr: &RealAddr) -> Option<&Probe> {
        self.probes.iter().find(|probe| probe.addr == *addr)
    }

    /// Any broker serves any partition, as in WarpStream and Bufstream.
    pub fn is_leaderless(&self) -> bool {
        self.probes.iter().flat_map(Probe::answers).any(|answer| answer.identity == Identity::Any)
    }

    pub fn age_of(&self, instant: i64) -> Duration {
        Duration::from_millis(self.now.saturating_sub(instant).try_into().unwrap_or(0))
    }
}

/// Several connections to one address.
#[derive(Clone, Debug)]
pub struct Probe {
    pub addr: RealAddr,
    /// After dial overrides. Empty if the name does not resolve, or if a tunnel resolves it.
    pub resolved: Vec<SocketAddr>,
    pub overridden: bool,
    pub attempts: Vec<Result<Answer, Failure>>,
    /// Connections that were closed while others were open, where none was closed that came alone. They are not among
    /// `attempts`.
    pub over_limit: usize,
}

impl Probe {
    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.attempts.iter().flatten()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.attempts.iter().filter_map(|attempt| attempt.as_ref().err())
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub cluster_id: Option<String>,
    pub brokers: BTreeMap<NodeId, RealAddr>,
    pub identity: Identity,
    /// Why the broker's settings did not show its id, if it is [`Identity::Unknown`].
    pub untraced: Option<String>,
    /// The APIs that ordinary clients need, and that it does not offer.
    pub lacks: Vec<Api>,
    /// Of one Metadata request.
    pub round_trip: Duration,
    pub certificate_expires: Option<i64>,
}

/// Which broker answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    Is(NodeId),
    /// Not the one that advertises the address.
    Another,
    /// It answers for the partitions of several leaders.
    Any,
    Unknown,
}

impl Identity {
    /// Whether requests that are meant for `broker` go astray here.
    pub fn rules_out(self, broker: NodeId) -> bool {
        ![Self::Is(broker), Self::Any, Self::Unknown].contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Unresolvable,
    Refused,
    /// No TCP connection came about in time.
    TimedOut,
    /// No route, or the tunnel's refusal.
    NoPath(String),
    /// TCP was accepted, and then nothing came.
    Silent,
    Closed,
    /// ApiVersions was answered first.
    ClosedLater,
    SpeaksTls,
    SpeaksPlaintext,
    Certificate(CertificateFault),
    /// With what answered instead.
    NotKafka(String),
    Controller,
    /// A broker that does not offer that API.
    NoMetadata,
    /// With the mechanisms on offer.
    SaslRequired(Vec<String>),
    LoginFailed(String),
    /// Not tried, after a refusal, so as not to lock the account.
    LoginHeldBack,
    /// By kafgate's client entries, with its words. No broker saw the password.
    ClientRefused(String),
}

impl Failure {
    /// As a limit on connections shows itself.
    pub fn is_close(&self) -> bool {
        matches!(self, Self::Closed | Self::ClosedLater)
    }

    /// Clients give up at these. After the others they try again, there or at the next seed.
    pub fn is_fatal(&self) -> bool {
        use Failure::{Certificate, ClientRefused, Controller, LoginFailed, LoginHeldBack, NoMetadata};
        matches!(self, Certificate(_) | Controller | NoMetadata | LoginFailed(_) | LoginHeldBack | ClientRefused(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CertificateFault {
    /// With the names that it does cover.
    NameNotCovered(Vec<String>),
    UnknownIssuer,
    Expired,
    /// The broker wants a client certificate, or another one.
    OursRefused,
    /// That TLS alert, which does not say what was wrong.
    HandshakeFailure,
    /// A TLS port ends the handshake before it shows a certificate. A client that has more algorithms may connect.
    OfferRefused,
    /// kafgate lacks an algorithm, so the client may well connect.
    OwnLimit(String),
    Other(String),
}

#[derive(Clone, Debug, Default)]
pub struct TopicConfig {
    /// `None` is no limit, as on a topic that is only compacted.
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub min_in_sync: Option<usize>,
    pub unclean_election: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    pub start: i64,
    pub end: i64,
    /// Where `read_committed` readers stop.
    pub stable_end: i64,
    /// Records before this offset have used up [`NEAR_DELETION`] of their time. Asked only where a group lags.
    pub safe_from: Option<i64>,
    /// Records before this offset are older than [`COMMIT_INTERVAL`]. Asked only where a member lags.
    pub fresh_from: Option<i64>,
    /// Records before this offset are older than [`STUCK_AFTER`] when the watch ends. Asked only where one is overdue.
    pub recent_from: Option<i64>,
    /// When the oldest record was written. Asked only of a partition that has reached `retention.bytes`.
    pub full_since: Option<i64>,
}

impl Log {
    /// The records left for a group at `committed`. A gap of one offset is none: it may be the marker that ends a
    /// transaction, which no consumer is handed.
    pub fn unread(&self, committed: i64) -> Option<i64> {
        Some(self.stable_end.saturating_sub(committed.max(self.start))).filter(|&gap| gap > 1)
    }
}

#[derive(Clone, Debug)]
pub struct OpenTransaction {
    pub partition: PartitionId,
    pub producer_id: i64,
    pub first_offset: i64,
    pub last_write: i64,
    pub owner: Owner,
}

/// What the transaction coordinators say of an open transaction.
#[derive(Clone, Debug)]
pub enum Owner {
    Running {
        transactional_id: String,
        since: i64,
        timeout: Duration,
    },
    /// Every coordinator was asked, and none will end it.
    Nobody,
    Unknown,
}

/// A connection that did not last.
#[derive(Clone, Debug)]
pub struct Cut {
    pub addr: RealAddr,
    pub while_polling: bool,
    /// `None` if it was dropped without a word.
    pub closed_after: Option<Duration>,
}

/// A kind of fact that may be out of reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    TopicList,
    /// One that the user named, or that was listed with an error.
    Topic,
    TopicSettings,
    Retention,
    MinInSync,
    UncleanElection,
    BrokerSettings,
    Offsets,
    Sizes,
    GroupList,
    Group,
    GroupMembers,
    GroupOffsets,
    Producers,
    Hold,
}
