//! A server in a process of its own, as the supervisor sees it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;

use tokio::process::Command;

use super::link::{self, Receiver};
use super::messages::{Order, Report};
use super::{STARTED_BY_RELEASE_0_1, STARTED_BY_SUPERVISOR};
use crate::process::files::read_files;

/// Starts the program again as it was started, and returns its exit status. Dropping the future kills it.
pub async fn run(orders: Receiver<Order>, deliver: impl FnMut(Report, Option<OwnedFd>)) -> io::Result<u8> {
    let (ours, theirs) = UnixStream::pair()?;
    // By its name and not by /proc, which leads to the file that was replaced.
    let program = std::env::args_os().next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(std::env::args_os().skip(1)).env(STARTED_BY_SUPERVISOR, "1").env_remove(STARTED_BY_RELEASE_0_1);
    command.stdin(OwnedFd::from(theirs)).kill_on_drop(true);
    let spawned = read_files(move || command.spawn()).await?;
    let mut child =
        spawned.map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?;
    let status = tokio::select! {
        status = child.wait() => status?,
        _ = link::carry(ours, orders, deliver) => child.wait().await?,
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}
