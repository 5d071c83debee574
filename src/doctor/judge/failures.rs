//! Step 1, first half: connections that fail, or do not last.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use super::Judge;
use super::explanations::{ADVERTISE, UNRESOLVABLE};
use super::refusals::{PIN_IT, has_no_port};
use crate::addr::NodeId;
use crate::doctor::facts::{CertificateFault, Failure, Probe};
use crate::doctor::words::{named, span};
use crate::doctor::{Case, Code, Kind, Severity};

/// Automatic renewal usually happens with 30 days left, so at 14 it has been failing for a while.
const EXPIRY_NOTICE: Duration = Duration::from_secs(14 * 86_400);

const LOCAL: Kind = Kind::error(
    Code::LocalAddress,
    "A remote cluster advertises a local address",
    "After bootstrap, clients dial their own machine. They log \"Connection refused\" for 127.0.0.1 or 0.0.0.0.",
);
const EXPIRING: Kind =
    Kind::warning(Code::Certificate, "A certificate is about to expire", "From then on, every new connection fails.");
const EXPIRED: Kind = Kind::warning(
    Code::Certificate,
    "A certificate has expired",
    "Java accepts it while that very certificate is in its truststore. Other clients that verify it fail.",
);
const CUT: Kind = Kind::warning(
    Code::CutConnections,
    "Something on the way ends quiet connections",
    "Long polls and group joins fail, and an acks=0 record written to a dead connection is lost. Clients log \
     \"request timeout\" or \"broken pipe\".",
);

impl Judge<'_> {
    pub(super) fn failures(&mut self) {
        let facts = self.facts;
        for probe in &facts.probes {
            self.judge_probe(probe, &facts.topology.brokers_at(&probe.addr));
        }
        for seed in facts.seeds.iter().filter(|seed| facts.probe_of(&seed.addr).is_none()) {
            self.judge_probe(seed, &[]);
        }
        for cut in &facts.cuts {
            let what = if cut.while_polling { "a long poll" } else { "a quiet connection" };
            let seen = match cut.closed_after {
                Some(after) => format!("closed {what} after {}", span(after)),
                None => format!("dropped {what} in silence within {}", span(self.examination.hold.unwrap_or_default())),
            };
            let advice = "Raise the idle timeout of the balancer, firewall or NAT above 10 minutes and above \
                max.poll.interval.ms (in HAProxy, timeout client and timeout server). Until then, set the client's \
                connections.max.idle.ms below it.";
            self.verdict.add(CUT, Case::new(format!("the path to {}", cut.addr), seen, advice));
        }
    }

    /// `brokers` advertise the address; with none it is a seed.
    fn judge_probe(&mut self, probe: &Probe, brokers: &[NodeId]) {
        let subject = match brokers {
            [] => format!("seed {}", probe.addr),
            _ => format!("{} at {}", named("broker", brokers), probe.addr),
        };
        let local = !brokers.is_empty() && self.is_local_to_a_remote_cluster(probe);
        for failure in probe.failures() {
            if let Failure::Certificate(CertificateFault::OwnLimit(why)) = failure {
                let reason = format!("The limit is kafgate's own, and the client may connect to {subject}: {why}.");
                self.verdict.skip(&[Code::Certificate], reason);
            }
        }
        let failures: BTreeSet<&Failure> = probe.failures().filter(|failure| !self.is_own_lack(failure)).collect();
        for &failure in &failures {
            let (mut kind, mut seen, mut advice) = self.explain(failure, probe, brokers.is_empty());
            let times = probe.failures().filter(|each| *each == failure).count();
            if times < probe.attempts.len() {
                seen += &format!(" ({times} of {} tries)", probe.attempts.len());
            }
            if local {
                (kind, seen, advice) = (LOCAL, format!("means this machine, and {seen}"), ADVERTISE.to_owned());
            }
            if has_no_port(probe, brokers) {
                (kind, seen, advice) = (UNRESOLVABLE, "has no port on kafgate".to_owned(), PIN_IT.to_owned());
            }
            seen += &self.dependents(brokers);
            if !failure.is_fatal() && brokers.is_empty() && (self.facts.source.is_some() || self.is_shut_out()) {
                kind = Kind::warning(kind.code, kind.title, "Clients start more slowly, and have fewer ways in.");
            } else if !failure.is_fatal() && probe.answers().next().is_some() {
                kind = Kind::warning(kind.code, kind.title, "Clients get through when they try again, after a delay.");
            }
            self.verdict.add(kind, Case::new(&subject, seen, advice));
        }
        if local && failures.is_empty() && (probe.addr.ip().is_some() || probe.addr.host == "localhost") {
            let seen = "answers, but only for clients on this machine";
            self.verdict.add(LOCAL.at(Severity::Warning), Case::new(&subject, seen, ADVERTISE));
        }
        self.refusals(probe, &subject);
        let expires = probe.answers().filter_map(|answer| answer.certificate_expires).min();
        let left = expires.map(|at| Duration::from_millis(at.saturating_sub(self.facts.now).try_into().unwrap_or(0)));
        if let Some(at) = expires.filter(|&at| at <= self.facts.now) {
            let seen = format!("has a certificate that expired {} ago", span(self.facts.age_of(at)));
            self.verdict.add(EXPIRED, Case::new(subject, seen, "Renew it."));
        } else if let Some(left) = left.filter(|&left| left < EXPIRY_NOTICE) {
            let seen = format!("has a certificate that expires in {}", span(left));
            self.verdict.add(EXPIRING, Case::new(subject, seen, "Renew it."));
        }
    }

    fn is_local_to_a_remote_cluster(&self, probe: &Probe) -> bool {
        let source = self.facts.seeds.iter().find(|seed| Some(&seed.addr) == self.facts.source.as_ref());
        let wildcard = probe.addr.ip().is_some_and(|ip| ip.is_unspecified());
        !probe.overridden && (wildcard || is_local(probe) && source.is_some_and(|seed| !is_local(seed)))
    }
}

fn is_local(probe: &Probe) -> bool {
    let local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    match probe.resolved.as_slice() {
        [] => probe.addr.host == "localhost" || probe.addr.ip().is_some_and(local),
        resolved => resolved.iter().all(|addr| local(addr.ip())),
    }
}
