//! Which topics there are, and their settings.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::{ApiKey, DescribeConfigsRequest};

use super::{Gaps, LEFT_OUT, Link, NO_LINK, NO_SUCH_NAME, UNREACHED, Why};
use crate::addr::NodeId;
use crate::client::partitions::{Topology, checked, text};
use crate::client::{ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Facts, Gap, OFFSETS_TOPIC, TopicConfig};

const TOPIC: i8 = 2;
const BROKER: i8 = 4;

/// Keeps each request well within its deadline.
const TOPICS_PER_REQUEST: usize = 500;

const TOPIC_KEYS: [&str; 5] =
    ["cleanup.policy", "retention.ms", "retention.bytes", "min.insync.replicas", "unclean.leader.election.enable"];

/// Tells a topic that does not exist from one that this user may not see.
pub async fn find_topics(links: &mut [Link], examination: &Examination, facts: &mut Facts, gaps: &Gaps) {
    let mut names: Vec<&str> = examination.topics.iter().map(String::as_str).collect();
    if names.is_empty() {
        // Also under --group: brokers leave a group's offsets in hidden topics out.
        names.push(NO_SUCH_NAME);
    }
    names.retain(|&name| !facts.topology.topics.contains_key(name));
    // Where there is none, older brokers create it for whoever asks.
    let unasked = names.extract_if(.., |name| *name == OFFSETS_TOPIC);
    gaps.note(Gap::Topic, "it is not listed, and asking for it may create it", unasked);
    let named = async {
        match links.first_mut() {
            _ if names.is_empty() => Ok(Topology::default()),
            Some(link) => Ok(link.connection.topology(Some(&names)).await?),
            None => Err(Why::from(NO_LINK)),
        }
    };
    match named.await {
        Ok(named) => facts.topology.topics.extend(named.topics),
        Err(why) if examination.topics.is_empty() => {
            let sentence = format!("Whether ACLs hide topics is not known: {}.", why.explain(Gap::TopicList));
            gaps.note_unnamed(Gap::TopicList, &sentence);
        }
        Err(why) => gaps.note(Gap::Topic, why, names),
    }
    let made_up = facts.topology.topics.remove(NO_SUCH_NAME);
    if made_up.is_some_and(|topic| topic.error == Some(ResponseError::TopicAuthorizationFailed)) {
        let sentence = "Topics on which this user lacks the ACL Describe are hidden, and were not examined.";
        gaps.note_unnamed(Gap::TopicList, sentence);
    }
    let is_wanted = |name| examination.topics.is_empty() || examination.topics.contains(name);
    for (name, topic) in facts.topology.topics.iter().filter(|(name, _)| is_wanted(*name)) {
        match topic.error {
            None | Some(ResponseError::UnknownTopicOrPartition | ResponseError::InvalidTopicException) => {}
            Some(error) => gaps.note(Gap::Topic, error, [name]),
        }
    }
}

pub async fn read(links: &mut [Link], facts: &mut Facts, gaps: &Gaps) {
    let names: Vec<&str> = facts.topics.iter().map(String::as_str).collect();
    gaps.note(Gap::TopicSettings, NO_LINK, names.iter().filter(|_| links.is_empty()));
    let shares = names.chunks(names.len().div_ceil(links.len().max(1)).max(1));
    let configs = join_all(links.iter_mut().zip(shares).map(|(link, share)| of_topics(link, share, gaps))).await;
    facts.configs = configs.into_iter().flatten().collect();
    // No setting says so. This API is newer than the change, and Kafka 2.8 has neither.
    facts.caps_min_in_sync = links.iter().any(|link| link.connection.offers(ApiKey::DescribeTopicPartitions));

    let has_groups =
        facts.topology.topics.contains_key(OFFSETS_TOPIC) || links.iter().any(|link| !link.groups.is_empty());
    if has_groups {
        return;
    }
    let brokers = &facts.topology.brokers;
    match links.iter_mut().find_map(|link| Some((link.node?, &mut link.connection))) {
        Some((node, connection)) => match offsets_replicas(connection, node, brokers.len()).await {
            Ok(replicas) => facts.offsets_replicas = replicas,
            Err(why) => gaps.note(Gap::BrokerSettings, why, [node]),
        },
        None => gaps.note(Gap::BrokerSettings, UNREACHED, brokers.keys()),
    }
}

