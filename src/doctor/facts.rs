//! Everything that was seen, and nothing of what it means. `gather` fills it in and `judge` reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use crate::addr::{NodeId, RealAddr};
use crate::client::partitions::Topology;

/// Consumers commit every 5 seconds by default, so a record may be this old without anyone being late.
pub const COMMIT_INTERVAL: Duration = Duration::from_secs(5);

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
    Unknown,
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
    SpeaksTls,
    SpeaksPlaintext,
    Certificate(CertificateFault),
    /// With what answered instead.
    NotKafka(String),
    /// With the mechanisms on offer.
    SaslRequired(Vec<String>),
    LoginFailed(String),
    /// Not tried, after a refusal, so as not to lock the account.
    LoginHeldBack,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CertificateFault {
    /// With the names that it does cover.
    NameNotCovered(Vec<String>),
    UnknownIssuer,
    Expired,
    /// The broker wants a client certificate, or another one.
    OursRefused,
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
    /// When the oldest record was written. Asked only of a partition that has reached `retention.bytes`.
    pub full_since: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub id: String,
    pub coordinator: NodeId,
    pub protocol: GroupProtocol,
    pub state: String,
    pub members: Vec<Member>,
    pub offsets: BTreeMap<PartitionId, i64>,
    /// For how long the group was seen to stay as it is, if it gave cause to look.
    pub unchanged_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupProtocol {
    Classic,
    /// KIP-848.
    Consumer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub client_id: String,
    pub host: String,
    /// `None` in groups that share something else, as Kafka Connect's do.
    pub partitions: Option<Vec<PartitionId>>,
    /// It committed, or its assignment changed, while the group was watched.
    pub moved: bool,
}

impl Member {
    pub fn new(client_id: &str, host: &str, partitions: Option<Vec<PartitionId>>) -> Self {
        Self {
            client_id: client_id.to_owned(),
            host: host.trim_start_matches('/').to_owned(),
            partitions,
            moved: false,
        }
    }
}

impl Group {
    pub fn new(id: String, coordinator: NodeId, protocol: GroupProtocol) -> Self {
        let (state, members, offsets) = Default::default();
        Self { id, coordinator, protocol, state, members, offsets, unchanged_for: None }
    }

    pub fn is_rebalancing(&self) -> bool {
        ["PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling"].contains(&self.state.as_str())
    }

    /// The partitions that the group has offsets for, or holds.
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.offsets.keys().chain(self.members.iter().flat_map(|member| member.partitions.iter().flatten()))
    }

    /// Where `member` has left records uncommitted for longer than a healthy consumer does, and how many.
    pub fn overdue<'a>(&self, member: &'a Member, logs: &BTreeMap<PartitionId, Log>) -> Vec<(&'a PartitionId, i64)> {
        let overdue = member.partitions.iter().flatten().filter(|_| !member.moved).filter_map(|id| {
            let (log, committed) = (logs.get(id)?, *self.offsets.get(id)?);
            (committed < log.fresh_from?).then_some((id, log.unread(committed)?))
        });
        overdue.collect()
    }

    /// Whether only time can tell if the group is healthy.
    pub fn is_suspect(&self, logs: &BTreeMap<PartitionId, Log>) -> bool {
        self.is_rebalancing() || self.members.iter().any(|member| !self.overdue(member, logs).is_empty())
    }

    /// Takes in a later look at the group. A member that catches up works through one partition at a time, so a commit
    /// on any of them clears it.
    pub fn update(&mut self, mut later: Self) {
        for member in &mut later.members {
            let mut held = member.partitions.iter().flatten();
            member.moved =
                !self.members.contains(member) || held.any(|id| self.offsets.get(id) != later.offsets.get(id));
        }
        if later.is_rebalancing() && !self.is_rebalancing() {
            // It was settled a moment ago, so this is an ordinary rebalance.
            later.state = std::mem::take(&mut self.state);
            later.members.clear();
        }
        *self = later;
    }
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
    TopicSettings,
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
