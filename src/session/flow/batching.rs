//! Waiting for a frame's bytes to gather in the kernel. A proxy that is faster than the sender would otherwise chase
//! it, and pay for a few system calls and an acknowledgement with each packet. No one can use a part of a frame, so
//! little time is lost.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep};

use crate::net::sys;

/// A sender that fills no batch between two ticks has the rest of its frame passed on as it comes.
const TICK: Duration = Duration::from_millis(5);

/// How many bytes to wait for, and the least rest of a frame on which setting the mark saves more than it costs.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    size: usize,
    worth_from: usize,
}

/// What kafgate does with each byte of a batch.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Splice,
    Copy,
}

impl Batch {
    pub fn choose(work: Work, is_contended: bool) -> Self {
        let (size, worth_from) = match (work, is_contended) {
            // This saves a twentieth more on frames of 1 MiB, but would delay a lone session.
            (Work::Splice, true) => (1 << 20, 64 << 10),
            // This saves CPU on frames of several MiB. A shorter one is a sixth faster if it is passed on as it comes.
            (Work::Splice, false) => (512 << 10, 1 << 20),
            // This saves a quarter where TLS comes a record at a time, and half as much saves only a tenth.
            (Work::Copy, true) => (512 << 10, 64 << 10),
            // Copying or encrypting a batch takes so long that a lone frame is better passed on as it comes.
            (Work::Copy, false) => (0, usize::MAX),
        };
        Self { size, worth_from }
    }
}

/// Holds no memory unless a frame has lately been waited for.
#[derive(Default)]
pub(super) struct Batching(Option<Box<Batches>>);

struct Batches {
    state: State,
    /// It outlives a frame, since starting a timer wakes the runtime.
    tick: Pin<Box<Sleep>>,
    filled_since_tick: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Off,
    /// The socket is unreadable until it has `low_water` bytes. `was_short` once the kernel has said that it has not.
    On {
        low_water: usize,
        was_short: bool,
    },
    /// For the rest of this frame.
    GivenUp,
}

impl Batching {
    /// Must come before each wait for `source`. It starts only when kafgate has `caught_up` with the sender, and
    /// never waits for more than is `sure_to_come`.
    pub fn poll_batch(
        &mut self,
        cx: &mut Context<'_>,
        source: &TcpStream,
        sure_to_come: usize,
        caught_up: bool,
        batch: Batch,
    ) -> Poll<()> {
        let is_worth_starting = caught_up && sure_to_come >= batch.worth_from;
        if self.0.is_none() && !is_worth_starting {
            return Poll::Ready(());
        }
        let batches = self.0.get_or_insert_with(|| {
            Box::new(Batches { state: State::Off, tick: Box::pin(sleep(TICK)), filled_since_tick: true })
        });
        if batches.state == State::Off && is_worth_starting {
            batches.filled_since_tick = true;
        }
        let is_stale = batches.state != State::GivenUp && batches.has_gone_stale(cx);
        let low_water = sure_to_come.min(batch.size);
        let next = match batches.state {
            _ if low_water <= 1 => State::Off,
            State::Off if !is_worth_starting => State::Off,
            State::GivenUp => State::GivenUp,
            State::On { .. } if is_stale => State::GivenUp,
            same @ State::On { low_water: before, .. } if before == low_water => same,
            State::Off | State::On { .. } => State::On { low_water, was_short: false },
        };
        batches.enter(next, source);
        match &mut batches.state {
            State::On { was_short, .. } => {
                ready!(poll_filled(cx, source, was_short));
                batches.filled_since_tick = true;
            }
            State::Off if is_stale => self.0 = None,
            State::Off | State::GivenUp => {}
        }
        Poll::Ready(())
    }

    /// Must come before a frame's end is passed on. From then on kafgate may read `source` itself, to log in.
    pub fn end(&mut self, source: &TcpStream) {
        // No tick would come to free one that has given up.
        self.0.take_if(|batches| batches.state == State::GivenUp);
        if let Some(batches) = &mut self.0 {
            batches.enter(State::Off, source);
        }
    }
}

impl Batches {
    /// Since Linux 4.18, lowering the mark makes the kernel report the bytes that are there already.
    fn enter(&mut self, next: State, source: &TcpStream) {
        if std::mem::replace(&mut self.state, next).low_water() != next.low_water() {
            sys::set_low_water(source, next.low_water());
        }
    }

    /// Says whether a whole tick has passed without a batch.
    fn has_gone_stale(&mut self, cx: &mut Context<'_>) -> bool {
        let mut is_stale = false;
        while pin!(unconstrained(self.tick.as_mut())).poll(cx).is_ready() {
            is_stale = !std::mem::take(&mut self.filled_since_tick);
            self.tick.as_mut().reset(Instant::now() + TICK);
        }
        is_stale
    }
}

impl State {
    fn low_water(self) -> usize {
        if let Self::On { low_water, .. } = self { low_water } else { 1 }
    }
}

/// The runtime takes a socket for readable until a read finds nothing, so first the kernel is asked.
fn poll_filled(cx: &mut Context<'_>, source: &TcpStream, was_short: &mut bool) -> Poll<()> {
    let ask = || if sys::is_readable(source) { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) };
    if *was_short || source.try_io(Interest::READABLE, ask).is_err() {
        *was_short = true;
        // The read that follows reports an error.
        let _ = ready!(source.poll_read_ready(cx));
        *was_short = false;
    }
    Poll::Ready(())
}
