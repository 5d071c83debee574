//! One connection of a synthetic end, with or without TLS.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use super::load::{KIB, Writes};
use super::tls::{self, ALERT, DATA, HEADER, Key, MOST_CONTENT, OVERHEAD, Receiving, first_record};
use crate::Result;

const BLOCK: usize = 256 * KIB;

/// What takes the bytes that arrive.
pub trait Reader {
    fn read(&mut self, bytes: &[u8]) -> Result<()>;

    /// Passes over the next bytes if it would not look at them, and says whether it did.
    fn skip(&mut self, _count: usize) -> bool {
        false
    }
}

impl Reader for Vec<u8> {
    fn read(&mut self, bytes: &[u8]) -> Result<()> {
        self.extend_from_slice(bytes);
        Ok(())
    }
}

pub struct Stream {
    socket: TcpStream,
    sending: Option<Key>,
    receiving: Option<Receiving>,
    sealed: Vec<u8>,
}

pub fn closed() -> Box<dyn std::error::Error + Send + Sync> {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the proxy closed a session").into()
}

impl Stream {
    pub async fn new(mut socket: TcpStream, tls: Option<impl Into<rustls::Connection>>) -> Result<Self> {
        let (sending, receiving) = match tls {
            Some(connection) => Some(tls::handshake(&mut socket, connection).await?),
            None => None,
        }
        .unzip();
        Ok(Self { socket, sending, receiving, sealed: Vec::new() })
    }

    /// Writes `frame`, with `id` in place of the four bytes at `id_at`.
    pub async fn send(&mut self, frame: &[u8], id_at: usize, id: i32, writes: Writes) -> Result<()> {
        let id = id.to_be_bytes();
        self.write(DATA, Buf::chain(&frame[..id_at], &id[..]).chain(&frame[id_at + 4..]), writes).await
    }

    /// Under TLS a client says that it closes.
    pub async fn close(mut self) -> Result<()> {
        const CLOSE_NOTIFY: &[u8] = &[1, 0];
        if self.sending.is_some() { self.write(ALERT, CLOSE_NOTIFY, Writes::Blocks).await } else { Ok(()) }
    }

    async fn write(&mut self, kind: u8, mut bytes: impl Buf, writes: Writes) -> Result<()> {
        let Some(key) = &mut self.sending else { return Ok(self.socket.write_all_buf(&mut bytes).await?) };
        while bytes.has_remaining() {
            let start = self.sealed.len();
            self.sealed.put_bytes(0, HEADER);
            self.sealed.put((&mut bytes).take(MOST_CONTENT));
            self.sealed.put_bytes(0, OVERHEAD - HEADER);
            key.seal(kind, &mut self.sealed[start..])?;
            if writes == Writes::Records || self.sealed.len() >= BLOCK || !bytes.has_remaining() {
                self.socket.write_all(&self.sealed).await?;
                self.sealed.clear();
            }
        }
        Ok(())
    }

    /// Reads once, into a buffer that the whole thread shares and so stays in the cache. EOF is an error.
    pub async fn receive(&mut self, reader: &mut impl Reader) -> Result<()> {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BLOCK]));
        poll_fn(|context| BUFFER.with_borrow_mut(|buffer| self.poll_receive(context, buffer, reader))).await
    }

    fn poll_receive(&mut self, context: &mut Context, buffer: &mut [u8], reader: &mut impl Reader) -> Poll<Result<()>> {
        let unread = self.receiving.as_ref().map_or(&[][..], |receiving| &receiving.unread);
        let mut space = ReadBuf::new(&mut buffer[unread.len()..]);
        if first_record(unread).is_none() {
            ready!(Pin::new(&mut self.socket).poll_read(context, &mut space))?;
            if space.filled().is_empty() {
                return Poll::Ready(Err(closed()));
            }
        }
        let end = unread.len() + space.filled().len();
        buffer[..unread.len()].copy_from_slice(unread);
        Poll::Ready(match &mut self.receiving {
            Some(receiving) => read_records(receiving, &mut buffer[..end], reader),
            None => reader.read(&buffer[..end]),
        })
    }
}

fn read_records(receiving: &mut Receiving, mut bytes: &mut [u8], reader: &mut impl Reader) -> Result<()> {
    while let Some(length) = first_record(bytes) {
        let record;
        (record, bytes) = bytes.split_at_mut(length);
        if reader.skip(receiving.key.content_length(length)) {
            receiving.key.skip();
            continue;
        }
        match receiving.key.open(record)? {
            (DATA, content) => reader.read(content)?,
            (ALERT, _) => return Err(closed()),
            // A session ticket.
            _ => {}
        }
    }
    bytes[..].clone_into(&mut receiving.unread);
    Ok(())
}
