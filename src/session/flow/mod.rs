//! One direction of a session: read, judge, write.

mod batching;
mod contention;
mod intake;
mod look_ahead;

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

pub use intake::Traffic;
use intake::{Intake, Splicing};

use crate::net::{Buffer, Pipe, Stream};
use crate::relay::{Fault, Step};

/// After this many bytes the other sessions of the thread get a turn.
const TURN: usize = 512 << 10;

/// More than the few small requests that wait during a login or a dial.
const BACKLOG: usize = 16 << 10;

/// What to do with the next bytes, and how many more of their frame the judge is sure to be shown after that.
pub type Verdict = Result<(Step, usize), Fault>;

#[derive(Default)]
pub struct Flow {
    buffer: Buffer,
    pipe: Option<Pipe>,
    /// How many of the next bytes may pass: those in the buffer first, and then those yet to be read.
    cleared: usize,
    /// How many bytes after the cleared ones are to be discarded.
    dropping: usize,
    /// How many bytes the judge wants to see at once.
    need: usize,
    /// How many bytes after the cleared ones belong to a frame that has begun.
    frame_rest: usize,
    /// Bytes written since the host last took the count.
    pub written: usize,
    pub source: Source,
    pub sink: Sink,
    /// TLS may hold back what it has been given.
    unflushed: bool,
    traffic: Traffic,
    intake: Intake,
    /// The judge has changed the buffer in this turn.
    edited: bool,
    pub has_read: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Open,
    /// Read and discarded. Closing with unread bytes would send a reset, which destroys what was written.
    Ignored,
    Ended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sink {
    #[default]
    Open,
    /// Shutting down has begun; TLS may have to wait to say so.
    Shutting,
    Shut,
    Failed,
}

impl Sink {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Shut | Self::Failed)
    }
}

/// What closing needs to know of a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowState {
    pub source: Source,
    pub sink: Sink,
    pub has_output: bool,
}

impl FlowState {
    /// Whether all that will ever pass has been written.
    pub fn is_spent(self) -> bool {
        self.source != Source::Open && !self.has_output
    }
}

/// Why a flow has stopped for now.
pub enum Halt {
    /// The judge does not want the next frame yet.
    Held,
    /// There are bytes to pass, and no connection to pass them to.
    NeedsSink,
    LoggedIn,
    Stopped(Stop),
}

/// Why a flow will pass nothing new.
pub enum Stop {
    Fault(Fault),
    SourceEnded(Option<io::Error>),
    SinkFailed(io::Error),
}

impl Flow {
    /// `first` is what has been read from the source already.
    pub fn of(traffic: Traffic, first: Buffer) -> Self {
        Self { traffic, has_read: !first.is_empty(), buffer: first, ..Self::default() }
    }

