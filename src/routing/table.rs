//! The router's record: where each broker is routed, where else it is said to be, and what each address has shown.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::address::{Address, Finding, Occupant};
use super::endpoints;
use super::evidence::Target;
use super::layout::Layout;
use super::ports::Ports;
use crate::addr::{NodeId, RealAddr};
use crate::config::{ClientTls, Cluster};

pub(super) struct Table {
    pub config: Arc<Cluster>,
    pub generation: u32,
    pub cluster_id: Option<String>,
    pub seeds: Vec<Target>,
    pub brokers: BTreeMap<NodeId, Entry>,
    /// Of every seed, route and claim.
    pub addresses: BTreeMap<Target, Address>,
    /// The latest few whole maps, oldest first.
    pub maps: VecDeque<RecentMap>,
    pub ports: Ports,
    /// The fewest kafgates that any answer has passed through. Routes and maps that take more are not used.
    pub fewest_hops: Option<usize>,
}

pub(super) struct Entry {
    pub target: Target,
    /// When the evidence for `target` was obtained.
    pub routed_at: Instant,
    /// When a map last listed it there.
    pub listed_at: Instant,
    pub absent_since: Option<Instant>,
    pub claims: Vec<Claim>,
}

/// A map has listed a broker at an address that the table does not confirm for it.
pub(super) struct Claim {
    pub target: Target,
    pub heard_at: Instant,
}

pub(super) struct RecentMap {
    pub from: Target,
    pub at: Instant,
    pub brokers: BTreeMap<NodeId, RealAddr>,
}

impl Entry {
    pub fn new(target: Target, now: Instant) -> Self {
        Self { target, routed_at: now, listed_at: now, absent_since: None, claims: Vec::new() }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        std::iter::once(&self.target).chain(self.claims.iter().map(|claim| &claim.target))
    }
}

impl Table {
    pub fn new(config: Arc<Cluster>, layout: Option<&Layout>, now: Instant) -> Self {
        let mut table = Self {
            config: config.clone(),
            generation: 0,
            cluster_id: layout.and_then(|layout| layout.cluster_id.clone()),
            seeds: Vec::new(),
            brokers: BTreeMap::new(),
            addresses: BTreeMap::new(),
            maps: VecDeque::new(),
            ports: Ports::default(),
            fewest_hops: None,
        };
        for known in layout.iter().flat_map(|layout| &layout.brokers) {
            let target = |real| Target::of_broker(&config, known.id, real);
            let mut entry = Entry::new(target(&known.real), now);
            entry.absent_since = known.absent_for.and_then(|absence| now.checked_sub(absence));
            entry.claims = known.unconfirmed.iter().map(|real| Claim { target: target(real), heard_at: now }).collect();
            let address = table.addresses.entry(entry.target.clone()).or_default();
            address.questioned_at = (!known.unconfirmed.is_empty()).then_some(now);
            if known.displaced {
                address.occupant = Occupant::WrongBroker;
            }
            if known.live {
                // It keeps readiness without a gap, and is of an earlier generation, so nothing is dialled on it.
                address.finding = Some(Finding { asked_at: now, generation: 0, failure: None, resolved: Vec::new() });
            }
            let bound = known.endpoint.as_ref().map(|(listen, _)| listen.port());
            if bound == endpoints::range_port(&config, known.id) {
                table.ports.offer(&config, known.id);
            }
            table.brokers.insert(known.id, entry);
        }
        table.reconfigure(config, now);
        table
    }

    /// Routes stay, and are dialled again once they have been probed under the new config.
    pub fn reconfigure(&mut self, config: Arc<Cluster>, now: Instant) {
        self.generation += 1;
        self.seeds = config.bootstrap.iter().map(|seed| Target::of_seed(&config, seed)).collect();
        if config.cluster_id.is_some() && config.cluster_id != self.cluster_id {
            self.cluster_id.clone_from(&config.cluster_id);
            self.brokers.clear();
            self.addresses.clear();
            self.maps.clear();
        }
        if config.tls == ClientTls::Passthrough {
            // No map can be read, and the pins are all that is known.
            let pinned = config.pins.iter().filter_map(|pin| Some((pin.id, pin.upstream.as_ref()?)));
            self.brokers =
                pinned.map(|(id, real)| (id, Entry::new(Target::of_broker(&config, id, real), now))).collect();
            self.maps.clear();
            self.addresses
                .values_mut()
                .for_each(|it| *it = Address { finding: it.finding.take(), ..Address::default() });
        }
        for (&node, entry) in &mut self.brokers {
            let before = entry.target.clone();
            for target in entry.claims.iter_mut().map(|claim| &mut claim.target).chain([&mut entry.target]) {
                *target = Target::of_broker(&config, node, target.real());
            }
            if entry.target != before {
                // What was known of the old place says nothing of the new one.
                self.addresses.entry(entry.target.clone()).or_default().questioned_at = Some(now);
            }
        }
        self.addresses.values_mut().for_each(|address| address.hops = None);
        self.config = config;
        self.track_addresses();
    }

    /// Keeps a record of each seed, route and claim, and of nothing else.
    pub fn track_addresses(&mut self) {
        let mut old = std::mem::take(&mut self.addresses);
        let of_brokers = self.brokers.values().flat_map(Entry::targets);
        for target in self.seeds.iter().chain(of_brokers) {
            let kept = || Address { routed: None, ..old.remove(target).unwrap_or_default() };
            self.addresses.entry(target.clone()).or_insert_with(kept);
        }
        for (&node, entry) in &self.brokers {
            self.addresses.entry(entry.target.clone()).or_default().routed.get_or_insert(node);
        }
        let ours = self.addresses.values().filter(|address| address.occupant != Occupant::OtherCluster);
        self.fewest_hops = ours.filter_map(|address| address.hops).min();
    }

    pub fn is_indirect(&self, address: &Address) -> bool {
        self.fewest_hops.is_some() && address.hops > self.fewest_hops
    }

    /// Whether its latest probe was under this config, and no connection has failed since.
    pub fn is_probed(&self, address: &Address) -> bool {
        let is_current = address.finding.as_ref().is_some_and(|finding| finding.generation == self.generation);
        is_current && address.is_probed_since(address.lost_at)
    }

    /// Whether a broker of this cluster is there, as far as is known, with no needless kafgate on the way.
    pub fn leads_to_broker(&self, address: &Address) -> bool {
        address.answers() && !self.is_indirect(address) && address.occupant != Occupant::OtherCluster
    }

    /// Whether a session may be sent there.
    pub fn is_usable(&self, address: &Address) -> bool {
        self.is_probed(address) && self.leads_to_broker(address)
    }

    pub fn cannot_poll(&self) -> bool {
        let reached = || self.addresses.values().filter(|address| self.leads_to_broker(address));
        reached().any(Address::wants_login) && reached().all(|address| address.failure().is_some())
    }

    /// Whether the claimed address has given a map since the claim, or has shown that it has none to give.
    pub fn is_answered(&self, claim: &Claim) -> bool {
        let (address, since) = (&self.addresses[&claim.target], Some(claim.heard_at));
        address.mapped_at >= since
            || (address.is_probed_since(since) && (!address.answers() || self.is_indirect(address)))
    }

    /// For how long a claim that is repeated is not looked into again, as a stale broker repeats it in each response.
    /// A client needs up to three reconnects to refute one.
    pub fn claim_lifetime(&self) -> Duration {
        self.config.discovery_interval.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }
}
