//! Hands the listeners and the routes to a new binary. The listeners never close, so no connection is refused.
//!
//! The old process starts the new one with a socket as its standard input, and sends one byte for each listener,
//! with the descriptor attached, then one byte without, then a line of JSON. The new one answers with one byte
//! once it accepts. Every later version must go on reading this.

use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::Server;
use super::descriptors::raise_limit;
use super::listeners::Sockets;
use crate::routes::Layout;

/// Set for the new process only.
const MARKER: &str = "_KAFGATE_HANDOVER";
const PATIENCE: Duration = Duration::from_secs(30);

/// What a new process starts with.
#[derive(Default)]
pub struct Inheritance {
    pub(super) sockets: Sockets,
    pub(super) layouts: Vec<Layout>,
}

/// The process that is being replaced.
pub struct Predecessor(UnixStream);

impl Server {
    /// Starts the program again as it was started, and returns its process id once it accepts. If it does not get
    /// that far it is ended, and this server goes on as before.
    pub async fn hand_over(&self) -> io::Result<u32> {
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
        let inheritance = self.inheritance();
        match tokio::task::spawn_blocking(move || bequeath(ours, &inheritance)).await? {
            Ok(()) => {
                self.shared.handed_over.store(true, Relaxed);
                Ok(child.id().unwrap_or_default())
            }
            Err(error) => {
                let _ = child.kill().await;
                let is_slow = matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
                let how = if is_slow { "did not take over within 30 s" } else { "ended without taking over" };
                Err(io::Error::other(format!("the new process {how}; its own lines above say why")))
            }
        }
    }
}

fn bequeath(mut channel: UnixStream, inheritance: &Inheritance) -> io::Result<()> {
    channel.set_read_timeout(Some(PATIENCE))?;
    channel.set_write_timeout(Some(PATIENCE))?;
    for socket in inheritance.sockets.values() {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        let descriptors = [socket.as_fd()];
        attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(&channel, &[IoSlice::new(b"L")], &mut attached, SendFlags::empty())?;
    }
    channel.write_all(&[b".", &serde_json::to_vec(&inheritance.layouts)?[..], b"\n"].concat())?;
    channel.read_exact(&mut [0])
}

impl Predecessor {
    /// `None` unless this process was started by [`Server::hand_over`].
    pub fn find() -> io::Result<Option<(Self, Inheritance)>> {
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
        Ok(Some((Self(channel), Inheritance { sockets, layouts: serde_json::from_str(&line)? })))
    }

    /// Tells it to drain.
    pub fn relieve(mut self) -> io::Result<()> {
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
