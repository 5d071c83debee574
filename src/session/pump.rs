//! Both directions of a session. It moves bytes, tells `Closing` what happens, and does what that answers.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;

use super::closing::{Action, Closing, Event, Flows, Writes};
use super::flow::{Flow, Halt, Sink, Source, Stop, Traffic};
use super::placement::is_asked_to_move;
use super::timing::Timeouts;
use super::{CloseOrder, Ending, Host, Parts};
use crate::metrics::CloseReason;
use crate::net::sys::{self, PeerState};
use crate::net::tls::Leg;
use crate::net::{Buffer, Stream};
use crate::relay::{Fault, Purpose, Relay, Step};

pub struct Pump {
    client: Stream,
    pub broker: Option<Stream>,
    pub relay: Relay,
    /// When kafgate's own login must be repeated, ahead of the next request.
    pub login_due: Option<Instant>,
    /// The login is so short that a request could still lie unread behind another when it ends.
    pub one_at_a_time: bool,
    requests: Flow,
    responses: Flow,
    closing: Closing,
    last_progress: Instant,
    /// The timer may be set for later than the next deadline.
    reschedule: bool,
    /// The last of its thread's rounds in which it moved bytes.
    round: u8,
}

/// Why a pump has returned before its session has ended.
#[derive(Debug)]
pub enum Pause {
    /// The first request is here. Set `broker`, or refuse the session.
    NeedsBroker,
    /// The broker's connection is quiet, and may be logged in again.
    LoginDue,
    /// A borrowed session's client has logged in, and has not been told.
    LoggedIn,
    /// Its thread has too much to do. Move it, and call [`Pump::adopt_by_this_thread`].
    Move,
}

impl Pump {
    /// `peeked` is what has been read from `client` already.
    pub fn new(client: Stream, peeked: Buffer, purpose: Purpose, accepted_at: Instant) -> Self {
        let flow =
            |framed, first| Flow::of(if purpose == Purpose::Passthrough { Traffic::Opaque } else { framed }, first);
        Self {
            client,
            broker: None,
            relay: Relay::new(purpose),
            login_due: None,
            one_at_a_time: false,
            requests: flow(Traffic::Requests, peeked),
            responses: flow(Traffic::Responses, Buffer::default()),
            closing: Closing::Open,
            last_progress: accepted_at,
            reschedule: false,
            round: u8::MAX,
        }
    }

