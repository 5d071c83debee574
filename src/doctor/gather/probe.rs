//! Connecting to every seed and every advertised address, and learning who answers.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use tokio::sync::{Notify, OnceCell};
use tokio::time::{Instant, sleep};

use super::dial::Connector;
use super::{Gaps, Link, configs, groups};
use crate::addr::{NodeId, RealAddr};
use crate::client::partitions::{Partition, Topology, checked};
use crate::client::{BrokerIdentity, ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Answer, Facts, Failure, Identity, Probe};
use crate::net::dial::Purpose;

/// Connections to each address. A balancer is sometimes right, but not six times running.
const TRIES: usize = 6;

/// Connections in all, to stay within the usual 1,024 descriptors.
const SOCKETS: usize = 600;

/// Each seed's head start on the next, so that the first one listed usually gives the map.
const HEAD_START: Duration = Duration::from_millis(150);

pub async fn probe_all(examination: &Examination, connector: &Connector, gaps: &Gaps) -> (Facts, Vec<Link>) {
    let prober = Prober {
        examination,
        connector,
        gaps,
        map: OnceCell::new(),
        map_decided: Notify::new(),
        linked: RefCell::default(),
    };
    let ((seeds, mut links), (probes, more_links)) = tokio::join!(prober.seeds(), prober.brokers());
    links.extend(more_links);
    if links.iter().any(|link| link.node.is_some()) {
        links.retain(|link| link.node.is_some());
    }
    let (source, topology) = prober.map.into_inner().unzip();
    (Facts { seeds, source, topology: topology.unwrap_or_default(), probes, ..Facts::default() }, links)
}

struct Prober<'a> {
    examination: &'a Examination,
    connector: &'a Connector,
    gaps: &'a Gaps,
    /// With the seed that gave it.
    map: OnceCell<(RealAddr, Topology)>,
    /// There is a map, or there will be none.
    map_decided: Notify,
    linked: RefCell<BTreeSet<Option<NodeId>>>,
}

impl Prober<'_> {
    async fn seeds(&self) -> (Vec<Probe>, Vec<Link>) {
        let seeds = &self.examination.seeds;
        let probes = seeds.iter().zip(0..).map(|(seed, place)| async move {
            sleep(HEAD_START * place.min(3)).await;
            self.probe(seed, seeds.len()).await
        });
        let probes = join_all(probes).await;
        self.map_decided.notify_one();
        split(probes)
    }

    async fn brokers(&self) -> (Vec<Probe>, Vec<Link>) {
        self.map_decided.notified().await;
        let mut seen = BTreeSet::new();
        let addrs = self.map.get().into_iter().flat_map(|(_, topology)| topology.brokers.values());
        let addrs: Vec<&RealAddr> = addrs.filter(|addr| seen.insert(*addr)).collect();
        split(join_all(addrs.iter().map(|addr| self.probe(addr, addrs.len()))).await)
    }

    /// `addr` is one of `among` addresses that are probed at once.
    async fn probe(&self, addr: &RealAddr, among: usize) -> (Probe, Vec<Link>) {
        let dialer = &self.connector.dialer;
        let tries = join_all((0..(SOCKETS / among).clamp(2, TRIES)).map(|_| self.try_once(addr)));
        let (resolved, tries) = tokio::join!(dialer.resolve(addr, None, Purpose::Dial), tries);
        let (mut attempts, mut links) = (Vec::new(), Vec::new());
        for attempt in tries {
            attempts.push(attempt.map(|(answer, connection)| {
                links.extend(self.link(addr, &answer, connection));
                answer
            }));
        }
        join_all(links.iter_mut().map(|link| groups::read_all(link, self.examination, self.gaps))).await;

        let is_vague = |attempt: &Result<Answer, Failure>| {
            matches!(attempt, Err(Failure::Closed | Failure::Silent | Failure::NotKafka(_)))
        };
        if attempts.iter().all(is_vague)
            && let Some(failure) = self.connector.other_protocol(addr).await
        {
            attempts.fill(Err(failure));
        } else if attempts.iter().any(|attempt| matches!(attempt, Err(Failure::SpeaksTls | Failure::Certificate(_)))) {
            // A TLS alert can be lost in the reset that follows it.
            attempts.retain(|attempt| !matches!(attempt, Err(Failure::Closed)));
        }
        if attempts.iter().any(|attempt| matches!(attempt, Err(Failure::LoginFailed(_)))) {
            attempts.retain(|attempt| !matches!(attempt, Err(Failure::LoginHeldBack)));
        }
        let overridden = dialer.target(addr, None) != addr.0;
        (Probe { addr: addr.clone(), resolved: resolved.unwrap_or_default(), overridden, attempts }, links)
    }

    async fn try_once(&self, addr: &RealAddr) -> Result<(Answer, Connection), Failure> {
        let (mut connection, certificate_expires) = self.connector.open(addr).await?;
        let asked = Instant::now();
        let Topology { cluster_id, brokers, .. } = connection.topology(Some(&[])).await?;
        let round_trip = asked.elapsed();
        let first = async { Ok::<_, ClientError>((addr.clone(), connection.topology(None).await?)) };
        let (_, topology) = self.map.get_or_try_init(|| first).await?;
        self.map_decided.notify_one();
        let mut identity = Identity::Unknown;
        if cluster_id == topology.cluster_id {
            // The address has answered. A failure from here on leaves only the name open.
            identity = identify(&mut connection, topology, only_broker_at(topology, addr)).await.unwrap_or(identity);
        }
        Ok((Answer { cluster_id, brokers, identity, round_trip, certificate_expires }, connection))
    }

    /// Keeps the first connection to each broker, whichever address led there.
    fn link(&self, addr: &RealAddr, answer: &Answer, connection: Connection) -> Option<Link> {
        let (_, topology) = self.map.get().filter(|(_, topology)| topology.cluster_id == answer.cluster_id)?;
        let node = match answer.identity {
            Identity::Is(node) => Some(node),
            Identity::Another => return None,
            Identity::Unknown => only_broker_at(topology, addr),
        };
        let is_first = self.linked.borrow_mut().insert(node);
        is_first.then(|| Link { node, connection, groups: Vec::new(), groups_read: Instant::now() })
    }
}

