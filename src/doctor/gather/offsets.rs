//! How far groups have read.

use std::collections::BTreeMap;

use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{DescribeShareGroupOffsetsRequest, GroupId, OffsetFetchRequest};

use super::Answers;
use crate::client::partitions::checked;
use crate::client::{ClientError, Connection};
use crate::doctor::facts::PartitionId;

/// OffsetFetch takes several groups from v8, and names topics by id from v10.
const FIRST_BATCHED_OFFSET_FETCH: i16 = 8;
const LAST_OFFSET_FETCH_BY_NAME: i16 = 9;

/// The partitions of a group's answer, which fails if any of them does. The three forms of that answer have the same
/// fields, in types of their own.
macro_rules! partitions {
    ($answer:expr, $name:ident) => {{
        let all = || {
            let topics = $answer.topics.iter();
            topics.flat_map(|topic| topic.partitions.iter().map(move |each| (&topic.$name, each)))
        };
        checked($answer.error_code)
            .and_then(|()| all().try_for_each(|(_, each)| checked(each.error_code)))
            .map(|()| all().map(|(topic, each)| ((topic.to_string(), each.partition_index), each)))
    }};
}

pub async fn committed(
    connection: &mut Connection,
    ids: Vec<GroupId>,
) -> Result<Answers<BTreeMap<PartitionId, i64>>, ClientError> {
    macro_rules! committed {
        ($answer:expr) => {
            partitions!($answer, name).map(|all| {
                all.map(|(id, each)| (id, each.committed_offset)).filter(|&(_, offset)| offset >= 0).collect()
            })
        };
    }
    if connection.version_of::<OffsetFetchRequest>() >= Some(FIRST_BATCHED_OFFSET_FETCH) {
        let groups = ids.into_iter().map(|id| OffsetFetchRequestGroup::default().with_group_id(id).with_topics(None));
        let request = OffsetFetchRequest::default().with_groups(groups.collect());
        let response = connection.call_up_to(LAST_OFFSET_FETCH_BY_NAME, &request).await?;
        return Ok(response.groups.iter().map(|group| (group.group_id.to_string(), committed!(group))).collect());
    }
    let request = |id: &GroupId| OffsetFetchRequest::default().with_group_id(id.clone()).with_topics(None);
    let responses = connection.call_each(&ids.iter().map(request).collect::<Vec<_>>()).await?;
    Ok(ids.iter().zip(&responses).map(|(id, response)| (id.to_string(), committed!(response))).collect())
}

/// The start offset in each partition that has one, and the lag if the broker reports it.
pub async fn of_share_groups(
    connection: &mut Connection,
    ids: Vec<GroupId>,
) -> Result<Answers<Vec<(PartitionId, i64, Option<i64>)>>, ClientError> {
    let groups =
        ids.into_iter().map(|id| DescribeShareGroupOffsetsRequestGroup::default().with_group_id(id).with_topics(None));
    let response = connection.call(&DescribeShareGroupOffsetsRequest::default().with_groups(groups.collect())).await?;
    let groups = response.groups.iter().map(|group| {
        let started = partitions!(group, topic_name).map(|all| {
            let started = all.filter(|(_, each)| each.start_offset >= 0);
            started.map(|(id, each)| (id, each.start_offset, Some(each.lag).filter(|&lag| lag >= 0))).collect()
        });
        (group.group_id.to_string(), started)
    });
    Ok(groups.collect())
}
