//! The state of a group and what each member holds. Each group protocol has a request of its own.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::streams_group_describe_response::{TaskIds, Topology};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, DescribeGroupsRequest, GroupId,
    ShareGroupDescribeRequest, StreamsGroupDescribeRequest,
};
use kafka_protocol::protocol::Decodable;

use super::Answers;
use crate::client::partitions::checked;
use crate::client::{ClientError, Connection};
use crate::doctor::facts::{GroupProtocol, Member, PartitionId};

pub struct Described {
    pub state: String,
    pub members: Vec<Member>,
    pub has_unreadable_assignment: bool,
}

pub async fn describe(
    connection: &mut Connection,
    protocol: GroupProtocol,
    ids: Vec<GroupId>,
) -> Result<Answers<Described>, ClientError> {
    // The four responses have the same fields, in types of their own. They differ in what a member holds.
    macro_rules! ask {
        ($request:expr, |$group:pat_param, $member:ident| $held:expr, $reads_partitions:expr) => {{
            let response = connection.call(&$request).await?;
            let groups = response.groups.iter().map(|group| {
                let $group = group;
                let members =
                    group.members.iter().map(|$member| Member::new(&$member.client_id, &$member.client_host, $held));
                let members: Vec<Member> = members.collect();
                let has_unreadable_assignment =
                    $reads_partitions && members.iter().any(|each| each.partitions.is_none());
                let described = Described { state: group.group_state.to_string(), members, has_unreadable_assignment };
                (group.group_id.to_string(), checked(group.error_code).map(|()| described))
            });
            Ok(groups.collect())
        }};
    }
    macro_rules! listed {
        ($member:expr) => {{
            let topics = $member.assignment.topic_partitions.iter();
            Some(topics.flat_map(|each| partitions(&each.topic_name, &each.partitions)).collect())
        }};
    }
    match protocol {
        GroupProtocol::Classic => ask!(
            DescribeGroupsRequest::default().with_groups(ids),
            |group, member| (*group.protocol_type == *CONSUMER)
                .then(|| assignment(member.member_assignment.clone()))
                .flatten(),
            *group.protocol_type == *CONSUMER
        ),
        GroupProtocol::Consumer => {
            ask!(ConsumerGroupDescribeRequest::default().with_group_ids(ids), |_, member| listed!(member), true)
        }
        GroupProtocol::Share => {
            ask!(ShareGroupDescribeRequest::default().with_group_ids(ids), |_, member| listed!(member), true)
        }
        GroupProtocol::Streams => ask!(
            StreamsGroupDescribeRequest::default().with_group_ids(ids),
            |group, member| inputs(group.topology.as_ref(), &member.assignment.active_tasks),
            true
        ),
    }
}

/// The protocol type of the classic groups that share partitions. Kafka Connect's share something else.
const CONSUMER: &str = "consumer";

fn partitions<'a>(topic: &'a str, indexes: &'a [i32]) -> impl Iterator<Item = PartitionId> + 'a {
    indexes.iter().map(|&index| (topic.to_owned(), index))
}

/// A version, and then fields that all versions so far share.
fn assignment(mut bytes: Bytes) -> Option<Vec<PartitionId>> {
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    bytes.try_get_i16().ok()?;
    let topics = ConsumerProtocolAssignment::decode(&mut bytes, 0).ok()?.assigned_partitions;
    Some(topics.iter().flat_map(|each| partitions(&each.topic, &each.partitions)).collect())
}

/// A Streams task reads one partition of each topic that feeds its subtopology.
fn inputs(topology: Option<&Topology>, tasks: &[TaskIds]) -> Option<Vec<PartitionId>> {
    let mut held = Vec::new();
    for task in tasks {
        let part = topology?.subtopologies.as_ref()?.iter().find(|part| part.subtopology_id == task.subtopology_id)?;
        let topics = part.source_topics.iter().chain(part.repartition_source_topics.iter().map(|topic| &topic.name));
        held.extend(topics.flat_map(|topic| partitions(topic, &task.partitions)));
    }
    Some(held)
}
