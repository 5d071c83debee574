//! When each target is probed. Whatever is asked of it, the load on the cluster stays bounded.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::evidence::{Probe, Question, Source, Target};
use super::table::Table;

/// How many targets a poll asks for the map: the fewest in which one stale broker is outvoted.
const POLLED: usize = 3;
/// Bounds the maps that are in memory at once.
const AT_ONCE: usize = 64;
/// A probe that takes longer holds up neither a poll nor other probes.
const SLOW: Duration = Duration::from_secs(1);
/// Until a seed answers, each gets this head start on the next, so that replicas hold the same cluster id.
const HEAD_START: Duration = Duration::from_millis(250);
/// Between two probes of a target for sessions that wait. The pause between polls starts here too, and doubles.
const SHORT_PAUSE: Duration = Duration::from_millis(100);
/// Between two probes that nobody waits for, and between rounds while the cluster is unreachable.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// Why a target is to be probed. The later of two wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Routine,
    Map,
    /// Something suggests that it has changed.
    Recheck,
    SessionWaits,
}

#[derive(Default)]
struct Slot {
    need: Option<Need>,
    asked_at: Option<Instant>,
    /// Earlier than `asked_at` while a probe is under way.
    ended_at: Option<Instant>,
    polled_at: Option<Instant>,
}

impl Slot {
    fn under_way_since(&self) -> Option<Instant> {
        self.asked_at.filter(|_| self.ended_at < self.asked_at)
    }
}

pub(super) struct Schedule {
    slots: BTreeMap<Target, Slot>,
    round_at: Instant,
    poll: Poll,
    /// When the latest poll that has ended began.
    pub polled_at: Option<Instant>,
    /// When the latest probe that was answered was asked.
    answered: Option<Instant>,
}

