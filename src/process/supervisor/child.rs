//! A server in a process of its own, as the supervisor sees it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};

use tokio::signal::unix::{SignalKind, signal};

use super::link::{self, Receiver};
use super::messages::{Order, Report};
use super::{STARTED_BY_RELEASE_0_1, STARTED_BY_SUPERVISOR};
use crate::process::files::read_files;

/// Not tokio's `Child`: with that in the program, all threads try one lock each time that they wait for sockets.
struct Server(Option<Child>);

/// Starts the program again as it was started, and returns its exit status. Dropping the future kills it.
pub async fn run(orders: Receiver<Order>, deliver: impl FnMut(Report, Option<OwnedFd>)) -> io::Result<u8> {
    let (ours, theirs) = UnixStream::pair()?;
    // By its name and not by /proc, which leads to the file that was replaced.
    let program = std::env::args_os().next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(std::env::args_os().skip(1)).env(STARTED_BY_SUPERVISOR, "1").env_remove(STARTED_BY_RELEASE_0_1);
    command.stdin(OwnedFd::from(theirs));
    let spawned = read_files(move || command.spawn().map(|child| Server(Some(child)))).await?;
    let mut child =
        spawned.map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?;
    let status = tokio::select! {
        status = child.wait() => status?,
        _ = link::carry(ours, orders, deliver) => child.wait().await?,
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

impl Server {
    async fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut endings = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.0.as_mut().map_or(Ok(None), Child::try_wait)? {
                self.0 = None;
                return Ok(status);
            }
            endings.recv().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            // A process that waits for a stalled disk is slow to die.
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}
