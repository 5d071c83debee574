use proptest::prelude::*;

use super::*;

/// `N: word` is an event of server N. Its process id is N too.
fn event(text: &str) -> Event {
    let request = |word| match word {
        "TERM" => Request::Stop,
        "HUP" => Request::Reload,
        "USR2" => Request::Upgrade,
        other => panic!("{other} is no event"),
    };
    let Some((server, word)) = text.split_once(": ") else {
        return match text {
            "command" => Event::ReloadCommand,
            "deadline" => Event::Deadline,
            signal => Event::Signal(request(signal)),
        };
    };
    let server = server.parse().unwrap();
    let report = match word {
        "needs listeners" => Report::NeedsListeners,
        "accepts" => Report::Accepting { pid: server },
        "reloaded" => Report::Reloaded(Ok(Vec::new())),
        "refused" => Report::Reloaded(Err("bad".into())),
        "missing" => return Event::CannotStart(server, "missing".into()),
        _ => match word.strip_prefix("exit ") {
            Some(status) => return Event::Ended(server, status.parse().unwrap()),
            None => Report::Signal(request(word)),
        },
    };
    Event::Report(server, report)
}

fn text(action: &Action) -> String {
    match action {
        Action::Send(server, Order::UpgradeFailed { detail }) => {
            let causes = ["shutting down", "30 s", "status", "stopped", "missing"];
            format!("{server}: failed({})", causes.iter().find(|cause| detail.contains(**cause)).unwrap())
        }
        Action::Send(server, Order::Replaced { pid }) => format!("{server}: Replaced({pid})"),
        Action::Send(server, order) => format!("{server}: {order:?}"),
        Action::Answer(outcome) => format!("Answer({})", outcome.as_ref().map_or_else(String::as_str, |_| "ok")),
        Action::Notify(notice) => format!("{notice:?}"),
        other => format!("{other:?}"),
    }
}

type Steps = &'static [(&'static str, &'static str)];

const STARTING: Steps = &[];
const SERVING: Steps = &[("0: accepts", "Ready")];
const UPGRADING: Steps = &[SERVING[0], ("USR2", "Start(1)"), ("1: needs listeners", "0: SendListeners")];
/// The first server still drains.
const UPGRADED: Steps = &[UPGRADING[0], UPGRADING[1], UPGRADING[2], ("1: accepts", "0: Replaced(1)")];

