//! Log lines as text or JSON on standard error. A repeated fault gets a few lines and then a count.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufWriter, Stderr, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber, warn};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::{Log, LogFormat};
use crate::shell::printable;

const LINES_PER_WINDOW: u64 = 5;
const WINDOW: Duration = Duration::from_secs(10);
/// A drain of 9,000 sessions fits. Beyond that lines are dropped: a stuck log must not stop traffic.
const QUEUED_LINES: usize = 16_384;
/// Lines that follow another gather for this long. Waking the log's thread for each costs a tenth of a short session.
const GATHER: Duration = Duration::from_millis(10);
const COUNTS: &str = "kafgate::repeats";

/// Logging goes on until this is dropped, which writes what is left.
pub struct Logging {
    repeats: Repeats,
    _writer: WorkerGuard,
}

impl Logging {
    pub fn start(log: Log) -> Self {
        let (writer, guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(QUEUED_LINES)
            .finish(PrintableStderr(BufWriter::with_capacity(libc::PIPE_BUF, io::stderr())));
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
        let lines = match log.format {
            LogFormat::Text => lines.with_ansi(false).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        let repeats = Repeats::default();
        // Libraries may log what they were given, and that may be a secret.
        let only_ours = Targets::new().with_target("kafgate", log.level);
        tracing_subscriber::registry().with(lines).with(repeats.clone()).with(only_ours).init();
        Self { repeats, _writer: guard }
    }

    pub async fn count_repeats(&self) {
        loop {
            tokio::time::sleep(WINDOW).await;
            self.repeats.flush();
        }
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        self.repeats.flush();
    }
}

/// JSON escapes only the lowest control characters, and a log ends up in a terminal sooner or later. Each write has
/// whole lines and stays whole in a pipe, which another kafgate shares during an upgrade.
struct PrintableStderr(BufWriter<Stderr>);

impl Write for PrintableStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let lines: String = String::from_utf8_lossy(event).lines().map(|line| printable(line) + "\n").collect();
        self.0.write_all(lines.as_bytes()).map(|()| event.len())
    }

    /// The log's own thread calls this whenever it has emptied the queue.
    fn flush(&mut self) -> io::Result<()> {
        // An error here would make the thread miss the order to stop.
        let _ = self.0.flush();
        std::thread::sleep(GATHER);
        Ok(())
    }
}

/// What makes two faults the same. No client chooses any of it, so the table stays small.
#[derive(Default, PartialEq, Eq, Hash)]
struct Kind {
    message: String,
    cluster: Option<String>,
    broker: Option<i64>,
    reason: Option<String>,
}

#[derive(Clone, Default)]
struct Repeats(Arc<Mutex<HashMap<Kind, Count>>>);

#[derive(Default)]
struct Count {
    shown: u64,
    hidden: u64,
}

impl Repeats {
    /// A fault that goes on stays hidden, and costs one line for each window.
    fn flush(&self) {
        self.0.lock().retain(|kind, count| {
            let hidden = std::mem::take(&mut count.hidden);
            if hidden > 0 {
                let (cluster, reason) = (kind.cluster.as_deref(), kind.reason.as_deref());
                warn!(target: COUNTS, line = kind.message, cluster, broker = kind.broker, reason, count = hidden, "repeated");
            }
            hidden > 0
        });
    }
}

impl<S: Subscriber> Layer<S> for Repeats {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let about = event.metadata();
        // What an operator does, such as a reload, always gets its answer.
        if *about.level() > Level::WARN || about.target() == COUNTS || about.target().starts_with("kafgate::cli") {
            return true;
        }
        let mut kind = Kind::default();
        event.record(&mut kind);
        let mut counts = self.0.lock();
        let count = counts.entry(kind).or_default();
        let shows = count.shown < LINES_PER_WINDOW;
        *(if shows { &mut count.shown } else { &mut count.hidden }) += 1;
        shows
    }
}

impl Visit for Kind {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "cluster" => self.cluster = Some(value.to_owned()),
            "reason" => self.reason = Some(value.to_owned()),
            _ => {}
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        if field.name() == "broker" {
            self.broker = Some(value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}
