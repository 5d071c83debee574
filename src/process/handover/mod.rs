//! Hands the listeners and the routes to a new binary. The listeners never close, so no connection is refused.
//!
//! On a Unix socket the old server sends one byte for each listener, with the descriptor attached, then one byte
//! without, then a line of JSON. Every later version must go on reading this.

pub(super) mod descriptor;
mod format;

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::descriptors::raise_limit;
use crate::entrance::Sockets;
use crate::routing::Layout;

/// How long a new process has to take over.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

/// What a new process starts with.
#[derive(Default)]
pub struct Handover {
    pub(super) sockets: Sockets,
    pub(super) layouts: Vec<Layout>,
}

impl Handover {
    /// Blocks.
    pub(super) fn send(&self, mut channel: &UnixStream) -> io::Result<()> {
        channel.set_write_timeout(Some(TIMEOUT))?;
        for socket in self.sockets.values() {
            descriptor::send(channel, Some(socket.as_fd()))?;
        }
        descriptor::send(channel, None)?;
        channel.write_all(&[&format::write(&self.layouts)?[..], b"\n"].concat())
    }

    /// Blocks.
    pub(super) fn receive(channel: &UnixStream) -> io::Result<Self> {
        raise_limit();
        channel.set_read_timeout(Some(TIMEOUT))?;
        let mut sockets = Sockets::new();
        while let Some(descriptor) = descriptor::receive(channel)? {
            let socket = TcpListener::from(descriptor);
            sockets.insert(socket.local_addr()?, Arc::new(socket));
        }
        let mut line = String::new();
        BufReader::new(channel).read_line(&mut line)?;
        Ok(Self { sockets, layouts: format::read(&line, SystemTime::now())? })
    }
}
