//! Step 5, first half: groups that stall, rebalance or have idle members.

use std::collections::BTreeSet;

use super::{Judge, partition_name};
use crate::doctor::facts::{Group, GroupProtocol, Member};
use crate::doctor::words::{count, list, span};
use crate::doctor::{Case, Code, Kind};

const UNKNOWN_GROUP: Kind = Kind::warning(
    Code::UnknownGroup,
    "A group does not exist",
    "It has never joined, or its offsets have expired. It will start from where auto.offset.reset says.",
);
const STALLED: Kind = Kind::warning(
    Code::StalledConsumer,
    "A consumer holds partitions and makes no progress",
    "No other member may read them, so their records seem lost while the rest arrive.",
);
const COMMITS_RARELY: Kind = Kind::info(
    Code::StalledConsumer,
    "A consumer has not committed its latest records",
    "They are under five minutes old, so it may only commit rarely, as Kafka Streams and Kafka Connect do.",
);
const NEVER_COMMITTED: Kind = Kind::info(
    Code::StalledConsumer,
    "A consumer holds records and has committed nothing",
    "It is stuck on its first records, or has just started, or keeps its offsets elsewhere.",
);
const REBALANCING: Kind = Kind::warning(
    Code::Rebalancing,
    "A group does not settle",
    "Members read little or nothing while it rebalances, and read again what they could not commit.",
);
const NOT_READY: Kind =
    Kind::warning(Code::Rebalancing, "A Streams group is not ready", "Its members get no tasks, and read nothing.");
const IDLE: Kind = Kind::info(
    Code::IdleMembers,
    "A group has members without a partition",
    "That is normal: a partition goes to one member, so each sees a share of the records, and spare ones see none.",
);

impl Judge<'_> {
    pub(super) fn groups(&mut self) {
        for id in &self.facts.unknown_groups {
            let case =
                Case::new(format!("group {id}"), "is known to no coordinator", "Check the name and the cluster:");
            self.verdict.add(UNKNOWN_GROUP, case.with_command(self.tool("kafka-consumer-groups", "--list")));
        }
        for group in &self.facts.groups {
            if group.is_rebalancing() {
                self.rebalancing(group);
            } else {
                group.members.iter().for_each(|member| self.stalled(group, member));
                self.idle_members(group);
            }
        }
    }

    fn rebalancing(&mut self, group: &Group) {
        let Some(watched) = group.unchanged_for else { return };
        if group.is_not_ready() {
            let advice = "A source topic is missing, or the topics' partition counts do not fit its topology. The \
                application's log says which. To see the group:";
            let case = Case::new(format!("group {}", group.id), format!("was not ready for {}", span(watched)), advice);
            return self.verdict.add(NOT_READY, case.with_command(self.describe_group(group)));
        }
        let members = count(group.members.len(), "member");
        let seen = format!("was rebalancing for all of {} ({}, {members})", span(watched), group.state);
        let session = match group.protocol {
            GroupProtocol::Classic => "session.timeout.ms",
            GroupProtocol::Consumer => "the brokers' group.consumer.session.timeout.ms",
            GroupProtocol::Share => "the brokers' group.share.session.timeout.ms",
            GroupProtocol::Streams => "the brokers' group.streams.session.timeout.ms",
        };
        let advice = format!(
            "Look for a member that restarts, or is slow to poll. Raise max.poll.interval.ms above the longest batch, and \
             {session} above the longest pause. To see the members:"
        );
        let command = format!("{} --members", self.describe_group(group));
        self.verdict.add(REBALANCING, Case::new(format!("group {}", group.id), seen, advice).with_command(command));
    }

    fn stalled(&mut self, group: &Group, member: &Member) {
        let logs = &self.facts.logs;
        let holder = format!("has client {} on {}", member.client_id, member.host);
        let overdue = group.overdue(member, logs);
        let held = member.partitions.as_deref().unwrap_or_default();
        let (kind, seen) = match group.unchanged_for {
            Some(watched) if !overdue.is_empty() => {
                let unread = count(overdue.iter().fold(0i64, |sum, &(_, lag)| sum.saturating_add(lag)), "record");
                let partitions = list(overdue.iter().map(|(id, _)| partition_name(id)));
                (
                    if overdue.iter().any(|(id, _)| group.is_stuck_in(id, logs)) { STALLED } else { COMMITS_RARELY },
                    format!(
                        "{holder}, which is {unread} behind in {partitions} and did not move for {}",
                        span(watched)
                    ),
                )
            }
            // A share group starts at the end of a log, and has no offset until it reads.
            _ if group.protocol == GroupProtocol::Share => return,
            _ if held.iter().any(|id| group.offsets.contains_key(id)) => return,
            _ => {
                let filled: Vec<_> =
                    held.iter().filter(|id| logs.get(*id).is_some_and(|log| log.unread(0).is_some())).collect();
                if filled.is_empty() {
                    return;
                }
                (
                    NEVER_COMMITTED,
                    format!("{holder}, which has no offset for {}", list(filled.into_iter().map(partition_name))),
                )
            }
        };
        let advice = "Take a thread dump of that client, or restart it. If it only commits rarely, run this again with a \
            longer --watch. To follow its lag:";
        let case = Case::new(format!("group {}", group.id), seen, advice);
        self.verdict.add(kind, case.with_command(self.describe_group(group)));
    }

    fn idle_members(&mut self, group: &Group) {
        let idle = group.members.iter().filter(|member| member.partitions.as_ref().is_some_and(Vec::is_empty)).count();
        if idle == 0 {
            return;
        }
        let held: BTreeSet<_> = group.members.iter().flat_map(|member| member.partitions.iter().flatten()).collect();
        let (members, partitions) = (count(group.members.len(), "member"), count(held.len(), "partition"));
        let advice =
            "If each consumer must see every record, give each its own group.id. To use them all, add partitions.";
        self.verdict.add(
            IDLE,
            Case::new(format!("group {}", group.id), format!("has {members} for {partitions}, {idle} idle"), advice),
        );
    }
}
