//! Connecting to every seed and every advertised address, and learning who answers.
//!
//! Brokers and proxies limit the connections of one client. So an address is tried in two small rounds, and a close
//! counts only if it recurs on a connection that comes alone.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::OnceCell;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Link;
use super::dial::Connector;
use super::identity::identify;
use crate::addr::{NodeId, RealAddr};
use crate::client::partitions::Topology;
use crate::client::{ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Answer, CertificateFault, Facts, Failure, Gap, Identity, Probe};
use crate::net::dial::Purpose;

/// Connections to an address in each of the two rounds. A balancer is sometimes right, but not six times running.
const ROUND: usize = 3;

/// Connections in one round, to stay within the usual 1,024 descriptors.
const SOCKETS: usize = 450;

/// Each seed's head start on the next, so that the first one listed usually gives the Metadata.
const HEAD_START: Duration = Duration::from_millis(150);

/// For a broker to stop counting a closed connection.
const PAUSE: Duration = Duration::from_millis(100);

/// For a limit on new connections in each second to forget the rounds.
const LONG_PAUSE: Duration = Duration::from_secs(1);

pub struct Prober<'a> {
    examination: &'a Examination,
    connector: &'a Connector,
    /// The seed whose Metadata is used, and its outline.
    map: OnceCell<(RealAddr, Topology)>,
    whole_map: RefCell<Topology>,
    /// A seed has given Metadata, or none will.
    map_decided: CancellationToken,
    /// Whom the links lead to.
    linked: RefCell<BTreeSet<Identity>>,
    links: RefCell<Option<UnboundedSender<Link>>>,
}

impl<'a> Prober<'a> {
    /// `links` gets the first connection to each broker, whichever address led there.
    pub fn new(examination: &'a Examination, connector: &'a Connector, links: UnboundedSender<Link>) -> Self {
        let (map, whole_map, map_decided, linked) = Default::default();
        Self { examination, connector, map, whole_map, map_decided, linked, links: RefCell::new(Some(links)) }
    }

    /// One probe for each address, the seeds first. The channel of links closes when no more will come.
    pub async fn rounds(&self) -> Vec<Probe> {
        let mut probes = self.first_round().await;
        // The second round may reach the brokers that the first missed. If it missed none, nothing need wait for it.
        if self.reaches_every_broker() {
            self.links.take();
        }
        self.second_round(&mut probes).await;
        self.links.take();
        probes
    }

    async fn first_round(&self) -> Vec<Probe> {
        let mut seen = BTreeSet::new();
        let seeds: Vec<&RealAddr> = self.examination.seeds.iter().filter(|seed| seen.insert(*seed)).collect();
        let of_seeds = async {
            let probes = seeds.iter().zip(0..).map(async |(seed, place)| {
                self.map_decided.run_until_cancelled(sleep(HEAD_START * place.min(3))).await;
                self.probe(seed, seeds.len()).await
            });
            let probes = join_all(probes).await;
            self.map_decided.cancel();
            probes
        };
        let of_brokers = async {
            self.map_decided.cancelled().await;
            let addrs = self.map.get().into_iter().flat_map(|(_, map)| map.brokers.values());
            let addrs: Vec<&RealAddr> = addrs.filter(|addr| seen.insert(*addr)).collect();
            join_all(addrs.iter().map(|addr| self.probe(addr, addrs.len()))).await
        };
        let (mut probes, more) = tokio::join!(of_seeds, of_brokers);
        probes.extend(more);
        probes
    }

    /// Only where the first round got an answer, and met no limit.
    async fn second_round(&self, probes: &mut [Probe]) {
        let among = probes.len();
        let working = probes.iter_mut().filter(|probe| probe.answers().next().is_some() && !has_close(probe));
        join_all(working.map(async |probe| self.round(probe, among).await)).await;
    }

    /// Tries the addresses that closed a connection again, as a client would: with one connection to each broker. All
    /// others must be closed by now.
    pub async fn one_at_a_time(&self, probes: &mut [Probe]) {
        let Some((_, map)) = self.map.get().filter(|_| probes.iter().any(has_close)) else { return };
        sleep(LONG_PAUSE).await;
        let (seeds, advertised): (Vec<_>, Vec<_>) = probes
            .iter_mut()
            .filter(|probe| has_close(probe))
            .partition(|probe| map.brokers_at(&probe.addr).is_empty());
        join_all(advertised.into_iter().map(|probe| self.alone(probe))).await;
        for seed in seeds {
            self.alone(seed).await;
        }
    }

    pub fn take_map(&self) -> Facts {
        let source = self.map.get().map(|(source, _)| source.clone());
        Facts { source, topology: self.whole_map.take(), ..Facts::default() }
    }

    fn reaches_every_broker(&self) -> bool {
        let linked = self.linked.borrow();
        let mut brokers = self.map.get().into_iter().flat_map(|(_, map)| map.brokers.keys());
        linked.contains(&Identity::Any) || brokers.all(|&node| linked.contains(&Identity::Is(node)))
    }

