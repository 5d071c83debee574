//! Every way in which time ends a session. One timer serves them all, and traffic never touches it.

use std::io;
use std::time::{Duration, Instant};

use humantime::format_duration;

use super::flow::{Sink, Source};
use super::{CloseOrder, Ending, Host, Pump};
use crate::metrics::CloseReason;
use crate::net::sys::{self, PeerState};
use crate::net::tls::Leg;
use crate::relay::Purpose;

/// Once nothing more can pass, how long a client is read so that it sees an EOF before any reset.
const LINGER: Duration = Duration::from_secs(1);
/// The kernel is asked about both peers this many times within `dead_peer_timeout`.
const CHECKS: u32 = 6;

impl Pump {
    /// Says when to check again, or how the session ends now.
    pub(super) fn check_time(&mut self, host: &impl Host, timer_fired: bool) -> Result<Instant, Ending> {
        let (now, cluster) = (host.now(), host.cluster());
        let interval = (cluster.dead_peer_timeout / CHECKS).min(cluster.close_timeout / 2);
        let mut next = now + interval;
        let mut is_due = |deadline: Instant| {
            if deadline > now {
                next = next.min(deadline);
            }
            deadline <= now
        };

        let client = if timer_fired || self.ending.is_some() {
            self.check_peers(cluster.dead_peer_timeout - interval, interval)?
        } else {
            PeerState::default()
        };
        if let Some(order) = &self.order {
            is_due(order.at);
            if is_due(order.cut_at) {
                return Err(self.ending.take().map_or_else(|| cut_short(&order.ending), |ending| *ending));
            }
        }
        if let Some(ending) = &self.ending {
            let can_pass_requests = self.requests.source == Source::Open && self.requests.sink == Sink::Open;
            let only_lingers = self.responses.sink != Sink::Open && !can_pass_requests && !self.awaits_broker_eof();
            let lingered = only_lingers && is_due(self.last_progress + LINGER);
            if is_due(self.last_progress + cluster.close_timeout) || (lingered && !client.undelivered) {
                return Err(Ending::clone(ending));
            }
            return Ok(if lingered { next.min(now + LINGER) } else { next });
        }

        let first_request_timeout = host.limits().first_request_timeout;
        if self.broker.is_none() && is_due(self.last_progress + first_request_timeout) {
            let detail = format!(
                "no request came within limits.first_request_timeout ({})",
                format_duration(first_request_timeout)
            );
            return Err(Ending::new(CloseReason::FirstRequestTimeout, detail));
        }
        if let Some(idle) = cluster.idle_timeout.filter(|_| self.order.is_none()) {
            // Under passthrough a request in flight cannot be seen, so the broker's own idle limit must do.
            let may_be_idle =
                self.is_quiet() && !self.requests.has_output() && self.relay.purpose() != Purpose::Passthrough;
            if is_due(self.last_progress + idle) && may_be_idle {
                let ending = Ending::new(CloseReason::Idle, format!("idle_timeout is {}", format_duration(idle)));
                self.order = Some(Box::new(CloseOrder { at: now, cut_at: now + cluster.close_timeout, ending }));
            }
            next = next.min(now + idle);
        }
        Ok(next)
    }

    /// The broker may not have read all that was written to it, and a reset would discard the rest.
    fn awaits_broker_eof(&self) -> bool {
        self.broker.is_some() && self.responses.source != Source::Ended
    }

    /// Finds what reads cannot: an EOF behind bytes that there is no room for, and a peer whose packets are lost
    /// while data awaits its acknowledgement, which keepalive does not cover. Returns the client's state.
    fn check_peers(&mut self, patience: Duration, interval: Duration) -> Result<PeerState, Ending> {
        let mut client = PeerState::default();
        for leg in [Leg::Broker, Leg::Client] {
            let stream = if leg == Leg::Client { Some(&self.client) } else { self.broker.as_ref() };
            let Some(tcp) = stream.map(|stream| stream.tcp()) else { continue };
            let state = sys::peer_state(tcp);
            if state.undelivered {
                sys::probe_at_least_every(tcp, interval);
            }
            if state.unanswered_for >= patience {
                // With a reset the kernel stops sending too, and nothing stale arrives when the network heals.
                let _ = socket2::SockRef::from(tcp).set_linger(Some(Duration::ZERO));
                return Err(self
                    .ending
                    .take()
                    .map_or_else(|| Ending::of_error(leg, &io::ErrorKind::TimedOut.into()), |ending| *ending));
            }
            if state.hung_up && self.ending.is_none() {
                match tcp.take_error() {
                    Ok(Some(error)) => self.note(Ending::of_error(leg, &error)),
                    _ if leg == Leg::Client => self.note(CloseReason::ClientClosed.into()),
                    _ => self.note(CloseReason::BrokerClosed.into()),
                };
            }
            client = state;
        }
        Ok(client)
    }
}

fn cut_short(ordered: &Ending) -> Ending {
    match ordered.reason {
        CloseReason::Drained => Ending::new(CloseReason::DrainDeadline, "a response was still owed at drain.deadline"),
        _ => ordered.clone(),
    }
}