    pub async fn run(&mut self, host: &mut impl Host) -> ControlFlow<Ending, Pause> {
        let mut timer = pin!(tokio::time::sleep_until(self.last_progress.into()));
        self.reschedule = true;
        std::future::poll_fn(|cx| {
            let now = Instant::now();
            host.set_now(now);
            if let Err(ending) = host.settle(&self.parts()) {
                return Poll::Ready(Break(ending));
            }
            let polled = loop {
                let moved = match self.move_bytes(cx, host) {
                    Continue(None) => Poll::Pending,
                    Continue(Some(pause)) => Poll::Ready(Continue(pause)),
                    Break(ending) => Poll::Ready(Break(ending)),
                };
                if self.record(host) && moved.is_pending() && is_asked_to_move(&mut self.round) {
                    break Poll::Ready(Continue(Pause::Move));
                }
                // A task keeps its waker, so the timer needs polling only when it has fired or moved.
                if moved.is_ready() || !(self.reschedule || timer.is_elapsed()) {
                    break moved;
                }
                match self.check_time(host, timer.is_elapsed()) {
                    Continue(next) => timer.as_mut().reset(next.into()),
                    Break(event) => match self.apply(cx, event, now) {
                        Continue(()) => continue,
                        Break(ending) => break Poll::Ready(Break(ending)),
                    },
                }
                self.reschedule = false;
                // Out of budget, the timer would not store the waker.
                if pin!(unconstrained(timer.as_mut())).poll(cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
                break Poll::Pending;
            };
            self.requests.park();
            self.responses.park();
            match polled {
                Poll::Ready(Break(_)) => {
                    host.count_unsent(self.client.tcp());
                    polled
                }
                _ => host.settle(&self.parts()).map_or_else(|ending| Poll::Ready(Break(ending)), |()| polled),
            }
        })
        .await
    }

    /// Has this thread's runtime watch the sockets.
    pub fn adopt_by_this_thread(&mut self) {
        for (flow, source) in
            [(&mut self.requests, Some(&mut self.client)), (&mut self.responses, self.broker.as_mut())]
        {
            if let Some(source) = source {
                flow.stop_batching(source);
                source.register_here();
            }
        }
    }

    /// Gives up on the broker. Nothing more passes, and the client gets an EOF.
    pub fn refuse(&mut self, ending: Ending) {
        // The answer is at most to reschedule, which each run does first.
        self.closing.on(Event::Ended(ending), Instant::now());
        self.broker = None;
        self.requests.ignore_source();
        self.requests.sink = Sink::Failed;
        self.responses = Flow::default();
        self.responses.source = Source::Ended;
    }

    /// Continues with no pause when the sockets allow no more.
    fn move_bytes(&mut self, cx: &mut Context<'_>, host: &mut impl Host) -> ControlFlow<Ending, Option<Pause>> {
        let now = host.now();
        if let Some(order) = host.news(&self.client) {
            self.reschedule = true;
            if let Some(order) = order {
                self.apply(cx, Event::Ordered(order), now)?;
            }
        }
        let may_splice = host.may_splice();
        loop {
            let close_is_due = self.closing.holds_requests(now);
            let login_is_due = self.login_due.is_some_and(|due| due <= now);
            let Self { client, broker, relay, requests, responses, one_at_a_time, .. } = self;

            let mut held = false;
            let judge = |input: &[u8]| {
                let waits = close_is_due || login_is_due || (*one_at_a_time && relay.owes_response());
                let step =
                    if waits && !relay.is_within_request() { Step::Hold } else { relay.on_request(input, host)? };
                Ok((step, 0))
            };
            let requests_halt = requests.poll(cx, client, broker.as_mut(), may_splice, judge);
            let owed = (relay.requests_in_flight(), relay.owes_response());
            let responses_halt = match broker {
                Some(broker) => {
                    let judge = |input: &[u8]| Ok((relay.on_response(input, host)?, relay.response_rest()));
                    responses.poll(cx, broker, Some(client), may_splice, judge)
                }
                None => Poll::Pending,
            };

            let mut again = false;
            let mut pause = None;
            for (halt, from) in [(requests_halt, Leg::Client), (responses_halt, Leg::Broker)] {
                let Poll::Ready(halt) = halt else { continue };
                match halt {
                    Halt::Held => held = true,
                    Halt::NeedsSink => pause = Some(Pause::NeedsBroker),
                    Halt::LoggedIn => pause = Some(Pause::LoggedIn),
                    Halt::Stopped(stop) => {
                        let event = self.on_stop(from, stop);
                        self.apply(cx, event, now)?;
                        again = true;
                    }
                }
            }
            if pause.is_some() {
                return Continue(pause);
            }
            if held && owed != (self.relay.requests_in_flight(), self.relay.owes_response()) {
                continue;
            }
            if held && login_is_due && !close_is_due && self.is_quiet() && self.responses.source == Source::Open {
                return Continue(Some(Pause::LoginDue));
            }
            if close_is_due || self.closing.has_cause() {
                let before = self.flows();
                self.apply(cx, Event::Moved(before), now)?;
                // An EOF may end the session, or change how requests are judged.
                again |= self.flows() != before;
            }
            if !again {
                return Continue(None);
            }
        }
    }

    #[cold]
    fn apply(&mut self, cx: &mut Context<'_>, event: Event, now: Instant) -> ControlFlow<Ending> {
        for action in self.closing.on(event, now) {
            match action {
                Action::Reschedule => self.reschedule = true,
                Action::EofToBroker => self.requests.shut(cx, self.broker.as_mut()),
                Action::EofToClient => self.responses.shut(cx, Some(&mut self.client)),
                Action::ResetClient => {
                    sys::reset(self.client.tcp());
                    self.requests.ignore_source();
                    (self.requests.source, self.responses.sink) = (Source::Ended, Sink::Failed);
                }
                Action::DropRequests => self.relay.close(),
                Action::CancelLogin => (self.login_due, self.one_at_a_time) = (None, false),
                Action::Close(ending) => return Break(ending),
            }
        }
        Continue(())
    }

    fn parts(&self) -> Parts<'_> {
        let streams = [Some(&self.client), self.broker.as_ref()];
        Parts { streams, flows: [&self.requests, &self.responses], relay: &self.relay }
    }

    fn flows(&self) -> Flows {
        Flows {
            requests: self.requests.state(),
            responses: self.responses.state(),
            has_broker: self.broker.is_some(),
            is_passthrough: self.relay.purpose() == Purpose::Passthrough,
            is_quiet: self.is_quiet(),
            writes: self.writes(),
        }
    }

    fn writes(&self) -> Writes {
        let Self { relay, requests, responses, .. } = self;
        match relay.purpose() {
            // Any bytes may be a write.
            Purpose::Passthrough if requests.has_output() => Writes::Sending,
            Purpose::Passthrough => Writes::Unanswered,
            _ if relay.writes.any_unanswered() && requests.is_between_frames() => Writes::Unanswered,
            _ if relay.writes.any_unanswered() => Writes::Sending,
            _ if !relay.writes.any_with_response() => Writes::None,
            _ if responses.is_between_frames() && relay.response_rest() == 0 => Writes::Answered,
            _ => Writes::Answering,
        }
    }

    /// No response is owed or on its way.
    fn is_quiet(&self) -> bool {
        match self.relay.purpose() {
            Purpose::Passthrough => !self.responses.has_output(),
            _ => !self.relay.owes_response() && self.responses.is_between_frames(),
        }
    }

