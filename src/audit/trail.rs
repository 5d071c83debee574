//! A bounded queue of lines, and the thread that writes them in batches. Nobody else waits for the disk.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};
use tracing::{error, info};

use super::line::line;
use super::losses::{Gap, Losses};
use super::output::{Failure, Output};
use crate::config::AuditPath;

/// About 20,000 lines, so that as many sessions can end at once.
const MOST_QUEUED: usize = 8 << 20;
/// A batch gathers for this long, so the thread wakes at most 20 times a second. It is also what SIGKILL loses.
const GATHER: Duration = Duration::from_millis(100);
/// So that a gap is marked even if no further record comes.
const RETRY: Duration = Duration::from_secs(1);

/// Dropping it has the rest written.
pub struct Trail {
    pub(super) path: AuditPath,
    channel: Arc<Channel>,
}

struct Channel {
    queue: Mutex<Queue>,
    changed: Condvar,
    losses: Arc<Losses>,
}

#[derive(Default)]
struct Queue {
    batch: Batch,
    is_closed: bool,
    is_finished: bool,
}

#[derive(Default)]
struct Batch {
    lines: Vec<u8>,
    /// The gap that it leaves if it cannot be written. `None` while it is empty.
    span: Option<Gap>,
    /// The lines after it, for which there was no room.
    overflow: Option<Gap>,
}

struct Writer {
    channel: Arc<Channel>,
    output: Output,
    instance: String,
    is_failing: bool,
}

impl Trail {
    /// It may block, on the file.
    pub(super) fn open(path: AuditPath, instance: String, losses: Arc<Losses>) -> io::Result<Self> {
        let channel = Arc::new(Channel { queue: Mutex::default(), changed: Condvar::new(), losses });
        let writer = Writer { channel: channel.clone(), output: Output::open(&path)?, instance, is_failing: false };
        std::thread::Builder::new().name("audit".into()).spawn(move || writer.run())?;
        Ok(Self { path, channel })
    }

    pub(super) fn push(&self, line: &str, now: SystemTime) {
        let batch = &mut self.channel.queue.lock().batch;
        if batch.lines.len() >= MOST_QUEUED {
            batch.overflow = Some(Gap::of_one(now).and(batch.overflow));
            return self.channel.losses.count(1);
        }
        if batch.span.is_none() {
            self.channel.changed.notify_all();
        }
        batch.lines.extend_from_slice(line.as_bytes());
        batch.span = Some(Gap::of_one(now).and(batch.span));
    }

    /// Says whether all was written in time.
    pub(super) fn finish(&self, within: Duration) -> bool {
        self.close();
        let mut queue = self.channel.queue.lock();
        self.channel.changed.wait_while_for(&mut queue, |queue| !queue.is_finished, within);
        queue.is_finished
    }

    fn close(&self) {
        self.channel.queue.lock().is_closed = true;
        self.channel.changed.notify_all();
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        self.close();
    }
}

impl Channel {
    /// Waits for a line, but no longer than `patience`, and then for the lines that follow it. Also says if it is the last.
    fn next_batch(&self, patience: Duration) -> (Batch, bool) {
        let mut queue = self.queue.lock();
        self.changed.wait_while_for(&mut queue, |queue| !queue.is_closed && queue.batch.span.is_none(), patience);
        self.changed.wait_while_for(&mut queue, |queue| !queue.is_closed, GATHER);
        (std::mem::take(&mut queue.batch), queue.is_closed)
    }
}

impl Writer {
    fn run(mut self) {
        loop {
            let (batch, is_last) = self.channel.next_batch(if self.is_failing { RETRY } else { Duration::MAX });
            if let Err(error) = self.write(&batch) {
                self.is_failing = true;
                error!(detail = %error, lost_records = self.channel.losses.total(), "cannot write the audit trail");
            } else if std::mem::take(&mut self.is_failing) {
                info!(lost_records = self.channel.losses.total(), "audit trail is written again");
            }
            if is_last {
                break;
            }
        }
        self.channel.queue.lock().is_finished = true;
        self.channel.changed.notify_all();
    }

    /// A gap's line stands where the lost ones would have.
    fn write(&mut self, batch: &Batch) -> io::Result<()> {
        let marked = self.mark_gap().map_err(|error| Failure { written: 0, error });
        let written = marked.and_then(|()| batch.span.map_or(Ok(()), |_| self.output.write(&batch.lines)));
        let losses = &self.channel.losses;
        if let (Err(Failure { written, .. }), Some(span)) = (&written, batch.span) {
            let records = batch.lines[*written..].iter().filter(|&&byte| byte == b'\n').count() as u64;
            losses.count(records);
            losses.add_unmarked(Gap { records, ..span });
        }
        if let Some(gap) = batch.overflow {
            error!(lost_records = losses.total(), "audit records came faster than they could be written");
            losses.add_unmarked(gap);
        }
        written.map_err(|failure| failure.error).and_then(|()| self.mark_gap())
    }

    fn mark_gap(&mut self) -> io::Result<()> {
        let Some(gap) = self.channel.losses.take_unmarked() else { return Ok(()) };
        let line = line("gap", &self.instance, SystemTime::now(), gap.fields());
        self.output.write(line.as_bytes()).map_err(|failure| {
            self.channel.losses.add_unmarked(gap);
            failure.error
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::os::fd::AsRawFd;

    use serde_json::Value;

    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn an_output_that_stalls_holds_up_nobody_and_each_record_is_written_or_counted_in_its_place() {
        const RECORDS: u64 = 3 * MOST_QUEUED as u64 / 1000;
        let ((reader, pipe), losses) = (io::pipe().unwrap(), Arc::<Losses>::default());
        let path = AuditPath::File(format!("/proc/self/fd/{}", pipe.as_raw_fd()).into());
        let trail = Trail::open(path, "test".into(), losses.clone()).unwrap();
        (0..RECORDS).for_each(|number| trail.push(&format!("{{\"number\":{number:1000}}}\n"), SystemTime::now()));
        assert!(losses.total() > RECORDS / 4);
        drop(trail);
        let (mut lines, mut next) = (BufReader::new(reader).lines(), 0);
        while next < RECORDS {
            let line: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            assert!(line["number"] == next || line["event"] == "gap", "{line} in place of {next}");
            next += line["lost_records"].as_u64().unwrap_or(1);
        }
        assert_eq!(next, RECORDS);
    }
}
