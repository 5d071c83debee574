//! Stands in for all of kafgate but the router: it carries out commands on the model, and checks each as it does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafgate::addr::{ListenAddr, NodeId, PortRange};
use kafgate::config::{BrokerPorts, Cluster, Pin};
use kafgate::routing::{
    ClusterMap, Command, Decision, Endpoint, Event, Extent, Failure, FailureKind, Layout, Outcome, Probe, Question,
    Report, Request, Router, Snapshot, Source, Target,
};

use crate::history::{Client, Fault, Setup};
use crate::kafka::{BALANCER, CLUSTER_ID, Kafka, Kind, OTHER_CLUSTER, OTHER_ID, OTHER_KAFGATE, Process, at};

pub const INTERVAL: Duration = Duration::from_secs(10);
pub const PORT_REUSE_AFTER: Duration = Duration::from_secs(20);
const ROUND_TRIP: Duration = Duration::from_millis(5);
const SLOW_ANSWER: Duration = Duration::from_secs(3);

/// Returns the property that is broken, and how.
macro_rules! ensure {
    ($holds:expr, $($why:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($why)*));
        }
    };
}
pub(crate) use ensure;

pub type Checked = Result<(), String>;

#[derive(Clone, Copy)]
struct Session {
    endpoint: Endpoint,
    client: Client,
    asks_for_map: bool,
    arrived: Instant,
}

pub struct Proxy {
    pub kafka: Kafka,
    pub router: Router,
    pub now: Instant,
    /// When each target was probed, and whether it was asked for the map.
    pub probes: Vec<(Target, Instant, bool)>,
    /// When a borrowed session logged in, and when it had arrived.
    pub borrows: Vec<(Instant, Instant)>,
    setup: Setup,
    config: Cluster,
    wake_at: Instant,
    /// Events on their way, by time and in order of sending. With each, the process that it comes from.
    queue: BTreeMap<(Instant, usize), (Event, Option<usize>)>,
    counter: usize,
    reloaded_at: Instant,
    /// The probes' connections and the clients', each with the process at its other end.
    kept: BTreeMap<Target, (Source, usize)>,
    open: Vec<(Source, usize)>,
    waiting: BTreeMap<u64, Session>,
    /// The broker that served each session that has been decided.
    served: BTreeMap<u64, Option<i32>>,
    told: Told,
    turn: usize,
}

/// What the router has been shown, and so must act on.
#[derive(Default)]
struct Told {
    /// Answered a probe under the current config.
    probed: BTreeSet<Target>,
    /// A map that was fetched through the target listed the id there.
    proofs: BTreeSet<(Target, NodeId)>,
    /// This process is not the broker with this id.
    exposed: BTreeSet<(usize, NodeId)>,
    /// When a map last put the id at that host.
    heard: BTreeMap<(NodeId, String), Instant>,
}

impl Proxy {
    pub fn new(setup: Setup, kafka: Kafka, now: Instant) -> Self {
        let seeds = setup.other_kafgate.then_some(OTHER_KAFGATE).into_iter().chain(["h1", BALANCER]);
        let ports = PortRange { first: 30000, last: 30000 + 10 * (1 + setup.brokers as u16 / 10) - 1 };
        let config = Cluster {
            cluster_id: (!setup.initializing).then(|| CLUSTER_ID.to_owned()),
            broker_ports: BrokerPorts::Range { bound: ports, advertised: ports },
            discovery_interval: INTERVAL,
            port_reuse_after: PORT_REUSE_AFTER,
            ..Cluster::new("main", seeds.map(at).collect(), ListenAddr("10.0.0.5:9092".parse().unwrap()))
        };
        Self {
            router: Router::new(Arc::new(config.clone()), None, now),
            kafka,
            now,
            probes: Vec::new(),
            borrows: Vec::new(),
            setup,
            config,
            wake_at: now,
            queue: BTreeMap::new(),
            counter: 0,
            reloaded_at: now,
            kept: BTreeMap::new(),
            open: Vec::new(),
            waiting: BTreeMap::new(),
            served: BTreeMap::new(),
            told: Told::default(),
            turn: 0,
        }
    }

    pub fn routes(&self) -> Arc<Snapshot> {
        self.router.snapshot().clone()
    }

    pub fn pass(&mut self, time: Duration) -> Checked {
        let end = self.now + time;
        while self.next_time() <= end {
            self.tick()?;
        }
        self.now = self.now.max(end);
        Ok(())
    }

