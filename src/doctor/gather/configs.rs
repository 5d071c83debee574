//! Which topics there are, and their settings.

use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;

use super::{Gaps, Link, NO_SUCH_NAME, Why};
use crate::addr::NodeId;
use crate::client::partitions::{checked, text};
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
pub async fn find_topics(link: &mut Link, examination: &Examination, facts: &mut Facts, gaps: &Gaps) {
    let mut names: Vec<&str> = examination.topics.iter().map(String::as_str).collect();
    if names.is_empty() && examination.groups.is_empty() {
        names.push(NO_SUCH_NAME);
    }
    // Where there is none, older brokers create it for whoever asks, so it is not asked for by name.
    names.retain(|&name| !facts.topology.topics.contains_key(name) && name != OFFSETS_TOPIC);
    if names.is_empty() {
        return;
    }
    let named = match link.connection.topology(Some(&names)).await {
        Ok(named) => named,
        Err(error) => return gaps.note(Gap::TopicList, error, &examination.topics),
    };
    for (name, topic) in named.topics {
        match topic.error {
            Some(ResponseError::TopicAuthorizationFailed) if name == NO_SUCH_NAME => gaps.note_unnamed(
                Gap::TopicList,
                "Topics on which this user lacks the ACL Describe are hidden, and were not examined.",
            ),
            Some(error @ ResponseError::TopicAuthorizationFailed) => gaps.note(Gap::TopicList, error, [name]),
            _ if name == NO_SUCH_NAME => {}
            _ => drop(facts.topology.topics.insert(name, topic)),
        }
    }
}

pub async fn read(links: &mut [Link], facts: &mut Facts, gaps: &Gaps) {
    let names: Vec<&str> = facts.topics.iter().map(String::as_str).collect();
    let shares = names.chunks(names.len().div_ceil(links.len()).max(1));
    let configs = join_all(links.iter_mut().zip(shares).map(|(link, share)| of_topics(link, share, gaps))).await;
    facts.configs = configs.into_iter().flatten().collect();

    let has_groups =
        facts.topology.topics.contains_key(OFFSETS_TOPIC) || links.iter().any(|link| !link.groups.is_empty());
    let known = links.iter_mut().find_map(|link| Some((link.node?, &mut link.connection)));
    if let Some((node, connection)) = known.filter(|_| !has_groups) {
        match offsets_replicas(connection, node).await {
            Ok(replicas) => facts.offsets_replicas = replicas,
            Err(why) => gaps.note(Gap::BrokerSettings, why, [node]),
        }
    }
}

async fn of_topics(link: &mut Link, names: &[&str], gaps: &Gaps) -> Vec<(String, TopicConfig)> {
    let mut configs = Vec::new();
    for names in names.chunks(TOPICS_PER_REQUEST) {
        match describe(&mut link.connection, TOPIC, names, &TOPIC_KEYS).await {
            Ok(results) => {
                for result in results {
                    match checked(result.error_code) {
                        Ok(()) => configs.push((result.resource_name.to_string(), topic_config(&result))),
                        Err(error) => gaps.note(Gap::TopicSettings, error, [&result.resource_name]),
                    }
                }
            }
            Err(error) => gaps.note(Gap::TopicSettings, error, names),
        }
    }
    configs
}

fn topic_config(result: &DescribeConfigsResult) -> TopicConfig {
    let deletes = value(result, "cleanup.policy").is_none_or(|policy| policy.contains("delete"));
    // -1 is no limit, and does not parse.
    let limit = |key| value(result, key).filter(|_| deletes)?.parse::<u64>().ok();
    TopicConfig {
        retention: limit("retention.ms").map(Duration::from_millis),
        retention_bytes: limit("retention.bytes"),
        min_in_sync: value(result, "min.insync.replicas").and_then(|count| count.parse().ok()),
        unclean_election: value(result, "unclean.leader.election.enable") == Some("true"),
    }
}

async fn offsets_replicas(connection: &mut Connection, node: NodeId) -> Result<Option<usize>, Why> {
    let key = "offsets.topic.replication.factor";
    let result = of_broker(connection, node, key).await?;
    checked(result.error_code)?;
    Ok(value(&result, key).and_then(|count| count.parse().ok()))
}

pub async fn of_broker(connection: &mut Connection, node: NodeId, key: &str) -> Result<DescribeConfigsResult, Why> {
    let mut results = describe(connection, BROKER, &[&node.to_string()], &[key]).await?;
    Ok(results.pop().ok_or("the broker's answer was empty")?)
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

fn value<'a>(result: &'a DescribeConfigsResult, key: &str) -> Option<&'a str> {
    result.configs.iter().find(|config| config.name.as_str() == key)?.value.as_deref()
}