fn split(probes: Vec<(Probe, Vec<Link>)>) -> (Vec<Probe>, Vec<Link>) {
    let (probes, links): (_, Vec<_>) = probes.into_iter().unzip();
    (probes, links.into_iter().flatten().collect())
}

fn only_broker_at(topology: &Topology, addr: &RealAddr) -> Option<NodeId> {
    if let [only] = topology.brokers_at(addr)[..] { Some(only) } else { None }
}

/// No request asks a broker who it is. These three give it away, and each needs something else.
async fn identify(
    connection: &mut Connection,
    topology: &Topology,
    expected: Option<NodeId>,
) -> Result<Identity, ClientError> {
    let witnesses: Vec<(&str, &Partition)> = topology.witnesses();
    if let Some(node) = connection.leader_among(&witnesses).await? {
        return Ok(Identity::Is(node));
    }
    if let Some(node) = by_settings(connection, expected.unwrap_or(NodeId(0))).await {
        return Ok(Identity::Is(node));
    }
    let (Some(expected), Some(cluster_id)) = (expected, &topology.cluster_id) else { return Ok(Identity::Unknown) };
    Ok(match connection.check_identity(cluster_id, expected).await? {
        BrokerIdentity::Right => Identity::Is(expected),
        BrokerIdentity::Wrong => Identity::Another,
        BrokerIdentity::Unchecked => Identity::Unknown,
    })
}

/// A broker describes only itself, and its refusal reads "Unexpected broker id, expected 2 or empty string, but
/// received 1".
async fn by_settings(connection: &mut Connection, guess: NodeId) -> Option<NodeId> {
    let result = configs::of_broker(connection, guess, "broker.id").await.ok()?;
    match checked(result.error_code) {
        Ok(()) => Some(guess),
        Err(ResponseError::InvalidRequest) => {
            let message = result.error_message?;
            message.split_once("expected ")?.1.split([' ', ',']).next()?.parse().ok().map(NodeId)
        }
        Err(_) => None,
    }
}
