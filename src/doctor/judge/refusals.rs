//! Step 1: what a broker, or a kafgate before it, does not let this client do.

use std::collections::BTreeSet;

use super::Judge;
use crate::addr::NodeId;
use crate::client::Api;
use crate::doctor::facts::Probe;
use crate::doctor::words::{count, list};
use crate::doctor::{Case, Code, Kind};
use crate::routing::endpoints::name_without_port;
use crate::wire::api::{FETCH, PRODUCE};

pub(super) const CLIENT_REFUSED: Kind = Kind::error(
    Code::ClientRefused,
    "kafgate does not let this client in",
    "The client stops with an authentication error. That says nothing of its password.",
);
pub(super) const MISSING_API: Kind = Kind::error(
    Code::MissingApi,
    "An API that clients need is not offered",
    "Clients that need it fail at once. Java throws \"UnsupportedVersionException\".",
);
const MISSING_FOR_SOME: Kind = Kind::warning(
    Code::MissingApi,
    "An API that some clients need is not offered",
    "Consumer groups or idempotent producers that need it fail at once. Other clients work.",
);
const LIMITED: Kind = Kind::info(
    Code::ConnectionLimit,
    "Only a few connections are let in at once",
    "A client needs one to each broker, and a consumer one more to its coordinator. Further clients may be shut out.",
);

/// A close does not say who closed, or why.
pub(super) const WHO_CLOSES: &str = "A connection limit may be used up: the broker's max.connections.per.ip or \
    max.connections, or a proxy's. If this is kafgate, its allow list, a client entry or one of their limits may refuse \
    this client: kafgate check --client says which entry decides, and its log has the reason.";
pub(super) const ASK_KAFGATE: &str = "On kafgate's host, kafgate check --client user=NAME,from=ADDRESS says which client \
    entry decides, and why.";
pub(super) const DENY_APIS: &str = "If this is kafgate, look at deny_apis, of the cluster and of this client's entry; \
    kafgate check --client names the entry. Otherwise the broker, or a proxy before it, lacks the API.";
pub(super) const PIN_IT: &str = "kafgate has no port for this broker, as another broker has the one that its id maps to. \
    Pin it in kafgate's config, as the log line \"port conflict\" shows, or widen broker_ports.";

impl Judge<'_> {
    /// For the connections to `subject` that worked.
    pub(super) fn refusals(&mut self, probe: &Probe, subject: &str) {
        let lacks: BTreeSet<Api> = probe.answers().flat_map(|answer| answer.lacks.iter().copied()).collect();
        if !lacks.is_empty() {
            let is_basic = lacks.contains(&Api(PRODUCE)) || lacks.contains(&Api(FETCH));
            let case = Case::new(subject, format!("does not offer {}", list(lacks)), DENY_APIS);
            self.verdict.add(if is_basic { MISSING_API } else { MISSING_FOR_SOME }, case);
        }
        if probe.over_limit > 0 {
            let closed = count(probe.over_limit, "connection");
            let seen = format!("closed {closed} while several were open, and none that came alone");
            let advice = "If more clients are to come, raise the broker's max.connections.per.ip for the address that it \
                sees, or the proxy's limit. In kafgate, those are the limits on sessions.";
            self.verdict.add(LIMITED, Case::new(subject, seen, advice));
        }
    }
}

/// Whether kafgate advertises one of `brokers` under the name that says that it has no port.
pub(super) fn has_no_port(probe: &Probe, brokers: &[NodeId]) -> bool {
    brokers.iter().any(|&node| probe.addr.host == name_without_port(node))
}
