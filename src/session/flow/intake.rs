//! How a flow takes in its next bytes. The choice changes only the cost. To change a size here, compare the two
//! builds with `benches/proxies` and its sweep.
//!
//! | What comes next | Taken by |
//! |---|---|
//! | Anything small, or under TLS | One read, of all that is ready |
//! | A long run that is cleared | A splice |
//! | The head of a long frame | A peek, and then a splice if the judge has changed nothing |
//! | The rest of a response that must be walked | A look ahead at its headers, and then one splice |

use std::io;
use std::task::{Context, Poll, ready};

use tokio::net::TcpStream;

use super::batching::{Batch, Batching, Work};
use super::contention::{is_contended, note_large_intake};
use super::look_ahead::{self, GLANCE, PLAIN_TAIL, WINDOW};
use super::{Flow, Sink, Source};
use crate::net::{Buffer, Pipe, Stream, sys};

/// Takes a few pipelined 16 KiB batches at once, and is little to leave with a reader that stalls.
const USUAL_READ: usize = 64 << 10;
/// Splice needs two calls and some page accounting, which shorter runs do not repay.
const WORTH_SPLICING: usize = 32 << 10;
/// After runs this long, it is cheaper to splice each by itself than to peek at a whole block.
const LONG_RUN: usize = 64 << 10;
/// A frame's last bytes and the next one's head come between two large intakes, so those are remembered this long.
const MEMORY: u8 = 3;

/// What a flow's bytes are like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Traffic {
    /// One header clears a whole frame.
    #[default]
    Requests,
    /// Headers stand between the records.
    Responses,
    /// No frames can be seen, so no byte is sure to come.
    Opaque,
}

#[derive(Default)]
pub(super) struct Intake {
    /// Above zero while intakes have lately been large.
    bulk: u8,
    /// Above zero while the judge has lately cleared long runs.
    long_runs: u8,
    /// The buffer holds a peek that the judge has yet to see.
    is_peeking: bool,
    /// The last read or peek, or a splice since, left the socket empty. So the sender is the slower one.
    caught_up: bool,
    /// Bytes that have been peeked at, and that the socket still has.
    peeked: u32,
    /// The sink had this much room for more, less what has been taken in since.
    room: u32,
    batching: Batching,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Splicing {
    Possible,
    /// A leg has TLS, or the sink is not open.
    Impossible,
    /// The config says so, perhaps for a kernel that also mishandles batches.
    TurnedOff,
}

enum Way {
    Read,
    Peek,
    Splice(Pipe),
}

impl Flow {
    pub(super) fn splicing(&self, source: &Stream, sink: Option<&Stream>, may_splice: bool) -> Splicing {
        match (source, sink) {
            _ if !may_splice => Splicing::TurnedOff,
            (Stream::Plain(_), Some(Stream::Plain(_))) if self.sink == Sink::Open => Splicing::Possible,
            _ => Splicing::Impossible,
        }
    }

    /// Comes before each intake.
    pub(super) fn poll_batch(&mut self, cx: &mut Context<'_>, source: &Stream, splicing: Splicing) -> Poll<()> {
        if splicing == Splicing::TurnedOff {
            self.stop_batching(source);
        } else if self.intake.peeked == 0 {
            // Bytes that were peeked at may end an earlier frame, which must not wait for this one.
            let sure_to_come = source.yet_to_receive(self.sure_to_come());
            let work = if splicing == Splicing::Possible { Work::Splice } else { Work::Copy };
            let batch = Batch::choose(work, sure_to_come > 0 && is_contended());
            ready!(self.intake.batching.poll_batch(cx, source.tcp(), sure_to_come, self.intake.caught_up, batch));
        }
        if let Stream::Plain(tcp) = source {
            // The intake reports an error.
            let _ = ready!(tcp.poll_read_ready(cx));
        }
        Poll::Ready(())
    }

