//! Bytes on their way through, in memory that is borrowed from a per-thread pool.

use std::cell::{Cell, RefCell};
use std::io;
use std::mem;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

/// Bytes that wait are moved out of a pooled block when they are at most this many.
const WORTH_MOVING: usize = 64 << 10;
/// A thread works on one session at a time, so few blocks are ever free at once.
const POOLED_BLOCKS: usize = 6;
const POOLED_SIZE: usize = Buffer::BLOCK + Buffer::SLACK;

thread_local! {
    static POOL: RefCell<Vec<Box<[u8]>>> = const { RefCell::new(Vec::new()) };
}

tokio::task_local! {
    static HELD: Cell<u32>;
}

/// A queue of bytes. A new one, and an empty one that was parked, hold no memory.
#[derive(Default)]
pub struct Buffer {
    block: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Buffer {
    /// The longest read. Each write ends in a short packet and wakes the reader, so half of this costs 3 to 7% more.
    pub const BLOCK: usize = 512 << 10;
    /// A pooled block has this much more room, for what TLS adds to a read.
    pub const SLACK: usize = 4 << 10;

    /// Runs `task` with a count of the memory of all its buffers, wherever they are kept.
    pub fn counted<F: Future>(task: F) -> impl Future<Output = F::Output> {
        HELD.scope(Cell::new(0), task)
    }

    /// The count of the [`Self::counted`] task that is running.
    pub fn held_by_task() -> usize {
        HELD.try_with(Cell::get).unwrap_or(0) as usize
    }

    pub fn bytes(&self) -> &[u8] {
        &self.block[self.start..self.end]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.start..self.end]
    }

    pub fn len(&self) -> usize {
        self.end - self.start
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        if self.is_empty() {
            (self.start, self.end) = (0, 0);
        }
    }

    /// Moves out as many bytes as `into` has room for.
    pub fn drain_into(&mut self, into: &mut ReadBuf<'_>) {
        let count = self.len().min(into.remaining());
        into.put_slice(&self.bytes()[..count]);
        self.consume(count);
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.replace(self.len()..self.len(), bytes);
    }

    /// Appends as many bytes as `write` says that it has put in the `room` that it is given.
    pub fn append_with<E>(&mut self, room: usize, write: impl FnOnce(&mut [u8]) -> Result<usize, E>) -> Result<(), E> {
        self.reserve(room);
        self.end += write(&mut self.block[self.end..][..room])?;
        Ok(())
    }

    /// Appends at most `limit` bytes from `source`, and says how many; none is the end of the stream.
    pub fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut (impl AsyncRead + Unpin),
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        self.poll_fill_with(limit, |unfilled| Pin::new(source).poll_read(cx, unfilled))
    }

    pub fn poll_fill_with(
        &mut self,
        limit: usize,
        read: impl FnOnce(&mut ReadBuf<'_>) -> Poll<io::Result<()>>,
    ) -> Poll<io::Result<usize>> {
        // Half a read is room enough; otherwise each leftover byte would outgrow the pooled size.
        self.reserve(limit.min(Self::BLOCK / 2));
        let spare = &mut self.block[self.end..];
        let limit = limit.min(spare.len());
        let mut unfilled = ReadBuf::new(&mut spare[..limit]);
        ready!(read(&mut unfilled))?;
        let count = unfilled.filled().len();
        self.end += count;
        Poll::Ready(Ok(count))
    }

    /// Puts `with` in the place of `range`, which counts from the first waiting byte.
    pub fn replace(&mut self, range: Range<usize>, with: &[u8]) {
        if range.start == 0 && with.len() <= self.start + range.end {
            self.start = self.start + range.end - with.len();
        } else {
            self.reserve(with.len().saturating_sub(range.len()));
            self.block.copy_within(self.start + range.end..self.end, self.start + range.start + with.len());
            self.end = self.end - range.len() + with.len();
        }
        self.block[self.start + range.start..][..with.len()].copy_from_slice(with);
    }

    /// Gives the block back before a wait, so that idle and stalled sessions stay small.
    pub fn park(&mut self) {
        if self.block.len() > WORTH_MOVING && self.len() <= WORTH_MOVING {
            self.move_to(vec![0; self.len()].into());
        } else if self.is_empty() && !self.block.is_empty() {
            *self = Self::default();
        }
    }

    fn reserve(&mut self, more: usize) {
        let wanted = self.len() + more;
        if self.end + more <= self.block.len() {
            return;
        }
        if wanted <= self.block.len() {
            self.block.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.len());
        } else if wanted <= POOLED_SIZE {
            self.move_to(POOL.with_borrow_mut(Vec::pop).unwrap_or_else(|| vec![0; POOLED_SIZE].into()));
        } else {
            self.move_to(vec![0; wanted.next_power_of_two()].into());
        }
    }

    fn move_to(&mut self, mut block: Box<[u8]>) {
        let end = self.len();
        block[..end].copy_from_slice(self.bytes());
        count(block.len(), u32::saturating_add);
        *self = Self { block, start: 0, end };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        count(self.block.len(), u32::saturating_sub);
        if self.block.len() == POOLED_SIZE {
            // The pool is gone when its thread ends; the block is then simply freed.
            let _ = POOL.try_with(|pool| {
                let mut pool = pool.borrow_mut();
                if pool.len() < POOLED_BLOCKS {
                    pool.push(mem::take(&mut self.block));
                }
            });
        }
    }
}

fn count(bytes: usize, change: impl FnOnce(u32, u32) -> u32) {
    if bytes > 0 {
        let _ = HELD.try_with(|held| held.set(change(held.get(), u32::try_from(bytes).unwrap_or(u32::MAX))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_vector_under_any_edits() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut buffer, mut model) = (Buffer::default(), Vec::new());
        for round in 0..2000 {
            let size = [10, 1000, 300_000][random.usize(..3)];
            let bytes = vec![round as u8; random.usize(..size)];
            let from = random.usize(..=model.len()) * random.usize(..2);
            let to = random.usize(from..=model.len());
            match random.u8(..4) {
                0 => {
                    let mut cx = Context::from_waker(std::task::Waker::noop());
                    let Poll::Ready(Ok(count)) = buffer.poll_fill(&mut cx, &mut &bytes[..], size) else { panic!() };
                    model.extend_from_slice(&bytes[..count]);
                }
                1 => {
                    buffer.replace(from..to, &bytes);
                    model = [&model[..from], &bytes, &model[to..]].concat();
                }
                2 => {
                    buffer.consume(to);
                    model.drain(..to);
                }
                _ => buffer.park(),
            }
            assert!(buffer.bytes() == model);
        }
    }

    #[tokio::test]
    async fn a_task_counts_the_memory_of_its_buffers_until_they_are_dropped() {
        Buffer::counted(async {
            let mut buffer = Buffer::default();
            buffer.append(b"abc");
            assert_eq!(Buffer::held_by_task(), POOLED_SIZE);
            buffer.park();
            assert_eq!(Buffer::held_by_task(), 3);
            drop(buffer);
            assert_eq!(Buffer::held_by_task(), 0);
        })
        .await;
    }

    #[test]
    fn holds_only_the_waiting_bytes_when_parked() {
        let mut buffer = Buffer::default();
        buffer.replace(0..0, b"abc");
        buffer.park();
        assert_eq!(buffer.block.len(), 3);
        buffer.consume(3);
        buffer.park();
        assert_eq!(buffer.block.len(), 0);
    }
}
