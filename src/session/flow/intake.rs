//! How a flow takes in its next bytes. The choice changes only the cost. To change a size here, compare the two
//! builds with `benches/proxies` and its sweep.
//!
//! | What comes next | Taken by |
//! |---|---|
//! | Anything small, or under TLS | One read, of all that is ready |
//! | A long run that is cleared | A splice |
//! | The head of a long frame, or a response that must be walked | A peek, and then a splice if the judge has changed nothing |

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep};

use super::{Flow, Sink, Source};
use crate::net::{Buffer, Pipe, Stream, sys};

/// Takes a few pipelined 16 KiB batches at once, and is little to leave with a reader that stalls.
const USUAL_READ: usize = 64 << 10;
/// Splice needs two calls and some page accounting, which shorter runs do not repay.
const WORTH_SPLICING: usize = 32 << 10;
/// After runs this long, it is cheaper to look at only the next headers than at a whole block.
const LONG_RUN: usize = 64 << 10;
const GLANCE: usize = 1 << 10;
/// A frame's last bytes and the next one's head come between two large intakes, so those are remembered this long.
const MEMORY: u8 = 3;
/// Waking once for this much of a run saves a seventh of the CPU. More saves little, and delays other sessions.
const BATCH: usize = 256 << 10;
/// A sender too slow to fill a batch in this time has its bytes passed on as they come.
const BATCH_PATIENCE: Duration = Duration::from_millis(10);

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
    /// Above zero while intakes have lately been large, and runs long.
    bulk: u8,
    long_runs: u8,
    unjudged: Unjudged,
    batching: Batching,
}

/// How the bytes that the judge sees next came into the buffer.
#[derive(Default)]
enum Unjudged {
    #[default]
    Nothing,
    Read,
    /// The socket still has them.
    Peeked(usize),
}

#[derive(Default)]
enum Batching {
    #[default]
    Off,
    /// The socket stays unreadable until it has `low_water` bytes.
    On { low_water: usize, patience: Pin<Box<Sleep>> },
    /// For the rest of this run.
    GivenUp,
}

impl Flow {
    /// Says how many bytes came; none is the end of the stream.
    pub(super) fn poll_intake(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut Stream,
        sink: Option<&Stream>,
        may_splice: bool,
    ) -> Poll<io::Result<usize>> {
        let polled = self.poll_take(cx, source, sink.filter(|_| self.sink == Sink::Open), may_splice);
        let sure_to_come =
            if self.traffic == Traffic::Opaque { 0 } else { self.cleared.saturating_sub(self.buffer.len()) };
        match (&polled, source.spliceable()) {
            (Poll::Pending, Some(tcp)) => self.intake.batching.wait_for(cx, tcp, sure_to_come),
            (Poll::Ready(Ok(count)), _) => {
                remember(&mut self.intake.bulk, *count >= WORTH_SPLICING);
                if sure_to_come < WORTH_SPLICING {
                    self.intake.batching.stop(source.tcp(), Batching::Off);
                }
            }
            _ => {}
        }
        polled
    }

    /// Follows each turn of the judge. `untouched` is whether it has only cleared bytes.
    pub(super) fn settle_intake(&mut self, source: &Stream, untouched: bool) -> io::Result<()> {
        let unjudged = std::mem::take(&mut self.intake.unjudged);
        if !matches!(unjudged, Unjudged::Nothing) {
            let is_long = self.cleared.saturating_sub(self.buffer.len()) >= LONG_RUN && self.traffic != Traffic::Opaque;
            remember(&mut self.intake.long_runs, is_long);
        }
        match unjudged {
            Unjudged::Peeked(_) if untouched && self.cleared >= WORTH_SPLICING => {
                self.buffer.consume(self.buffer.len())
            }
            Unjudged::Peeked(count) => sys::discard(source.tcp(), count)?,
            Unjudged::Nothing | Unjudged::Read => {}
        }
        Ok(())
    }

    fn poll_take(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut Stream,
        sink: Option<&Stream>,
        may_splice: bool,
    ) -> Poll<io::Result<usize>> {
        if let Some(tcp) = source.spliceable() {
            ready!(tcp.poll_read_ready(cx))?;
        }
        let is_within_run = self.cleared >= WORTH_SPLICING && (self.intake.bulk > 0 || self.traffic != Traffic::Opaque);
        let mut limit = USUAL_READ;
        if is_within_run || self.intake.bulk > 0 || self.intake.long_runs > 0 {
            // Taking no more than the sink has room for leaves a stalled reader holding neither a pipe nor a block.
            let room = sink.and_then(|sink| sys::send_room(sink.tcp())).unwrap_or(usize::MAX);
            limit = room.clamp(WORTH_SPLICING, Buffer::BLOCK);
            if may_splice
                && room >= WORTH_SPLICING
                && self.buffer.is_empty()
                && self.source == Source::Open
                && matches!(sink, Some(Stream::Plain(_)))
                && let Some(tcp) = source.spliceable()
                && let Some(pipe) = Pipe::borrow()
            {
                if is_within_run {
                    return self.poll_splice(cx, tcp, pipe, room);
                }
                pipe.give_back();
                if self.intake.long_runs > 0 {
                    limit = self.cleared + GLANCE;
                }
                if self.traffic == Traffic::Responses || self.intake.long_runs > 0 {
                    let count = ready!(self.buffer.poll_fill_with(limit, |into| tcp.poll_peek(cx, into).map_ok(drop)))?;
                    self.intake.unjudged = if count > 0 { Unjudged::Peeked(count) } else { Unjudged::Nothing };
                    return Poll::Ready(Ok(count));
                }
            }
        }

        let count = ready!(self.buffer.poll_fill(cx, source, limit))?;
        self.intake.unjudged = Unjudged::Read;
        self.has_read |= count > 0;
        if self.source == Source::Ignored {
            self.buffer.consume(count);
        }
        Poll::Ready(Ok(count))
    }

    fn poll_splice(
        &mut self,
        cx: &mut Context<'_>,
        source: &TcpStream,
        mut pipe: Pipe,
        room: usize,
    ) -> Poll<io::Result<usize>> {
        let filled = pipe.poll_fill(cx, source, self.cleared.min(room).min(Pipe::SIZE));
        if pipe.held() == 0 {
            pipe.give_back();
        } else {
            self.cleared -= pipe.held();
            self.pipe = Some(pipe);
        }
        filled
    }
}

fn remember(memory: &mut u8, happened: bool) {
    *memory = if happened { MEMORY } else { memory.saturating_sub(1) };
}

impl Batching {
    /// Called before each wait for `source`. It never asks for more than is `sure_to_come`.
    fn wait_for(&mut self, cx: &mut Context<'_>, source: &TcpStream, sure_to_come: usize) {
        let wanted = sure_to_come.min(BATCH);
        if matches!(self, Self::Off) && wanted == BATCH {
            *self = Self::On { low_water: 1, patience: Box::pin(sleep(BATCH_PATIENCE)) };
        }
        let Self::On { low_water, patience } = self else { return };
        if pin!(unconstrained(patience.as_mut())).poll(cx).is_ready() {
            return self.stop(source, Self::GivenUp);
        }
        patience.as_mut().reset(Instant::now() + BATCH_PATIENCE);
        if std::mem::replace(low_water, wanted) != wanted {
            sys::set_low_water(source, wanted);
        }
    }

    /// The kernel then reports the bytes that are there already.
    fn stop(&mut self, source: &TcpStream, next: Self) {
        if let Self::On { .. } = std::mem::replace(self, next) {
            sys::set_low_water(source, 1);
        }
    }
}
