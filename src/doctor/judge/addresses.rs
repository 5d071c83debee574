//! Step 1, second half: connections that work, and lead to the wrong place.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;

use super::Judge;
use crate::addr::NodeId;
use crate::doctor::facts::{Identity, Probe};
use crate::doctor::words::{count, list, named};
use crate::doctor::{Case, Code, Kind};

const MISROUTED: &str = "Clients stay connected to a broker that does not lead their partition or coordinate their \
    group. acks=all records time out, acks=0 records vanish, and groups stall. Clients log \"NOT_LEADER_OR_FOLLOWER\" \
    or \"NOT_COORDINATOR\".";

const SHARED: Kind = Kind::error(Code::SharedAddress, "Several brokers advertise one address", MISROUTED);
const WRONG: Kind = Kind::error(Code::WrongBroker, "An address leads to the wrong broker", MISROUTED);
const OTHER_CLUSTER: Kind = Kind::error(
    Code::MixedClusters,
    "The addresses belong to different clusters",
    "Records go to one cluster and are looked for in another. Clients log \"reports different ClusterId\".",
);
const OTHER_BROKERS: Kind = Kind::error(
    Code::MixedClusters,
    "Brokers disagree on who is in the cluster",
    "What a client can reach depends on whom it asked last. Clients log \"without a matching listener\".",
);
const OTHER_LISTENER: Kind = Kind::warning(
    Code::MixedClusters,
    "The addresses belong to different listeners",
    "Clients switch between two sets of addresses, and fail when they cannot reach one of them.",
);
const SINGLE_SEED: Kind = Kind::info(
    Code::SingleSeed,
    "There is only one seed",
    "Clients cannot start while that broker is down. Running clients lose nothing.",
);

const LEADERLESS: Kind = Kind::info(
    Code::Leaderless,
    "Any broker serves any partition",
    "None. As in WarpStream and Bufstream, brokers may share an address, and no request reaches a wrong one.",
);

const SAME_LISTENERS: &str = "Give every broker a listener of the same name, and forward each address to that \
    listener. If a broker was restarting, run this again.";

