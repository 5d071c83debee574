//! Carries out a drain: tells the sessions each stage's plan, and closes the ports when the stage says so.

mod stages;

use std::sync::Arc;
use std::time::{Duration, Instant};

use stages::Drain;

use crate::session::Shared;

/// How often the table of sessions is looked at.
const TICK: Duration = Duration::from_millis(20);
/// Sessions that are cut at the deadline get this long to log it.
const TIME_TO_LOG: Duration = Duration::from_millis(250);

/// Returns when no session is left, or at the deadline. `handed_over` is whether another process already serves on
/// the same ports.
pub(super) async fn run(shared: &Shared, handed_over: bool, close_ports: impl Future<Output = ()>) {
    let (settings, sessions) = (shared.state.load().config.drain, &shared.sessions);
    let start = if handed_over { Drain::after_upgrade } else { Drain::before_exit };
    let mut drain = start(settings, sessions.count(), Instant::now());
    loop {
        shared.drain.store(Some(Arc::new(drain.plan)));
        sessions.notify_all();
        if drain.closes_ports() {
            break;
        }
        while !drain.advance(sessions.oldest_admitted(), Instant::now()) {
            tokio::time::sleep(TICK).await;
        }
    }
    close_ports.await;
    let _ = tokio::time::timeout_at((drain.plan.cut_at + TIME_TO_LOG).into(), sessions.emptied()).await;
}
