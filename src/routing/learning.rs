//! How maps change the table.
//!
//! A broker that is cut off from the controller goes on serving an old map. So any map may add an id, but it only
//! claims a new address for one that is known. The route moves when a map from that address agrees.

use std::time::Instant;

use super::address::{Address, Occupant};
use super::evidence::{Failure, FailureKind, Outcome, Report, Source, Target};
use super::map::{ClusterMap, Extent, MOST_BROKERS, OtherCluster};
use super::ports::Presence;
use super::table::{Claim, Entry, RecentMap, Table};
use crate::addr::{NodeId, RealAddr};

/// For each broker. More stale maps than this, all different, delay a move by one claim's lifetime.
const MOST_CLAIMS: usize = 4;
/// Enough for one poll and the probes that it causes.
const MOST_MAPS: usize = 8;

/// Each function that takes in a map returns the targets that should be asked because of it.
impl Table {
    pub fn apply_report(&mut self, source: &Source, report: Report, now: Instant) -> Vec<Target> {
        let Report { outcome, resolved, hops } = report;
        let (map, failure) = match &outcome {
            Outcome::Alive => (None, None),
            Outcome::Failed(failure) => (None, Some(failure.clone())),
            Outcome::Map(map) | Outcome::WrongBroker(map) => {
                (Some(map), self.check_cluster(map).err().map(|other| Failure::new(FailureKind::OtherCluster, other)))
            }
        };
        if failure.as_ref().is_some_and(|failure| !failure.kind.is_about_login()) {
            self.maps.retain(|recent| recent.from != source.target);
        }
        if self.addresses.get(&source.target).is_some_and(|address| address.hops.is_some() && address.hops < hops) {
            // A kafgate has been put on the way, and the others may be behind it too. Those that answer will say.
            self.addresses.values_mut().filter(|other| other.hops < hops).for_each(|address| address.hops = None);
        }
        let Some(address) = self.addresses.get_mut(&source.target) else { return Vec::new() };
        address.record_probe(source, failure, resolved);
        address.hops = hops.or(address.hops);
        let Some(map) = map else { return Vec::new() };
        let occupant = matches!(outcome, Outcome::WrongBroker(_)).then_some(Occupant::WrongBroker);
        if !self.identify(source, map, occupant) {
            return Vec::new();
        }
        self.remember(&source.target, map, source.at, MOST_MAPS);
        self.hear_all(map, source.at, now)
    }

    /// Takes in a map that passed to a client, or that a borrowed session fetched.
    pub fn observe(&mut self, source: &Source, map: &ClusterMap, extent: Extent, now: Instant) -> Vec<Target> {
        let is_ours = if extent == Extent::Whole && source.generation == self.generation {
            self.identify(source, map, None)
        } else {
            self.check_cluster(map).is_ok()
                && self.addresses.get(&source.target).is_none_or(|from| self.may_teach(from))
        };
        if !is_ours {
            return Vec::new();
        }
        if extent == Extent::Whole && self.cannot_poll() {
            self.remember(&source.target, map, now, 1);
        }
        self.hear_all(map, now, now)
    }