    pub fn suffer(&mut self, fault: Option<Fault>) {
        match fault {
            Some(fault) => self.kafka.apply(fault),
            None => self.kafka.calm(),
        }
        let has_closed = |serial: usize| self.kafka.process(serial).is_none() && !self.kafka.vanished.contains(&serial);
        let lost = self.kept.extract_if(.., |_, (_, serial)| has_closed(*serial));
        let mut events =
            Vec::from_iter(lost.map(|(_, (source, _))| Event::Lost(Source { at: self.now + ROUND_TRIP, ..source })));
        events.extend(
            self.open.extract_if(.., |(_, serial)| has_closed(*serial)).map(|(source, _)| Event::Closed(source)),
        );
        events.into_iter().for_each(|event| self.send(ROUND_TRIP, event, None));
    }

    pub fn reload(&mut self, pinned_elsewhere: Option<i32>) -> Checked {
        let pin = |id| Pin { id: NodeId(id), listen: None, advertise: None, upstream: Some(at(OTHER_CLUSTER)) };
        self.config.pins = Vec::from_iter(pinned_elsewhere.map(pin));
        self.forget_probes();
        self.handle(vec![(Event::Reconfigured(Arc::new(self.config.clone())), None)])
    }

    pub fn is_pinned(&self) -> bool {
        !self.config.pins.is_empty()
    }

    pub fn upgrade(&mut self) -> Checked {
        // The old process goes on with the sessions that it has.
        let layout = Layout::of(&self.routes(), self.now);
        self.router = Router::new(Arc::new(self.config.clone()), Some(&layout), self.now);
        self.forget_probes();
        self.served.extend(std::mem::take(&mut self.waiting).into_keys().map(|ticket| (ticket, None)));
        (self.queue, self.open) = Default::default();
        self.handle(Vec::new())
    }

    /// Starts a session on the endpoint of broker `id`, or on the bootstrap endpoint.
    pub fn connect(&mut self, id: Option<i32>, client: Client, asks_for_map: bool) -> Result<u64, String> {
        let BrokerPorts::Range { bound, .. } = self.config.broker_ports else { unreachable!() };
        let endpoint = id.map_or(Endpoint::Bootstrap, |id| Endpoint::Port(bound.port_of(NodeId(id))));
        (self.counter, self.now) = (self.counter + 1, self.now + Duration::from_micros(1));
        let ticket = self.counter as u64;
        self.waiting.insert(ticket, Session { endpoint, client, asks_for_map, arrived: self.now });
        self.turn += usize::from(id.is_none());
        match self.routes().routes(endpoint, self.turn) {
            found if found.is_empty() => {
                self.handle(vec![(Event::Request(Request { ticket, endpoint, may_borrow: true }), None)])?;
            }
            found => self.carry_out(ticket, Decision::Dial(found))?,
        }
        Ok(ticket)
    }

    /// The same, and waits for the id of the broker that serves it.
    pub fn try_session(&mut self, id: Option<i32>, client: Client) -> Result<Option<i32>, String> {
        let ticket = self.connect(id, client, id.is_none())?;
        while !self.served.contains_key(&ticket) {
            self.tick()?;
        }
        self.pass(Duration::from_millis(100))?;
        Ok(self.served[&ticket])
    }

    pub fn refresh(&mut self, index: usize) -> Checked {
        let Some((source, serial)) = self.open.get(index % self.open.len().max(1)).cloned() else { return Ok(()) };
        let Some(process) = self.kafka.process(serial) else { return Ok(()) };
        let map = self.kafka.map(process, &source.target.dialled().host);
        self.pass_map(source, map, serial)
    }

    fn forget_probes(&mut self) {
        self.now += Duration::from_micros(1);
        self.reloaded_at = self.now;
        self.kept.clear();
        self.probes.clear();
        self.told.probed.clear();
    }

    fn pass_map(&mut self, source: Source, map: ClusterMap, serial: usize) -> Checked {
        if !self.routes().is_news(&map, Extent::Whole) {
            return Ok(());
        }
        self.handle(vec![(Event::Map(source, map, Extent::Whole), Some(serial))])
    }

    fn send(&mut self, delay: Duration, event: Event, from: Option<usize>) {
        self.counter += 1;
        self.queue.insert((self.now + delay, self.counter), (event, from));
    }

    fn next_time(&self) -> Instant {
        self.queue.keys().next().map_or(self.wake_at, |(at, _)| self.wake_at.min(*at))
    }

    fn tick(&mut self) -> Checked {
        self.now = self.now.max(self.next_time());
        let due = self.queue.extract_if(..=(self.now, usize::MAX), |_, _| true).map(|(_, event)| event).collect();
        self.handle(due)
    }

