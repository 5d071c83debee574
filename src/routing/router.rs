//! One cluster's routing, as a state machine: events and the time go in, and commands come out.

use std::sync::Arc;
use std::time::Instant;

use super::evidence::{Outcome, Probe, Report, Source, Target};
use super::layout::Layout;
use super::map::{ClusterMap, Extent};
use super::review::review;
use super::schedule::{Need, Schedule};
use super::snapshot::{Health, Snapshot, State};
use super::table::Table;
use super::waiting::{Decision, Request, Waiting};
use crate::config::Cluster;

#[derive(Debug)]
pub enum Event {
    Probed(Source, Report),
    /// A map passed to a client, or a borrowed session fetched one.
    Map(Source, ClusterMap, Extent),
    /// The snapshot has no route for a session.
    Request(Request),
    /// A session's dial failed, or the connection that probes keep open was closed.
    Lost(Source),
    /// A broker closed a session that it had served, as it does when it goes down.
    Closed(Source),
    Reconfigured(Arc<Cluster>),
}

#[derive(Debug)]
pub enum Command {
    /// It comes before the commands that rest on it.
    Publish(Arc<Snapshot>),
    /// To be answered with [`Event::Probed`], unless the config changes first.
    Probe(Probe),
    /// For the session with this ticket.
    Answer(u64, Decision),
    /// Call again by then, with or without events. It replaces the earlier time.
    WakeAt(Instant),
}

pub struct Router {
    table: Table,
    schedule: Schedule,
    waiting: Waiting,
    snapshot: Arc<Snapshot>,
    wake_at: Instant,
}

impl Router {
    /// `layout` is what an earlier router knew of this cluster.
    pub fn new(config: Arc<Cluster>, layout: Option<&Layout>, now: Instant) -> Self {
        let (mut table, schedule) = (Table::new(config, layout, now), Schedule::new(now));
        table.advance(now);
        let snapshot = Arc::new(review(&table, &schedule, &Health::default(), now));
        Self { table, schedule, waiting: Waiting::default(), snapshot, wake_at: now }
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// The targets that may be probed. A connection to any other can be closed.
    pub fn tracks(&self, target: &Target) -> bool {
        self.table.addresses.contains_key(target)
    }

    /// Takes any number of events at once, as the work that follows grows with the number of brokers.
    pub fn handle(&mut self, events: Vec<Event>, now: Instant) -> Vec<Command> {
        let only_requests = now < self.wake_at && events.iter().all(|event| matches!(event, Event::Request(_)));
        events.into_iter().for_each(|event| self.apply(event, now));
        let Self { table, schedule, waiting, snapshot, wake_at } = self;
        let mut commands = Vec::new();
        if !only_requests {
            schedule.end_poll(table, now);
            table.advance(now);
            *snapshot = Arc::new(review(table, schedule, &snapshot.health, now));
            commands.push(Command::Publish(snapshot.clone()));
        }
        let decisions = waiting.decide(snapshot, table, schedule, now);
        commands.extend(decisions.into_iter().map(|(ticket, decision)| Command::Answer(ticket, decision)));

        let is_in_order = |target: &Target| match table.addresses[target].routed {
            None => table.seeds.contains(target) && table.brokers.values().all(|entry| entry.claims.is_empty()),
            Some(node) => {
                let is_listed = table.maps.iter().all(|map| map.brokers.get(&node) == Some(target.real()));
                is_listed && snapshot.brokers[&node].state == State::Confirmed
            }
        };
        let (probes, next_probe) = schedule.probes(table, snapshot.health.reachable, is_in_order, now);
        commands.extend(probes.into_iter().map(Command::Probe));

        let absences = table.brokers.values().filter_map(|entry| entry.absent_since);
        let reuse = absences.map(|since| since + table.config.port_reuse_after).filter(|&at| at > now);
        let deadline = waiting.next_deadline(table.config.upstream.connect_timeout, now);
        *wake_at = reuse.chain(deadline).fold(next_probe, Instant::min);
        commands.push(Command::WakeAt(*wake_at));
        commands
    }

    fn apply(&mut self, event: Event, now: Instant) {
        let Self { table, schedule, waiting, .. } = self;
        let suspects = match event {
            Event::Probed(source, report) => {
                let was_answered =
                    !matches!(&report.outcome, Outcome::Failed(failure) if !failure.kind.is_about_login());
                if source.generation != table.generation || !schedule.end(&source, was_answered, now) {
                    return;
                }
                let was_up = table.addresses.get(&source.target).is_some_and(|address| address.answers());
                if was_up && !was_answered {
                    schedule.ask_for_poll(now);
                }
                table.apply_report(&source, report, now)
            }
            Event::Map(source, map, extent) => table.observe(&source, &map, extent, now),
            Event::Request(request) => return waiting.add(request, now),
            Event::Lost(Source { target, at, .. }) => {
                let Some(address) = table.addresses.get_mut(&target) else { return };
                address.lost_at = address.lost_at.max(Some(at));
                vec![target]
            }
            Event::Closed(Source { target, .. }) => {
                let Some(address) = table.addresses.get_mut(&target) else { return };
                address.closed_at = Some(now);
                return schedule.ask(&target, Need::Recheck, now);
            }
            Event::Reconfigured(config) => {
                *schedule = Schedule::new(now);
                return table.reconfigure(config, now);
            }
        };
        for target in &suspects {
            schedule.ask(target, Need::Recheck, now);
            schedule.ask_for_poll(now);
        }
    }
}
