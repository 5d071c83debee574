//! Carries messages between the supervisor and a server: in memory, and on a socket if they are two processes.
//!
//! On the socket a message is one byte, which may have a descriptor attached, a 32-bit length, and JSON.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use crate::process::handover::descriptor;

/// Only a frozen process lets this many wait.
const QUEUED_MESSAGES: usize = 64;
/// A refusal quotes a config file, or lists a pin for each broker.
const LARGEST_MESSAGE: u32 = 64 << 20;

pub type Message<T> = (T, Option<OwnedFd>);
pub type Receiver<T> = mpsc::Receiver<Message<T>>;

pub struct Sender<T>(mpsc::Sender<Message<T>>);

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::channel(QUEUED_MESSAGES);
    (Sender(sender), receiver)
}

impl<T> Sender<T> {
    /// Never waits. The end of the other side is noticed elsewhere.
    pub fn send(&self, message: T, socket: Option<OwnedFd>) {
        let _ = self.0.try_send((message, socket));
    }

    /// For a message that must not be dropped.
    pub async fn send_waiting(&self, message: T) {
        let _ = self.0.send((message, None)).await;
    }
}

/// Returns when the other process has closed the socket.
pub async fn carry<In: DeserializeOwned>(
    socket: std::os::unix::net::UnixStream,
    mut outgoing: Receiver<impl Serialize>,
    mut deliver: impl FnMut(In, Option<OwnedFd>),
) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let (mut reader, mut writer) = UnixStream::from_std(socket)?.into_split();
    let write = async {
        while let Some((message, attached)) = outgoing.recv().await {
            let (socket, json) = (writer.as_ref(), serde_json::to_vec(&message)?);
            socket
                .async_io(Interest::WRITABLE, || descriptor::send(socket, attached.as_ref().map(AsFd::as_fd)))
                .await?;
            writer.write_u32(u32::try_from(json.len()).map_err(io::Error::other)?).await?;
            writer.write_all(&json).await?;
        }
        Ok(())
    };
    let read = async {
        loop {
            let socket = reader.as_ref();
            let attached = socket.async_io(Interest::READABLE, || descriptor::receive(socket)).await?;
            let (length, mut json) = (reader.read_u32().await?.min(LARGEST_MESSAGE), Vec::new());
            (&mut reader).take(length.into()).read_to_end(&mut json).await?;
            if let Ok(message) = serde_json::from_slice(&json) {
                deliver(message, attached);
            }
        }
    };
    tokio::select! {
        ended = write => ended,
        ended = read => ended,
    }
}
