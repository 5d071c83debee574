//! How a session closes: a state machine with no sockets and no clock. `tests` has the table of states and events.
//!
//! Closing a socket with unread bytes destroys what was written to it. So each side gets all that the other sent, and
//! then an EOF, and is read until it ends too or time runs out. Only responses to reads are ever given up early.

#[cfg(test)]
mod tests;

use std::time::Instant;

use super::flow::{FlowState, Sink, Source};
use super::{CloseOrder, Ending};

#[derive(Debug)]
pub enum Closing {
    Open,
    /// From the order's time on, new requests wait. Once no response is owed, the client gets its EOF.
    AwaitingQuiet(Box<CloseOrder>),
    /// The session is sure to end.
    Awaiting(Awaited, Box<Cause>),
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The responses that the client can still be sent, ahead of its EOF.
    Responses,
    /// The client has gone. Its requests still all pass: it sent them, and will not know their fate.
    BrokerEof,
    /// The client can be sent nothing more, and only its acks=0 requests pass.
    BothEofs,
    /// Nothing more can pass. The client is read so that it sees an EOF before any reset.
    ClientEof,
}

/// The first reason to end, which is the one that is reported.
#[derive(Debug)]
pub struct Cause {
    pub ending: Ending,
    pub at: Instant,
    order: Option<CloseOrder>,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The first order gives the time and the reason.
    Ordered(CloseOrder),
    /// A side has closed or is refused, or a write to the broker has failed.
    Ended(Ending),
    /// The client has reset its connection, or a write to it has failed.
    ClientGone(Ending),
    /// The client has had its EOF for a while, and does not close.
    ClientLingers,
    /// The flows have moved as far as they can.
    Moved(Flows),
    /// A deadline has passed or a peer is dead, so nothing more is awaited.
    TimedOut(Ending),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    /// The next deadline may be sooner.
    Reschedule,
    EofToBroker,
    EofToClient,
    /// Read no more of the client. After a plain close its next acks=0 write would succeed, and be lost.
    ResetClient,
    /// Drop the requests that expect a response. The client will send them again.
    DropRequests,
    /// Do not repeat kafgate's own login, whose answer could not be read, and hold no request back for it.
    CancelLogin,
    Close(Ending),
}

/// Both directions at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flows {
    pub requests: FlowState,
    pub responses: FlowState,
    pub has_broker: bool,
    pub is_passthrough: bool,
    /// No response is owed or on its way.
    pub is_quiet: bool,
    pub writes: Writes,
}

/// How far the session's latest write has come. A write is any request that a client cannot simply send again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    /// None expected a response, and the broker has read them all.
    None,
    Sending,
    /// The broker may not have read it. With acks=0, only a later response or the broker's EOF tells.
    Unanswered,
    /// The response that is being passed on may be to a write.
    Answering,
    Answered,
}

impl Writes {
    fn need_broker(self) -> bool {
        matches!(self, Self::Sending | Self::Unanswered)
    }
}

impl Closing {
    pub fn on(&mut self, event: Event, now: Instant) -> Vec<Action> {
        use Action::{Close, Reschedule, ResetClient};
        use Awaited::{BothEofs, BrokerEof, ClientEof, Responses};
        use Closing::{Awaiting, AwaitingQuiet, Closed, Open};
        use Event::{ClientGone, ClientLingers, Ended, Moved, Ordered, TimedOut};

        let is_due = self.holds_requests(now);
        let cuts_reads = is_due && self.is_hurried(now);
        let may_cut_off = |flows: Flows| {
            (is_due && flows.is_quiet) || (cuts_reads && matches!(flows.writes, Writes::None | Writes::Answered))
        };
        let first = |ending, order| Box::new(Cause { ending, at: now, order });
        let actions;
        (*self, actions) = match (std::mem::replace(self, Closed), event) {
            (Open, Ordered(order)) => (AwaitingQuiet(Box::new(order)), vec![Reschedule]),
            (Open, Ended(ending)) => (Awaiting(Responses, first(ending, None)), vec![Reschedule]),
            (Open, ClientGone(ending)) => (Awaiting(BrokerEof, first(ending, None)), vec![Reschedule]),

            (AwaitingQuiet(mut order), Ordered(later)) => {
                order.shorten(&later);
                (AwaitingQuiet(order), vec![Reschedule])
            }
            (AwaitingQuiet(order), Ended(ending)) => {
                (Awaiting(Responses, first(ending, Some(*order))), vec![Reschedule])
            }
            (AwaitingQuiet(order), ClientGone(ending)) => {
                (Awaiting(BrokerEof, first(ending, Some(*order))), vec![Reschedule])
            }
            (AwaitingQuiet(order), Moved(flows)) if may_cut_off(flows) => {
                let cause = first(order.ending.clone(), Some(*order));
                (
                    Awaiting(BothEofs, cause),
                    [Reschedule].into_iter().chain(Responses.actions(BothEofs, flows)).collect(),
                )
            }

            (Awaiting(awaited, mut cause), Ordered(order)) => {
                cause.order.get_or_insert_with(|| order.clone()).shorten(&order);
                (Awaiting(awaited, cause), vec![Reschedule])
            }
            (Awaiting(Responses, cause), ClientGone(_)) => (Awaiting(BrokerEof, cause), vec![Reschedule]),
            (same @ Awaiting(..), Ended(_) | ClientGone(_)) => (same, vec![Reschedule]),
            (same @ Awaiting(BothEofs | ClientEof, _), ClientLingers) => (same, vec![ResetClient]),
            (Awaiting(awaited, cause), Moved(flows)) if flows.have_ended() || awaited.serves_nobody(flows) => {
                (Closed, vec![Close(cause.ending)])
            }
            (Awaiting(awaited, cause), Moved(flows)) => {
                let next = awaited.after(flows, may_cut_off(flows));
                (Awaiting(next, cause), awaited.actions(next, flows))
            }

            (Awaiting(_, cause), TimedOut(_)) => (Closed, vec![Close(cause.ending)]),
            (_, TimedOut(ending)) => (Closed, vec![Close(ending)]),
            (same @ (Open | AwaitingQuiet(_)), Moved(_)) | (same, ClientLingers) | (same @ Closed, _) => (same, vec![]),
        };
        actions
    }

