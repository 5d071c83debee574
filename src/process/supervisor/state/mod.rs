//! The supervisor's decisions: signals and servers' events in, actions out.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::messages::{Order, ReloadOutcome, Report, Request, SHUTTING_DOWN};
use crate::process::handover;

/// For a server that was told to end at once. One that works needs half a second, for its admin listener.
const TIME_TO_END: Duration = Duration::from_secs(2);

/// Servers are numbered as they start.
pub type ServerId = u32;
/// The server within the supervisor's own process.
pub const FIRST: ServerId = 0;

#[derive(Debug)]
pub enum Event {
    /// The supervisor's own process got it.
    Signal(Request),
    /// `kafgate reload` awaits an answer. One does at a time.
    ReloadCommand,
    Report(ServerId, Report),
    CannotStart(ServerId, String),
    /// With an exit status as a shell shows it.
    Ended(ServerId, u8),
    /// The time of [`State::deadline`] has come.
    Deadline,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Start(ServerId),
    Send(ServerId, Order),
    Kill(ServerId),
    Answer(ReloadOutcome),
    Notify(Notice),
    LogFailure(u8),
    Exit(u8),
}

/// For systemd.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    Ready,
    Reloading,
    Stopping,
}

pub struct State {
    phase: Phase,
    /// Every server that has not ended: the current one, one that is starting, and replaced ones that drain.
    running: BTreeSet<ServerId>,
    current: ServerId,
    newest: ServerId,
    /// One thing is done at a time, so a reload never lands in a server that is about to be replaced.
    doing: Doing,
    /// Each kind at most once.
    waiting: VecDeque<Task>,
    /// The processes that have had a stop signal. systemd and Ctrl-C signal all of them at once, so only a second
    /// signal to the same process cuts sessions.
    signalled: BTreeSet<ServerId>,
    status: u8,
    actions: Vec<Action>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    Draining,
    Cutting { until: Instant },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Doing {
    Nothing,
    Start,
    Reload {
        answers: bool,
    },
    /// To the newest server.
    Upgrade {
        until: Instant,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Task {
    Reload { answers: bool },
    Upgrade,
}

impl State {
    /// The first server is starting.
    pub fn new() -> Self {
        Self {
            phase: Phase::Serving,
            running: BTreeSet::from([FIRST]),
            current: FIRST,
            newest: FIRST,
            doing: Doing::Start,
            waiting: VecDeque::new(),
            signalled: BTreeSet::new(),
            status: 0,
            actions: Vec::new(),
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        match (self.phase, self.doing) {
            (Phase::Cutting { until }, _) | (_, Doing::Upgrade { until }) => Some(until),
            _ => None,
        }
    }

    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Action> {
        match event {
            Event::Signal(request) => self.request(FIRST, request, now),
            Event::ReloadCommand => self.enqueue(Task::Reload { answers: true }),
            Event::Report(server, report) if self.running.contains(&server) => self.report(server, report, now),
            Event::CannotStart(server, detail) if self.is_starting(server) => self.abandon_upgrade(&detail),
            Event::Ended(server, status) if self.running.contains(&server) => self.ended(server, status, now),
            Event::Deadline => self.time_out(),
            Event::Report(..) | Event::CannotStart(..) | Event::Ended(..) => {}
        }
        while self.doing == Doing::Nothing
            && let Some(task) = self.waiting.pop_front()
        {
            self.begin(task, now);
        }
        if self.running.is_empty() {
            self.actions.push(Action::Exit(self.status));
        }
        std::mem::take(&mut self.actions)
    }

    fn report(&mut self, server: ServerId, report: Report, now: Instant) {
        match (report, self.doing) {
            (Report::Signal(request), _) if server == self.current => self.request(server, request, now),
            (Report::Signal(Request::Stop), _) => self.stop_alone(server),
            (Report::NeedsListeners, _) if self.is_starting(server) => self.send(self.current, Order::SendListeners),
            (Report::Accepting { .. }, Doing::Start) => self.finish(),
            (Report::Accepting { pid }, _) if self.is_starting(server) => {
                self.send(self.current, Order::Replaced { pid });
                (self.current, self.doing) = (server, Doing::Nothing);
            }
            (Report::Reloaded(outcome), Doing::Reload { answers }) => {
                self.actions.extend(answers.then_some(Action::Answer(outcome)));
                self.finish();
            }
            _ => {}
        }
    }

    fn request(&mut self, process: ServerId, request: Request, now: Instant) {
        match request {
            Request::Reload => self.enqueue(Task::Reload { answers: false }),
            Request::Upgrade => self.enqueue(Task::Upgrade),
            Request::Stop if self.signalled.insert(process) => self.drain(now),
            Request::Stop => self.cut(now),
        }
    }

    /// A stop signal to a server that is not the current one concerns no other.
    fn stop_alone(&mut self, server: ServerId) {
        if self.is_starting(server) {
            self.abandon_upgrade("the new process was stopped before it took over");
        } else if !self.signalled.insert(server) {
            self.send(server, Order::Cut);
        }
    }

    fn enqueue(&mut self, task: Task) {
        if !self.waiting.contains(&task) {
            self.waiting.push_back(task);
        }
    }

    fn begin(&mut self, task: Task, now: Instant) {
        match task {
            // A server that drains refuses it, and logs that.
            Task::Reload { answers } if self.running.contains(&self.current) => {
                self.notify(Notice::Reloading);
                self.send(self.current, Order::Reload);
                self.doing = Doing::Reload { answers };
            }
            Task::Reload { answers } => self.actions.extend(answers.then(|| Action::Answer(Err(SHUTTING_DOWN.into())))),
            Task::Upgrade if self.phase == Phase::Serving => {
                self.newest += 1;
                self.running.insert(self.newest);
                self.actions.push(Action::Start(self.newest));
                self.doing = Doing::Upgrade { until: now + handover::TIMEOUT };
            }
            Task::Upgrade => self.send(self.current, Order::UpgradeFailed { detail: SHUTTING_DOWN.into() }),
        }
    }

    fn finish(&mut self) {
        self.doing = Doing::Nothing;
        self.notify(Notice::Ready);
    }

    fn drain(&mut self, now: Instant) {
        if self.phase != Phase::Serving {
            return;
        }
        self.notify(Notice::Stopping);
        self.phase = Phase::Draining;
        self.send(self.current, Order::Drain);
        // It is not killed at once, since it may have begun to accept a moment ago.
        if let Doing::Upgrade { until } = self.doing {
            self.send(self.newest, Order::Drain);
            self.doing = Doing::Upgrade { until: until.min(now + TIME_TO_END) };
        }
    }

    fn cut(&mut self, now: Instant) {
        if !matches!(self.phase, Phase::Cutting { .. }) {
            self.phase = Phase::Cutting { until: now + TIME_TO_END };
            self.actions.extend(self.running.iter().map(|&server| Action::Send(server, Order::Cut)));
        }
    }

    fn ended(&mut self, server: ServerId, status: u8, now: Instant) {
        if self.is_starting(server) {
            let how = format!("the new process ended with status {status} without taking over");
            return self.abandon_upgrade(&format!("{how}; its own lines above say why"));
        }
        self.running.remove(&server);
        if status != 0 && server != FIRST {
            self.actions.push(Action::LogFailure(status));
        }
        if server != self.current {
            return;
        }
        self.status = status;
        if let Doing::Reload { answers } = self.doing {
            self.doing = Doing::Nothing;
            self.waiting.push_front(Task::Reload { answers });
        }
        // Nothing accepts now, and a restart can begin only when the supervisor has ended.
        if self.phase == Phase::Serving {
            self.cut(now);
        }
    }

    fn time_out(&mut self) {
        if matches!(self.phase, Phase::Cutting { .. }) {
            self.status = if self.running.contains(&self.current) { 1 } else { self.status };
            self.actions.extend(std::mem::take(&mut self.running).into_iter().map(Action::Kill));
        } else if matches!(self.doing, Doing::Upgrade { .. }) {
            self.abandon_upgrade(&format!(
                "the new process did not take over within {} s",
                handover::TIMEOUT.as_secs()
            ));
        }
    }

    fn abandon_upgrade(&mut self, why: &str) {
        self.running.remove(&self.newest);
        self.actions.push(Action::Kill(self.newest));
        let detail = if self.phase == Phase::Serving { why } else { SHUTTING_DOWN };
        self.send(self.current, Order::UpgradeFailed { detail: detail.into() });
        self.doing = Doing::Nothing;
    }

    fn is_starting(&self, server: ServerId) -> bool {
        server == self.newest && matches!(self.doing, Doing::Upgrade { .. })
    }

    fn send(&mut self, server: ServerId, order: Order) {
        if self.running.contains(&server) {
            self.actions.push(Action::Send(server, order));
        }
    }

    fn notify(&mut self, notice: Notice) {
        if self.phase == Phase::Serving {
            self.actions.push(Action::Notify(notice));
        }
    }
}
