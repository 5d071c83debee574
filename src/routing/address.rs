//! All that is known about one target. `None` is earlier than any time.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::evidence::{Failure, FailureKind, Source};
use crate::addr::NodeId;

#[derive(Default)]
pub(super) struct Address {
    /// The broker that is routed here, or the first of several.
    pub routed: Option<NodeId>,
    pub finding: Option<Finding>,
    /// How many kafgates its latest answer passed through.
    pub hops: Option<usize>,
    pub occupant: Occupant,
    /// When a whole map was last fetched through it.
    pub mapped_at: Option<Instant>,
    /// When such a map last said who is here.
    pub proven_at: Option<Instant>,
    /// When a map last named another address for the broker that is routed here, or another broker for this one.
    pub questioned_at: Option<Instant>,
    /// When a dial failed, or the probes' own connection was closed.
    pub lost_at: Option<Instant>,
    /// When it first answered after that, or after a failed probe. It may be another process since.
    pub returned_at: Option<Instant>,
    /// When its broker last closed a session.
    pub closed_at: Option<Instant>,
}

/// The latest probe.
pub(super) struct Finding {
    pub asked_at: Instant,
    pub generation: u32,
    pub failure: Option<Failure>,
    pub resolved: Vec<SocketAddr>,
}

/// Who is there. Even a broker with an old map knows its own address, so only maps from that address count.
#[derive(Default, PartialEq, Eq)]
pub(super) enum Occupant {
    #[default]
    Unknown,
    /// Empty if the map puts the broker that is routed here somewhere else, and nobody here.
    Brokers(Vec<NodeId>),
    WrongBroker,
    OtherCluster,
}

impl Address {
    pub fn record_probe(&mut self, source: &Source, failure: Option<Failure>, resolved: Vec<SocketAddr>) {
        let was_away = self.finding.is_some() && !(self.answers() && self.is_probed_since(self.lost_at));
        self.finding = Some(Finding { asked_at: source.at, generation: source.generation, failure, resolved });
        if was_away && self.answers() {
            self.returned_at = Some(source.at);
        }
    }

    /// Takes in what a map that was fetched through it at `at` says of it.
    pub fn record_occupant(&mut self, occupant: Occupant, at: Instant) {
        if self.mapped_at > Some(at) {
            return;
        }
        self.mapped_at = Some(at);
        // A broker that is fenced is missing from its own map, and is still the same broker.
        if occupant != Occupant::Unknown || !matches!(self.occupant, Occupant::Brokers(_)) {
            (self.occupant, self.proven_at) = (occupant, Some(at));
        }
    }

    /// Only a client's login could show that the other cluster has gone, so after a while clients may be sent again.
    pub fn expire_other_cluster(&mut self, lifetime: Duration, now: Instant) {
        let is_old = self.mapped_at.is_some_and(|at| now >= at + lifetime);
        if self.occupant == Occupant::OtherCluster && self.wants_login() && is_old {
            self.occupant = Occupant::WrongBroker;
        }
    }

    /// When its latest map showed that `node` is here, if it has been up since.
    pub fn proof_of(&self, node: NodeId) -> Option<Instant> {
        let is_current = self.proven_at == self.mapped_at && self.proven_at >= self.lost_at.max(self.returned_at);
        self.proven_at.filter(|_| is_current && self.holds(node))
    }

    pub fn holds(&self, node: NodeId) -> bool {
        matches!(&self.occupant, Occupant::Brokers(nodes) if nodes.contains(&node))
    }

    pub fn excludes(&self, node: NodeId) -> bool {
        self.occupant != Occupant::Unknown && !self.holds(node)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.finding.as_ref()?.failure.as_ref()
    }

    pub fn failure_kind(&self) -> Option<FailureKind> {
        self.failure().map(|failure| failure.kind)
    }

    /// Whether a broker answered the latest probe's first request.
    pub fn answers(&self) -> bool {
        self.finding.is_some() && self.failure_kind().is_none_or(|kind| kind <= FailureKind::NoMap)
    }

    pub fn is_down(&self) -> bool {
        self.finding.is_some() && !self.answers()
    }

    /// Whether only a client's login can get a map from it.
    pub fn wants_login(&self) -> bool {
        self.failure_kind().is_some_and(FailureKind::is_about_login)
    }

    pub fn is_probed_since(&self, since: Option<Instant>) -> bool {
        self.finding.as_ref().is_some_and(|finding| Some(finding.asked_at) >= since)
    }

    /// The last sign that another process may have taken its place.
    pub fn disturbed_at(&self) -> Option<Instant> {
        self.lost_at.max(self.returned_at).max(self.closed_at)
    }
}
