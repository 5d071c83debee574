//! Groups, their members and their offsets.
//!
//! Each broker lists the groups that it coordinates. FindCoordinator is never sent: it creates `__consumer_offsets`.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, DescribeGroupsRequest, GroupId, ListGroupsRequest,
    OffsetFetchRequest,
};
use kafka_protocol::protocol::Decodable;
use tokio::time::Instant;

use super::{Gaps, Link, NO_SUCH_NAME, Why};
use crate::client::partitions::{checked, text};
use crate::client::{ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Facts, Gap, Group, GroupProtocol, Member, PartitionId};

/// Keeps each response to a few megabytes.
const GROUPS_PER_REQUEST: usize = 100;

/// OffsetFetch takes several groups from v8, and names topics by id from v10.
const FIRST_BATCHED_OFFSET_FETCH: i16 = 8;
const LAST_OFFSET_FETCH_BY_NAME: i16 = 9;

/// For each group that a response names.
type Answers<T> = BTreeMap<String, Result<T, ResponseError>>;

pub async fn read_all(link: &mut Link, examination: &Examination, gaps: &Gaps) {
    let Some(coordinator) = link.node else { return };
    let listed = async {
        let response = link.connection.call(&ListGroupsRequest::default()).await?;
        checked(response.error_code)?;
        Ok::<_, Why>(response.groups)
    };
    let listed = listed.await.map_err(|why| gaps.note(Gap::GroupList, why, [coordinator])).unwrap_or_default();
    let mut groups = Vec::new();
    for listed in listed {
        let id = listed.group_id.to_string();
        let protocol = match listed.group_type.to_lowercase().as_str() {
            _ if !examination.groups.is_empty() && !examination.groups.contains(&id) => continue,
            "" | "classic" => GroupProtocol::Classic,
            "consumer" => GroupProtocol::Consumer,
            other => {
                gaps.note(Gap::Group, format!("{other} groups are not examined").as_str(), [id]);
                continue;
            }
        };
        groups.push(Group::new(id, coordinator, protocol));
    }
    link.groups = read(&mut link.connection, groups, gaps).await;
    link.groups_read = Instant::now();
}

/// Fills in `groups`, as far as the coordinator allows.
pub async fn read(connection: &mut Connection, mut groups: Vec<Group>, gaps: &Gaps) -> Vec<Group> {
    groups.sort_by_key(|group| group.protocol == GroupProtocol::Consumer);
    let alike = groups.chunk_by_mut(|a, b| a.protocol == b.protocol);
    for batch in alike.flat_map(|alike| alike.chunks_mut(GROUPS_PER_REQUEST)) {
        let ids: Vec<GroupId> = batch.iter().map(|group| GroupId(text(&group.id))).collect();
        let described = match batch[0].protocol {
            GroupProtocol::Classic => describe_classic(connection, ids.clone()).await,
            GroupProtocol::Consumer => describe_consumer(connection, ids.clone()).await,
        };
        fill(batch, described, Gap::GroupMembers, gaps, |group, found| (group.state, group.members) = found);
        fill(batch, offsets(connection, ids).await, Gap::GroupOffsets, gaps, |group, found| group.offsets = found);
    }
    groups
}

fn fill<T>(
    groups: &mut [Group],
    answers: Result<Answers<T>, ClientError>,
    gap: Gap,
    gaps: &Gaps,
    set: impl Fn(&mut Group, T),
) {
    let mut answers = match answers {
        Ok(answers) => answers,
        Err(error) => return gaps.note(gap, error, groups.iter().map(|group| &group.id)),
    };
    for group in groups {
        match answers.remove(&group.id).unwrap_or(Err(ResponseError::UnknownServerError)) {
            Ok(found) => set(group, found),
            // Deleted since it was listed, or it only stores offsets.
            Err(ResponseError::GroupIdNotFound) => {}
            Err(error) => gaps.note(gap, error, [&group.id]),
        }
    }
}