struct Poll {
    began_at: Instant,
    awaited: Vec<Target>,
    /// The next one is wanted before the next round, and may begin this long after this one.
    is_wanted: bool,
    pause: Duration,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        let poll = Poll { began_at: now, awaited: Vec::new(), is_wanted: false, pause: SHORT_PAUSE };
        Self { slots: BTreeMap::new(), round_at: now, poll, polled_at: None, answered: None }
    }

    /// Has `target` probed, unless that was asked for at `since` or later.
    pub fn ask(&mut self, target: &Target, need: Need, since: Instant) {
        let slot = self.slots.entry(target.clone()).or_default();
        if slot.asked_at < Some(since) {
            slot.need = slot.need.max(Some(need));
        }
    }

    /// Has a few brokers asked for the map, unless that began at `since` or later.
    pub fn ask_for_poll(&mut self, since: Instant) {
        self.poll.is_wanted |=
            self.poll.began_at < since || (self.poll.awaited.is_empty() && self.polled_at < Some(since));
    }

    /// False for the answer to a probe that has been given up.
    pub fn end(&mut self, source: &Source, was_answered: bool, now: Instant) -> bool {
        let slot = self.slots.get_mut(&source.target).filter(|slot| slot.under_way_since() == Some(source.at));
        if was_answered {
            self.answered = self.answered.max(Some(source.at));
        }
        slot.map(|slot| slot.ended_at = Some(now)).is_some()
    }

    /// Whether its probe is taking long, while others are answered.
    pub fn is_overdue(&self, target: &Target, now: Instant) -> bool {
        let since = self.slots.get(target).and_then(Slot::under_way_since);
        since.is_some_and(|since| now >= since + SLOW && self.answered >= Some(since))
    }

    pub fn is_slow(&self, target: &Target, now: Instant) -> bool {
        self.slots.get(target).and_then(Slot::under_way_since).is_some_and(|since| now >= since + SLOW)
    }

    /// Ends the poll if its answers are in. The maps from before it are then of no more use.
    pub fn end_poll(&mut self, table: &mut Table, now: Instant) {
        let began_at = self.poll.began_at;
        let is_late = now >= began_at + SLOW && self.answered >= Some(began_at);
        let has_ended = |target| table.addresses.get(target).is_none_or(|it| it.is_probed_since(Some(began_at)));
        if !self.poll.awaited.is_empty() && (is_late || self.poll.awaited.iter().all(has_ended)) {
            self.poll.awaited.clear();
            self.polled_at = Some(began_at);
            if table.maps.iter().any(|recent| recent.at >= began_at) {
                table.maps.retain(|recent| recent.at >= began_at);
            }
        }
    }

    /// The probes to start now, and when there may be more. `is_in_order` says that a target's map would add nothing.
    pub fn probes(
        &mut self,
        table: &Table,
        reachable: bool,
        is_in_order: impl Fn(&Target) -> bool,
        now: Instant,
    ) -> (Vec<Probe>, Instant) {
        self.slots.retain(|target, _| table.addresses.contains_key(target));
        let interval = table.config.discovery_interval;
        let between_rounds = if reachable { interval } else { interval.min(LONG_PAUSE) };
        let is_round = now >= self.round_at + between_rounds;
        for target in table.addresses.keys() {
            let slot = self.slots.entry(target.clone()).or_default();
            if slot.asked_at.is_none() || is_round {
                slot.need = slot.need.max(Some(if is_in_order(target) { Need::Routine } else { Need::Map }));
            }
        }
        if is_round {
            self.round_at = now;
            self.begin_poll(table, SHORT_PAUSE, now);
        } else if self.next_poll().is_some_and(|at| now >= at) {
            self.begin_poll(table, (2 * self.poll.pause).min(LONG_PAUSE), now);
        }

        let is_undecided = table.cluster_id.is_none() && self.answered.is_none();
        let (at_once, slow) = if is_undecided { (1, HEAD_START) } else { (AT_ONCE, SLOW) };
        let under_way = self.slots.values().filter_map(Slot::under_way_since);
        let mut room = at_once - under_way.filter(|&since| now < since + slow).count().min(at_once);
        let (mut probes, mut times) = (Vec::new(), vec![self.round_at + between_rounds, self.poll.began_at + SLOW]);
        // Those that have waited longest go first, or a round that outlasts its interval would never reach the last.
        let mut in_turn = Vec::from_iter(table.seeds.iter().chain(table.addresses.keys()));
        in_turn.sort_by_cached_key(|target| self.slots[*target].asked_at);
        for target in in_turn {
            let Some(slot) = self.slots.get_mut(target) else { continue };
            if let Some(need) = slot.need.filter(|_| slot.under_way_since().is_none()) {
                let (question, pause) = match need {
                    Need::Routine => (Question::Alive, Duration::ZERO),
                    Need::Map => (Question::Map, Duration::ZERO),
                    Need::Recheck => (Question::MapOnNewConnection, LONG_PAUSE),
                    Need::SessionWaits => (Question::MapOnNewConnection, SHORT_PAUSE),
                };
                let due = slot.asked_at.map_or(now, |at| at + pause.min(interval));
                times.push(due);
                if due <= now && (room > 0 || need == Need::SessionWaits) {
                    (slot.need, slot.asked_at, slot.ended_at, room) = (None, Some(now), None, room.saturating_sub(1));
                    let source = Source { target: target.clone(), generation: table.generation, at: now };
                    probes.push(Probe { source, question, expected: table.addresses[target].routed });
                }
            }
            times.extend(slot.under_way_since().into_iter().flat_map(|since| [since + slow, since + SLOW]));
        }
        let next = times.into_iter().chain(self.next_poll()).filter(|&at| at > now).min();
        (probes, next.unwrap_or(now + between_rounds))
    }

    fn next_poll(&self) -> Option<Instant> {
        let Poll { began_at, awaited, is_wanted, pause } = &self.poll;
        is_wanted.then(|| *began_at + if awaited.is_empty() { *pause } else { SLOW })
    }

    /// Asks those that answer, in turn. If none does, it asks every seed.
    fn begin_poll(&mut self, table: &Table, pause: Duration, now: Instant) {
        let answering =
            table.addresses.iter().filter(|(target, it)| table.leads_to_broker(it) && !self.is_slow(target, now));
        let mut ranked = Vec::from_iter(answering);
        ranked.sort_by_cached_key(|(target, address)| (address.failure().is_some(), self.slots[*target].polled_at));
        let mut awaited = Vec::from_iter(ranked.into_iter().take(POLLED).map(|(target, _)| target.clone()));
        if awaited.is_empty() {
            awaited.clone_from(&table.seeds);
        }
        for target in &awaited {
            self.ask(target, Need::Map, now);
            self.slots.entry(target.clone()).or_default().polled_at = Some(now);
        }
        self.poll = Poll { began_at: now, awaited, is_wanted: false, pause };
    }
}
