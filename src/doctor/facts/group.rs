//! A group, and what changes in it while it is watched.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Log, PartitionId};
use crate::addr::NodeId;

#[derive(Clone, Debug)]
pub struct Group {
    pub id: String,
    pub coordinator: NodeId,
    pub protocol: GroupProtocol,
    pub state: String,
    pub members: Vec<Member>,
    pub offsets: BTreeMap<PartitionId, i64>,
    /// Of a share group, whose offsets trail what it has acknowledged: the records that it has yet to.
    pub backlog: BTreeMap<PartitionId, i64>,
    /// For how long the group was seen to stay as it is, if it gave cause to look.
    pub unchanged_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupProtocol {
    Classic,
    /// KIP-848.
    Consumer,
    /// KIP-932.
    Share,
    /// KIP-1071.
    Streams,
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
        let (state, members, offsets, backlog) = Default::default();
        Self { id, coordinator, protocol, state, members, offsets, backlog, unchanged_for: None }
    }

    pub fn is_rebalancing(&self) -> bool {
        let states = ["PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling"];
        states.contains(&self.state.as_str()) || self.is_not_ready()
    }

    /// A Streams group gets no tasks until its topics are as its topology needs them.
    pub fn is_not_ready(&self) -> bool {
        self.state == "NotReady"
    }

    /// The first offset of a partition that the group is not done with.
    fn position(&self, id: &PartitionId, log: &Log) -> Option<i64> {
        let committed = *self.offsets.get(id)?;
        Some(self.backlog.get(id).map_or(committed, |&backlog| committed.max(log.end.saturating_sub(backlog))))
    }

    /// For each partition whose log is known.
    pub fn positions<'a>(
        &'a self,
        logs: &'a BTreeMap<PartitionId, Log>,
    ) -> impl Iterator<Item = (&'a PartitionId, &'a Log, i64)> {
        self.offsets.keys().filter_map(|id| logs.get(id).and_then(|log| Some((id, log, self.position(id, log)?))))
    }

    /// Whether the oldest record that the group has left in a partition is older than [`super::STUCK_AFTER`].
    pub fn is_stuck_in(&self, id: &PartitionId, logs: &BTreeMap<PartitionId, Log>) -> bool {
        logs.get(id).and_then(|log| Some(self.position(id, log)? < log.recent_from?)).unwrap_or(false)
    }

    /// The partitions that the group has offsets for, or holds.
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionId> {
        self.offsets.keys().chain(self.members.iter().flat_map(|member| member.partitions.iter().flatten()))
    }

    /// Where `member` has left records uncommitted for longer than a healthy consumer does, and how many.
    pub fn overdue<'a>(&self, member: &'a Member, logs: &BTreeMap<PartitionId, Log>) -> Vec<(&'a PartitionId, i64)> {
        let overdue = member.partitions.iter().flatten().filter(|_| !member.moved).filter_map(|id| {
            let log = logs.get(id)?;
            let committed = self.position(id, log)?;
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