    /// Draws what follows from the evidence and the time: moves, absences and ports.
    pub fn advance(&mut self, now: Instant) {
        // Claims that were heard since the last call have no record yet.
        self.track_addresses();
        let (reuse_after, lifetime) = (self.config.port_reuse_after, self.claim_lifetime());
        self.addresses.values_mut().for_each(|address| address.expire_other_cluster(lifetime, now));
        for node in Vec::from_iter(self.brokers.keys().copied()) {
            let Some(mut entry) = self.brokers.remove(&node) else { continue };
            if let Some((target, proven_at)) = self.proven_move(node, &entry) {
                entry.claims.retain(|claim| claim.target != target && !self.is_answered(claim));
                (entry.target, entry.routed_at, entry.listed_at) = (target, proven_at, now);
            }
            entry.claims.retain(|claim| now < claim.heard_at + lifetime || !self.is_answered(claim));
            match self.is_in_cluster(node, &entry) {
                Some(true) => entry.absent_since = None,
                Some(false) => _ = entry.absent_since.get_or_insert(now),
                None => {}
            }
            if entry.absent_since.is_none_or(|since| now < since + reuse_after) {
                self.brokers.insert(node, entry);
            }
        }
        // Routes have moved, and claims and brokers have expired.
        self.track_addresses();

        let presence = |(&node, entry): (&NodeId, &Entry)| {
            let address = &self.addresses[&entry.target];
            let is_certain = (address.answers() && !address.excludes(node)) || now >= entry.routed_at + reuse_after;
            let if_present = if is_certain { Presence::Certain } else { Presence::Listed };
            (node, entry.absent_since.map_or(if_present, |_| Presence::Absent))
        };
        let brokers = self.brokers.iter().map(presence).collect();
        self.ports.assign(&self.config, &brokers);
    }

    fn check_cluster(&self, map: &ClusterMap) -> Result<(), OtherCluster> {
        OtherCluster::check(self.cluster_id.as_deref(), map.cluster_id.as_deref())
    }

    fn may_teach(&self, from: &Address) -> bool {
        from.occupant != Occupant::OtherCluster && !self.is_indirect(from)
    }

    /// Records who a whole map says is at the address that gave it. False if the rest of it must be ignored.
    fn identify(&mut self, source: &Source, map: &ClusterMap, known: Option<Occupant>) -> bool {
        let (mut here, is_ours) = (source.target.listed_in(&self.config, map), self.check_cluster(map).is_ok());
        if here.is_empty() {
            // A broker that is pinned elsewhere is here all the same.
            here.extend(map.brokers.iter().find(|(_, real)| real == source.target.real()).map(|(node, _)| *node));
        }
        let address = self.addresses.entry(source.target.clone()).or_default();
        let has_moved = || map.brokers.iter().any(|(node, _)| Some(*node) == address.routed);
        let listed = if here.is_empty() && !has_moved() { Occupant::Unknown } else { Occupant::Brokers(here) };
        if !is_ours || !map.brokers.is_empty() {
            address.record_occupant(if is_ours { known.unwrap_or(listed) } else { Occupant::OtherCluster }, source.at);
        }
        if is_ours {
            self.fewest_hops = [self.fewest_hops, address.hops].into_iter().flatten().min();
        }
        is_ours && self.may_teach(&self.addresses[&source.target])
    }

    fn remember(&mut self, from: &Target, map: &ClusterMap, at: Instant, most: usize) {
        if map.brokers.is_empty() {
            return;
        }
        self.maps.retain(|recent| recent.from != *from);
        self.maps.drain(..self.maps.len().saturating_sub(most - 1));
        let brokers = map.brokers.iter().take(MOST_BROKERS).cloned().collect();
        self.maps.push_back(RecentMap { from: from.clone(), at, brokers });
    }

    fn hear_all(&mut self, map: &ClusterMap, at: Instant, now: Instant) -> Vec<Target> {
        if map.cluster_id.is_some() && !map.brokers.is_empty() {
            self.cluster_id.clone_from(&map.cluster_id);
        }
        let listed = map.brokers.iter().take(MOST_BROKERS);
        let hear = |(node, real): &(NodeId, RealAddr)| {
            let target = self.hear(*node, real, at)?;
            self.claim(*node, target, now)
        };
        listed.filter_map(hear).flatten().collect()
    }

    /// Takes in one broker of a map. Returns its address there, if the table does not confirm that.
    fn hear(&mut self, node: NodeId, real: &RealAddr, at: Instant) -> Option<Target> {
        let has_room = self.brokers.len() < MOST_BROKERS;
        match self.brokers.get_mut(&node) {
            Some(entry) if entry.target.real() == real => {
                entry.listed_at = entry.listed_at.max(at);
                // Polls would find by themselves that it has come back.
                let address = self.addresses.get(&entry.target)?;
                (address.wants_login() && address.excludes(node)).then(|| entry.target.clone())
            }
            Some(_) => Some(Target::of_broker(&self.config, node, real)),
            None if !has_room || node.0 < 0 => None,
            None => {
                let target = Target::of_broker(&self.config, node, real);
                self.brokers.insert(node, Entry::new(target.clone(), at));
                let address = self.addresses.entry(target.clone()).or_default();
                let is_taken = *address.routed.get_or_insert(node) != node || address.excludes(node);
                (is_taken && !address.holds(node) && !self.config.leaderless).then_some(target)
            }
        }
    }

