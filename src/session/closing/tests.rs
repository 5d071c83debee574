use std::ops::ControlFlow::{Break, Continue};
use std::sync::LazyLock;
use std::time::Duration;

use super::Action::{CancelLogin, DropRequests, EofToBroker, EofToClient, Reschedule, ResetClient};
use super::*;
use crate::metrics::CloseReason::{
    self, BrokerClosed, BrokerUnreachable, ClientClosed, ClientReset, DrainDeadline, Drained, FirstRequestTimeout, Idle,
};
use crate::session::timing::Timeouts;

/// A `Closing` without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
enum State {
    Open,
    Quiet,
    Responses,
    BrokerEof,
    BothEofs,
    ClientEof,
    Closed,
}
use State::*;

const FLOWING: FlowState = FlowState { source: Source::Open, sink: Sink::Open, has_output: false };
const SPENT: FlowState = FlowState { source: Source::Ended, ..FLOWING };
const DONE: FlowState = FlowState { sink: Sink::Shut, ..SPENT };
const QUIET: Flows = Flows {
    requests: FLOWING,
    responses: FLOWING,
    has_broker: true,
    is_passthrough: false,
    is_quiet: true,
    writes: Writes::None,
};
const READING: Flows = Flows { is_quiet: false, ..QUIET };
const BUSY: Flows = Flows { writes: Writes::Unanswered, ..READING };
const TIMEOUTS: Timeouts = {
    let seconds = Duration::from_secs;
    Timeouts { first_request: seconds(3), idle: Some(seconds(7)), close: seconds(30), dead_peer: seconds(600) }
};

fn at(seconds: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_secs(seconds)
}

/// Due at 10 s, and cut at 20 s.
fn drain() -> CloseOrder {
    CloseOrder::new(at(10), at(20), Drained.into())
}

/// As in a drain before an exit, which waits only for writes from 12 s on.
fn hurried(state: State) -> Closing {
    let mut machine = closing(state);
    machine.on(Event::Ordered(CloseOrder { hurry_at: Some(at(12)), ..drain() }), at(0));
    machine
}

/// Where there is a cause, the broker closed at 0 s.
fn closing(state: State) -> Closing {
    let awaiting =
        |awaited| Closing::Awaiting(awaited, Box::new(Cause { ending: BrokerClosed.into(), at: at(0), order: None }));
    match state {
        Open => Closing::Open,
        Quiet => Closing::AwaitingQuiet(Box::new(drain())),
        Responses => awaiting(Awaited::Responses),
        BrokerEof => awaiting(Awaited::BrokerEof),
        BothEofs => awaiting(Awaited::BothEofs),
        ClientEof => awaiting(Awaited::ClientEof),
        Closed => Closing::Closed,
    }
}

fn kind(closing: &Closing) -> (std::mem::Discriminant<Closing>, Option<Awaited>) {
    (std::mem::discriminant(closing), if let Closing::Awaiting(awaited, _) = closing { Some(*awaited) } else { None })
}

fn close(reason: CloseReason) -> Action {
    Action::Close(reason.into())
}

#[track_caller]
fn assert_step(from: State, event: &Event, to: State, actions: &[Action]) {
    let mut machine = closing(from);
    assert_eq!(machine.on(event.clone(), at(10)), actions, "{from:?} on {event:?}");
    assert_eq!(kind(&machine), kind(&closing(to)), "{from:?} on {event:?}");
}

#[test]
fn each_state_answers_each_event() {
    let events = [
        Event::Ordered(drain()),
        Event::Ended(ClientClosed.into()),
        Event::ClientGone(ClientReset.into()),
        Event::ClientLingers,
        Event::TimedOut(BrokerUnreachable.into()),
    ];
    let wake = |state| (state, vec![Reschedule]);
    let stay = |state| (state, vec![]);
    let reset = |state| (state, vec![ResetClient]);
    let end = |reason| (Closed, vec![close(reason)]);
    #[rustfmt::skip]
    let table = [
        //           Ordered          Ended            ClientGone       ClientLingers     TimedOut
        (Open,      [wake(Quiet),     wake(Responses), wake(BrokerEof), stay(Open),       end(BrokerUnreachable)]),
        (Quiet,     [wake(Quiet),     wake(Responses), wake(BrokerEof), stay(Quiet),      end(BrokerUnreachable)]),
        (Responses, [wake(Responses), wake(Responses), wake(BrokerEof), stay(Responses),  end(BrokerClosed)]),
        (BrokerEof, [wake(BrokerEof), wake(BrokerEof), wake(BrokerEof), stay(BrokerEof),  end(BrokerClosed)]),
        (BothEofs,  [wake(BothEofs),  wake(BothEofs),  wake(BothEofs),  reset(BothEofs),  end(BrokerClosed)]),
        (ClientEof, [wake(ClientEof), wake(ClientEof), wake(ClientEof), reset(ClientEof), end(BrokerClosed)]),
        (Closed,    [stay(Closed),    stay(Closed),    stay(Closed),    stay(Closed),     end(BrokerUnreachable)]),
    ];
    assert_eq!(table.each_ref().map(|(from, _)| *from), <State as strum::VariantArray>::VARIANTS);
    for (from, row) in table {
        for (event, (to, actions)) in events.iter().zip(row) {
            assert_step(from, event, to, &actions);
        }
    }
}