impl Judge<'_> {
    pub(super) fn addresses(&mut self) {
        let facts = self.facts;
        let mut untraced: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        for probe in &facts.probes {
            match facts.topology.brokers_at(&probe.addr).as_slice() {
                &[broker] => {
                    let unknown = probe.answers().find(|answer| answer.identity == Identity::Unknown);
                    if let (false, Some(answer)) = (self.wrong_broker(probe, broker), unknown) {
                        let why = answer.untraced.as_deref().unwrap_or("it is in another cluster");
                        untraced.entry(why).or_default().push(broker);
                    }
                }
                // Where no connection worked, the other addresses show whether the cluster is leaderless.
                _ if facts.is_leaderless() && probe.answers().all(|answer| answer.identity == Identity::Any) => {}
                brokers => self.shared_address(probe, brokers),
            }
        }
        for (why, brokers) in untraced {
            let reason = format!(
                "Who answers for {} is not known. No partition shows it, only Kafka 4.4 confirms an id, and the broker's \
                 settings could not be read: {why}.",
                named("broker", brokers)
            );
            self.verdict.skip(&[Code::WrongBroker], reason);
        }
        if facts.is_leaderless() {
            let seen = "answers on one connection for the partitions of several leaders";
            let advice = "Nothing needs fixing. A kafgate in front of this cluster needs leaderless = true.";
            self.verdict.add(LEADERLESS, Case::new("the cluster", seen, advice));
        }
        let other_seeds = facts.seeds.iter().filter(|seed| facts.probe_of(&seed.addr).is_none());
        for probe in facts.probes.iter().chain(other_seeds) {
            self.disagreement(probe);
        }
        self.missing_listener();
        self.single_seed();
    }

    fn shared_address(&mut self, probe: &Probe, brokers: &[NodeId]) {
        let mut seen = format!("is advertised by {}", named("broker", brokers));
        if probe.answers().any(|answer| matches!(answer.identity, Identity::Is(_))) {
            seen += &format!("; {}", landings(probe));
        }
        let mut advice = "Keep the VIP for bootstrap only. Give each broker its own port, IP or TLS name in \
            advertised.listeners, and forward each to that broker alone; or advertise the brokers' own addresses and \
            run kafgate on the VIP, which does that for you."
            .to_owned();
        let leaders: BTreeSet<NodeId> = self.facts.topology.partitions().filter_map(|(_, each)| each.leader).collect();
        if leaders.len() < 2 {
            advice += " This is no fault if any broker serves any partition, as in WarpStream and Bufstream, but that \
                shows only once partitions have two leaders.";
        }
        self.verdict.skip(
            &[Code::WrongBroker],
            "Several brokers advertise one address, so there is no way to say which of them it should reach.",
        );
        self.verdict.add(SHARED, Case::new(probe.addr.to_string(), seen, advice));
    }

    fn wrong_broker(&mut self, probe: &Probe, broker: NodeId) -> bool {
        let ours = || probe.answers().filter(|answer| answer.cluster_id == self.facts.topology.cluster_id);
        // Without TLS no name is sent, so nothing can tell two names for one socket apart.
        let twin = self.facts.probes.iter().find(|other| {
            self.examination.upstream.tls.is_none()
                && other.addr != probe.addr
                && other.resolved.iter().any(|socket| probe.resolved.contains(socket))
        });
        let twin = twin.map(|twin| format!("has the same IP address and port as {}", twin.addr));
        let astray = ours().any(|answer| answer.identity.rules_out(broker));
        let seen = match (astray, twin) {
            (true, Some(twin)) => format!("{twin}; {}", landings(probe)),
            (true, None) => format!("reaches another broker: {}", landings(probe)),
            (false, Some(twin)) if ours().any(|answer| answer.identity == Identity::Unknown) => twin,
            (false, _) => return false,
        };
        let advice = "Forward each advertised address to its own broker and to no other: no balancing, no backup \
            server. Names that share an IP address and port need TLS and routing by SNI, which kafgate can do.";
        self.verdict.add(WRONG, Case::new(format!("the address of broker {broker}, {},", probe.addr), seen, advice));
        true
    }

    fn disagreement(&mut self, probe: &Probe) {
        let Some(source) = &self.facts.source else { return };
        let map = &self.facts.topology;
        let id = |id: &Option<String>| id.clone().unwrap_or_else(|| "(no id)".to_owned());
        let (kind, seen, advice) = if let Some(other) =
            probe.answers().find(|answer| answer.cluster_id != map.cluster_id)
        {
            let seen = format!("is cluster {}, but {source} is cluster {}", id(&other.cluster_id), id(&map.cluster_id));
            (
                OTHER_CLUSTER,
                seen,
                "Remove the other cluster's broker from bootstrap.servers, the DNS name or the balancer's pool.",
            )
        } else if self.facts.is_leaderless() {
            // Such brokers list whichever of them suit the client.
            return;
        } else if let Some(other) = probe.answers().find(|answer| !answer.brokers.keys().eq(map.brokers.keys())) {
            let (theirs, ours) = (named("broker", other.brokers.keys()), named("broker", map.brokers.keys()));
            (OTHER_BROKERS, format!("lists {theirs}, but {source} lists {ours}"), SAME_LISTENERS)
        } else if let Some(other) = probe.answers().find(|answer| answer.brokers != map.brokers) {
            let (theirs, ours) = (list(other.brokers.values()), list(map.brokers.values()));
            (OTHER_LISTENER, format!("advertises {theirs}, but {source} advertises {ours}"), SAME_LISTENERS)
        } else {
            return;
        };
        self.verdict.add(kind, Case::new(probe.addr.to_string(), seen, advice));
    }

    fn missing_listener(&mut self) {
        let hidden =
            self.facts.topology.partitions().filter(|(_, each)| each.error == Some(ResponseError::ListenerNotFound));
        let topics: BTreeSet<&str> = hidden.map(|(topic, _)| topic).collect();
        if let Some(source) = self.facts.source.as_ref().filter(|_| !topics.is_empty()) {
            let seen =
                format!("is a listener that not every broker has, so leaders of {} have no address", list(topics));
            self.verdict.add(OTHER_BROKERS, Case::new(source.to_string(), seen, SAME_LISTENERS));
        }
    }

    fn single_seed(&mut self) {
        let ([seed], 2..) = (self.facts.seeds.as_slice(), self.facts.topology.brokers.len()) else { return };
        let reached: BTreeSet<Identity> = seed.answers().map(|answer| answer.identity).collect();
        if reached.len() > 1 || seed.resolved.len() > 2 {
            return;
        }
        let seen = match self.facts.topology.brokers_at(&seed.addr).as_slice() {
            [broker] => format!("is the address of broker {broker}"),
            [] if reached.iter().any(|identity| !matches!(identity, Identity::Is(_))) => {
                return self.verdict.skip(&[Code::SingleSeed], "How many brokers the seed leads to is not known.");
            }
            [] => "led to one broker every time, which is fine if it is a VIP that moves".to_owned(),
            _ => return,
        };
        let advice = "List two or three brokers in bootstrap.servers, or a VIP in front of them.";
        self.verdict.add(SINGLE_SEED, Case::new(format!("seed {}", seed.addr), seen, advice));
    }
}

/// "of 6 connections, 2 reached broker 1 and 4 reached broker 3".
fn landings(probe: &Probe) -> String {
    let mut landings: BTreeMap<Identity, usize> = BTreeMap::new();
    for answer in probe.answers() {
        *landings.entry(answer.identity).or_default() += 1;
    }
    let parts = landings.iter().map(|(identity, times)| match identity {
        Identity::Is(node) => format!("{times} reached broker {node}"),
        Identity::Another => format!("{times} reached another broker"),
        Identity::Any => format!("{times} served any partition"),
        Identity::Unknown => format!("{times} could not be traced"),
    });
    format!("of {}, {}", count(probe.answers().count(), "connection"), list(parts))
}