    /// `addr` is one of `among` addresses that are probed at once.
    async fn probe(&self, addr: &RealAddr, among: usize) -> Probe {
        let (dialer, started) = (&self.connector.dialer, Instant::now());
        let target = dialer.target(addr);
        let overridden = target != addr.0;
        let mut probe =
            Probe { addr: addr.clone(), resolved: Vec::new(), overridden, attempts: Vec::new(), over_limit: 0 };
        let (resolved, ()) = tokio::join!(dialer.resolve(&target, Purpose::Dial), self.round(&mut probe, among));
        probe.resolved = resolved.unwrap_or_default();

        let all_fail = |probe: &Probe, with: fn(&Failure) -> bool| {
            probe.attempts.iter().all(|attempt| attempt.as_ref().is_err_and(with))
        };
        let says_little = |failure: &Failure| {
            matches!(
                failure,
                Failure::Closed
                    | Failure::Silent
                    | Failure::NotKafka(_)
                    | Failure::Certificate(CertificateFault::HandshakeFailure)
            )
        };
        if all_fail(&probe, says_little)
            && let Some(failure) = self.connector.other_protocol(addr).await
        {
            probe.attempts.fill(Err(failure));
        }
        // Connections to another address may have filled the same broker's limit.
        while all_fail(&probe, Failure::is_close)
            && probe.attempts.len() < 2 * ROUND
            && started.elapsed() < self.connector.timeout
        {
            sleep(2 * PAUSE).await;
            record(&mut probe, [self.attempt(addr).await]);
        }
        probe
    }

    async fn round(&self, probe: &mut Probe, among: usize) {
        let attempts = join_all((0..(SOCKETS / among).clamp(1, ROUND)).map(|_| self.attempt(&probe.addr))).await;
        record(probe, attempts);
    }

    async fn alone(&self, probe: &mut Probe) {
        for _ in 0..2 * ROUND {
            let (answer, connection) = match self.connect(&probe.addr).await {
                Ok(answered) => answered,
                Err(failure) => return record(probe, [Err(failure)]),
            };
            probe.attempts.push(Ok(answer));
            // The far end's own close shows that it has seen this one.
            let mut stream = connection.into_stream();
            let _ = timeout(LONG_PAUSE, async { (stream.shutdown().await, stream.read_u8().await) }).await;
            sleep(PAUSE).await;
        }
        probe.over_limit = probe.failures().filter(|failure| failure.is_close()).count();
        probe.attempts.retain(|attempt| !attempt.as_ref().is_err_and(Failure::is_close));
    }

    async fn attempt(&self, addr: &RealAddr) -> Result<Answer, Failure> {
        let (answer, connection) = self.connect(addr).await?;
        if let (Some(links), Some(link)) = (&*self.links.borrow(), self.link(addr, &answer, connection)) {
            let _ = links.send(link);
        }
        Ok(answer)
    }

    async fn connect(&self, addr: &RealAddr) -> Result<(Answer, Connection), Failure> {
        let (mut answer, mut connection) = self.connector.open(addr).await?;
        let first = async {
            self.whole_map.replace(connection.topology(None).await?);
            Ok::<_, ClientError>((addr.clone(), self.whole_map.borrow().outline()))
        };
        let (_, map) = self.map.get_or_try_init(|| first).await?;
        self.map_decided.cancel();
        if answer.cluster_id == map.cluster_id {
            // The address has answered. A failure from here on leaves only its identity unknown.
            match identify(&mut connection, map, only_broker_at(map, addr)).await {
                Ok(identity) => answer.identity = identity,
                Err(why) => answer.untraced = Some(why.explain(Gap::BrokerSettings)),
            }
        }
        Ok((answer, connection))
    }

    fn link(&self, addr: &RealAddr, answer: &Answer, connection: Connection) -> Option<Link> {
        let (_, map) = self.map.get().filter(|(_, map)| map.cluster_id == answer.cluster_id)?;
        let node = match answer.identity {
            Identity::Is(node) => Some(node),
            Identity::Another => return None,
            Identity::Any => map.brokers.keys().next().copied(),
            Identity::Unknown => only_broker_at(map, addr),
        };
        let leaderless = answer.identity == Identity::Any;
        let whom = node.filter(|_| !leaderless).map_or(answer.identity, Identity::Is);
        let is_first = self.linked.borrow_mut().insert(whom);
        is_first.then(|| Link { node, leaderless, connection, groups: Vec::new(), groups_read: Instant::now() })
    }
}

fn has_close(probe: &Probe) -> bool {
    probe.failures().any(Failure::is_close)
}

/// Adds `attempts`, less the failures that only follow from others.
fn record(probe: &mut Probe, attempts: impl IntoIterator<Item = Result<Answer, Failure>>) {
    probe.attempts.extend(attempts);
    if probe
        .failures()
        .any(|failure| failure.is_fatal() || matches!(failure, Failure::SpeaksTls | Failure::SaslRequired(_)))
    {
        // A TLS alert can be lost in the reset that follows it, and a limit closes connections before they hear a refusal.
        probe.attempts.retain(|attempt| !attempt.as_ref().is_err_and(Failure::is_close));
    }
    if probe.failures().any(|failure| matches!(failure, Failure::LoginFailed(_) | Failure::ClientRefused(_))) {
        probe.attempts.retain(|attempt| !matches!(attempt, Err(Failure::LoginHeldBack)));
    }
}

fn only_broker_at(topology: &Topology, addr: &RealAddr) -> Option<NodeId> {
    if let [only] = topology.brokers_at(addr)[..] { Some(only) } else { None }
}