#[test]
fn each_side_gets_its_eof_after_all_that_it_is_owed() {
    let unwritten = FlowState { has_output: true, ..SPENT };
    let refused = FlowState { source: Source::Ignored, ..FLOWING };
    let sink = |sink, flow| FlowState { sink, ..flow };
    let (shut, shutting, failed) =
        (sink(Sink::Shut, FLOWING), sink(Sink::Shutting, FLOWING), sink(Sink::Failed, FLOWING));
    let opaque = Flows { is_passthrough: true, ..QUIET };
    let undialled = Flows { has_broker: false, ..opaque };
    #[rustfmt::skip]
    let table: &[(_, _, _, _, _, &[Action])] = &[
        //          Requests   Responses
        (Open,      FLOWING,   FLOWING,   QUIET,     Open,      &[]),
        (Quiet,     FLOWING,   FLOWING,   BUSY,      Quiet,     &[]),
        (Quiet,     FLOWING,   FLOWING,   QUIET,     BothEofs,  &[Reschedule, EofToClient, DropRequests]),
        (Responses, unwritten, FLOWING,   QUIET,     Responses, &[]),
        (Responses, SPENT,     FLOWING,   BUSY,      Responses, &[EofToBroker]),
        (Responses, refused,   FLOWING,   BUSY,      Responses, &[EofToBroker]),
        (Responses, SPENT,     FLOWING,   opaque,    Responses, &[EofToBroker]),
        (Responses, SPENT,     FLOWING,   undialled, ClientEof, &[EofToBroker, EofToClient, DropRequests]),
        (Responses, DONE,      FLOWING,   QUIET,     BothEofs,  &[EofToClient, DropRequests]),
        (Responses, FLOWING,   unwritten, BUSY,      Responses, &[]),
        (Responses, FLOWING,   SPENT,     BUSY,      BothEofs,  &[EofToClient, DropRequests, CancelLogin]),
        (Responses, failed,    SPENT,     BUSY,      ClientEof, &[EofToClient, DropRequests, CancelLogin]),
        (BrokerEof, SPENT,     failed,    QUIET,     BrokerEof, &[EofToBroker]),
        (BrokerEof, FLOWING,   sink(Sink::Failed, SPENT), BUSY, BothEofs, &[DropRequests, CancelLogin]),
        (BrokerEof, DONE,      sink(Sink::Failed, SPENT), BUSY, Closed,   &[close(BrokerClosed)]),
        (BrokerEof, SPENT,     failed,    BUSY,      BrokerEof, &[EofToBroker]),
        (BrokerEof, SPENT,     FLOWING,   undialled, ClientEof, &[EofToBroker, EofToClient, DropRequests]),
        (BrokerEof, FLOWING,   failed,    READING,   BrokerEof, &[]),
        (BrokerEof, SPENT,     failed,    READING,   Closed,    &[close(BrokerClosed)]),
        (BrokerEof, SPENT,     FLOWING,   READING,   Closed,    &[close(BrokerClosed)]),
        (Responses, DONE,      FLOWING,   READING,   Responses, &[]),
        (Quiet,     FLOWING,   FLOWING,   READING,   Quiet,     &[]),
        (BothEofs,  SPENT,     shut,      READING,   Closed,    &[close(BrokerClosed)]),
        (BothEofs,  SPENT,     shut,      BUSY,      BothEofs,  &[EofToBroker, CancelLogin]),
        (BothEofs,  FLOWING,   shutting,  QUIET,     BothEofs,  &[EofToClient]),
        (BothEofs,  SPENT,     shut,      QUIET,     BothEofs,  &[EofToBroker]),
        (BothEofs,  DONE,      shut,      QUIET,     BothEofs,  &[]),
        (BothEofs,  failed,    DONE,      QUIET,     ClientEof, &[CancelLogin]),
        (BothEofs,  DONE,      DONE,      QUIET,     Closed,    &[close(BrokerClosed)]),
        (ClientEof, SPENT,     DONE,      QUIET,     ClientEof, &[EofToBroker, CancelLogin]),
        (ClientEof, DONE,      shut,      undialled, Closed,    &[close(BrokerClosed)]),
        (Closed,    DONE,      DONE,      QUIET,     Closed,    &[]),
    ];
    for &(from, requests, responses, rest, to, actions) in table {
        assert_step(from, &Event::Moved(Flows { requests, responses, ..rest }), to, actions);
    }
}

#[test]
fn the_first_order_holds_requests_from_its_time_until_the_client_has_its_eof() {
    for (state, reported) in [(Open, Drained), (Responses, BrokerClosed)] {
        let mut machine = closing(state);
        machine.on(Event::Ordered(drain()), at(0));
        machine.on(Event::Ordered(CloseOrder { at: at(0), ..drain() }), at(0));
        assert_eq!(machine.on(Event::Moved(QUIET), at(9)), []);
        assert_eq!([9, 10].map(|now| machine.holds_requests(at(now))), [false, true]);
        assert!(machine.on(Event::Moved(QUIET), at(10)).contains(&EofToClient));
        assert!(!machine.holds_requests(at(10)));
        assert_eq!(machine.on(Event::TimedOut(DrainDeadline.into()), at(20)), [close(reported)]);
    }
}

