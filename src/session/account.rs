//! Measures what one session holds, and does what the memory budget then asks of it.
//!
//! Sockets fill only as a session writes to them or stops reading them, and their receive buffers grow only as it
//! reads. So a session measures itself as it moves bytes, which notices even a sudden burst.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::budget::{Budget, FREE_HEAP, Holder, LEAST_RECEIVE_BUFFER};
use super::ending::Ending;
use super::flow::Flow;
use super::table::SessionPermit;
use super::usage::Holding;
use crate::metrics::CloseReason;
use crate::net::sys::{self, SocketMemory, close_with_reset};
use crate::net::{Buffer, Stream};
use crate::relay::Relay;

/// The unit of [`Account::receive_buffers`].
const PAGE: usize = 4 << 10;

/// How long the kernel may keep a closed session's last response for a client that does not read it.
const KEPT_AFTER_CLOSE: Duration = Duration::from_secs(60);
/// Watching such a socket keeps its descriptor open. Any beyond these count for the whole time.
static WATCHED_AFTER_CLOSE: Semaphore = Semaphore::const_new(32);
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// All of a session that holds memory. The client's side comes first.
pub struct Parts<'a> {
    pub streams: [Option<&'a Stream>; 2],
    /// The flow that reads each stream.
    pub flows: [&'a Flow; 2],
    pub relay: &'a Relay,
}

#[derive(Default)]
pub(super) struct Account {
    /// The heap that the session's holding includes.
    heap: u32,
    /// Bytes written since it was measured. The maximum makes a measurement due.
    written: u32,
    /// The sizes that its receive buffers had before they were limited, or zero.
    receive_buffers: [u16; 2],
    /// The logarithm of the limit on its socket buffers, or zero.
    limit: u8,
    /// Which flows were stalled when it was measured.
    stalled: [bool; 2],
    /// It was found idle, so the size of its receive buffers is left out until it next writes.
    is_resting: bool,
}

impl Account {
    pub fn note_written(&mut self, bytes: usize) {
        self.written = if self.is_resting { u32::MAX } else { self.written.saturating_add(narrow(bytes)) };
    }

    /// Whether the session may have `bytes` on the heap besides its buffers, until the end of this turn.
    pub fn may_hold(&mut self, permit: &SessionPermit, bytes: usize) -> bool {
        let more = (Buffer::held_by_task() + bytes).saturating_sub(self.heap as usize);
        let is_granted = more == 0 || permit.table().usage.try_add(&permit.entry.holding, more);
        if is_granted {
            (self.heap, self.written) = (self.heap.saturating_add(narrow(more)), u32::MAX);
        }
        is_granted
    }

    /// Comes before and after each turn. After an error the session must be dropped at once.
    #[inline]
    pub fn settle(&mut self, permit: &SessionPermit, parts: &Parts<'_>) -> Result<(), Ending> {
        let usage = &permit.table().usage;
        let heap = Buffer::held_by_task() + parts.relay.queue_size() + parts.flows[0].piped() + parts.flows[1].piped();
        let is_busy = self.written as usize >= usage.measure_every();
        let is_asked = permit.entry.holding.take_question();
        let is_due = is_asked
            || is_busy
            || heap > self.heap as usize + FREE_HEAP
            || (0..2).any(|side| !self.stalled[side] && parts.flows[side].is_stalled())
            || (self.limit == 0 && usage.is_tight() && parts.streams[1].is_some());
        if is_due { self.measure(permit, parts, heap, is_busy, is_asked) } else { Ok(()) }
    }

    #[cold]
    fn measure(
        &mut self,
        permit: &SessionPermit,
        parts: &Parts<'_>,
        heap: usize,
        is_busy: bool,
        is_asked: bool,
    ) -> Result<(), Ending> {
        let (table, holding) = (permit.table(), &permit.entry.holding);
        let before = holding.bytes();
        let sockets = parts.streams.map(|stream| stream.map(Stream::tcp));
        let read = || sockets.map(|socket| socket.and_then(sys::socket_memory).unwrap_or_default());
        let mut memory = read();
        // The decision on its buffers must know what they have just grown to.
        let held = |memory| heap.saturating_sub(FREE_HEAP) + in_kernel(memory, parts.flows, is_busy);
        let budget = table.usage.budget();
        let budget = Budget { used: (budget.used + held(memory)).saturating_sub(before), ..budget };
        if let [Some(client), Some(broker)] = sockets
            && self.size_buffers(budget, [client, broker], memory, is_busy)
        {
            memory = read();
        }
        let held = held(memory);
        (self.heap, self.written, self.stalled) = (narrow(heap), 0, parts.flows.map(Flow::is_stalled));
        self.is_resting = !is_busy && memory.iter().any(|socket| socket.receive_buffer > LEAST_RECEIVE_BUFFER);
        let sends_acks_0 = parts.relay.may_carry_acks_0();
        holding.sends_acks_0.store(sends_acks_0, Relaxed);
        let counted = if is_busy && !is_asked { budget.count_for_busy(before, held) } else { held };
        // A stalled session's sockets may yet fill, so it stays among those that are asked again.
        table.usage.set(holding, counted.max(usize::from(self.stalled != [false; 2])));
        if table.usage.take_excess() {
            table.choose_sessions_to_close();
        }

        let budget = table.usage.budget();
        if !budget.closes(before, Holder { held, sends_acks_0, session: () }, holding.is_chosen.swap(false, Relaxed)) {
            return Ok(());
        }
        // Only a reset frees what waits to be sent. Records that the broker may still take are left to the kernel.
        let reset = if sends_acks_0 { &sockets[..1] } else { &sockets };
        reset.iter().flatten().for_each(close_with_reset);
        Err(past_budget(budget, held))
    }

    /// Limits the socket buffers, or ends the limit. Says whether it has changed any.
    fn size_buffers(
        &mut self,
        budget: Budget,
        sockets: [&TcpStream; 2],
        now: [SocketMemory; 2],
        is_busy: bool,
    ) -> bool {
        if self.limit == 0 && !budget.is_tight() {
            return false;
        }
        let earlier = self.receive_buffers.map(|pages| usize::from(pages) * PAGE);
        if is_busy && budget.has_room_for(earlier.iter().sum()) {
            sockets.into_iter().zip(earlier).for_each(|(socket, size)| sys::unlimit_buffers(socket, size));
            (self.limit, self.receive_buffers) = (0, [0; 2]);
            return true;
        }
        let limit = budget.buffer_limit(1 << self.limit, is_busy);
        let is_new = std::mem::replace(&mut self.limit, limit.ilog2() as u8) != self.limit;
        let mut has_changed = is_new;
        for (side, socket) in sockets.into_iter().enumerate() {
            if is_new {
                let _ = SockRef::from(socket).set_send_buffer_size(sys::buffer_option(limit));
            }
            // A receive buffer within the limit is left to grow, since its whole size counts.
            let (size, limit) = (now[side].receive_buffer, limit.max(LEAST_RECEIVE_BUFFER));
            if size > limit || (is_new && earlier[side] > 0) {
                let earlier = size.max(earlier[side]);
                self.receive_buffers[side] = u16::try_from(earlier / PAGE).unwrap_or(u16::MAX);
                let _ = SockRef::from(socket).set_recv_buffer_size(sys::buffer_option(limit.min(earlier)));
                has_changed = true;
            }
        }
        has_changed
    }
}

/// A peer can fill a receive buffer without kafgate doing anything, so its whole size counts once that is likely.
fn in_kernel(sockets: [SocketMemory; 2], flows: [&Flow; 2], is_busy: bool) -> usize {
    let of_socket = |(socket, flow): (SocketMemory, &Flow)| {
        let may_fill = flow.is_backed_up() || (is_busy && socket.receive_buffer > LEAST_RECEIVE_BUFFER);
        socket.unsent + socket.unread.max(if may_fill { socket.receive_buffer } else { 0 })
    };
    sockets.into_iter().zip(flows).map(of_socket).sum()
}

/// The kernel keeps what a closed socket has yet to send. That counts until it has gone, or goes if there is no room.
pub(super) fn count_unsent(permit: &SessionPermit, client: &TcpStream) {
    let (table, SocketMemory { unsent, unread, .. }) = (permit.table(), sys::socket_memory(client).unwrap_or_default());
    // Such a close sends a reset, which leaves nothing behind, and must not be put off by watching the socket.
    let resets = || unread > 0 || SockRef::from(client).linger().is_ok_and(|linger| linger.is_some());
    if unsent <= FREE_HEAP || resets() {
        return;
    }
    table.usage.set(&permit.entry.holding, 0);
    if !table.usage.budget().keeps_unsent(unsent) {
        return close_with_reset(client);
    }
    sys::give_up_after(client, KEPT_AFTER_CLOSE);
    let watched =
        WATCHED_AFTER_CLOSE.try_acquire().ok().and_then(|turn| Some((SockRef::from(client).try_clone().ok()?, turn)));
    let (table, holding, until) = (table.clone(), Holding::default(), Instant::now() + KEPT_AFTER_CLOSE);
    table.usage.set(&holding, unsent);
    tokio::spawn(async move {
        let left =
            || watched.as_ref().map_or(unsent, |(socket, _)| sys::socket_memory(socket).unwrap_or_default().unsent);
        while left() > FREE_HEAP && Instant::now() < until {
            tokio::time::sleep(if watched.is_some() { WATCH_INTERVAL } else { KEPT_AFTER_CLOSE }).await;
        }
        table.usage.set(&holding, 0);
    });
}

/// Runs a handshake for as long as the budget grants what it has read.
pub async fn within_budget<T>(
    permit: &SessionPermit,
    handshake: impl Future<Output = Result<T, Ending>>,
) -> Result<T, Ending> {
    let (usage, holding) = (&permit.table().usage, &permit.entry.holding);
    let mut handshake = pin!(handshake);
    std::future::poll_fn(|cx| {
        let polled = handshake.as_mut().poll(cx);
        // rustls keeps a copy, in a vector that doubles.
        let held = 3 * Buffer::held_by_task().saturating_sub(FREE_HEAP);
        let more = held.saturating_sub(holding.bytes());
        if polled.is_pending() && (holding.is_chosen.load(Relaxed) || (more > 0 && !usage.try_add(holding, more))) {
            return Err(past_budget(usage.budget(), held)).into();
        }
        polled
    })
    .await
}

fn past_budget(budget: Budget, held: usize) -> Ending {
    let (limit, held) = (ByteSize(budget.limit as u64), ByteSize(held as u64));
    let detail = format_args!("the memory budget of {limit} (limits.memory) is used up, and this session held {held}");
    Ending::new(CloseReason::MemoryLimit, detail)
}

fn narrow(bytes: usize) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
