//! From the table to a snapshot: each broker's state, the bootstrap choice and readiness.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::address::{Address, Occupant};
use super::endpoints;
use super::evidence::{FailureKind, Target};
use super::schedule::Schedule;
use super::snapshot::{Bootstrap, Broker, Health, Probed, Route, Snapshot, State, Unroutable};
use super::table::{Claim, Entry, Table};
use crate::addr::{HostPort, NodeId};
use crate::config::{ClientTls, Mode, VipLanding};

/// Without a login, only clients can show that a cluster has been put right. So a map in which no broker can be
/// served makes it unready for only this long.
const UNREADY_WITHOUT_LOGIN: Duration = Duration::from_secs(60);

struct Review<'a> {
    table: &'a Table,
    schedule: &'a Schedule,
    now: Instant,
    neighbours: BTreeMap<NodeId, NodeId>,
}

pub(super) fn review(table: &Table, schedule: &Schedule, before: &Health, now: Instant) -> Snapshot {
    // Under passthrough the client's own TLS name may tell brokers at one address apart.
    let may_share = table.config.leaderless || table.config.tls == ClientTls::Passthrough;
    let review =
        Review { table, schedule, now, neighbours: if may_share { BTreeMap::new() } else { neighbours(table) } };
    let brokers = table.brokers.iter().map(|(&node, entry)| (node, review.broker(node, entry))).collect();
    let health = review.health(&brokers, before);
    // A shared VIP would land on only some of the brokers.
    let waits = table.config.mode != Mode::PerBroker && !health.started;
    Snapshot {
        config: table.config.clone(),
        generation: table.generation,
        cluster_id: table.cluster_id.clone(),
        seeds: table.seeds.iter().map(|seed| review.probed(seed)).collect(),
        ports: table.ports.clone(),
        bootstrap: if waits { Bootstrap::default() } else { review.bootstrap(&brokers, health.cannot_poll) },
        brokers,
        health,
    }
}