#[test]
fn a_hurried_session_cuts_a_read_and_never_a_write() {
    use Writes::{Answered, Answering, None, Sending, Unanswered};
    for state in [Quiet, Responses] {
        for (writes, is_cut) in
            [(None, true), (Sending, false), (Unanswered, false), (Answering, false), (Answered, true)]
        {
            let (mut machine, moved) = (hurried(state), Event::Moved(Flows { writes, ..READING }));
            assert_eq!(machine.on(moved.clone(), at(11)), []);
            let actions = machine.on(moved, at(12));
            assert_eq!(actions.ends_with(&[EofToClient, DropRequests, CancelLogin]), is_cut, "{state:?}, {writes:?}");
            assert_eq!(kind(&machine), kind(&closing(if is_cut { BothEofs } else { state })));
        }
    }
}

#[test]
fn a_hurried_session_waits_for_a_silent_client_only_while_a_write_needs_it() {
    let (wait, reset, close) = ("wait", "reset", "close");
    #[rustfmt::skip]
    let table = [
        //                   Open   Undelivered  Client's EOF
        (Writes::None,       [reset, reset,      close]),
        (Writes::Sending,    [wait,  wait,       wait]),
        (Writes::Unanswered, [reset, wait,       wait]),
        (Writes::Answering,  [close, wait,       close]),
        (Writes::Answered,   [close, wait,       close]),
    ];
    for (writes, row) in table {
        for ((requests, undelivered), expected) in
            [(FLOWING, false), (FLOWING, true), (DONE, false)].into_iter().zip(row)
        {
            let flows = Flows { requests, writes, ..QUIET };
            let check =
                |state, progress, now| match TIMEOUTS.check(&hurried(state), flows, undelivered, at(progress), at(now))
                {
                    Continue(_) => wait,
                    Break(Event::ClientLingers) => reset,
                    Break(_) => close,
                };
            assert_eq!(check(BothEofs, 11, 12), expected, "{flows:?}, {undelivered}");
            assert_eq!([check(BothEofs, 0, 11), check(BothEofs, 12, 12), check(Responses, 0, 12)], [wait; 3]);
        }
    }
}

#[test]
fn a_client_that_goes_on_sending_after_its_eof_is_reset_just_before_the_cut() {
    let flows = Flows { writes: Writes::Unanswered, ..QUIET };
    let check = |now| TIMEOUTS.check(&hurried(BothEofs), flows, false, now, now);
    assert!(matches!(check(at(19)), Continue(next) if next < at(20)));
    assert!(matches!(check(at(20) - Duration::from_millis(200)), Break(Event::ClientLingers)));
}

#[test]
fn each_state_has_its_deadlines() {
    let undialled = Flows { has_broker: false, ..QUIET };
    // The last progress was at 0 s. `Continue` has the time of the next check.
    #[rustfmt::skip]
    let table = [
        //                                  Undelivered, now
        (Open,      undialled,              false, 0,  Continue(3)),
        (Open,      undialled,              false, 3,  Break(FirstRequestTimeout)),
        (Open,      QUIET,                  false, 6,  Continue(7)),
        (Open,      QUIET,                  false, 7,  Break(Idle)),
        (Open,      BUSY,                   false, 99, Continue(106)),
        (Open,      Flows { is_passthrough: true, ..QUIET }, false, 99, Continue(106)),
        (Quiet,     QUIET,                  false, 8,  Continue(10)),
        (Quiet,     BUSY,                   false, 10, Continue(20)),
        (Quiet,     BUSY,                   false, 20, Break(DrainDeadline)),
        (Responses, BUSY,                   false, 29, Continue(30)),
        (Responses, BUSY,                   false, 30, Break(BrokerClosed)),
        (BrokerEof, BUSY,                   false, 30, Break(BrokerClosed)),
        (BothEofs,  QUIET,                  false, 1,  Continue(16)),
        (ClientEof, QUIET,                  false, 0,  Continue(1)),
        (ClientEof, QUIET,                  false, 1,  Break(BrokerClosed)),
        (ClientEof, QUIET,                  true,  1,  Continue(2)),
        (ClientEof, QUIET,                  true,  30, Break(BrokerClosed)),
    ];
    for (state, flows, undelivered, now, expected) in table {
        let due = TIMEOUTS.check(&closing(state), flows, undelivered, at(0), at(now)).map_break(|event| match event {
            Event::Ordered(CloseOrder { ending, .. }) if ending.reason == Idle => Idle,
            Event::TimedOut(ending) if ending.reason != Idle => ending.reason,
            other => panic!("{other:?}"),
        });
        assert_eq!(due, expected.map_continue(at), "{state:?} at {now} s");
    }
}