    /// Moves bytes until the sockets allow no more, or something needs the pump's attention.
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        source: &mut Stream,
        mut sink: Option<&mut Stream>,
        may_splice: bool,
        mut judge: impl FnMut(&[u8]) -> Verdict,
    ) -> Poll<Halt> {
        let mut taken = 0;
        loop {
            let halt = self.judge_buffer(&mut judge);
            let untouched = !std::mem::take(&mut self.edited) && halt.is_none();
            if let Err(error) = self.finish_peek(source, untouched) {
                return Poll::Ready(self.halt(Stop::SourceEnded(Some(error))));
            }
            if matches!(halt, Some(Halt::Stopped(_) | Halt::LoggedIn)) {
                return halt.map_or(Poll::Pending, Poll::Ready);
            }
            if self.has_output() {
                if sink.is_none() && self.sink == Sink::Open {
                    return Poll::Ready(Halt::NeedsSink);
                }
                if let Err(error) = ready!(self.poll_write(cx, sink.as_deref_mut())) {
                    return Poll::Ready(self.halt(Stop::SinkFailed(error)));
                }
            }
            if let Some(held) = halt {
                return Poll::Ready(held);
            }
            if self.source == Source::Ended {
                return Poll::Pending;
            }
            if taken >= TURN {
                // Unlike a plain wake, this lets the runtime look for ready sockets first.
                let _ = pin!(tokio::task::yield_now()).poll(cx);
                return Poll::Pending;
            }
            let splicing = self.splicing(source, sink.as_deref(), may_splice);
            ready!(self.poll_batch(cx, source, splicing));
            if splicing == Splicing::Possible
                && self.may_look_ahead()
                && let Err(stop) = self.look_ahead(source.tcp(), &mut judge)
            {
                return Poll::Ready(self.halt(stop));
            }
            match ready!(self.poll_intake(cx, source, sink.as_deref(), splicing)) {
                Ok(count @ 1..) => taken += count,
                ended => return Poll::Ready(self.halt(Stop::SourceEnded(ended.err()))),
            }
        }
    }

    /// Whether bytes wait to be written.
    pub fn has_output(&self) -> bool {
        self.pipe.is_some() || self.unflushed || (self.cleared > 0 && !self.buffer.is_empty())
    }

    /// Whether the source is not being read, since the sink or the judge takes no more.
    pub fn is_stalled(&self) -> bool {
        self.has_output() || (self.need == 0 && !self.buffer.is_empty())
    }

    /// Whether it is stalled with so much that more is likely to follow.
    pub fn is_backed_up(&self) -> bool {
        self.is_stalled()
            && (self.traffic == Traffic::Responses || self.unflushed || self.piped() + self.buffer.len() >= BACKLOG)
    }

    /// Bytes that wait in a pipe.
    pub fn piped(&self) -> usize {
        self.pipe.as_ref().map_or(0, Pipe::held)
    }

    /// Whether every frame that was begun has been written in full.
    pub fn is_between_frames(&self) -> bool {
        self.cleared == 0 && !self.has_output()
    }

    pub fn state(&self) -> FlowState {
        FlowState { source: self.source, sink: self.sink, has_output: self.has_output() }
    }

    /// Lets what is cleared pass, and nothing after it.
    pub fn ignore_source(&mut self) {
        self.stop_judging();
        if self.source == Source::Open {
            self.source = Source::Ignored;
        }
    }

    /// As [`Self::ignore_source`], with a last frame of kafgate's own. No frame may be under way.
    pub fn end_with(&mut self, frame: &[u8]) {
        self.ignore_source();
        self.buffer.replace(self.cleared..self.cleared, frame);
        self.cleared += frame.len();
    }

    /// Sends the sink its EOF, once.
    pub fn shut(&mut self, cx: &mut Context<'_>, sink: Option<&mut Stream>) {
        if !self.sink.is_closed() {
            let shut = sink.is_none_or(|sink| Pin::new(sink).poll_shutdown(cx).is_ready());
            self.sink = if shut { Sink::Shut } else { Sink::Shutting };
        }
    }

    pub fn park(&mut self) {
        self.buffer.park();
    }

    fn halt(&mut self, stop: Stop) -> Halt {
        match stop {
            Stop::Fault(_) => self.ignore_source(),
            Stop::SourceEnded(_) => {
                self.stop_judging();
                self.source = Source::Ended;
            }
            Stop::SinkFailed(_) => self.sink = Sink::Failed,
        }
        Halt::Stopped(stop)
    }

    fn stop_judging(&mut self) {
        self.frame_rest = 0;
        self.cleared = self.cleared.min(self.buffer.len());
        self.buffer.replace(self.cleared..self.buffer.len(), &[]);
    }

    fn judge_buffer(&mut self, judge: &mut impl FnMut(&[u8]) -> Verdict) -> Option<Halt> {
        while self.cleared < self.buffer.len() {
            let (at, unjudged) = (self.cleared, self.buffer.len() - self.cleared);
            if self.dropping > 0 {
                let count = self.dropping.min(unjudged);
                self.buffer.replace(at..at + count, &[]);
                self.dropping -= count;
                self.edited = true;
                continue;
            }
            if unjudged < self.need {
                break;
            }
            let shown = self.to_judge();
            let (seen, verdict) = (shown.len(), judge(shown));
            self.need = 0;
            self.frame_rest = verdict.as_ref().map_or(0, |&(_, rest)| rest);
            match verdict.map(|(step, _)| step) {
                Ok(Step::Pass(count)) => {
                    self.cleared += count;
                    self.note_run(count, seen);
                }
                Ok(Step::Drop(count)) => self.dropping = count,
                Ok(Step::Replace(count, with)) => {
                    self.buffer.replace(at..at + count, &with);
                    self.cleared += with.len();
                    self.edited = true;
                }
                Ok(Step::Need(count)) => self.need = count,
                Ok(Step::Hold) => return Some(Halt::Held),
                Ok(Step::LoggedIn(count)) => {
                    self.dropping = count;
                    return Some(Halt::LoggedIn);
                }
                Err(fault) => return Some(self.halt(Stop::Fault(fault))),
            }
        }
        None
    }

    /// Writes all that is cleared and has arrived. For a sink that is no longer open, it is discarded.
    fn poll_write(&mut self, cx: &mut Context<'_>, sink: Option<&mut Stream>) -> Poll<io::Result<()>> {
        let mut ready_bytes = self.cleared.min(self.buffer.len());
        let Some(sink) = sink.filter(|_| self.sink == Sink::Open) else {
            self.buffer.consume(ready_bytes);
            self.cleared -= ready_bytes;
            (self.pipe, self.unflushed) = (None, false);
            return Poll::Ready(Ok(()));
        };
        let more = self.awaits_short_tail();
        while let Some(pipe) = &mut self.pipe {
            let Poll::Ready(drained) = pipe.poll_drain(cx, sink.tcp(), more) else {
                // Pipes are few, and a reader may stall for hours.
                if let Some(pipe) = self.pipe.take_if(|pipe| pipe.held() <= Buffer::BLOCK) {
                    self.cleared += pipe.held();
                    pipe.empty_into(&mut self.buffer)?;
                }
                return Poll::Pending;
            };
            self.written += drained?;
            if let Some(empty) = self.pipe.take_if(|pipe| pipe.held() == 0) {
                empty.give_back();
            }
        }
        while ready_bytes > 0 {
            let count = ready!(Pin::new(&mut *sink).poll_write(cx, &self.buffer.bytes()[..ready_bytes]))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.buffer.consume(count);
            self.cleared -= count;
            self.written += count;
            self.unflushed = true;
            ready_bytes -= count;
        }
        ready!(Pin::new(sink).poll_flush(cx))?;
        self.unflushed = false;
        Poll::Ready(Ok(()))
    }
}
