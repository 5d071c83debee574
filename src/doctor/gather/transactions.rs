//! Open transactions, as the partitions' leaders and the transaction coordinators see them.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::describe_transactions_response::TransactionState;
use kafka_protocol::messages::{
    DescribeProducersRequest, DescribeTransactionsRequest, ListTransactionsRequest, ProducerId, TopicName,
    TransactionalId,
};

use super::{Gaps, LEFT_OUT, Link, NO_SUCH_NAME, Why};
use crate::client::partitions::{checked, text};
use crate::doctor::facts::{Facts, Gap, OpenTransaction, Owner, PartitionId};

pub async fn read(links: &mut [Link], facts: &Facts, gaps: &Gaps) -> Vec<OpenTransaction> {
    let mut open = open_everywhere(links, facts, gaps).await;
    if open.is_empty() {
        return open;
    }
    let producers: BTreeSet<i64> = open.iter().map(|each| each.producer_id).collect();
    let answers = join_all(links.iter_mut().map(|link| coordinated(link, &producers))).await;
    let heard = answers.iter().filter(|answer| matches!(answer, Ok((_, Visibility::All)))).count();
    let states: Vec<TransactionState> = answers.into_iter().flatten().flat_map(|(states, _)| states).collect();

    // A transaction that ended meanwhile would seem to have lost its coordinator.
    let key = |each: &OpenTransaction| (each.partition.clone(), each.producer_id, each.first_offset);
    let still_open: BTreeSet<_> = open_everywhere(links, facts, gaps).await.iter().map(key).collect();
    open.retain(|each| still_open.contains(&key(each)));
    open.retain_mut(|each| {
        let state = states.iter().find(|state| state.producer_id.0 == each.producer_id);
        if state.is_some_and(|state| state.transaction_state.starts_with("Prepare")) {
            return false;
        }
        each.owner = match state.filter(|state| includes(state, &each.partition)) {
            Some(state) => Owner::Running {
                transactional_id: state.transactional_id.to_string(),
                since: state.transaction_start_time_ms,
                timeout: Duration::from_millis(state.transaction_timeout_ms.try_into().unwrap_or(0)),
            },
            None if state.is_some() || heard >= facts.topology.brokers.len() => Owner::Nobody,
            None => Owner::Unknown,
        };
        true
    });
    open
}

fn includes(state: &TransactionState, (topic, index): &PartitionId) -> bool {
    state.topics.iter().any(|each| each.topic.as_str() == topic && each.partitions.contains(index))
}

async fn open_everywhere(links: &mut [Link], facts: &Facts, gaps: &Gaps) -> Vec<OpenTransaction> {
    join_all(links.iter_mut().map(|link| open_on(link, facts, gaps))).await.into_iter().flatten().collect()
}

async fn open_on(link: &mut Link, facts: &Facts, gaps: &Gaps) -> Vec<OpenTransaction> {
    let is_led =
        |(topic, index): &PartitionId| facts.topology.partition(topic, *index).is_some_and(|each| link.serves(each));
    let held_back = facts.logs.iter().filter(|(id, log)| log.stable_end < log.end && is_led(id));
    let held_back: Vec<&PartitionId> = held_back.map(|(id, _)| id).collect();
    if held_back.is_empty() {
        return Vec::new();
    }
    let topics = held_back.chunk_by(|a, b| a.0 == b.0).map(|ids| {
        TopicRequest::default()
            .with_name(TopicName(text(&ids[0].0)))
            .with_partition_indexes(ids.iter().map(|id| id.1).collect())
    });
    let response = link.connection.call(&DescribeProducersRequest::default().with_topics(topics.collect())).await;
    let response = response.map_err(|error| gaps.note(Gap::Producers, error, held_back.iter().map(|id| &id.0)));
    let Ok(response) = response else { return Vec::new() };
    let (mut open, mut unanswered) = (Vec::new(), BTreeSet::from_iter(held_back));
    for topic in response.topics {
        for partition in &topic.partitions {
            unanswered.remove(&(topic.name.to_string(), partition.partition_index));
            if let Err(error) = checked(partition.error_code) {
                gaps.note(Gap::Producers, error, [topic.name.as_str()]);
            }
            let producers = partition.active_producers.iter().filter(|producer| producer.current_txn_start_offset >= 0);
            open.extend(producers.map(|producer| OpenTransaction {
                partition: (topic.name.to_string(), partition.partition_index),
                producer_id: producer.producer_id.0,
                first_offset: producer.current_txn_start_offset,
                last_write: producer.last_timestamp,
                owner: Owner::Unknown,
            }));
        }
    }
    gaps.note(Gap::Producers, LEFT_OUT, unanswered.iter().map(|id| &id.0));
    open
}

/// How many of a coordinator's transactions this user may describe.
enum Visibility {
    All,
    Some,
}

/// The transactions of `producers` that this broker coordinates.
async fn coordinated(link: &mut Link, producers: &BTreeSet<i64>) -> Result<(Vec<TransactionState>, Visibility), Why> {
    let filter = producers.iter().copied().map(ProducerId).collect();
    let listed = link.connection.call(&ListTransactionsRequest::default().with_producer_id_filters(filter)).await?;
    checked(listed.error_code)?;
    let ids = listed.transaction_states.into_iter().map(|state| state.transactional_id);
    let ids = ids.chain([TransactionalId(text(NO_SUCH_NAME))]).collect();
    let mut states = link
        .connection
        .call(&DescribeTransactionsRequest::default().with_transactional_ids(ids))
        .await?
        .transaction_states;
    let is_hidden = |state: &TransactionState| match checked(state.error_code) {
        Ok(()) => false,
        Err(error) => {
            error == ResponseError::TransactionalIdAuthorizationFailed
                || state.transactional_id.as_str() != NO_SUCH_NAME
        }
    };
    let visibility = if states.iter().any(is_hidden) { Visibility::Some } else { Visibility::All };
    states.retain(|state| state.error_code == 0);
    Ok((states, visibility))
}