    fn handle(&mut self, events: Vec<(Event, Option<usize>)>) -> Checked {
        self.now += Duration::from_micros(1);
        events.iter().for_each(|(event, from)| self.note(event, *from));
        let before = self.routes();
        let mut decisions = Vec::new();
        for command in self.router.handle(events.into_iter().map(|(event, _)| event).collect(), self.now) {
            match command {
                Command::Publish(after) => self.check_change(&before, &after)?,
                Command::Probe(probe) => self.probe(probe)?,
                Command::Answer(ticket, decision) => decisions.push((ticket, decision)),
                Command::WakeAt(at) => {
                    ensure!(at > self.now, "load: the router asks to be woken in the past");
                    self.wake_at = at;
                }
            }
        }
        self.kept.retain(|target, _| self.router.tracks(target));
        self.probes.retain(|(target, ..)| self.router.tracks(target));
        let is_late =
            |session: &Session| self.now > session.arrived + self.config.upstream.connect_timeout + ROUND_TRIP;
        ensure!(!self.waiting.values().any(is_late), "progress: a session waited for longer than connect_timeout");
        // All were decided on the same evidence, so the maps that they fetch come after.
        decisions.into_iter().try_for_each(|(ticket, decision)| self.carry_out(ticket, decision))
    }

    /// Keeps the record against which the router's commands are judged.
    fn note(&mut self, event: &Event, from: Option<usize>) {
        let (source, map) = match event {
            Event::Probed(source, _) if source.at < self.reloaded_at => return,
            Event::Probed(source, Report { outcome, .. }) => {
                match (outcome, from) {
                    (Outcome::Failed(failure), Some(serial)) if failure.kind == FailureKind::LeadsBack => {
                        self.told.exposed.extend((0..20).map(|id| (serial, NodeId(id))));
                    }
                    (_, Some(_)) => _ = self.told.probed.insert(source.target.clone()),
                    _ => {}
                }
                let (Outcome::Map(map) | Outcome::WrongBroker(map)) = outcome else { return };
                (source, map)
            }
            Event::Map(source, map, _) => (source, map),
            _ => return,
        };
        let is_ours = map.cluster_id.as_deref() != Some(OTHER_CLUSTER);
        let here = Vec::from_iter(
            map.brokers.iter().filter(|(_, real)| is_ours && real == source.target.real()).map(|it| it.0),
        );
        self.told.proofs.extend(here.iter().map(|&node| (source.target.clone(), node)));

        let routes = self.routes();
        for (&node, broker) in &routes.brokers {
            let target = &broker.address.target;
            let Some(process) = self.kafka.reach(&target.dialled().host, 0) else { continue };
            // The process itself has said who it is.
            let has_denied = from == Some(process.serial)
                && *target == source.target
                && source.at >= self.reloaded_at
                && !here.contains(&node)
                && (!here.is_empty() || !is_ours);
            // Or a map has just now put the broker where it really is, which no map had lately claimed.
            let is_new =
                |host: &String| self.told.heard.get(&(node, host.clone())).is_none_or(|&at| self.now > at + INTERVAL);
            let truth = self.kafka.registered.get(&node.0).filter(|host| **host != target.real().host && is_new(host));
            let has_moved = is_ours && truth.is_some_and(|host| map.brokers.contains(&(node, at(host))));
            if has_denied || (has_moved && !self.is_pinned()) {
                self.told.exposed.insert((process.serial, node));
            }
        }
        self.told.heard.extend(map.brokers.iter().map(|(node, real)| ((*node, real.host.clone()), self.now)));
    }

    fn check_change(&self, before: &Snapshot, after: &Snapshot) -> Checked {
        let is_ours =
            after.cluster_id.as_deref() != Some(OTHER_CLUSTER) && !after.brokers.contains_key(&NodeId(OTHER_ID));
        ensure!(is_ours, "no loops: another cluster's map was believed");
        for (&node, broker) in &after.brokers {
            let target = &broker.address.target;
            let has_moved = before.brokers.get(&node).is_some_and(|was| was.address.target.real() != target.real());
            let is_proven = self.told.proofs.contains(&(target.clone(), node));
            ensure!(!has_moved || is_proven, "safety: broker {node} moved to {} with no map from there", target.real());
        }
        Ok(())
    }

