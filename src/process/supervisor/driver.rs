//! Feeds events to the supervisor's state, and carries out its actions.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::time::Instant;

use futures_util::future::OptionFuture;
use sd_notify::NotifyState;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use tracing::{error, info};

use super::link::{self, Receiver, Sender};
use super::messages::{Order, ReloadOutcome, Report};
use super::signals::Signals;
use super::state::{Action, Event, FIRST, Notice, ServerId, State};
use super::{child, control};

struct Driver {
    events: Sender<Event>,
    orders: BTreeMap<ServerId, Sender<Order>>,
    tasks: BTreeMap<ServerId, AbortOnDropHandle<()>>,
    /// Of the `kafgate reload` that waits.
    answer: Option<oneshot::Sender<ReloadOutcome>>,
}

/// Returns the exit status, once every server has ended. The arguments lead to the first one.
pub async fn supervise(
    mut signals: Signals,
    orders: Sender<Order>,
    mut reports: Receiver<Report>,
    mut ended: mpsc::Receiver<u8>,
) -> u8 {
    let ((events, mut from_children), (commands, mut reload_commands)) = (link::channel(), mpsc::channel(1));
    tokio::spawn(control::serve(commands));
    let mut driver = Driver { events, orders: BTreeMap::from([(FIRST, orders)]), tasks: BTreeMap::new(), answer: None };
    let mut state = State::new();
    loop {
        let deadline = OptionFuture::from(state.deadline().map(|at| tokio::time::sleep_until(at.into())));
        let (event, mut socket) = tokio::select! {
            biased;
            request = signals.next() => (Event::Signal(request), None),
            Some((report, socket)) = reports.recv() => (Event::Report(FIRST, report), socket),
            Some(status) = ended.recv() => (Event::Ended(FIRST, status), None),
            Some(message) = from_children.recv() => message,
            Some(answer) = reload_commands.recv() => {
                driver.answer = Some(answer);
                (Event::ReloadCommand, None)
            }
            Some(()) = deadline => (Event::Deadline, None),
        };
        for action in state.handle(event, Instant::now()) {
            match action {
                Action::Start(server) => driver.start(server),
                Action::Send(server, order) => driver.send(server, order, socket.take()),
                Action::Kill(server) => drop(driver.tasks.remove(&server)),
                Action::Answer(outcome) => drop(driver.answer.take().map(|answer| answer.send(outcome))),
                Action::Notify(notice) => notify(&notice),
                Action::LogFailure(status) => error!(status, "server process failed"),
                Action::Exit(status) => return status,
            }
        }
    }
}

impl Driver {
    fn start(&mut self, server: ServerId) {
        self.tasks.retain(|_, task| !task.is_finished());
        self.orders.retain(|server, _| *server == FIRST || self.tasks.contains_key(server));
        let (events, (orders, received)) = (self.events.clone(), link::channel());
        let task = tokio::spawn(async move {
            let ended = child::run(received, |report, socket| events.send(Event::Report(server, report), socket));
            let event = match ended.await {
                Ok(status) => Event::Ended(server, status),
                Err(error) => Event::CannotStart(server, error.to_string()),
            };
            events.send_waiting(event).await;
        });
        self.orders.insert(server, orders);
        self.tasks.insert(server, AbortOnDropHandle::new(task));
    }

    fn send(&self, server: ServerId, order: Order, socket: Option<OwnedFd>) {
        if let Some(orders) = self.orders.get(&server) {
            orders.send(order, socket);
        }
    }
}

/// systemd is told only if it has started kafgate.
fn notify(notice: &Notice) {
    let _ = match notice {
        Notice::Ready => sd_notify::notify(&[NotifyState::Ready]),
        Notice::Stopping => {
            info!("stopping");
            sd_notify::notify(&[NotifyState::Stopping])
        }
        Notice::Reloading => {
            NotifyState::monotonic_usec_now().and_then(|now| sd_notify::notify(&[NotifyState::Reloading, now]))
        }
    };
}
