//! Independent clients that do what real ones do.
//!
//! Each asks the bootstrap address for Metadata, and dials leaders and the coordinator where that says. It keeps a
//! connection for as long as that is open, also when the broker there refuses its requests: fresh Metadata names the
//! same address, so it has no reason to dial again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::records::RecordBatchDecoder;
use tokio::time::{Instant, sleep};

use super::direct::DEAD_PEER_TIMEOUT;
use super::scratch::PartitionSets;
use super::{CompareError, Failure, Landing, Records, requests};
use crate::addr::{NodeId, RealAddr};
use crate::client::partitions::Topology;
use crate::client::{Authenticator, Connection};
use crate::config::Upstream;
use crate::net::dial::Dialer;

/// For each setting of acks. One client may reach the right brokers by chance, but not this many.
pub const PRODUCERS: usize = 10;

/// What each producer sends to each partition. Every refused acks=0 batch costs a new connection, so they are few.
const BATCHES: i64 = 2;
const RECORDS_PER_BATCH: i64 = 5;

/// The clients' default `retry.backoff.ms`. They give up after two minutes and not one second, with the same result.
const BACKOFF: Duration = Duration::from_millis(100);
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);

pub struct Workload<'a> {
    dialer: Dialer,
    bootstrap: RealAddr,
    login: Option<Authenticator>,
    /// Of both the topic and the group.
    name: &'a str,
    /// The cluster's own Metadata. It serves only to learn which broker a connection reached.
    topology: &'a Topology,
    errors: RefCell<BTreeMap<String, u64>>,
    landings: RefCell<BTreeMap<(NodeId, Option<NodeId>), u64>>,
}

impl<'a> Workload<'a> {
    pub fn new(
        bootstrap: RealAddr,
        login: Option<Authenticator>,
        name: &'a str,
        topology: &'a Topology,
    ) -> Result<Self, CompareError> {
        let dialer = Dialer::new(&Upstream::default(), DEAD_PEER_TIMEOUT)?;
        Ok(Self { dialer, bootstrap, login, name, topology, errors: RefCell::default(), landings: RefCell::default() })
    }

    /// Returns what the acks=all and the acks=0 producers count as sent and acknowledged.
    pub async fn write(&self, partition_sets: &PartitionSets) -> (Records, Records) {
        tokio::join!(
            self.producers(&partition_sets.acks_all, Client::send_acknowledged),
            self.producers(&partition_sets.acks_0, Client::send_unacknowledged)
        )
    }

    /// One member of the group for each partition, which holds `stored` records. Returns how many they read.
    pub async fn read(&self, stored: &BTreeMap<i32, i64>) -> i64 {
        let members = stored.iter().map(|(&partition, &end)| self.member(partition, end));
        join_all(members).await.into_iter().flatten().sum()
    }

    pub fn into_log(self) -> (BTreeMap<String, u64>, Vec<Landing>) {
        let landings = self.landings.into_inner().into_iter();
        (
            self.errors.into_inner(),
            landings.map(|((meant, reached), connections)| Landing { meant, reached, connections }).collect(),
        )
    }

    async fn producers<'w>(&'w self, partitions: &[i32], send: impl AsyncFn(Client<'w>, i32) -> i64) -> Records {
        let producer = async || {
            let map = self.start(async |bootstrap| Ok(bootstrap.topology(Some(&[self.name])).await?)).await?;
            let sends = partitions
                .iter()
                .filter_map(|&partition| Some(send(self.client_of_leader(&map, partition)?, partition)));
            Some(join_all(sends).await.into_iter().sum::<i64>())
        };
        let acknowledged = join_all((0..PRODUCERS).map(|_| producer())).await.into_iter().flatten().sum();
        Records { sent: (PRODUCERS * partitions.len()) as i64 * BATCHES * RECORDS_PER_BATCH, acknowledged, stored: 0 }
    }

    async fn member(&self, partition: i32, end: i64) -> Option<i64> {
        let found = self.start(async |bootstrap| {
            Ok((bootstrap.topology(Some(&[self.name])).await?, requests::find_coordinator(bootstrap, self.name).await?))
        });
        let (map, (node, addr)) = found.await?;
        let mut coordinator = Client { workload: self, node: Some(node), addr, connection: None };
        coordinator.retry(async |broker| requests::fetch_offsets(broker, self.name).await).await?;

        let mut leader = self.client_of_leader(&map, partition)?;
        let (mut position, mut read) = (0, 0);
        while position < end {
            let mut records = leader
                .retry(async |broker| Ok(broker.fetch(self.name, partition, position, Duration::ZERO).await??))
                .await?;
            let batches = RecordBatchDecoder::decode_batch_info(&mut records).unwrap_or_default();
            let batches: Vec<_> = batches.iter().filter(|batch| (position..end).contains(&batch.min_offset)).collect();
            let Some(last) = batches.last() else { break };
            read += batches.iter().map(|batch| i64::from(batch.record_count)).sum::<i64>();
            position = last.min_offset + i64::from(last.record_count).max(1);
        }
        coordinator
            .retry(async |broker| requests::commit(broker, self.name, self.name, partition, position).await)
            .await;
        Some(read)
    }