    /// A short tail is cheaper to read.
    pub(super) fn may_look_ahead(&self) -> bool {
        let is_between_headers = self.frame_rest >= GLANCE && self.cleared > 0 && self.buffer.is_empty();
        let has_seen_all = self.intake.peeked > 0 && self.intake.caught_up;
        let is_worth_it = self.has_long_runs() || (self.intake.bulk > 0 && !has_seen_all);
        is_between_headers && is_worth_it && look_ahead::is_possible()
    }

    /// Says how many bytes came; none is the end of the stream.
    pub(super) fn poll_intake(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut Stream,
        sink: Option<&Stream>,
        splicing: Splicing,
    ) -> Poll<io::Result<usize>> {
        let sink = sink.filter(|_| self.sink == Sink::Open);
        let (way, limit) = self.choose_way(sink, splicing == Splicing::Possible);
        let count = ready!(match way {
            Way::Read => self.poll_read(cx, source, limit),
            Way::Peek => self.poll_peek(cx, source.tcp(), limit),
            Way::Splice(pipe) => self.poll_splice(cx, source.tcp(), pipe, limit),
        })?;
        if self.sure_to_come() < WORTH_SPLICING {
            self.intake.batching.end(source.tcp());
        }
        if count >= WORTH_SPLICING {
            self.intake.bulk = MEMORY;
            note_large_intake(std::ptr::from_ref(self).addr());
        } else {
            self.intake.bulk = self.intake.bulk.saturating_sub(1);
        }
        Poll::Ready(Ok(count))
    }

    pub fn stop_batching(&mut self, source: &Stream) {
        std::mem::take(&mut self.intake.batching).end(source.tcp());
    }

    /// The bytes to show the judge. A frame that was peeked at gets only a glance at first, to learn whether that
    /// would have been enough to peek at.
    pub(super) fn to_judge(&self) -> &[u8] {
        let unjudged = &self.buffer.bytes()[self.cleared..];
        let starts_peeked_frame = self.intake.is_peeking && self.cleared + self.frame_rest + self.need == 0;
        if starts_peeked_frame { &unjudged[..unjudged.len().min(GLANCE)] } else { unjudged }
    }

    /// The judge has cleared `count` bytes, and was shown `seen`.
    pub(super) fn note_run(&mut self, count: usize, seen: usize) {
        let unseen = count.saturating_sub(seen);
        let is_long = match self.traffic {
            Traffic::Requests => count >= WORTH_SPLICING + GLANCE,
            Traffic::Responses if self.frame_rest < GLANCE || look_ahead::is_possible() => unseen >= WORTH_SPLICING,
            Traffic::Responses => unseen >= LONG_RUN,
            Traffic::Opaque => false,
        };
        if is_long {
            self.intake.long_runs = MEMORY;
        }
    }

    /// As [`Self::note_run`], for a look ahead. A frame's last fields say nothing of its runs.
    pub(super) fn note_look(&mut self, count: usize, seen: usize) {
        self.intake.long_runs = self.intake.long_runs.saturating_sub(u8::from(self.frame_rest > PLAIN_TAIL));
        self.note_run(count, seen);
    }

    pub(super) fn has_long_runs(&self) -> bool {
        self.intake.long_runs > 0
    }

    /// Follows each turn of the judge. `untouched` is whether it has only cleared bytes.
    pub(super) fn finish_peek(&mut self, source: &Stream, untouched: bool) -> io::Result<()> {
        if !std::mem::take(&mut self.intake.is_peeking) {
            return Ok(());
        }
        let peeked = self.intake.peeked as usize;
        if untouched && self.cleared >= WORTH_SPLICING {
            // The start of a header will be peeked at again.
            self.intake.peeked = peeked.min(self.cleared) as u32;
            self.buffer.consume(self.buffer.len());
            return Ok(());
        }
        self.intake.note_taken(peeked);
        sys::discard(source.tcp(), peeked)
    }

    /// Whether only the fields after a response's records are missing, which should share a packet with them.
    pub(super) fn awaits_short_tail(&self) -> bool {
        self.cleared == 0 && (1..GLANCE).contains(&self.frame_rest)
    }

