//! Connections that bypass the proxy: for setting up, counting what was stored, and cleaning up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::{select_ok, try_join_all};
use kafka_protocol::ResponseError;

use super::{CompareError, Failure};
use crate::addr::{NodeId, RealAddr};
use crate::client::partitions::Topology;
use crate::client::{Authenticator, Connection};
use crate::config::Upstream;
use crate::net::dial::Dialer;

pub const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Direct {
    /// Has no topics.
    pub cluster: Topology,
    pub authenticator: Option<Authenticator>,
    dialer: Dialer,
    connections: BTreeMap<NodeId, Connection>,
}

impl Direct {
    /// Reaches every broker before anything is created.
    pub async fn connect(seeds: &[RealAddr], upstream: &Upstream) -> Result<Self, CompareError> {
        let mut direct = Self {
            cluster: Topology::default(),
            authenticator: upstream.sasl.as_ref().map(|login| Authenticator::new(&login.credentials)),
            dialer: Dialer::new(upstream, DEAD_PEER_TIMEOUT)?,
            connections: BTreeMap::new(),
        };
        let asks = seeds.iter().map(|seed| Box::pin(async { Ok(direct.open(seed).await?.topology(Some(&[])).await?) }));
        let cluster = select_ok(asks).await.map(|(cluster, _)| cluster).map_err(CompareError::NoSeed)?;
        direct.cluster = cluster;
        if direct.cluster.brokers.len() < 2 {
            return Ok(direct);
        }
        let mut seen = BTreeSet::new();
        if let Some(shared) = direct.cluster.brokers.values().find(|addr| !seen.insert(*addr)) {
            return Err(CompareError::SharedAddress(shared.clone()));
        }
        let opens = direct.cluster.brokers.iter().map(async |(&node, addr)| match direct.open(addr).await {
            Ok(connection) => Ok((node, connection)),
            Err(cause) => Err(CompareError::Unreachable { node, addr: addr.clone(), cause }),
        });
        direct.connections = try_join_all(opens).await?.into_iter().collect();
        Ok(direct)
    }

    /// A connection that fails, or whose request is cancelled, is not used again.
    pub async fn ask<T>(
        &mut self,
        node: NodeId,
        request: impl AsyncFnOnce(&mut Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut connection = match self.connections.remove(&node) {
            Some(connection) => connection,
            None => self.open(self.cluster.brokers.get(&node).ok_or(ResponseError::BrokerNotAvailable)?).await?,
        };
        let answer = request(&mut connection).await;
        if !matches!(answer, Err(Failure::Client(_))) {
            self.connections.insert(node, connection);
        }
        answer
    }

    /// Where topics are created and deleted, as the first broker to answer sees it.
    pub async fn controller(&mut self) -> Result<NodeId, Failure> {
        let mut last = Err(ResponseError::BrokerNotAvailable.into());
        for node in self.cluster.brokers.keys().copied().collect::<Vec<_>>() {
            last =
                self.ask(node, async |broker| Ok(broker.topology(Some(&[])).await?.controller.unwrap_or(node))).await;
            if last.is_ok() {
                break;
            }
        }
        last
    }

    async fn open(&self, addr: &RealAddr) -> Result<Connection, Failure> {
        Ok(Connection::open(self.dialer.dial(addr).await?, addr, self.authenticator.as_ref()).await?)
    }
}