async fn of_topics(link: &mut Link, names: &[&str], gaps: &Gaps) -> Vec<(String, TopicConfig)> {
    let mut configs = Vec::new();
    for names in names.chunks(TOPICS_PER_REQUEST) {
        match describe(&mut link.connection, TOPIC, names, &TOPIC_KEYS).await {
            Ok(results) => {
                let mut unanswered: BTreeSet<&str> = names.iter().copied().collect();
                for result in results.iter().filter(|result| unanswered.remove(result.resource_name.as_str())) {
                    match checked(result.error_code) {
                        Ok(()) => configs.push((result.resource_name.to_string(), topic_config(result, gaps))),
                        Err(error) => gaps.note(Gap::TopicSettings, error, [&result.resource_name]),
                    }
                }
                gaps.note(Gap::TopicSettings, LEFT_OUT, unanswered);
            }
            Err(error) => gaps.note(Gap::TopicSettings, error, names),
        }
    }
    configs
}

/// Brokers other than Apache Kafka report only some settings.
fn topic_config(result: &DescribeConfigsResult, gaps: &Gaps) -> TopicConfig {
    fn setting<T: FromStr>(result: &DescribeConfigsResult, key: &str, gap: Gap, gaps: &Gaps) -> Option<T> {
        let parsed = value(result, key).and_then(|text| text.to_lowercase().parse().ok());
        if parsed.is_none() {
            gaps.note(gap, format!("the broker does not report {key}").as_str(), [&result.resource_name]);
        }
        parsed
    }
    let deletes = value(result, "cleanup.policy").is_none_or(|policy| policy.contains("delete"));
    // -1 is no limit.
    let limit = |key| u64::try_from(deletes.then(|| setting::<i64>(result, key, Gap::Retention, gaps))??).ok();
    TopicConfig {
        retention: limit("retention.ms").map(Duration::from_millis),
        retention_bytes: limit("retention.bytes"),
        min_in_sync: setting(result, "min.insync.replicas", Gap::MinInSync, gaps),
        unclean_election: setting(result, "unclean.leader.election.enable", Gap::UncleanElection, gaps) == Some(true),
    }
}

/// `None` if the offsets topic turns out to exist.
async fn offsets_replicas(connection: &mut Connection, node: NodeId, brokers: usize) -> Result<Option<usize>, Why> {
    let key = "offsets.topic.replication.factor";
    let result = of_broker(connection, node, key).await?;
    checked(result.error_code)?;
    let replicas = value(&result, key).and_then(|count| count.parse().ok());
    let replicas = replicas.ok_or(Why::Failed(format!("the broker does not report {key}")))?;
    if replicas <= brokers {
        return Ok(Some(replicas));
    }
    // An ACL may have kept the topic out of the list.
    let topic = describe(connection, TOPIC, &[OFFSETS_TOPIC], &TOPIC_KEYS).await?.pop().ok_or(LEFT_OUT)?;
    match checked(topic.error_code) {
        Ok(()) => Ok(None),
        Err(ResponseError::UnknownTopicOrPartition) => Ok(Some(replicas)),
        Err(error) => Err(error.into()),
    }
}

pub async fn of_broker(connection: &mut Connection, node: NodeId, key: &str) -> Result<DescribeConfigsResult, Why> {
    let mut results = describe(connection, BROKER, &[&node.to_string()], &[key]).await?;
    Ok(results.pop().ok_or(LEFT_OUT)?)
}

async fn describe(
    connection: &mut Connection,
    kind: i8,
    names: &[&str],
    keys: &[&str],
) -> Result<Vec<DescribeConfigsResult>, ClientError> {
    let keys: Vec<_> = keys.iter().map(|key| text(key)).collect();
    let resource = DescribeConfigsResource::default().with_resource_type(kind).with_configuration_keys(Some(keys));
    let resources = names.iter().map(|name| resource.clone().with_resource_name(text(name)));
    Ok(connection.call(&DescribeConfigsRequest::default().with_resources(resources.collect())).await?.results)
}

pub fn value<'a>(result: &'a DescribeConfigsResult, key: &str) -> Option<&'a str> {
    result.configs.iter().find(|config| config.name.as_str() == key)?.value.as_deref()
}
