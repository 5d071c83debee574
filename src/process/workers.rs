//! The threads that move bytes. Each has its own runtime, so that a session wakes no other thread.

use std::io;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

use crate::net::Pipe;
use crate::session::Worker;

const POOL_TRIM_INTERVAL: Duration = Duration::from_secs(1);
const ROUND: Duration = Duration::from_millis(500);
/// A thread gives up sessions if it was busy for this much more of a round than another.
const UNEVEN: f64 = 0.3;

#[derive(Clone)]
pub(super) struct Workers(Vec<Arc<Worker>>);

/// One thread in one round.
#[derive(Clone, Copy)]
struct Load {
    /// From 0 to 1.
    busy: f64,
    active_sessions: usize,
}

impl Workers {
    /// The threads end, and their sessions with them, when `stop` is cancelled.
    pub fn start(threads: Option<usize>, stop: &CancellationToken) -> io::Result<Self> {
        let count = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let start = |index| {
            let runtime = Builder::new_current_thread().enable_io().enable_time().build()?;
            let (worker, stop) = (Worker::new(runtime.handle().clone()), stop.clone());
            let this = worker.clone();
            std::thread::Builder::new().name(format!("kafgate-{index}")).spawn(move || {
                this.enter();
                runtime.spawn(async {
                    loop {
                        tokio::time::sleep(POOL_TRIM_INTERVAL).await;
                        Pipe::trim_pool();
                    }
                });
                runtime.block_on(stop.cancelled());
                runtime.shutdown_background();
            })?;
            Ok(worker)
        };
        let workers = Self((0..count.max(1)).map(start).collect::<io::Result<_>>()?);
        if workers.len() > 1 {
            tokio::spawn(stop.clone().run_until_cancelled_owned(workers.clone().balance()));
        }
        Ok(workers)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Runs a session on the thread that has the fewest.
    pub fn spawn(&self, session: impl Future<Output = ()> + Send + 'static) {
        if let Some(worker) = self.0.iter().min_by_key(|worker| worker.sessions()) {
            worker.spawn(Box::pin(session));
        }
    }

    /// Nothing tells a busy session from a quiet one when it arrives, so the busy ones may all be on one thread.
    async fn balance(self) {
        let busy_time = |worker: &Arc<Worker>| worker.runtime.metrics().worker_total_busy_duration(0);
        loop {
            let (start, before) = (Instant::now(), Vec::from_iter(self.0.iter().map(busy_time)));
            tokio::time::sleep(ROUND).await;
            let load = |(worker, before)| Load {
                busy: busy_time(worker).saturating_sub(before).div_duration_f64(start.elapsed()),
                active_sessions: Worker::active_sessions(worker),
            };
            let moves = plan(&Vec::from_iter(self.0.iter().zip(before).map(load)));
            for (worker, give) in self.0.iter().zip(moves) {
                worker.start_round(give.map(|(count, to)| (count, self.0[to].clone())));
            }
        }
    }
}

/// For each thread, how many sessions it gives to which other. The busiest is paired with the least busy, and so on.
fn plan(loads: &[Load]) -> Vec<Option<(usize, usize)>> {
    let mut order = Vec::from_iter(0..loads.len());
    order.sort_by(|&one, &other| loads[other].busy.total_cmp(&loads[one].busy));
    let mut moves = vec![None; loads.len()];
    for (&from, &to) in order.iter().zip(order.iter().rev()) {
        let (Load { busy, active_sessions }, gap) = (loads[from], loads[from].busy - loads[to].busy);
        // Rounding down at a half leaves a lone session, or the odd one of three, where it is.
        let count = (active_sessions as f64 * gap / busy / 2.0 + 0.4) as usize;
        moves[from] = (gap >= UNEVEN && count > 0).then_some((count, to));
    }
    moves
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_move_only_where_that_evens_the_load() {
        let plan = |loads: &[_]| {
            plan(&Vec::from_iter(loads.iter().map(|&(busy, active_sessions)| Load { busy, active_sessions })))
        };
        assert_eq!(plan(&[(0.0, 0), (1.0, 8), (0.5, 2), (0.05, 9)]), [None, Some((4, 0)), Some((1, 3)), None]);
        for settled in [[(1.0, 1), (0.0, 0)], [(0.9, 2), (0.45, 1)], [(0.25, 100), (0.0, 0)], [(0.0, 0), (0.0, 0)]] {
            assert_eq!(plan(&settled), [None, None]);
        }
    }
}
