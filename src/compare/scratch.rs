//! The one topic and the one group that a comparison uses, from their creation to their removal.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::{CreateTopicsRequest, DeleteGroupsRequest, DeleteTopicsRequest, GroupId, TopicName};
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use super::direct::Direct;
use super::{Arrangement, CompareError, Failure, PREFIX, requests};
use crate::addr::NodeId;
use crate::client::partitions::{EARLIEST, Isolation, OffsetQuery, Topology, checked, text};

/// Each arrangement has two sets of partitions, so that offsets alone tell whose records were stored.
const SETS: usize = 2 * Arrangement::VARIANTS.len();

/// A set has a partition for each broker, up to this many. More would show nothing new.
const LARGEST_SET: usize = 6;

/// For the controller, and for a cluster that has to create `__consumer_offsets` first.
pub const SETUP_TIMEOUT: Duration = Duration::from_secs(30);

const LAST_DELETE_TOPICS_BY_NAME: i16 = 5;

pub struct Scratch {
    /// Of both the topic and the group.
    pub name: String,
    brokers: usize,
    leaders: BTreeMap<i32, NodeId>,
    topic_may_exist: bool,
    group_may_exist: bool,
}

/// The partitions of one arrangement.
#[derive(Default)]
pub struct PartitionSets {
    pub acks_all: Vec<i32>,
    pub acks_0: Vec<i32>,
}

#[derive(Debug)]
pub enum Leftover {
    Topic(String, Failure),
    Group(String, Failure),
}

impl Scratch {
    pub fn new(brokers: usize) -> Self {
        let name = format!("{PREFIX}{:012x}", fastrand::u64(..1 << 48));
        Self { name, brokers, leaders: BTreeMap::new(), topic_may_exist: false, group_may_exist: false }
    }

    pub async fn create(&mut self, direct: &mut Direct) -> Result<(), CompareError> {
        let failed = |cause| CompareError::Step { action: "create a topic", cause };
        let topic = CreatableTopic::default()
            .with_name(TopicName(text(&self.name)))
            .with_num_partitions((SETS * self.brokers.min(LARGEST_SET)) as i32)
            .with_replication_factor(self.brokers.min(3) as i16);
        let request =
            CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(SETUP_TIMEOUT.as_millis() as i32);
        let controller = direct.controller().await.map_err(failed)?;
        let created = direct.ask(controller, async |broker| {
            broker.set_timeout(SETUP_TIMEOUT);
            let result = broker.call(&request).await?.topics.pop().ok_or(ResponseError::UnknownServerError)?;
            checked(result.error_code).map_err(|error| match result.error_message {
                Some(message) => Failure::Explained { error, message: message.to_string() },
                None => Failure::Refused(error),
            })
        });
        let created = created.await;
        // After a refusal, a topic of this name is somebody else's. After no answer, it may be ours.
        self.topic_may_exist =
            matches!(created.as_ref().err().and_then(Failure::code), None | Some(ResponseError::RequestTimedOut));
        created.map_err(failed)
    }

    /// Waits until every broker knows the topic, and its leaders and the coordinator serve. Any later error is then
    /// caused by the arrangement.
    pub async fn await_ready(&mut self, direct: &mut Direct) -> Result<Topology, CompareError> {
        let failed = |action| move |cause| CompareError::Step { action, cause };
        let name = self.name.as_str();
        let mut topology = Topology::default();
        for node in direct.cluster.brokers.keys().copied().collect::<Vec<_>>() {
            let serves = retry(async || {
                direct
                    .ask(node, async |broker| {
                        let topology = broker.topology(Some(&[name])).await?;
                        topology.topics.values().try_for_each(|topic| topic.error.map_or(Ok(()), Err))?;
                        topology
                            .partitions()
                            .try_for_each(|(_, each)| each.leader.map(drop).ok_or(ResponseError::LeaderNotAvailable))?;
                        let led = topology.led_by(node).map(|(topic, partition)| OffsetQuery {
                            topic,
                            partition,
                            timestamp: EARLIEST,
                        });
                        let answers = broker.list_offsets(&led.collect::<Vec<_>>(), Isolation::ReadUncommitted).await?;
                        answers.into_iter().try_for_each(|answer| answer.map(drop))?;
                        Ok(topology)
                    })
                    .await
            });
            topology = serves.await.map_err(failed("reach the topic's leaders"))?;
        }
        let coordinates = retry(async || {
            let coordinator = coordinator(direct, name).await?;
            direct.ask(coordinator, async |broker| requests::fetch_offsets(broker, name).await).await
        });
        coordinates.await.map_err(failed("reach the group's coordinator"))?;
        self.group_may_exist = true;
        self.leaders = topology.partitions().filter_map(|(_, each)| Some((each.index, each.leader?))).collect();
        Ok(topology)
    }