impl Review<'_> {
    fn broker(&self, node: NodeId, entry: &Entry) -> Broker {
        let Table { config, ports, .. } = self.table;
        Broker {
            address: self.probed(&entry.target),
            state: self.state(node, entry),
            absent_since: entry.absent_since,
            endpoint: endpoints::advertised(config, node).filter(|_| ports.rival(config, node).is_none()),
        }
    }

    fn state(&self, node: NodeId, entry: &Entry) -> State {
        let own = &self.table.addresses[&entry.target];
        if let Some(awaiting) = self.awaits_map(node, entry, own) {
            awaiting
        } else if let Some(reason) = self.unroutable(node, entry, own) {
            State::Unroutable(reason)
        } else if own.is_down() {
            State::AwaitingRecovery
        } else if self.table.is_probed(own) {
            State::Confirmed
        } else {
            State::AwaitingProbe
        }
    }

    /// Once a route is in doubt, only a map from its own address confirms it again. Until that
    /// has proved the broker to be there, the addresses that are claimed for it are asked too.
    fn awaits_map(&self, node: NodeId, entry: &Entry, own: &Address) -> Option<State> {
        let restarted = own.returned_at.filter(|&at| own.wants_login() && at > entry.listed_at);
        let questioned = own.questioned_at.max(restarted).filter(|&at| own.mapped_at < Some(at));
        let questioned = questioned.filter(|_| !own.is_down() && !self.table.is_indirect(own));
        let is_open = |claim: &&Claim| {
            claim.target != entry.target && own.proof_of(node) < Some(claim.heard_at) && !self.table.is_answered(claim)
        };
        let claims = entry.claims.iter().rev().filter(is_open).map(|claim| (claim.heard_at, claim.target.clone()));
        let (times, at): (Vec<_>, Vec<_>) = claims.chain(questioned.map(|at| (at, entry.target.clone()))).unzip();
        Some(State::AwaitingMap { since: times.into_iter().max()?, at })
    }

    fn unroutable(&self, node: NodeId, entry: &Entry, own: &Address) -> Option<Unroutable> {
        let neighbour = self.neighbours.get(&node).copied();
        Some(match (own.failure_kind(), &own.occupant, neighbour) {
            (Some(FailureKind::LeadsBack), ..) => Unroutable::LeadsBack,
            (_, Occupant::OtherCluster, _) => Unroutable::OtherCluster,
            _ if self.table.is_indirect(own) => Unroutable::OtherKafgate,
            (_, Occupant::Brokers(there), _) if !there.contains(&node) && !self.table.config.leaderless => {
                there.first().map_or(Unroutable::Moved, |&other| Unroutable::Replaced(other))
            }
            (.., Some(other)) if entry.absent_since.is_some() => Unroutable::Replaced(other),
            (.., Some(other)) => Unroutable::SharedAddress(other),
            (_, Occupant::WrongBroker, _) => Unroutable::WrongBroker,
            (Some(FailureKind::Silent), ..) => Unroutable::Silent,
            _ => return None,
        })
    }

    fn probed(&self, target: &Target) -> Probed {
        let address = &self.table.addresses[target];
        Probed {
            target: target.clone(),
            live: self.is_live(address) && !self.schedule.is_overdue(target, self.now),
            failure: address.failure().cloned(),
            resolved: address.finding.as_ref().map(|finding| finding.resolved.clone()).unwrap_or_default(),
        }
    }

    fn is_live(&self, address: &Address) -> bool {
        self.table.leads_to_broker(address) && address.failure_kind() != Some(FailureKind::NoMap)
    }

    fn bootstrap(&self, brokers: &BTreeMap<NodeId, Broker>, cannot_poll: bool) -> Bootstrap {
        let table = self.table;
        let is_usable = |target: &&Target| table.is_usable(&table.addresses[*target]);
        let anybody = |target: &Target| Route { node: None, target: target.clone() };
        // A floating address has all the load, and does not move because a probe is answered late.
        let floats = table.config.mode == Mode::SharedVip(VipLanding::Floating);
        let (mut lists, mut unconfirmed) = (Bootstrap::default(), BTreeSet::new());
        for (&node, broker) in brokers {
            match &broker.state {
                State::Confirmed if (broker.address.live || floats) && broker.is_present() => {
                    lists.brokers.push(broker.route(node))
                }
                State::Confirmed => lists.last_resort.push(broker.route(node)),
                State::AwaitingMap { at, .. } => unconfirmed.extend(at.iter().filter(is_usable)),
                _ => {}
            }
        }
        lists.unconfirmed.extend(unconfirmed.into_iter().filter(|at| table.addresses[*at].wants_login()).map(anybody));
        // Without polls, the maps that pass are the only news, and the known brokers may all have been replaced.
        let takes_turns = |seed: &Target| cannot_poll && !floats && table.addresses[seed].routed.is_none();
        for seed in table.seeds.iter().filter(is_usable) {
            match self.probed(seed).live {
                true if takes_turns(seed) => lists.brokers.push(anybody(seed)),
                true => lists.seeds.push(anybody(seed)),
                false => lists.last_resort.push(anybody(seed)),
            }
        }
        lists
    }

    fn health(&self, brokers: &BTreeMap<NodeId, Broker>, before: &Health) -> Health {
        let Self { table, schedule, now, .. } = self;
        let lends_login = table.config.upstream.lent_login().is_some();
        let serving = table.addresses.values().filter(|it| self.is_live(it) && !(lends_login && it.wants_login()));
        let last_answer = serving.filter_map(|address| address.finding.as_ref()).map(|it| it.asked_at).max();
        let (reachable, cannot_poll) = (last_answer.is_some(), table.cannot_poll());

        let serves = |(&node, broker): (&NodeId, &Broker)| {
            let is_routable = !matches!(broker.state, State::Unroutable(_) | State::AwaitingRecovery);
            // A claim that is repeated must not make a cluster ready while it is looked into.
            let is_there = broker.address.live && !table.addresses[&broker.address.target].excludes(node);
            is_routable && (is_there || cannot_poll) && broker.endpoint.is_some()
        };
        let needs_clients = cannot_poll && table.maps.back().is_none_or(|map| *now >= map.at + UNREADY_WITHOUT_LOGIN);
        let bootstrap_suffices = table.config.mode != Mode::PerBroker || table.config.leaderless;

        let unprobed = || {
            table.addresses.iter().filter(|(_, address)| address.finding.as_ref().is_none_or(|it| it.generation == 0))
        };
        let is_probed = |broker: &Broker| match &broker.state {
            State::AwaitingMap { since, at } => {
                at.iter().all(|target| table.addresses[target].is_probed_since(Some(*since)))
            }
            _ => true,
        };
        Health {
            reachable,
            ready: reachable && (bootstrap_suffices || needs_clients || brokers.iter().any(serves)),
            cannot_poll: cannot_poll || (before.cannot_poll && !reachable),
            started: before.started || unprobed().all(|(target, _)| reachable && schedule.is_slow(target, *now)),
            complete: unprobed().next().is_none() && brokers.values().all(is_probed),
            last_answer: last_answer.max(before.last_answer),
        }
    }
}

/// For each broker that a connection could not tell from another that is in the cluster, that other one.
fn neighbours(table: &Table) -> BTreeMap<NodeId, NodeId> {
    let is_present = |node: &NodeId| table.brokers.get(node).is_some_and(|entry| entry.absent_since.is_none());
    let mut neighbours = BTreeMap::new();
    let mut by_place = BTreeMap::<(HostPort, Option<&str>), Vec<NodeId>>::new();
    for (&node, Entry { target, .. }) in &table.brokers {
        let address = &table.addresses[target];
        if let Occupant::Brokers(there) = &address.occupant {
            if !there.contains(&node) {
                continue;
            }
            neighbours
                .extend(there.iter().find(|other| **other != node && is_present(other)).map(|other| (node, *other)));
        }
        // Managed clusters have one address for all brokers, and route by the TLS name.
        let tls_name = table.config.upstream.tls.as_ref().map(|_| target.real().host.trim_end_matches('.'));
        let resolved = address.finding.iter().flat_map(|finding| &finding.resolved).filter(|_| tls_name.is_none());
        let dialled = HostPort { host: target.dialled().host.trim_end_matches('.').to_owned(), ..*target.dialled() };
        for place in resolved.map(|&addr| addr.into()).chain([dialled]) {
            by_place.entry((place, tls_name)).or_default().push(node);
        }
    }
    for nodes in by_place.values() {
        let present = Vec::from_iter(nodes.iter().filter(|node| is_present(node)));
        neighbours
            .extend(nodes.iter().filter_map(|node| Some((*node, **present.iter().find(|other| **other != node)?))));
    }
    neighbours
}
