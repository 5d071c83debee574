//! Sending and checking frames that were encoded beforehand.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::Result;

/// Where the correlation id is in a frame.
pub const REQUEST_ID_AT: usize = 8;
pub const RESPONSE_ID_AT: usize = 4;

/// Writes `frame`, with `id` in place of the four bytes at `id_at`.
pub async fn send(stream: &mut (impl AsyncWrite + Unpin), frame: &[u8], id_at: usize, id: i32) -> io::Result<()> {
    let id = id.to_be_bytes();
    stream.write_all_buf(&mut Buf::chain(&frame[..id_at], &id[..]).chain(&frame[id_at + 4..])).await?;
    stream.flush().await
}

/// Reads once, into a buffer that the whole thread shares and so stays in the cache. EOF is an error.
pub async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    mut consume: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 * super::KIB]));
    poll_fn(|context| {
        BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(buffer);
            ready!(Pin::new(&mut *stream).poll_read(context, &mut buffer))?;
            Poll::Ready(match buffer.filled() {
                [] => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the proxy closed a session").into()),
                bytes => consume(bytes),
            })
        })
    })
    .await
}

/// Moves bytes from `input` until `head` has `wanted` of them, and says whether it has.
pub fn gather(head: &mut Vec<u8>, wanted: usize, input: &mut &[u8]) -> bool {
    let taken = wanted.saturating_sub(head.len()).min(input.len());
    head.extend_from_slice(&input[..taken]);
    input.advance(taken);
    head.len() >= wanted
}

/// Compares one arriving frame with the frame that should arrive.
///
/// Records are random, so the two ends of each read show any loss or shift. Comparing every byte
/// would take a fifth of the load's core, and is done for a session's first two frames and then one in 16.
pub struct Check {
    remaining: Bytes,
    whole: bool,
}

impl Check {
    const WHOLE_EVERY: i32 = 16;
    const END: usize = 256;

    /// `head` is the start of the frame, past its correlation id; `number` counts the session's frames from 0.
    pub fn begin(head: &[u8], expected: &Bytes, id_at: usize, number: i32) -> Result<Self> {
        if head[..id_at] != expected[..id_at] || head[id_at + 4..] != expected[id_at + 4..head.len()] {
            return Err(format!("a frame starts {head:02x?}, not {:02x?}", &expected[..head.len()]).into());
        }
        Ok(Self { remaining: expected.slice(head.len()..), whole: number < 2 || number % Self::WHOLE_EVERY == 0 })
    }

    /// Takes this frame's share of `input`, and says whether the frame is complete.
    pub fn advance(&mut self, input: &mut &[u8]) -> Result<bool> {
        let taken = self.remaining.len().min(input.len());
        let (got, expected) = (&input[..taken], &self.remaining[..taken]);
        let same = match taken.checked_sub(Self::END) {
            Some(tail) if !self.whole => got[..Self::END] == expected[..Self::END] && got[tail..] == expected[tail..],
            _ => got == expected,
        };
        if !same {
            return Err(format!("a frame was altered within {} bytes of its end", self.remaining.len()).into());
        }
        input.advance(taken);
        self.remaining.advance(taken);
        Ok(self.remaining.is_empty())
    }
}