    fn sure_to_come(&self) -> usize {
        match self.traffic {
            Traffic::Opaque => 0,
            _ => (self.cleared + self.frame_rest).saturating_sub(self.buffer.len()),
        }
    }

    /// Also says how many bytes to take at most.
    fn choose_way(&mut self, sink: Option<&Stream>, may_splice: bool) -> (Way, usize) {
        let Intake { bulk, long_runs, .. } = self.intake;
        let is_within_run = self.cleared >= WORTH_SPLICING && (bulk > 0 || self.traffic != Traffic::Opaque);
        if !is_within_run && bulk == 0 && long_runs == 0 {
            return (Way::Read, USUAL_READ);
        }
        // Taking no more than the sink has room for leaves a stalled reader holding neither a pipe nor a block.
        let room = self.intake.room_in(sink);
        let block = room.clamp(WORTH_SPLICING, Buffer::BLOCK);
        let can_splice = may_splice && room >= WORTH_SPLICING && self.buffer.is_empty() && self.source == Source::Open;
        let Some(pipe) = can_splice.then(Pipe::borrow).flatten() else { return (Way::Read, block) };
        if is_within_run {
            return (Way::Splice(pipe), self.cleared.min(room).min(Pipe::SIZE));
        }
        pipe.give_back();
        let is_short_tail = self.frame_rest > 0 && self.sure_to_come() < WORTH_SPLICING;
        match self.traffic {
            _ if is_short_tail => (Way::Read, USUAL_READ),
            _ if long_runs > 0 => (Way::Peek, self.cleared + GLANCE),
            Traffic::Responses => (Way::Peek, block.min(WINDOW)),
            Traffic::Requests | Traffic::Opaque => (Way::Read, block),
        }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, source: &mut Stream, limit: usize) -> Poll<io::Result<usize>> {
        let count = ready!(self.buffer.poll_fill(cx, source, limit))?;
        self.intake.long_runs = self.intake.long_runs.saturating_sub(1);
        self.intake.note_taken(count);
        self.intake.caught_up = count < limit;
        self.has_read |= count > 0;
        if self.source == Source::Ignored {
            self.buffer.consume(count);
        }
        Poll::Ready(Ok(count))
    }

    fn poll_peek(&mut self, cx: &mut Context<'_>, source: &TcpStream, limit: usize) -> Poll<io::Result<usize>> {
        let count = ready!(self.buffer.poll_fill_with(limit, |into| source.poll_peek(cx, into).map_ok(drop)))?;
        self.intake.long_runs = self.intake.long_runs.saturating_sub(1);
        self.intake.is_peeking = count > 0;
        (self.intake.peeked, self.intake.caught_up) = (count as u32, count < limit);
        Poll::Ready(Ok(count))
    }

    fn poll_splice(
        &mut self,
        cx: &mut Context<'_>,
        source: &TcpStream,
        mut pipe: Pipe,
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        let filled = pipe.poll_fill(cx, source, limit);
        self.intake.caught_up |= pipe.held() < limit;
        self.intake.note_taken(pipe.held());
        self.cleared -= pipe.held();
        if pipe.held() == 0 {
            pipe.give_back();
        } else {
            self.pipe = Some(pipe);
        }
        filled
    }
}

impl Intake {
    /// The kernel is asked only when the last answer is nearly used up.
    fn room_in(&mut self, sink: Option<&Stream>) -> usize {
        if (self.room as usize) < 2 * Buffer::BLOCK {
            let Some(room) = sink.and_then(|sink| sys::send_room(sink.tcp())) else { return usize::MAX };
            self.room = room;
        }
        self.room as usize
    }

    /// `count` is at most a pipe's size.
    fn note_taken(&mut self, count: usize) {
        self.peeked = self.peeked.saturating_sub(count as u32);
        self.room = self.room.saturating_sub(count as u32);
    }
}
