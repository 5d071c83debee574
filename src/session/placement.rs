//! Which thread a session runs on. It stays there unless that thread is asked to give up some of its busy sessions.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::task::Poll;

use arc_swap::ArcSwapOption;
use tokio::runtime::Handle;

thread_local! {
    static THIS: OnceCell<Arc<Worker>> = const { OnceCell::new() };
    /// Where the session that is being polled has asked to go.
    static MOVING_TO: Cell<Option<Arc<Worker>>> = const { Cell::new(None) };
}

/// One thread. It has cache lines of its own, since its sessions read `round` at each turn.
#[repr(align(128))]
pub struct Worker {
    pub runtime: Handle,
    sessions: AtomicUsize,
    round: AtomicU8,
    /// The sessions that have moved bytes in this round.
    active: AtomicUsize,
    to_give: AtomicUsize,
    give_to: ArcSwapOption<Worker>,
}

/// Counts a session for its thread.
struct Placed(Arc<Worker>);

impl Worker {
    pub fn new(runtime: Handle) -> Arc<Self> {
        let (sessions, round, active, to_give, give_to) = Default::default();
        Arc::new(Self { runtime, sessions, round, active, to_give, give_to })
    }

    /// Must be called on its thread, before any session runs there.
    pub fn enter(self: Arc<Self>) {
        THIS.with(|this| _ = this.set(self));
    }

    pub fn sessions(&self) -> usize {
        self.sessions.load(Relaxed)
    }

    pub fn active_sessions(&self) -> usize {
        self.active.load(Relaxed)
    }

    /// The first `count` sessions that move bytes from now on go to the other thread.
    pub fn start_round(&self, give: Option<(usize, Arc<Self>)>) {
        let (count, to) = give.unzip();
        self.give_to.store(to);
        self.to_give.store(count.unwrap_or(0), Relaxed);
        self.active.store(0, Relaxed);
        self.round.fetch_add(1, Relaxed);
    }

    pub fn spawn(self: &Arc<Self>, session: Pin<Box<dyn Future<Output = ()> + Send>>) {
        self.sessions.fetch_add(1, Relaxed);
        let (placed, mut session) = (Placed(self.clone()), Some(session));
        self.runtime.spawn(poll_fn(move |cx| {
            let _held = &placed;
            let polled = session.as_mut().map_or(Poll::Ready(()), |session| session.as_mut().poll(cx));
            let Some((other, session)) = MOVING_TO.take().and_then(|to| Some((to, session.take()?))) else {
                return polled;
            };
            other.spawn(session);
            Poll::Ready(())
        }));
    }
}

impl Drop for Placed {
    fn drop(&mut self) {
        self.0.sessions.fetch_sub(1, Relaxed);
    }
}

/// Follows a turn that has moved bytes, and says whether the session should move. `round` is the session's own.
#[inline]
pub(super) fn is_asked_to_move(round: &mut u8) -> bool {
    THIS.with(|this| {
        this.get().is_some_and(|this| {
            let is_first_turn = std::mem::replace(round, this.round.load(Relaxed)) != *round;
            is_first_turn && {
                this.active.fetch_add(1, Relaxed);
                this.to_give.try_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
            }
        })
    })
}

/// Returns on the other thread, in a new task.
pub(super) async fn move_to_other_thread() {
    let mut to = THIS.with(|this| this.get()?.give_to.load_full());
    poll_fn(|_| {
        let Some(to) = to.take() else { return Poll::Ready(()) };
        MOVING_TO.set(Some(to));
        Poll::Pending
    })
    .await;
}
