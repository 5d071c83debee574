//! A model of a Kafka cluster and of what else may be at its addresses. It knows nothing of the router.

use std::collections::BTreeMap;

use kafgate::addr::{HostPort, NodeId, RealAddr};
use kafgate::routing::ClusterMap;

use crate::history::{Fault, Setup};

pub const CLUSTER_ID: &str = "ours";
/// A load balancer in front of every broker.
pub const BALANCER: &str = "balancer";
pub const OTHER_CLUSTER: &str = "other-cluster";
/// Only the other cluster has it.
pub const OTHER_ID: i32 = 7777;
/// The other kafgate's bootstrap endpoint. That of a broker has its id appended.
pub const OTHER_KAFGATE: &str = "kafgate-";

type Hosts = BTreeMap<i32, String>;

#[derive(Clone, Debug)]
pub struct Process {
    /// Differs after each restart.
    pub serial: usize,
    pub kind: Kind,
    pub slow: bool,
    stale_map: Option<Hosts>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Broker(i32),
    OtherCluster { rejects_logins: bool },
    Loop,
    BlackHole,
}

#[derive(Clone, Default)]
pub struct Kafka {
    /// The controller's map.
    pub registered: Hosts,
    pub cluster_id: &'static str,
    processes: BTreeMap<String, Process>,
    /// Where each broker last ran.
    homes: Hosts,
    /// Processes whose connections were dropped without a word.
    pub vanished: Vec<usize>,
    serials: usize,
}

pub fn at(host: &str) -> RealAddr {
    RealAddr(HostPort { host: host.to_owned(), port: 9092 })
}

impl Kafka {
    pub fn of(Setup { brokers, initializing, .. }: Setup) -> Self {
        let mut kafka =
            Self { cluster_id: if initializing { "redpanda.initializing" } else { CLUSTER_ID }, ..Self::default() };
        kafka.put(OTHER_CLUSTER, Kind::OtherCluster { rejects_logins: false });
        (1..=brokers).for_each(|id| kafka.start(id, &format!("h{id}")));
        kafka
    }

    /// Who a connection to `host` reaches. `turn` is the balancer's.
    pub fn reach(&self, host: &str, turn: usize) -> Option<&Process> {
        match host.strip_prefix(OTHER_KAFGATE).or((host == BALANCER).then_some("")) {
            Some("") => {
                let up = Vec::from_iter(self.registered.keys().filter_map(|&id| self.broker(id)));
                up.get(turn % up.len().max(1)).copied()
            }
            Some(id) => self.broker(id.parse().ok()?).filter(|_| self.has_own_address(id.parse().unwrap())),
            None => self.processes.get(host),
        }
    }

    pub fn process(&self, serial: usize) -> Option<&Process> {
        self.processes.values().find(|process| process.serial == serial)
    }

    /// What `process` answers on a connection that was made to `host`.
    pub fn map(&self, process: &Process, host: &str) -> ClusterMap {
        let (cluster_id, hosts) = match process.kind {
            Kind::Broker(_) => (self.cluster_id, process.stale_map.as_ref().unwrap_or(&self.registered)),
            _ => (OTHER_CLUSTER, &Hosts::from([(1, host.to_owned()), (OTHER_ID, OTHER_CLUSTER.to_owned())])),
        };
        let is_rewritten = host.starts_with(OTHER_KAFGATE);
        let told = |id: i32, real: &str| if is_rewritten { at(&format!("{OTHER_KAFGATE}{id}")) } else { at(real) };
        let brokers = hosts.iter().map(|(&id, real)| (NodeId(id), told(id, real))).collect();
        ClusterMap { cluster_id: Some(cluster_id.to_owned()), brokers }
    }

    /// Whether it runs, and is alone at the address that it advertises.
    pub fn has_own_address(&self, id: i32) -> bool {
        let home = self.homes.get(&id);
        self.broker(id).is_some() && self.registered.iter().all(|(&other, host)| (other == id) == (Some(host) == home))
    }

