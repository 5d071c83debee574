//! The audit trail: one JSON line for each client that is admitted, leaves or is refused.

mod record;
mod refusals;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub use record::{End, Event, Record};
pub use refusals::LatestRefusal;
use refusals::Refusals;

pub struct Audit {
    instance: String,
    refusals: Mutex<Refusals>,
}

impl Default for Audit {
    fn default() -> Self {
        Self { instance: format!("{:012x}", fastrand::u64(..1 << 48)), refusals: Mutex::default() }
    }
}

impl Audit {
    /// Tells this process from those before and beside it. In containers they all have one pid.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// Never waits.
    pub fn write(&self, record: &Record<'_>) {
        if matches!(record.event, Event::Refused | Event::LoginFailed) {
            lock(&self.refusals).note(record, SystemTime::now());
        }
    }

    /// Newest first.
    pub fn latest_refusals(&self) -> Vec<LatestRefusal> {
        lock(&self.refusals).newest_first()
    }
}

/// No update under these locks can be left half done, so a panic elsewhere need not spread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