#[rustfmt::skip]
const TABLE: &[(&str, Steps, Steps)] = &[
    ("a start that fails gives its status", STARTING, &[("0: exit 2", "Exit(2)")]),
    ("a stop during the start", STARTING, &[("TERM", "Stopping, 0: Drain"), ("0: exit 0", "Exit(0)")]),
    ("other signals wait for the start", STARTING, &[
        ("HUP", ""), ("USR2", ""), ("HUP", ""),
        ("0: accepts", "Ready, Reloading, 0: Reload"), ("0: reloaded", "Ready, Start(1)"),
    ]),
    ("a second stop signal cuts", SERVING, &[
        ("TERM", "Stopping, 0: Drain"), ("TERM", "0: Cut"), ("TERM", ""), ("0: exit 0", "Exit(0)"),
    ]),
    ("a command gets the outcome of a reload that began after it", SERVING, &[
        ("HUP", "Reloading, 0: Reload"), ("command", ""),
        ("0: reloaded", "Ready, Reloading, 0: Reload"), ("0: refused", "Answer(bad), Ready"),
    ]),
    ("a stop does not wait for a reload", SERVING, &[
        ("command", "Reloading, 0: Reload"), ("TERM", "Stopping, 0: Drain"), ("0: refused", "Answer(bad)"),
    ]),
    ("requests during a drain are refused", SERVING, &[
        ("TERM", "Stopping, 0: Drain"), ("USR2", "0: failed(shutting down)"), ("command", "0: Reload"),
        ("0: exit 0", "Answer(kafgate is shutting down), Exit(0)"),
    ]),
    ("a binary that is missing", SERVING, &[("USR2", "Start(1)"), ("1: missing", "Kill(1), 0: failed(missing)")]),
    ("a binary that ends", UPGRADING, &[("1: exit 0", "Kill(1), 0: failed(status)"), ("USR2", "Start(2)")]),
    ("a binary that hangs", UPGRADING, &[
        ("deadline", "Kill(1), 0: failed(30 s)"), ("1: accepts", ""), ("HUP", "Reloading, 0: Reload"),
    ]),
    ("stopping the new process only ends the upgrade", UPGRADING, &[("1: TERM", "Kill(1), 0: failed(stopped)")]),
    ("requests during an upgrade go to the new server", UPGRADING, &[
        ("HUP", ""), ("USR2", ""), ("1: accepts", "0: Replaced(1), Reloading, 1: Reload"),
        ("1: reloaded", "Ready, Start(2)"), ("2: needs listeners", "1: SendListeners"),
    ]),
    ("a stop during an upgrade that hangs", UPGRADING, &[
        ("TERM", "Stopping, 0: Drain, 1: Drain"), ("0: exit 0", ""), ("deadline", "Kill(1), Exit(0)"),
    ]),
    ("a stop just as the new server accepts", UPGRADING, &[
        ("TERM", "Stopping, 0: Drain, 1: Drain"), ("1: accepts", "0: Replaced(1)"), ("1: TERM", ""),
        ("0: exit 0", ""), ("1: exit 0", "Exit(0)"),
    ]),
    ("the supervisor outlives the first server", UPGRADED, &[
        ("0: exit 0", ""), ("command", "Reloading, 1: Reload"), ("1: reloaded", "Answer(ok), Ready"),
        ("TERM", "Stopping, 1: Drain"), ("1: exit 0", "Exit(0)"),
    ]),
    ("one stop signal to every process cuts nothing", UPGRADED, &[
        ("1: TERM", "Stopping, 1: Drain"), ("TERM", ""), ("1: exit 0", ""), ("0: exit 0", "Exit(0)"),
    ]),
    ("signals to the current server count", UPGRADED, &[
        ("1: USR2", "Start(2)"), ("2: accepts", "1: Replaced(2)"), ("2: HUP", "Reloading, 2: Reload"),
    ]),
    ("a replaced server is cut or fails alone", UPGRADED, &[
        ("USR2", "Start(2)"), ("2: accepts", "1: Replaced(2)"), ("1: USR2", ""), ("1: TERM", ""),
        ("1: TERM", "1: Cut"), ("1: exit 137", "LogFailure(137)"), ("HUP", "Reloading, 2: Reload"),
    ]),
    ("a crash ends the rest and gives its status", UPGRADED, &[
        ("1: exit 134", "LogFailure(134), 0: Cut"), ("0: exit 0", "Exit(134)"),
    ]),
    ("a frozen server cannot outlast a second stop signal", UPGRADED, &[
        ("TERM", "Stopping, 1: Drain"), ("TERM", "0: Cut, 1: Cut"), ("0: exit 0", ""), ("deadline", "Kill(1), Exit(1)"),
    ]),
];

#[test]
fn each_sequence_of_events_has_its_actions() {
    for (name, before, steps) in TABLE {
        let (mut state, now) = (State::new(), Instant::now());
        for (given, expected) in before.iter().chain(*steps) {
            assert!(*given != "deadline" || state.deadline().is_some(), "{name}: no deadline is set");
            let actions = Vec::from_iter(state.handle(event(given), now).iter().map(text));
            assert_eq!(actions.join(", "), *expected, "{name}: after {given}");
        }
    }
}

#[test]
fn a_stop_shortens_the_time_that_a_new_process_has() {
    let (mut state, now) = (State::new(), Instant::now());
    for (given, _) in UPGRADING {
        state.handle(event(given), now);
    }
    assert_eq!(state.deadline(), Some(now + handover::TIMEOUT));
    state.handle(event("TERM"), now);
    assert_eq!(state.deadline(), Some(now + TIME_TO_END));
}

proptest! {
    #[test]
    fn two_stop_signals_end_it_whatever_came_before(
        history in prop::collection::vec(
            "TERM|HUP|USR2|USR2|command|deadline|[0-3]: (accepts|accepts|reloaded|missing|exit [01]|TERM|HUP|USR2)",
            0..24,
        ),
    ) {
        let (mut state, now) = (State::new(), Instant::now());
        let mut events = history.iter().map(String::as_str).chain(["TERM", "TERM", "deadline"]);
        prop_assert!(events.any(|given| matches!(state.handle(event(given), now).last(), Some(Action::Exit(_)))));
    }
}