    pub fn apply(&mut self, fault: Fault) {
        use Fault::*;
        let fresh = format!("n{}", self.serials);
        let home = |id| self.broker(id).map(|_| self.homes[&id].clone());
        let (Crash(id)
        | Stop(id)
        | Start(id)
        | Move(id)
        | MoveAndLiveOn(id)
        | Swap(id, _)
        | Replace(id, _)
        | CutOff(id)
        | Misinform(id, ..)
        | Rejoin(id)
        | GiveWayToOtherCluster(id, _)
        | GiveWayToLoop(id)
        | Displace(id)
        | Vanish(id)
        | Return(id)
        | Share(id, _)
        | Slow(id)) = fault;
        let other = if let Swap(_, other) | Replace(_, other) | Share(_, other) = fault { home(other) } else { None };
        let (Some(host), mut map) = (home(id), self.registered.clone()) else {
            if let Start(_) = fault {
                let old = self.homes.get(&id).filter(|&old| !self.processes.contains_key(old));
                self.start(id, &old.cloned().unwrap_or(fresh));
            }
            return;
        };
        match (fault, other) {
            (Crash(_), _) => _ = self.processes.remove(&host),
            (Stop(_), _) => _ = (self.processes.remove(&host), self.registered.remove(&id)),
            (Start(_), _) => self.start(id, &host),
            (Swap(_, other), Some(there)) if other != id => _ = (self.start(id, &there), self.start(other, &host)),
            (Replace(_, other), None) => _ = (self.registered.remove(&id), self.start(other, &host)),
            (Share(_, other), Some(there)) if other != id && !self.is_misconfigured() => {
                _ = self.registered.insert(id, there)
            }
            (CutOff(_), _) => _ = self.at(&host).stale_map.get_or_insert(map),
            (Misinform(_, a, b), _) if id != a && id != b && map.contains_key(&a) && map.contains_key(&b) => {
                let of_a = map[&a].clone();
                let of_b = map.insert(b, of_a).unwrap();
                map.insert(a, of_b);
                self.at(&host).stale_map = Some(map);
            }
            (Return(_), _) => {
                let first = format!("h{id}");
                if self.processes.get(&first).is_none_or(|there| !matches!(there.kind, Kind::Broker(_))) {
                    self.processes.remove(&host);
                    self.start(id, &first);
                }
            }
            (Displace(_), _) => self.put(&host, Kind::OtherCluster { rejects_logins: false }),
            (Rejoin(_), _) => self.at(&host).stale_map = None,
            (Slow(_), _) => self.at(&host).slow = true,
            (Move(_) | MoveAndLiveOn(_) | GiveWayToOtherCluster(..) | GiveWayToLoop(_) | Vanish(_), _) => {
                self.start(id, &fresh);
                match fault {
                    MoveAndLiveOn(_) => _ = self.at(&host).stale_map.get_or_insert(map),
                    GiveWayToOtherCluster(_, rejects_logins) => self.put(&host, Kind::OtherCluster { rejects_logins }),
                    GiveWayToLoop(_) => self.put(&host, Kind::Loop),
                    Vanish(_) => {
                        _ = (self.vanished.push(self.processes[&host].serial), self.put(&host, Kind::BlackHole))
                    }
                    _ => _ = self.processes.remove(&host),
                }
            }
            _ => {}
        }
    }

    /// Faults stop. Brokers that are down stay down, and whatever has taken an address that they left stays there.
    pub fn calm(&mut self) {
        self.cluster_id = CLUSTER_ID;
        let homes = self.homes.clone();
        for (&id, host) in &homes {
            let is_displaced = self.processes.get(host).is_some_and(|it| matches!(it.kind, Kind::OtherCluster { .. }));
            if is_displaced && self.registered.get(&id) == Some(host) {
                self.start(id, host);
            }
        }
        self.processes.retain(|host, process| !matches!(process.kind, Kind::Broker(id) if homes[&id] != *host));
        self.processes.values_mut().for_each(|process| (process.stale_map, process.slow) = (None, false));
        let up = Vec::from_iter(self.registered.keys().copied().filter(|&id| self.broker(id).is_some()));
        self.registered.retain(|id, _| up.contains(id));
    }

    /// Whether any broker advertises another's address.
    pub fn is_misconfigured(&self) -> bool {
        self.registered.iter().any(|(id, host)| self.homes[id] != *host)
    }

    fn broker(&self, id: i32) -> Option<&Process> {
        self.processes.get(self.homes.get(&id)?).filter(|process| process.kind == Kind::Broker(id))
    }

    fn at(&mut self, host: &str) -> &mut Process {
        self.processes.get_mut(host).unwrap()
    }

    fn start(&mut self, id: i32, host: &str) {
        // The controller fences a broker before it lets another have its address.
        let homes = &self.homes;
        self.registered.retain(|other, _| homes[other] != host || *other == id);
        self.put(host, Kind::Broker(id));
        self.homes.insert(id, host.to_owned());
        self.registered.insert(id, host.to_owned());
    }

    fn put(&mut self, host: &str, kind: Kind) {
        self.serials += 1;
        self.processes.insert(host.to_owned(), Process { serial: self.serials, kind, slow: false, stale_map: None });
    }
}
