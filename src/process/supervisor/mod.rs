//! Keeps one process id valid for the whole life of kafgate, whatever upgrades happen.
//!
//! The process that was started holds the supervisor, on a thread of its own, and the first server. An upgrade starts
//! the next server as a child. The first one drains and ends, and its process stays as the supervisor alone: it takes
//! the signals, starts later servers, and exits with the status of the last one. A child passes its own signals to the
//! supervisor, and ends if the supervisor is gone. So `state` makes every decision, and a server follows orders.

mod child;
mod control;
mod driver;
mod link;
mod messages;
mod signals;
mod state;

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

pub use control::request_reload;
pub use messages::{Order, ReloadOutcome, SHUTTING_DOWN};
pub use signals::CaughtSignals;

use super::handover::Handover;
use link::{Receiver, Sender};
use messages::{Report, Request};
use signals::Signals;

/// Standard input is then the link to the supervisor.
const STARTED_BY_SUPERVISOR: &str = "_KAFGATE_SUPERVISED";
/// Standard input then brings the listeners, and takes one byte once this process accepts. That release has no
/// supervisor: it names this process to systemd as the main one, drains and exits.
const STARTED_BY_RELEASE_0_1: &str = "_KAFGATE_HANDOVER";
/// Twice the default deadline of a drain.
const TIME_FOR_PARENT_TO_DRAIN: Duration = Duration::from_secs(60);
/// For the first server to wind up once the supervisor has given up on it.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// A server's orders. They end if the supervisor is gone.
pub struct Orders(Receiver<Order>);

/// A server's way to the supervisor.
pub struct Supervisor {
    reports: Sender<Report>,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Operator,
    Supervisor,
    Release0_1 { parent: u32 },
}

/// Runs `serve` on this thread, and returns the exit status once this process has nothing left to do.
pub fn run(caught: CaughtSignals, serve: impl FnOnce(&Supervisor, Orders) -> u8) -> io::Result<u8> {
    super::memory::tune_allocator();
    let origin = match [STARTED_BY_SUPERVISOR, STARTED_BY_RELEASE_0_1].map(std::env::var_os) {
        [Some(_), _] => Origin::Supervisor,
        [_, Some(_)] => Origin::Release0_1 { parent: parent_id() },
        _ => Origin::Operator,
    };
    let CaughtSignals { runtime, signals } = caught;
    let ((order_sender, orders), (reports, report_receiver)) = (link::channel(), link::channel());
    let (supervisor, thread) = (Supervisor { reports, origin }, std::thread::Builder::new().name("supervisor".into()));
    if let Origin::Supervisor = origin {
        let following = follow(standard_input()?, signals, order_sender, supervisor.reports.clone(), report_receiver);
        thread.spawn(move || runtime.block_on(following))?;
        return Ok(serve(&supervisor, Orders(orders)));
    }
    let (ended, end_receiver) = mpsc::channel(1);
    let (exit, exit_receiver) = std::sync::mpsc::channel();
    let first_server = ended.downgrade();
    thread.spawn(move || {
        let status = runtime.block_on(driver::supervise(signals, order_sender, report_receiver, end_receiver));
        runtime.shutdown_background();
        let _ = exit.send(status);
        std::thread::sleep(TIME_TO_EXIT);
        if first_server.strong_count() > 0 {
            std::process::exit(status.into());
        }
    })?;
    let first_status = serve(&supervisor, Orders(orders));
    let _ = ended.try_send(first_status);
    drop(ended);
    let status = exit_receiver.recv().map_err(io::Error::other)?;
    if let Origin::Release0_1 { parent } = origin
        && (first_status == 0 && status != 0)
    {
        outlive(parent);
    }
    Ok(status)
}

/// Passes signals and reports to the supervisor's process, and its orders to the server.
async fn follow(
    socket: UnixStream,
    mut signals: Signals,
    orders: Sender<Order>,
    reports: Sender<Report>,
    outgoing: Receiver<Report>,
) {
    let pass_signals = async {
        loop {
            reports.send(Report::Signal(signals.next().await), None);
        }
    };
    tokio::select! {
        _ = link::carry(socket, outgoing, |order, socket| orders.send(order, socket)) => {}
        () = pass_signals => {}
    }
}

/// A parent that still drains would take the exit status, and systemd would not restart kafgate.
fn outlive(parent: u32) {
    let began = Instant::now();
    while parent_id() == parent && began.elapsed() < TIME_FOR_PARENT_TO_DRAIN {
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn standard_input() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

impl Orders {
    /// With the socket that [`Order::SendListeners`] brings.
    pub async fn next(&mut self) -> Option<(Order, Option<OwnedFd>)> {
        self.0.recv().await
    }
}

impl Supervisor {
    /// The listeners and the routes of the server that this one replaces, if there is one.
    pub async fn receive_listeners(&self) -> io::Result<Handover> {
        let channel = match self.origin {
            Origin::Operator => return Ok(Handover::default()),
            Origin::Release0_1 { .. } => standard_input()?,
            Origin::Supervisor => {
                let (ours, theirs) = UnixStream::pair()?;
                self.reports.send(Report::NeedsListeners, Some(theirs.into()));
                ours
            }
        };
        tokio::task::spawn_blocking(move || Handover::receive(&channel)).await?
    }

    pub fn report_accepting(&self) -> io::Result<()> {
        self.reports.send(Report::Accepting { pid: std::process::id() }, None);
        if let Origin::Release0_1 { .. } = self.origin {
            standard_input()?.write_all(b".")?;
            // At a stop systemd does not wait for a main process that it did not start, but it waits for every other
            // process of the unit. So the sessions move to a child.
            if std::env::var_os("NOTIFY_SOCKET").is_some() {
                self.reports.send(Report::Signal(Request::Upgrade), None);
            }
        }
        Ok(())
    }

    pub fn report_reload(&self, outcome: ReloadOutcome) {
        self.reports.send(Report::Reloaded(outcome), None);
    }
}
