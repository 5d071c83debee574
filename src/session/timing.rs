//! Every deadline of a session. One timer serves them all, and traffic never touches it. There is no clock here.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use humantime::format_duration;

use super::closing::{Awaited, Closing, Event, Flows, Writes};
use super::flow::Source;
use super::{CloseOrder, Ending};
use crate::config::{Cluster, Limits};
use crate::metrics::CloseReason;

/// How long a client that has everything is given to close.
const LINGER: Duration = Duration::from_secs(1);
/// This long before it is cut, a client that still sends is reset, so that what has been read can reach the broker.
const LAST_DELIVERY: Duration = Duration::from_millis(250);
/// The kernel is asked about both peers this many times within `dead_peer_timeout`.
const CHECKS: u32 = 6;

pub struct Timeouts {
    pub first_request: Duration,
    pub idle: Option<Duration>,
    pub close: Duration,
    pub dead_peer: Duration,
}

impl Timeouts {
    pub fn of(cluster: &Cluster, limits: &Limits) -> Self {
        Self {
            first_request: limits.first_request_timeout,
            idle: cluster.idle_timeout,
            close: cluster.close_timeout,
            dead_peer: cluster.dead_peer_timeout,
        }
    }

    /// The longest time between two checks.
    pub fn interval(&self) -> Duration {
        self.probe_interval().min(self.close / 2)
    }

    /// The longest time between two packets to a peer that does not answer. At this pace the kernel's fifteen tries
    /// outlast `dead_peer_timeout`.
    pub fn probe_interval(&self) -> Duration {
        self.dead_peer / CHECKS
    }

    /// Breaks with what is due now, or says when to check again. `undelivered` is whether the client has yet to
    /// acknowledge some of what it was sent.
    pub fn check(
        &self,
        closing: &Closing,
        flows: Flows,
        undelivered: bool,
        last_progress: Instant,
        now: Instant,
    ) -> ControlFlow<Event, Instant> {
        let mut next = now + self.interval();
        let mut is_due = |deadline: Instant| {
            if deadline > now {
                next = next.min(deadline);
            }
            deadline <= now
        };

        if let Some(order) = closing.order() {
            is_due(order.at);
            order.hurry_at.map(&mut is_due);
            if is_due(order.cut_at) {
                return Break(Event::TimedOut(cut_short(&order.ending)));
            }
            let is_sending = matches!(closing, Closing::Awaiting(Awaited::BothEofs, _))
                && (flows.requests.source, flows.writes) == (Source::Open, Writes::Unanswered);
            if is_sending && !undelivered && !flows.is_passthrough && is_due(order.cut_at - LAST_DELIVERY) {
                return Break(Event::ClientLingers);
            }
        }
        if let Closing::Awaiting(awaited, cause) = closing {
            let since = last_progress.max(cause.at);
            let timed_out = || Break(Event::TimedOut(cause.ending.clone()));
            if is_due(since + self.close) {
                return timed_out();
            }
            let is_hurried = matches!(awaited, Awaited::BothEofs | Awaited::ClientEof) && closing.is_hurried(now);
            if !((is_hurried || *awaited == Awaited::ClientEof) && is_due(since + LINGER)) {
                return Continue(next);
            }
            let is_client_open = flows.requests.source != Source::Ended;
            return match (awaited, flows.writes) {
                (Awaited::ClientEof, _) | (_, Writes::Answering | Writes::Answered) if !undelivered => timed_out(),
                (_, Writes::None) if is_hurried && is_client_open => Break(Event::ClientLingers),
                (_, Writes::None) if is_hurried => timed_out(),
                (_, Writes::Unanswered) if is_client_open && !undelivered => Break(Event::ClientLingers),
                _ => Continue(next.min(now + LINGER)),
            };
        }
        if !flows.has_broker && is_due(last_progress + self.first_request) {
            let limit = format_duration(self.first_request);
            let detail = format!("no request came within limits.first_request_timeout ({limit})");
            return Break(Event::TimedOut(Ending::new(CloseReason::FirstRequestTimeout, detail)));
        }
        if let (Closing::Open, Some(idle)) = (closing, self.idle) {
            // Under passthrough a request in flight cannot be seen, so the broker's own idle limit must do.
            let may_be_idle = flows.is_quiet && !flows.requests.has_output && !flows.is_passthrough;
            if is_due(last_progress + idle) && may_be_idle {
                let ending = Ending::new(CloseReason::Idle, format!("idle_timeout is {}", format_duration(idle)));
                return Break(Event::Ordered(CloseOrder::new(now, now + self.close, ending)));
            }
            next = next.min(now + idle);
        }
        Continue(next)
    }
}

fn cut_short(ordered: &Ending) -> Ending {
    match ordered.reason {
        CloseReason::Drained => {
            Ending::new(CloseReason::DrainDeadline, "a response was still outstanding at drain.deadline")
        }
        _ => ordered.clone(),
    }
}
