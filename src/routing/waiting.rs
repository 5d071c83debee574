//! Sessions for which the snapshot has no route. Each is dialled, borrowed or refused within `connect_timeout`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::endpoints::Endpoint;
use super::evidence::{Failure, Target};
use super::schedule::{Need, Schedule};
use super::snapshot::{Route, Snapshot, State, Unroutable};
use super::table::Table;
use crate::addr::{NodeId, RealAddr};

/// A borrowed session costs its client a reconnect, and one is usually enough for all that wait.
const BETWEEN_BORROWS: Duration = Duration::from_millis(250);
/// After this a session is borrowed out of turn: those before it may never log in.
const LONGEST_TURN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Names the session in the decision.
    pub ticket: u64,
    pub endpoint: Endpoint,
    /// The client logs in by itself, so its login can fetch a map.
    pub may_borrow: bool,
}

#[derive(Clone, Debug)]
pub enum Decision {
    /// The first of these that connects.
    Dial(Vec<Route>),
    /// The same, but only the client's login passes, and then kafgate asks for the map and closes the session.
    Borrow(Vec<Route>),
    Refuse(Refusal),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no broker is known for this endpoint")]
    UnknownEndpoint,
    #[error("the address of broker {0} could not be confirmed")]
    Unconfirmed(NodeId),
    #[error("broker {0} cannot be routed: {1}")]
    Unroutable(NodeId, Unroutable),
    #[error("{0}")]
    BrokerDown(Failure),
    #[error("no seed or broker can serve ({0}: {1})")]
    ClusterDown(RealAddr, Failure),
    #[error("no seed or broker has answered")]
    NoAnswer,
}

impl Refusal {
    pub fn of(routes: &Snapshot, endpoint: Endpoint) -> Self {
        match routes.broker_behind(endpoint) {
            Some((node, broker)) => match (&broker.state, &broker.address.failure) {
                (State::Unroutable(reason), _) => Self::Unroutable(node, *reason),
                (State::AwaitingRecovery, Some(failure)) => Self::BrokerDown(failure.clone()),
                _ => Self::Unconfirmed(node),
            },
            None if endpoint != Endpoint::Bootstrap => Self::UnknownEndpoint,
            None => {
                routes.worst_failure().map_or(Self::NoAnswer, |(at, why)| Self::ClusterDown(at.clone(), why.clone()))
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    /// With the time of each one's arrival.
    sessions: Vec<(Request, Instant)>,
    turn: usize,
    last_borrow: Option<Instant>,
    /// So that an address which rejects every login does not get every borrowed session.
    borrowed_at: BTreeMap<Target, Instant>,
}

impl Waiting {
    pub fn add(&mut self, request: Request, now: Instant) {
        self.sessions.push((request, now));
    }

    pub fn decide(
        &mut self,
        routes: &Snapshot,
        table: &Table,
        schedule: &mut Schedule,
        now: Instant,
    ) -> Vec<(u64, Decision)> {
        self.borrowed_at.retain(|target, _| table.addresses.contains_key(target));
        let mut decided = Vec::new();
        for (request, since) in std::mem::take(&mut self.sessions) {
            let gives_up = now >= since + table.config.upstream.connect_timeout;
            let refusal = || gives_up.then(|| Decision::Refuse(Refusal::of(routes, request.endpoint)));
            match self.decide_one(request, since, routes, table, schedule, now).or_else(refusal) {
                Some(decision) => decided.push((request.ticket, decision)),
                None => self.sessions.push((request, since)),
            }
        }
        decided
    }

    pub fn next_deadline(&self, timeout: Duration, now: Instant) -> Option<Instant> {
        let next_borrow = self.last_borrow.map(|at| at + BETWEEN_BORROWS);
        let deadlines = self
            .sessions
            .iter()
            .flat_map(|(_, since)| [Some(*since + timeout), Some(*since + LONGEST_TURN), next_borrow]);
        deadlines.flatten().filter(|&at| at > now).min()
    }

    fn decide_one(
        &mut self,
        Request { endpoint, may_borrow, .. }: Request,
        since: Instant,
        routes: &Snapshot,
        table: &Table,
        schedule: &mut Schedule,
        now: Instant,
    ) -> Option<Decision> {
        let found = routes.routes(endpoint, self.turn);
        if !found.is_empty() {
            self.turn += usize::from(endpoint == Endpoint::Bootstrap);
            return Some(Decision::Dial(found));
        }
        let is_impatient = now >= since + LONGEST_TURN;
        let is_turn = may_borrow && (is_impatient || self.last_borrow.is_none_or(|at| now >= at + BETWEEN_BORROWS));

        // A refusal rests on evidence that is newer than the session.
        let is_certain = match routes.broker_behind(endpoint) {
            Some((node, broker)) => {
                let (entry, own) = (&table.brokers[&node], &table.addresses[&broker.address.target]);
                let asked = if let State::AwaitingMap { since, .. } = broker.state { Some(since) } else { own.lost_at };
                for target in entry.targets() {
                    schedule.ask(target, Need::SessionWaits, since.max(asked.unwrap_or(since)));
                }
                match &broker.state {
                    State::AwaitingMap { since: asked, at } if is_turn => {
                        // The probe of a claimed address may refute the claim, and save the client a reconnect.
                        let is_probed =
                            |at: &Target| *at == entry.target || table.addresses[at].is_probed_since(Some(*asked));
                        let may_go = is_impatient || at.iter().all(is_probed);
                        return may_go.then(|| self.borrow_at_one_of(at, *asked, table, now)).flatten();
                    }
                    State::AwaitingRecovery | State::Unroutable(_) if own.is_probed_since(Some(since)) => true,
                    _ => return None,
                }
            }
            None => schedule.polled_at >= Some(since) && routes.health.started,
        };

        let anywhere = routes.routes(Endpoint::Bootstrap, self.turn);
        let has_fresh_map = table.maps.back().is_some_and(|map| map.at >= since);
        if routes.health.cannot_poll && may_borrow && !anywhere.is_empty() {
            if has_fresh_map {
                return Some(Decision::Refuse(Refusal::of(routes, endpoint)));
            }
            self.turn += usize::from(is_turn);
            return is_turn.then(|| self.borrow(anywhere, now));
        }
        schedule.ask_for_poll(since);
        is_certain.then(|| Decision::Refuse(Refusal::of(routes, endpoint)))
    }

    /// Of the `targets` that want a login, the one that has gone longest without a borrowed session since it was `asked`.
    fn borrow_at_one_of(
        &mut self,
        targets: &[Target],
        asked: Instant,
        table: &Table,
        now: Instant,
    ) -> Option<Decision> {
        let wants_login = |at: &&Target| table.is_usable(&table.addresses[*at]) && table.addresses[*at].wants_login();
        let last_borrow = |target: &&Target| self.borrowed_at.get(*target).filter(|at| **at >= asked);
        let target = targets.iter().filter(wants_login).min_by_key(last_borrow)?.clone();
        self.borrowed_at.insert(target.clone(), now);
        Some(self.borrow(vec![Route { node: None, target }], now))
    }

    fn borrow(&mut self, routes: Vec<Route>, now: Instant) -> Decision {
        self.last_borrow = Some(now);
        Decision::Borrow(routes)
    }
}