    /// Records that `node` is said to be at `target`. If that is news, returns the claimed address and the routed one.
    fn claim(&mut self, node: NodeId, target: Target, now: Instant) -> Option<[Target; 2]> {
        let lifetime = self.claim_lifetime();
        let entry = self.brokers.get_mut(&node)?;
        let both = [target.clone(), entry.target.clone()];
        let disturbed_at = both.iter().filter_map(|target| self.addresses.get(target)?.disturbed_at()).max();
        let is_recent = |claim: &Claim| now < claim.heard_at + lifetime;
        match entry.claims.iter().position(|claim| claim.target == target) {
            Some(same) if is_recent(&entry.claims[same]) && Some(entry.claims[same].heard_at) > disturbed_at => {
                return None;
            }
            Some(same) => _ = entry.claims.remove(same),
            None if entry.claims.len() < MOST_CLAIMS => {}
            None => _ = entry.claims.remove(entry.claims.iter().position(|claim| !is_recent(claim))?),
        }
        entry.claims.push(Claim { target, heard_at: now });
        for target in both.iter().skip(usize::from(self.config.leaderless)) {
            self.addresses.entry(target.clone()).or_default().questioned_at = Some(now);
        }
        Some(both)
    }

    /// The claimed address that has proved to be the broker's, and when it did.
    fn proven_move(&self, node: NodeId, entry: &Entry) -> Option<(Target, Instant)> {
        let own = &self.addresses[&entry.target];
        let own_proof = own.proof_of(node).filter(|_| self.leads_to_broker(own));
        let proven = entry.claims.iter().filter(|claim| claim.target != entry.target).filter_map(|claim| {
            let there = &self.addresses[&claim.target];
            let proven_at = there.proof_of(node).filter(|&at| at >= entry.routed_at && self.is_usable(there))?;
            let wins = if own.wants_login() {
                own_proof < Some(proven_at)
            } else {
                let has_lost = own_proof.is_none() && (own.is_probed_since(Some(claim.heard_at)) || own.is_down());
                // A broker that was replaced may live on, cut off, and still answer as itself.
                has_lost || self.votes(node, entry, &claim.target) > self.votes(node, entry, &entry.target)
            };
            wins.then(|| (claim.target.clone(), proven_at))
        });
        proven.max_by_key(|(_, proven_at)| *proven_at)
    }

    /// How many other brokers have lately listed `node` at `target`. Seeds do not count: they may be anything.
    fn votes(&self, node: NodeId, entry: &Entry, target: &Target) -> usize {
        let is_other_broker =
            |from| self.addresses.get(from).and_then(|from| from.routed).is_some_and(|other| other != node);
        let voters = self.maps.iter().filter(|recent| recent.at >= entry.routed_at && is_other_broker(&recent.from));
        voters.filter(|recent| recent.brokers.get(&node) == Some(target.real())).count()
    }

    /// By the broker's own word, or else by most of the recent maps. `None` if there are none.
    fn is_in_cluster(&self, node: NodeId, entry: &Entry) -> Option<bool> {
        let own = &self.addresses[&entry.target];
        if own.proof_of(node).is_some() && own.failure().is_none() && !self.is_indirect(own) {
            return Some(true);
        }
        let voters = || self.maps.iter().filter(|recent| recent.at >= entry.routed_at);
        let listing = voters().filter(|recent| recent.brokers.contains_key(&node)).count();
        voters().next().map(|_| 2 * listing > voters().count())
    }
}