    /// A client's first connection.
    async fn start<T>(&self, ask: impl AsyncFn(&mut Connection) -> Result<T, Failure>) -> Option<T> {
        Client { workload: self, node: None, addr: self.bootstrap.clone(), connection: None }.retry(ask).await
    }

    fn client_of_leader(&self, map: &Topology, partition: i32) -> Option<Client<'_>> {
        let leader = map.partition(self.name, partition).and_then(|partition| partition.leader);
        let client = leader.and_then(|node| {
            Some(Client { workload: self, node: Some(node), addr: map.brokers.get(&node)?.clone(), connection: None })
        });
        if client.is_none() {
            self.note(&ResponseError::LeaderNotAvailable.into());
        }
        client
    }

    fn note(&self, failure: &Failure) {
        *self.errors.borrow_mut().entry(failure.name()).or_default() += 1;
    }
}

/// One client's connection to what it takes for `node`, or to the bootstrap address.
struct Client<'w> {
    workload: &'w Workload<'w>,
    node: Option<NodeId>,
    addr: RealAddr,
    connection: Option<Connection>,
}

impl Client<'_> {
    async fn send_acknowledged(mut self, partition: i32) -> i64 {
        let topic = self.workload.name;
        let mut batches = 0;
        // Batches keep their order, so those behind one that times out do so too.
        while batches < BATCHES
            && self
                .retry(async |broker| requests::produce(broker, topic, partition, RECORDS_PER_BATCH).await)
                .await
                .is_some()
        {
            batches += 1;
        }
        batches * RECORDS_PER_BATCH
    }

    async fn send_unacknowledged(mut self, partition: i32) -> i64 {
        let topic = self.workload.name;
        let mut written = 0;
        for _ in 0..BATCHES {
            if self
                .retry(async |broker| {
                    requests::produce_unacknowledged(broker, topic, partition, RECORDS_PER_BATCH).await
                })
                .await
                .is_some()
            {
                written += RECORDS_PER_BATCH;
            }
            // A broker can refuse acks=0 records only by closing. The client notices, and dials again for the next ones.
            self.once(&async |broker| Ok(broker.topology(Some(&[topic])).await?)).await.ok();
        }
        written
    }

    /// Retries as clients do: after a pause, and only errors that may pass.
    async fn retry<T>(&mut self, request: impl AsyncFn(&mut Connection) -> Result<T, Failure>) -> Option<T> {
        let mut deadline = None;
        loop {
            match self.once(&request).await {
                Ok(answer) => return Some(answer),
                Err(failure) if failure.code().is_some_and(|error| !error.is_retriable()) => return None,
                Err(_) if Instant::now() >= *deadline.get_or_insert(Instant::now() + GIVE_UP_AFTER) => return None,
                Err(_) => sleep(BACKOFF).await,
            }
        }
    }

    async fn once<T>(&mut self, request: &impl AsyncFn(&mut Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let answer = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.dial().await?,
            };
            let answer = request(&mut connection).await;
            self.connection = Some(connection).filter(|_| !matches!(answer, Err(Failure::Client(_))));
            answer
        };
        answer.await.inspect_err(|failure| self.workload.note(failure))
    }

    async fn dial(&self) -> Result<Connection, Failure> {
        let Workload { dialer, login, topology, landings, .. } = self.workload;
        // Clients in one process would otherwise dial in step with a round robin, and all reach the same broker.
        sleep(BACKOFF.mul_f32(fastrand::f32())).await;
        let stream = dialer.dial(&self.addr).await?;
        let mut connection = match login {
            Some(login) => Connection::open(stream, &self.addr, Some(login)).await?,
            None => Connection::adopt(stream).await?,
        };
        if let Some(meant) = self.node {
            let reached = connection.leader_among(&topology.witnesses()).await?;
            *landings.borrow_mut().entry((meant, reached)).or_default() += 1;
        }
        Ok(connection)
    }
}