    fn probe(&mut self, Probe { source, question, expected }: Probe) -> Checked {
        let (target, host) = (source.target.clone(), source.target.dialled().host.clone());
        let recent = self.probes.iter().rev().take_while(|(_, at, _)| self.now < *at + Duration::from_secs(1));
        ensure!(recent.filter(|(other, ..)| *other == target).count() < 20, "load: {host} is probed without a pause");

        let kept = self.kept.remove(&target).filter(|_| question != Question::MapOnNewConnection);
        let kept = kept.map(|(_, serial)| self.kafka.process(serial));
        let process = kept.flatten().or_else(|| self.kafka.reach(&host, self.counter)).cloned();
        let fail = |kind| Outcome::Failed(Failure::new(kind, "it failed"));
        let (outcome, delay) = match &process {
            _ if matches!(kept, Some(None)) => (fail(FailureKind::NoMap), self.config.upstream.connect_timeout),
            None if host.starts_with(OTHER_KAFGATE) => (fail(FailureKind::Silent), ROUND_TRIP),
            None => (fail(FailureKind::Unreachable), ROUND_TRIP),
            Some(Process { kind: Kind::BlackHole, .. }) => {
                (fail(FailureKind::Unreachable), self.config.upstream.connect_timeout)
            }
            Some(Process { kind: Kind::Loop, .. }) => (fail(FailureKind::LeadsBack), ROUND_TRIP),
            Some(process) => {
                let map = self.kafka.map(process, &host);
                let here = target.listed_in(&self.config, &map);
                let named = if here.is_empty() { expected } else { Some(here[0]).filter(|_| here.len() == 1) };
                let outcome = match () {
                    _ if self.setup.no_login => fail(FailureKind::LoginNeeded),
                    _ if kept.is_some() && question == Question::Alive => Outcome::Alive,
                    _ if self.setup.identity_check
                        && named.is_some_and(|node| process.kind != Kind::Broker(node.0)) =>
                    {
                        Outcome::WrongBroker(map)
                    }
                    _ => Outcome::Map(map),
                };
                if matches!(outcome, Outcome::Alive | Outcome::Map(_)) {
                    self.kept.insert(target.clone(), (source.clone(), process.serial));
                }
                (outcome, if process.slow { SLOW_ANSWER } else { ROUND_TRIP })
            }
        };
        self.probes.push((target, self.now, matches!(outcome, Outcome::Map(_))));
        let from = process.filter(|process| process.kind != Kind::BlackHole);
        let hops =
            from.as_ref().filter(|it| it.kind != Kind::Loop).map(|_| usize::from(host.starts_with(OTHER_KAFGATE)));
        let report = Report { outcome, resolved: Vec::new(), hops };
        self.send(delay, Event::Probed(source, report), from.map(|process| process.serial));
        Ok(())
    }

    fn carry_out(&mut self, ticket: u64, decision: Decision) -> Checked {
        let session = self.waiting.remove(&ticket).ok_or("safety: a session was decided twice")?;
        self.served.insert(ticket, None);
        let is_borrowed = matches!(decision, Decision::Borrow(_));
        let (Decision::Dial(routes) | Decision::Borrow(routes)) = decision else { return Ok(()) };
        for route in routes {
            let host = route.target.dialled().host.clone();
            ensure!(
                self.told.probed.contains(&route.target),
                "safety: {host} was used before a probe under this config"
            );
            let source = Source { target: route.target, generation: self.routes().generation, at: self.now };
            let reached = self.kafka.reach(&host, self.counter).filter(|process| process.kind != Kind::BlackHole);
            let Some(process) = reached.cloned() else {
                self.send(ROUND_TRIP, Event::Lost(source), None);
                continue;
            };
            if let Some(node) = route.node.filter(|_| !is_borrowed && session.endpoint != Endpoint::Bootstrap) {
                let is_wrong =
                    process.kind != Kind::Broker(node.0) && self.told.exposed.contains(&(process.serial, node));
                // A pin on one of two brokers that share an address is taken to say that the other is there.
                let is_excused = self.is_pinned() && self.kafka.is_misconfigured();
                ensure!(
                    !is_wrong || is_excused,
                    "safety: the endpoint of broker {node} reached {:?} at {host}",
                    process.kind
                );
            }
            let is_rejected = self.setup.no_login
                && (session.client == Client::NeverLogsIn
                    || process.kind == Kind::OtherCluster { rejects_logins: true });
            if is_rejected || process.kind == Kind::Loop || (is_borrowed && session.client == Client::Unborrowable) {
                break;
            }
            let map = self.kafka.map(&process, &host);
            if is_borrowed {
                self.borrows.push((self.now, session.arrived));
                let delay = if process.slow { SLOW_ANSWER } else { 4 * ROUND_TRIP };
                self.send(delay, Event::Map(source, map, Extent::Whole), Some(process.serial));
                break;
            }
            self.served.insert(ticket, if let Kind::Broker(id) = process.kind { Some(id) } else { None });
            self.open.push((source.clone(), process.serial));
            if session.asks_for_map && self.routes().is_news(&map, Extent::Whole) {
                self.send(Duration::ZERO, Event::Map(source, map, Extent::Whole), Some(process.serial));
            }
            break;
        }
        Ok(())
    }
}
