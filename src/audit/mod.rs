//! The audit trail: one JSON line for each client that is admitted, leaves or is refused.

mod line;
mod losses;
mod output;
mod record;
mod refusals;
mod trail;

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tracing::error;

use losses::Losses;
pub use output::check_path;
pub use record::{End, Event, Record};
pub use refusals::LatestRefusal;
use refusals::Refusals;
pub use trail::Trail;

use crate::config::AuditPath;

/// An output that takes longer has stalled, and must not keep kafgate from ending.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

pub struct Audit {
    instance: String,
    refusals: Mutex<Refusals>,
    trail: ArcSwapOption<Trail>,
    losses: Arc<Losses>,
}

impl Default for Audit {
    fn default() -> Self {
        let (refusals, trail, losses) = Default::default();
        Self { instance: format!("{:012x}", fastrand::u64(..1 << 48)), refusals, trail, losses }
    }
}

impl Audit {
    /// Tells this process from those before and beside it. In containers they all have one pid.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// The trail for `path`, to be passed to [`Self::switch_to`]. The one in use is kept without a look at its file, so
    /// that a stalled disk does not hold up a reload that cuts a client off. It may block, and needs a runtime.
    pub fn open(&self, path: Option<AuditPath>) -> io::Result<Option<Arc<Trail>>> {
        let Some(path) = path else { return Ok(None) };
        if let Some(current) = self.trail.load_full().filter(|trail| trail.path == path) {
            return Ok(Some(current));
        }
        // A file that reaches `ulimit -f` would otherwise end the process. The handler stays.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
        Ok(Some(Arc::new(Trail::open(path, self.instance.clone(), self.losses.clone())?)))
    }

    pub fn switch_to(&self, trail: Option<Arc<Trail>>) {
        self.trail.store(trail);
    }

    /// Never waits.
    pub fn write(&self, record: &Record<'_>) {
        if matches!(record.event, Event::Refused | Event::LoginFailed) {
            self.refusals.lock().note(record, SystemTime::now());
        }
        self.push(|now| line::of_client(record, &self.instance, now));
    }

    /// For what is not about one client.
    pub fn write_event(&self, event: &'static str, fields: impl Serialize) {
        self.push(|now| line::line(event, &self.instance, now, fields));
    }

    /// Waits for the queued lines to be written. Sessions that are still open get no line of their own.
    pub fn finish(&self, open_sessions: usize) {
        if open_sessions > 0 {
            self.write_event("stopped", serde_json::json!({ "sessions": open_sessions }));
        }
        if self.trail.swap(None).is_some_and(|trail| !trail.finish(TIME_TO_FINISH)) {
            error!(detail = "its file or its reader has stalled", "the last audit records are lost");
        }
    }

    pub fn lost_records(&self) -> u64 {
        self.losses.total()
    }

    /// Newest first.
    pub fn latest_refusals(&self) -> Vec<LatestRefusal> {
        self.refusals.lock().newest_first()
    }

    fn push(&self, line: impl FnOnce(SystemTime) -> String) {
        if let Some(trail) = &*self.trail.load() {
            let now = SystemTime::now();
            trail.push(&line(now), now);
        }
    }
}
