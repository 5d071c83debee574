//! Records that could not be written. The count survives a change of the path, so that the new file marks the gap.

use std::time::SystemTime;

use humantime::format_rfc3339_millis;
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Losses(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    total: u64,
    unmarked: Option<Gap>,
}

/// Some records, and when the first and the last of them were made.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub records: u64,
    pub from: SystemTime,
    pub to: SystemTime,
}

impl Losses {
    /// They count at once, though the gap is marked only when the writer gets there.
    pub fn count(&self, records: u64) {
        self.0.lock().total += records;
    }

    pub fn total(&self) -> u64 {
        self.0.lock().total
    }

    pub fn take_unmarked(&self) -> Option<Gap> {
        self.0.lock().unmarked.take()
    }

    pub fn add_unmarked(&self, gap: Gap) {
        let unmarked = &mut self.0.lock().unmarked;
        *unmarked = Some(gap.and(*unmarked));
    }
}

impl Gap {
    pub fn of_one(at: SystemTime) -> Self {
        Self { records: 1, from: at, to: at }
    }

    pub fn and(self, other: Option<Self>) -> Self {
        let Some(Self { records, from, to }) = other else { return self };
        Self { records: self.records + records, from: self.from.min(from), to: self.to.max(to) }
    }

    pub fn fields(&self) -> Value {
        let [from, to] = [self.from, self.to].map(|time| format_rfc3339_millis(time).to_string());
        json!({ "lost_records": self.records, "from": from, "to": to })
    }
}
