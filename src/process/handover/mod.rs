//! Hands the listeners and the routes to a new binary. The listeners never close, so no connection is refused.
//!
//! The old process starts the new one with a socket as its standard input, and sends one byte for each listener,
//! with the descriptor attached, then one byte without, then a line of JSON. The new one answers with one byte
//! once it accepts. Every later version must go on reading this.

mod format;

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::descriptors::raise_limit;
use crate::entrance::Sockets;
use crate::routing::Layout;

/// Set for the new process only.
const MARKER: &str = "_KAFGATE_HANDOVER";
const PATIENCE: Duration = Duration::from_secs(30);

/// What a new process starts with.
#[derive(Default)]
pub struct Handover {
    pub(super) sockets: Sockets,
    pub(super) layouts: Vec<Layout>,
}

/// The process that is being replaced.
pub struct OldProcess(UnixStream);

/// Starts the program again as it was started, and returns its process id once it accepts.
pub(super) async fn start_new_process(handover: Handover) -> io::Result<u32> {
    let (ours, theirs) = UnixStream::pair()?;
    // By its name and not by /proc, which leads to the file that was replaced.
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    let mut child = tokio::process::Command::new(&program)
        .args(arguments)
        .env(MARKER, "1")
        .stdin(OwnedFd::from(theirs))
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?;
    match tokio::task::spawn_blocking(move || send_listeners(ours, &handover)).await? {
        Ok(()) => Ok(child.id().unwrap_or_default()),
        Err(error) => {
            let _ = child.kill().await;
            let is_slow = matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
            let how = if is_slow { "did not take over within 30 s" } else { "ended without taking over" };
            Err(io::Error::other(format!("the new process {how}; its own lines above say why")))
        }
    }
}

fn send_listeners(mut channel: UnixStream, handover: &Handover) -> io::Result<()> {
    channel.set_read_timeout(Some(PATIENCE))?;
    channel.set_write_timeout(Some(PATIENCE))?;
    for socket in handover.sockets.values() {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        let descriptors = [socket.as_fd()];
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(&channel, &[IoSlice::new(b"L")], &mut attached, SendFlags::empty())?;
    }
    channel.write_all(&[b".", &format::write(&handover.layouts)?[..], b"\n"].concat())?;
    channel.read_exact(&mut [0])
}

impl OldProcess {
    /// `None` unless this process was started by an upgrade.
    pub fn find() -> io::Result<Option<(Self, Handover)>> {
        if std::env::var_os(MARKER).is_none() {
            return Ok(None);
        }
        raise_limit();
        let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        channel.set_read_timeout(Some(PATIENCE))?;
        let mut sockets = Sockets::new();
        while let Some(descriptor) = receive_descriptor(&channel)? {
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            let socket = TcpListener::from(descriptor);
            sockets.insert(socket.local_addr()?, Arc::new(socket));
        }
        let mut line = String::new();
        BufReader::new(&channel).read_line(&mut line)?;
        Ok(Some((Self(channel), Handover { sockets, layouts: format::read(&line, SystemTime::now())? })))
    }

    /// Tells it to drain.
    pub fn signal_ready(mut self) -> io::Result<()> {
        self.0.write_all(b".")
    }
}

fn receive_descriptor(channel: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())?;
    Ok(attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
