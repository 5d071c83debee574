//! The threads that run the system's resolver, which blocks and cannot be cancelled.
//!
//! Callers wait in async code, so one that gives up leaves no work behind. Nothing is cached, so a name that gets a new
//! address is followed at the next dial.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SetOnce};

/// Enough for 800 look-ups a second from a server that takes 20 ms.
pub const THREADS: usize = 16;

type Answer = Result<Vec<SocketAddr>, Arc<io::Error>>;
type LookUp = dyn Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync;

pub(super) struct LookupPool {
    look_up: Box<LookUp>,
    /// Used only for its blocking pool.
    runtime: Runtime,
    free_threads: Arc<Semaphore>,
    /// The look-ups that wait or run, by name.
    unanswered: Mutex<HashMap<String, Weak<Lookup>>>,
}

/// Held by each caller that waits for it, and by the thread that runs it.
struct Lookup {
    pool: &'static LookupPool,
    name: String,
    started: AtomicBool,
    answer: SetOnce<Answer>,
}

impl LookupPool {
    pub fn new(look_up: impl Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static) -> Self {
        let runtime = Builder::new_current_thread().max_blocking_threads(THREADS).thread_name("kafgate-dns").build();
        Self {
            look_up: Box::new(look_up),
            runtime: runtime.expect("a runtime without I/O asks nothing of the system"),
            free_threads: Arc::new(Semaphore::new(THREADS)),
            unanswered: Mutex::default(),
        }
    }

    /// Calls that overlap share one look-up. The first to get a permit of its `quota` and a thread starts it.
    pub async fn look_up(&'static self, name: &str, quota: &Arc<Semaphore>) -> Answer {
        let lookup = self.join(name);
        let permits = async { (quota.clone().acquire_owned().await, self.free_threads.clone().acquire_owned().await) };
        tokio::select! {
            _ = lookup.answer.wait() => {}
            permits = permits => self.start(lookup.clone(), permits),
        }
        lookup.answer.wait().await.clone()
    }

    fn join(&'static self, name: &str) -> Arc<Lookup> {
        let mut unanswered = self.unanswered.lock();
        unanswered.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lookup = Lookup { pool: self, name: name.to_owned(), started: false.into(), answer: SetOnce::new() };
            let lookup = Arc::new(lookup);
            unanswered.insert(name.to_owned(), Arc::downgrade(&lookup));
            lookup
        })
    }

    fn start(&'static self, lookup: Arc<Lookup>, permits: impl Send + 'static) {
        if lookup.started.swap(true, Relaxed) {
            return;
        }
        self.runtime.spawn_blocking(move || {
            let answer = (self.look_up)(&lookup.name).map_err(Arc::new);
            // Only now is the thread free, even if every caller left long ago.
            drop(permits);
            lookup.unlist();
            let _ = lookup.answer.set(answer);
        });
    }

    #[cfg(test)]
    pub fn is_idle(&self) -> bool {
        self.unanswered.lock().is_empty()
    }
}

impl Lookup {
    fn unlist(&self) {
        let mut unanswered = self.pool.unanswered.lock();
        // A later look-up of the name may have taken its place.
        if unanswered.get(&self.name).is_some_and(|listed| std::ptr::eq(listed.as_ptr(), self)) {
            unanswered.remove(&self.name);
        }
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        self.unlist();
    }
}