    /// Whether an order is due, and new requests must wait so that the session becomes quiet.
    pub fn holds_requests(&self, now: Instant) -> bool {
        matches!(self, Self::AwaitingQuiet(_) | Self::Awaiting(Awaited::Responses, _))
            && self.order().is_some_and(|order| order.at <= now)
    }

    pub fn is_hurried(&self, now: Instant) -> bool {
        self.order().and_then(|order| order.hurry_at).is_some_and(|at| at <= now)
    }

    pub fn has_cause(&self) -> bool {
        matches!(self, Self::Awaiting(..) | Self::Closed)
    }

    pub fn order(&self) -> Option<&CloseOrder> {
        match self {
            Self::Open | Self::Closed => None,
            Self::AwaitingQuiet(order) => Some(order),
            Self::Awaiting(_, cause) => cause.order.as_ref(),
        }
    }
}

impl Awaited {
    /// Whether the broker still has responses to send that nobody will read, and no write lies behind them.
    fn serves_nobody(self, flows: Flows) -> bool {
        let takes_no_more = self == Self::BrokerEof || flows.responses.sink.is_closed();
        takes_no_more && flows.requests.source == Source::Ended && !flows.is_quiet && !flows.writes.need_broker()
    }

    fn after(self, flows: Flows, may_cut_off: bool) -> Self {
        // Under passthrough only the broker knows whether it owes a response.
        let no_more_requests = flows.requests.is_spent() && !(flows.is_passthrough && flows.has_broker);
        let no_more_responses = flows.responses.is_spent();
        let can_pass_requests = flows.requests.source == Source::Open && flows.requests.sink == Sink::Open;
        match self {
            Self::Responses if !(no_more_responses || may_cut_off || (flows.is_quiet && no_more_requests)) => self,
            Self::BrokerEof if flows.has_broker && !no_more_responses => self,
            // Until its EOF the broker may not have read all that was written to it, and a reset would discard that.
            _ if can_pass_requests || !flows.broker_has_ended() => Self::BothEofs,
            _ => Self::ClientEof,
        }
    }

    /// An EOF is asked for until it has gone, since TLS may have to wait to send it.
    fn actions(self, next: Self, flows: Flows) -> Vec<Action> {
        let client_is_cut_off = |awaited| matches!(awaited, Self::BothEofs | Self::ClientEof);
        let wanted = [
            (Action::EofToBroker, flows.requests.is_spent() && !flows.requests.sink.is_closed()),
            (Action::EofToClient, client_is_cut_off(next) && !flows.responses.sink.is_closed()),
            (Action::DropRequests, client_is_cut_off(next) && !client_is_cut_off(self)),
            (Action::CancelLogin, flows.responses.is_spent() || (client_is_cut_off(next) && !flows.is_quiet)),
        ];
        wanted.into_iter().filter_map(|(action, is_wanted)| is_wanted.then_some(action)).collect()
    }
}

impl Flows {
    fn broker_has_ended(self) -> bool {
        !self.has_broker || self.responses.source == Source::Ended
    }

    fn have_ended(self) -> bool {
        let sinks_are_closed = self.requests.sink.is_closed() && self.responses.sink.is_closed();
        self.requests.source == Source::Ended && self.broker_has_ended() && sinks_are_closed
    }
}
