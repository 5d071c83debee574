//! Groups, their members and their offsets.
//!
//! Each broker lists the groups that it coordinates. FindCoordinator is never sent: it creates `__consumer_offsets`.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{GroupId, ListGroupsRequest};
use tokio::time::Instant;

use super::{Answers, Gaps, LEFT_OUT, Link, NO_LINK, NO_SUCH_NAME, UNREACHED, Why, members, offsets};
use crate::client::partitions::{checked, text};
use crate::client::{ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Facts, Gap, Group, GroupProtocol};

/// Groups of a thousand partitions then give a response of about 10 MB.
const GROUPS_PER_REQUEST: usize = 500;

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
            "share" => GroupProtocol::Share,
            "streams" => GroupProtocol::Streams,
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
    groups.sort_by_key(|group| group.protocol);
    let alike = groups.chunk_by_mut(|a, b| a.protocol == b.protocol);
    for batch in alike.flat_map(|alike| alike.chunks_mut(GROUPS_PER_REQUEST)) {
        let ids: Vec<GroupId> = batch.iter().map(|group| GroupId(text(&group.id))).collect();
        let protocol = batch[0].protocol;
        let described = members::describe(connection, protocol, ids.clone()).await;
        fill(batch, described, Gap::GroupMembers, gaps, |group, found| {
            if found.has_unreadable_assignment {
                gaps.note(Gap::GroupMembers, "a member's assignment cannot be read", [&group.id]);
            }
            (group.state, group.members) = (found.state, found.members);
        });
        if protocol == GroupProtocol::Share {
            fill(batch, offsets::of_share_groups(connection, ids).await, Gap::GroupOffsets, gaps, |group, found| {
                for (id, start, backlog) in found {
                    match backlog {
                        Some(backlog) => {
                            group.offsets.insert(id.clone(), start);
                            group.backlog.insert(id, backlog);
                        }
                        None => gaps.note(Gap::GroupOffsets, "the broker does not report its lag", [&group.id]),
                    }
                }
            });
        } else {
            let committed = offsets::committed(connection, ids).await;
            fill(batch, committed, Gap::GroupOffsets, gaps, |group, found| group.offsets = found);
        }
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
        match answers.remove(&group.id) {
            Some(Ok(found)) => set(group, found),
            // Deleted since it was listed, or it only stores offsets.
            Some(Err(ResponseError::GroupIdNotFound)) => {}
            Some(Err(error)) => gaps.note(gap, error, [&group.id]),
            None => gaps.note(gap, LEFT_OUT, [&group.id]),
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
    if missing.is_empty() {
        return;
    }
    if links.iter().any(|link| link.leaderless) {
        gaps.note_unnamed(
            Gap::GroupList,
            "One broker of this leaderless cluster listed the groups, and may not know all.",
        );
    } else {
        let unreached =
            facts.topology.brokers.keys().filter(|&&node| !links.iter().any(|link| link.node == Some(node)));
        gaps.note(Gap::GroupList, UNREACHED, unreached);
    }

    // Any broker checks the ACL, whether or not it is the coordinator.
    let ids = missing.iter().map(|id| GroupId(text(id))).collect();
    let answers = async {
        let connection = &mut links.first_mut().ok_or(NO_LINK)?.connection;
        Ok::<_, Why>(members::describe(connection, GroupProtocol::Classic, ids).await?)
    };
    let answers = match answers.await {
        Ok(answers) => answers,
        Err(why) if examination.groups.is_empty() => {
            let sentence = format!("Whether ACLs hide groups is not known: {}.", why.explain(Gap::GroupList));
            return gaps.note_unnamed(Gap::GroupList, &sentence);
        }
        Err(why) => return gaps.note(Gap::Group, why, missing),
    };
    for id in missing {
        match (id, answers.get(id)) {
            (NO_SUCH_NAME, Some(Err(ResponseError::GroupAuthorizationFailed))) => gaps.note_unnamed(
                Gap::GroupList,
                "Groups on which this user lacks the ACL Describe may be hidden, and were not examined.",
            ),
            (_, Some(&Err(error @ ResponseError::GroupAuthorizationFailed))) => gaps.note(Gap::Group, error, [id]),
            _ if id == NO_SUCH_NAME || gaps.names(Gap::Group, id) => {}
            _ if gaps.has(Gap::GroupList) => gaps.note(Gap::Group, "not every coordinator listed its groups", [id]),
            _ => facts.unknown_groups.push(id.to_owned()),
        }
    }
}
