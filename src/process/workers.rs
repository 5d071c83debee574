//! The threads that move bytes. Each has its own runtime, so a session never changes thread or wakes another.

use std::io;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use crate::net::Pipe;

const POOL_TRIM_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Workers(Vec<Worker>);

struct Worker {
    runtime: Handle,
    load: Load,
}

/// Each session holds a clone of its thread's, so the count of references is the load.
pub(super) type Load = Arc<()>;

impl Workers {
    /// The threads end, and their sessions with them, when `stop` is cancelled.
    pub fn start(threads: Option<usize>, stop: &CancellationToken) -> io::Result<Self> {
        let count = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let start = |index| {
            let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
            let (handle, stop) = (runtime.handle().clone(), stop.clone());
            std::thread::Builder::new().name(format!("kafgate-{index}")).spawn(move || {
                runtime.spawn(async {
                    loop {
                        tokio::time::sleep(POOL_TRIM_INTERVAL).await;
                        Pipe::trim_pool();
                    }
                });
                runtime.block_on(stop.cancelled());
                runtime.shutdown_background();
            })?;
            Ok(Worker { runtime: handle, load: Arc::default() })
        };
        (0..count.max(1)).map(start).collect::<io::Result<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Runs a session on the thread that has the fewest. It must keep the token that it is given.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(&self, session: impl FnOnce(Load) -> F) {
        if let Some(worker) = self.0.iter().min_by_key(|worker| Arc::strong_count(&worker.load)) {
            worker.runtime.spawn(session(worker.load.clone()));
        }
    }
}