    /// Each set gets as many different leaders as there can be.
    pub fn partition_sets(&self) -> [PartitionSets; SETS / 2] {
        let mut partitions: Vec<(NodeId, i32)> = self.leaders.iter().map(|(&index, &leader)| (leader, index)).collect();
        partitions.sort();
        let set = |first| partitions.iter().skip(first).step_by(SETS).map(|&(_, index)| index).collect();
        std::array::from_fn(|place| PartitionSets { acks_all: set(2 * place), acks_0: set(2 * place + 1) })
    }

    /// Writes one more record to each partition, whose offset is the count. The end offset that brokers report would
    /// leave out acks=0 records that followers have yet to copy.
    pub async fn count_stored(
        &self,
        direct: &mut Direct,
        partition_sets: &PartitionSets,
    ) -> Result<BTreeMap<i32, i64>, CompareError> {
        let mut stored = BTreeMap::new();
        for (&index, &leader) in self
            .leaders
            .iter()
            .filter(|(index, _)| partition_sets.acks_all.contains(index) || partition_sets.acks_0.contains(index))
        {
            let offset = direct.ask(leader, async |broker| requests::produce(broker, &self.name, index, 1).await).await;
            stored.insert(
                index,
                offset.map_err(|cause| CompareError::Step { action: "write to the topic directly", cause })?,
            );
        }
        Ok(stored)
    }

    /// The topic goes first, so that a commit which is still on its way cannot bring the group back.
    pub async fn remove(self, direct: &mut Direct) -> Vec<Leftover> {
        let mut leftovers = Vec::new();
        if self.topic_may_exist
            && let Err(cause) = retry(async || self.delete_topic(direct).await).await
        {
            leftovers.push(Leftover::Topic(self.name.clone(), cause));
        }
        if self.group_may_exist
            && let Err(cause) = retry(async || self.delete_group(direct).await).await
        {
            leftovers.push(Leftover::Group(self.name, cause));
        }
        leftovers
    }

    async fn delete_topic(&self, direct: &mut Direct) -> Result<(), Failure> {
        let names = vec![TopicName(text(&self.name))];
        let request =
            DeleteTopicsRequest::default().with_topic_names(names).with_timeout_ms(SETUP_TIMEOUT.as_millis() as i32);
        let controller = direct.controller().await?;
        let response = direct.ask(controller, async |broker| {
            broker.set_timeout(SETUP_TIMEOUT);
            Ok(broker.call_up_to(LAST_DELETE_TOPICS_BY_NAME, &request).await?)
        });
        gone(response.await?.responses.iter().map(|each| each.error_code), ResponseError::UnknownTopicOrPartition)
    }

    async fn delete_group(&self, direct: &mut Direct) -> Result<(), Failure> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![GroupId(text(&self.name))]);
        let coordinator = coordinator(direct, &self.name).await?;
        let response = direct.ask(coordinator, async |broker| Ok(broker.call(&request).await?)).await?;
        gone(response.results.iter().map(|each| each.error_code), ResponseError::GroupIdNotFound)
    }
}

fn gone(codes: impl Iterator<Item = i16>, not_found: ResponseError) -> Result<(), Failure> {
    Ok(codes.filter(|&code| code != not_found.code()).try_for_each(checked)?)
}

async fn coordinator(direct: &mut Direct, group: &str) -> Result<NodeId, Failure> {
    let any = direct.controller().await?;
    Ok(direct.ask(any, async |broker| requests::find_coordinator(broker, group).await).await?.0)
}

/// Tries again while the error is retriable.
async fn retry<T>(mut attempt: impl AsyncFnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let deadline = Instant::now() + SETUP_TIMEOUT;
    loop {
        match attempt().await {
            Err(failure) if failure.code().is_none_or(|error| error.is_retriable()) && Instant::now() < deadline => {
                sleep(Duration::from_millis(100)).await;
            }
            outcome => return outcome,
        }
    }
}