/// Accounts for the groups that no broker listed: hidden by ACLs, out of reach, or not there.
pub async fn find_missing(links: &mut [Link], examination: &Examination, facts: &mut Facts, gaps: &Gaps) {
    let is_listed = |id: &str| links.iter().flat_map(|link| &link.groups).any(|group| group.id == id);
    let mut missing: Vec<&str> = examination.groups.iter().map(String::as_str).filter(|id| !is_listed(id)).collect();
    if examination.groups.is_empty() {
        missing.push(NO_SUCH_NAME);
    }
    let unreached = facts.topology.brokers.keys().filter(|&&node| !links.iter().any(|link| link.node == Some(node)));
    gaps.note(Gap::GroupList, "no connection led there", unreached.filter(|_| !missing.is_empty()));
    let Some(link) = links.first_mut().filter(|_| !missing.is_empty()) else { return };

    // Any broker checks the ACL, whether or not it is the coordinator.
    let ids = missing.iter().map(|id| GroupId(text(id))).collect();
    let answers = describe_classic(&mut link.connection, ids).await.unwrap_or_default();
    for id in missing {
        let is_in_doubt = gaps.0.borrow().iter().any(|((gap, _), ids)| *gap == Gap::GroupList || ids.contains(id));
        match (id, answers.get(id)) {
            (NO_SUCH_NAME, Some(Err(ResponseError::GroupAuthorizationFailed))) => gaps.note_unnamed(
                Gap::GroupList,
                "Groups on which this user lacks the ACL Describe may be hidden, and were not examined.",
            ),
            (_, Some(&Err(error @ ResponseError::GroupAuthorizationFailed))) => gaps.note(Gap::Group, error, [id]),
            _ if id == NO_SUCH_NAME || is_in_doubt => {}
            _ => facts.unknown_groups.push(id.to_owned()),
        }
    }
}

async fn describe_classic(
    connection: &mut Connection,
    ids: Vec<GroupId>,
) -> Result<Answers<(String, Vec<Member>)>, ClientError> {
    let response = connection.call(&DescribeGroupsRequest::default().with_groups(ids)).await?;
    let groups = response.groups.into_iter().map(|group| {
        let consumes = group.protocol_type.as_str() == "consumer";
        let members = group.members.into_iter().map(|member| {
            let partitions = consumes.then(|| assignment(member.member_assignment)).flatten();
            Member::new(&member.client_id, &member.client_host, partitions)
        });
        (
            group.group_id.to_string(),
            checked(group.error_code).map(|()| (group.group_state.to_string(), members.collect())),
        )
    });
    Ok(groups.collect())
}

/// A version, and then fields that all versions so far share.
fn assignment(mut bytes: Bytes) -> Option<Vec<PartitionId>> {
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    bytes.try_get_i16().ok()?;
    let topics = ConsumerProtocolAssignment::decode(&mut bytes, 0).ok()?.assigned_partitions;
    Some(topics.iter().flat_map(|each| each.partitions.iter().map(|&index| (each.topic.to_string(), index))).collect())
}

async fn describe_consumer(
    connection: &mut Connection,
    ids: Vec<GroupId>,
) -> Result<Answers<(String, Vec<Member>)>, ClientError> {
    let response = connection.call(&ConsumerGroupDescribeRequest::default().with_group_ids(ids)).await?;
    let groups = response.groups.into_iter().map(|group| {
        let members = group.members.iter().map(|member| {
            let topics = member.assignment.topic_partitions.iter();
            let held =
                topics.flat_map(|each| each.partitions.iter().map(|&index| (each.topic_name.to_string(), index)));
            Member::new(&member.client_id, &member.client_host, Some(held.collect()))
        });
        (
            group.group_id.to_string(),
            checked(group.error_code).map(|()| (group.group_state.to_string(), members.collect())),
        )
    });
    Ok(groups.collect())
}

async fn offsets(
    connection: &mut Connection,
    ids: Vec<GroupId>,
) -> Result<Answers<BTreeMap<PartitionId, i64>>, ClientError> {
    // The two forms of the response have the same fields, in types of their own.
    macro_rules! committed {
        ($answer:expr) => {
            checked($answer.error_code).map(|()| {
                let all = $answer.topics.iter().flat_map(|topic| {
                    topic
                        .partitions
                        .iter()
                        .map(|each| ((topic.name.to_string(), each.partition_index), each.committed_offset))
                });
                all.filter(|&(_, offset)| offset >= 0).collect()
            })
        };
    }
    if connection.version_of::<OffsetFetchRequest>() >= Some(FIRST_BATCHED_OFFSET_FETCH) {
        let groups = ids.into_iter().map(|id| OffsetFetchRequestGroup::default().with_group_id(id).with_topics(None));
        let request = OffsetFetchRequest::default().with_groups(groups.collect());
        let response = connection.call_up_to(LAST_OFFSET_FETCH_BY_NAME, &request).await?;
        return Ok(response.groups.iter().map(|group| (group.group_id.to_string(), committed!(group))).collect());
    }
    let mut answers = Answers::new();
    for id in ids {
        let response =
            connection.call(&OffsetFetchRequest::default().with_group_id(id.clone()).with_topics(None)).await?;
        answers.insert(id.to_string(), committed!(response));
    }
    Ok(answers)
}
