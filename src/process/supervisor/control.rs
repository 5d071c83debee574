//! The socket behind `kafgate reload`, and both its ends.
//!
//! It is in Linux's abstract namespace, so it needs no writable folder and leaves nothing behind. Its name holds the
//! supervisor's process id, and a random part so that nobody can take the name first. The kernel tells each end who
//! the other is. The command sends one line, and the answer is JSON.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::messages::ReloadOutcome;

const PREFIX: &str = "kafgate/";
const RELOAD: &[u8; 7] = b"reload\n";
/// Commands are served in turn, so one that is stuck must not hold up the next.
const TIME_TO_TALK: Duration = Duration::from_secs(2);
/// Longer than an upgrade and two reloads, which may be ahead of it.
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: u64 = 16 << 20;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

type Commands = mpsc::Sender<oneshot::Sender<ReloadOutcome>>;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("cannot look for a running kafgate ({0}); this command needs Linux, and SIGHUP reloads anywhere")]
    CannotList(io::Error),
    #[error("no kafgate runs here; run this command on its machine, and in its container if it has one")]
    NoneRuns,
    #[error("give the main process of one kafgate with --pid; those that run here are {}", Vec::from_iter(.0.iter().map(i32::to_string)).join(", "))]
    Which(BTreeSet<i32>),
    #[error("kafgate did not answer within {} s; its log says what became of the reload", TIME_TO_ANSWER.as_secs())]
    TimedOut,
    #[error("kafgate ended before it answered")]
    Ended,
}

/// Returns at once on a system without such sockets.
pub(super) async fn serve(commands: Commands) {
    let name = format!("\0{PREFIX}{}/{:016x}", std::process::id(), fastrand::u64(..));
    let Ok(listener) = UnixListener::bind(name) else { return };
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(answer(stream, &commands).await),
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
    }
}

async fn answer(mut stream: UnixStream, commands: &Commands) -> io::Result<()> {
    let (peer, own) = (stream.peer_cred()?.uid(), rustix::process::geteuid().as_raw());
    // Those who may send it SIGHUP. Nobody else is waited for.
    let outcome = if peer == own || peer == 0 {
        let mut command = [0; RELOAD.len()];
        timeout(TIME_TO_TALK, stream.read_exact(&mut command)).await??;
        if command != *RELOAD {
            return Ok(());
        }
        let (answer, outcome) = oneshot::channel();
        commands.send(answer).await.map_err(io::Error::other)?;
        outcome.await.map_err(io::Error::other)?
    } else {
        Err(format!("only root and the user that kafgate runs as (uid {own}) may reload it"))
    };
    timeout(TIME_TO_TALK, stream.write_all(&serde_json::to_vec(&outcome)?)).await?
}

/// Reloads the kafgate whose main process is `pid`, or else the only one.
pub async fn request_reload(pid: Option<i32>) -> Result<ReloadOutcome, CommandError> {
    let mut stream = connect(pid).await?;
    // A refusal may come, and the socket close, before the command is sent or read.
    let _ = stream.write_all(RELOAD).await;
    let (mut stream, mut answer) = (stream.take(LARGEST_ANSWER), Vec::new());
    let _ = timeout(TIME_TO_ANSWER, stream.read_to_end(&mut answer)).await.map_err(|_| CommandError::TimedOut)?;
    serde_json::from_slice(&answer).map_err(|_| CommandError::Ended)
}

async fn connect(wanted: Option<i32>) -> Result<UnixStream, CommandError> {
    let table = std::fs::read("/proc/net/unix").map_err(CommandError::CannotList)?;
    let table = String::from_utf8_lossy(&table);
    let names: BTreeSet<(i32, &str)> = table.lines().filter_map(socket_name).collect();
    let mut found = Vec::new();
    for &(pid, name) in names.iter().filter(|(pid, _)| wanted.is_none_or(|wanted| wanted == *pid)) {
        // Anyone can put any id in a name, and containers that share a network each have their own ids.
        if let Ok(stream) = UnixStream::connect(format!("\0{name}")).await
            && stream.peer_cred().is_ok_and(|peer| peer.pid() == Some(pid))
        {
            found.push(stream);
        }
    }
    let all: BTreeSet<i32> = names.iter().map(|(pid, _)| *pid).collect();
    match found.pop() {
        Some(stream) if found.is_empty() => Ok(stream),
        None if wanted.is_none_or(|wanted| all.iter().all(|&pid| pid == wanted)) => Err(CommandError::NoneRuns),
        _ => Err(CommandError::Which(all)),
    }
}

fn socket_name(line: &str) -> Option<(i32, &str)> {
    let name = line.rsplit_once(" @")?.1;
    Some((name.strip_prefix(PREFIX)?.split_once('/')?.0.parse().ok()?, name))
}