    /// `from` is the source of the flow that has stopped.
    fn on_stop(&mut self, from: Leg, stop: Stop) -> Event {
        let is_silent_client = from == Leg::Client && !self.requests.has_read;
        Event::Ended(match (from, stop) {
            (_, Stop::Fault(fault)) => {
                // Not even an acks=0 record may go to another cluster, or into the middle of a login.
                if matches!(fault, Fault::OtherCluster(_) | Fault::LoginEndUnknown(_)) {
                    self.requests.ignore_source();
                }
                if let Fault::LoginRefused { answer, .. } = &fault {
                    self.responses.end_with(answer);
                }
                fault.into()
            }
            (Leg::Client, Stop::SinkFailed(error)) => Ending::of_error(Leg::Broker, &error),
            (Leg::Broker, Stop::SinkFailed(error)) => {
                return Event::ClientGone(Ending::of_error(Leg::Client, &error));
            }
            (_, Stop::SourceEnded(error))
                if is_silent_client && (error.is_none() || matches!(self.client, Stream::Plain(_))) =>
            {
                CloseReason::Probe.into()
            }
            (Leg::Broker, Stop::SourceEnded(None)) if !self.responses.has_read && self.relay.owes_response() => {
                let detail = "the broker closed before its first response; if its listener uses TLS, turn on \
                              [cluster.upstream.tls], and if it needs SASL, give the client a login";
                Ending::new(CloseReason::BrokerClosedAtOnce, detail)
            }
            (_, Stop::SourceEnded(error)) => return closed(from, error),
        })
    }

    /// Breaks with what is due now, or says when to check again.
    fn check_time(&self, host: &impl Host, timer_fired: bool) -> ControlFlow<Event, Instant> {
        let timeouts = Timeouts::of(host.cluster(), host.limits());
        if let Some(leg) = self.leg_at_record_limit() {
            let now = host.now();
            return Break(Event::Ordered(CloseOrder::new(now, now + timeouts.close, Ending::of_record_limit(leg))));
        }
        let mut client = PeerState::default();
        if timer_fired || self.closing.has_cause() {
            if let Some(broker) = &self.broker {
                self.check_peer(Leg::Broker, broker.tcp(), &timeouts)?;
            }
            client = self.check_peer(Leg::Client, self.client.tcp(), &timeouts)?;
        }
        timeouts.check(&self.closing, self.flows(), client.undelivered, self.last_progress, host.now())
    }

    /// The leg whose TLS keys are nearly used up, unless the session is closing already.
    fn leg_at_record_limit(&self) -> Option<Leg> {
        let is_near = |stream: &Stream| matches!(stream, Stream::Tls(tls) if tls.nears_record_limit());
        let broker = || self.broker.as_ref().is_some_and(is_near).then_some(Leg::Broker);
        is_near(&self.client).then_some(Leg::Client).or_else(broker).filter(|_| matches!(self.closing, Closing::Open))
    }

    /// Finds what reads cannot: an EOF behind bytes that there is no room for, and a peer whose packets are lost
    /// while data awaits its acknowledgement, which keepalive does not cover.
    fn check_peer(&self, leg: Leg, tcp: &TcpStream, timeouts: &Timeouts) -> ControlFlow<Event, PeerState> {
        let state = sys::peer_state(tcp);
        if state.undelivered {
            sys::probe_at_least_every(tcp, timeouts.probe_interval());
            // Left to itself, the kernel gives up on data after a quarter of an hour.
            sys::give_up_after(tcp, if state.retransmitting { timeouts.dead_peer } else { Duration::ZERO });
        }
        if state.unanswered_for >= timeouts.dead_peer - timeouts.interval() {
            // With a reset the kernel stops sending too, and nothing stale arrives when the network heals.
            sys::close_with_reset(tcp);
            return Break(Event::TimedOut(Ending::of_error(leg, &io::ErrorKind::TimedOut.into())));
        }
        if state.hung_up && !self.closing.has_cause() {
            return Break(closed(leg, tcp.take_error().ok().flatten()));
        }
        Continue(state)
    }

    /// Says whether bytes have moved.
    fn record(&mut self, host: &mut impl Host) -> bool {
        let (to_broker, to_client) =
            (std::mem::take(&mut self.requests.written), std::mem::take(&mut self.responses.written));
        if to_broker + to_client > 0 {
            self.last_progress = host.now();
            self.reschedule |= self.leg_at_record_limit().is_some();
            host.record(to_broker, to_client, &self.relay);
        }
        to_broker + to_client > 0
    }
}

/// After an EOF a client may still read its responses. After a reset it cannot.
fn closed(leg: Leg, error: Option<io::Error>) -> Event {
    let ending = Ending::of_close(leg, error);
    if ending.reason == CloseReason::ClientReset { Event::ClientGone(ending) } else { Event::Ended(ending) }
}
