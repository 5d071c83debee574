//! Which broker answers on a connection. No request asks that, so three others are tried in turn. ListOffsets needs a
//! partition that the broker leads, DescribeConfigs needs an ACL, and the check in ApiVersions needs Kafka 4.4.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;

use super::{Why, configs};
use crate::addr::NodeId;
use crate::client::partitions::{Topology, checked};
use crate::client::{BrokerIdentity, Connection};
use crate::doctor::facts::Identity;

/// `expected` is the one broker that advertises the address. Fails with what kept the broker's settings from telling.
pub async fn identify(
    connection: &mut Connection,
    topology: &Topology,
    expected: Option<NodeId>,
) -> Result<Identity, Why> {
    let answers = connection.ask_witnesses(&topology.witnesses()).await.unwrap_or_default();
    let led: BTreeSet<NodeId> = answers.iter().filter_map(|(leader, answer)| answer.ok().and(*leader)).collect();
    if let Some(&node) = led.first() {
        return Ok(if led.len() > 1 { Identity::Any } else { Identity::Is(node) });
    }
    let why = match by_settings(connection, expected.unwrap_or(NodeId(0))).await {
        Ok(node) => return Ok(Identity::Is(node)),
        Err(why) => why,
    };
    let Some(expected) = expected else { return Err(why) };
    if let Some(cluster_id) = &topology.cluster_id {
        match connection.check_identity(cluster_id, expected).await {
            Ok(BrokerIdentity::Right) => return Ok(Identity::Is(expected)),
            Ok(BrokerIdentity::Wrong) => return Ok(Identity::Another),
            Ok(BrokerIdentity::Unchecked) | Err(_) => {}
        }
    }
    let mut own = answers.iter().filter(|(leader, _)| *leader == Some(expected)).peekable();
    let disowns = own.peek().is_some() && own.all(|(_, answer)| *answer == Err(ResponseError::NotLeaderOrFollower));
    if disowns { Ok(Identity::Another) } else { Err(why) }
}

/// Apache Kafka describes only itself. Other brokers answer for any id, so an answer counts only if it has one.
async fn by_settings(connection: &mut Connection, guess: NodeId) -> Result<NodeId, Why> {
    let result = configs::of_broker(connection, guess, "broker.id").await?;
    let id = match checked(result.error_code) {
        // An id that ZooKeeper gave out shows as -1.
        Ok(()) => configs::value(&result, "broker.id")
            .and_then(|id| id.parse().ok())
            .map(|id| if id < 0 { guess } else { NodeId(id) }),
        Err(ResponseError::InvalidRequest) => result.error_message.as_deref().and_then(own_id_in),
        Err(error) => return Err(error.into()),
    };
    Ok(id.ok_or("its answer to DescribeConfigs names no id")?)
}

fn own_id_in(refusal: &str) -> Option<NodeId> {
    let (_, rest) = refusal.split_once("broker id, expected ")?;
    rest.split([' ', ',']).next()?.parse().ok().map(NodeId)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// tests/kafka/diagnosis/test_each_version.py holds real brokers to these words.
    #[test]
    fn a_refusal_to_describe_another_broker_names_the_one_that_refuses() {
        assert_eq!(own_id_in("Unexpected broker id, expected 2 or empty string, but received 1"), Some(NodeId(2)));
        assert_eq!(own_id_in("Broker id must be an integer, but it is: x"), None);
    }
}
