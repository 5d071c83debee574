//! A running kafgate: its log, its signals and what it holds.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Outcome, Resources, Setup, eventually, wait_for};

/// A line of the log. One that is not JSON is `{"raw": ...}`.
pub type Line = Value;

/// Killed when dropped, with any successor. A failing test prints its log, and a panic in it fails the test.
pub struct Kafgate {
    setup: Setup,
    folder: TempDir,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Kafgate {
    pub(super) fn spawn(setup: Setup) -> Self {
        Self::spawn_with(setup.clone(), |path| fs::write(path, setup.toml()).unwrap())
    }

    /// `write_config` makes what is at the config file's path.
    pub fn spawn_with(setup: Setup, write_config: impl FnOnce(&Path)) -> Self {
        let folder = TempDir::new().unwrap();
        let config = folder.path().join("kafgate.toml");
        write_config(&config);
        let mut command = setup.command();
        command.args(["run", "--config"]).arg(config).process_group(0);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (Capture::of(child.stdout.take().unwrap()), Capture::of(child.stderr.take().unwrap()));
        Self { setup, folder, child, stdout, stderr }
    }

    /// A client on the port of broker `id`.
    #[track_caller]
    pub fn connect(&self, id: i32) -> Client {
        Client::connect(self.endpoint(id))
    }

    /// A client on the bootstrap port.
    #[track_caller]
    pub fn connect_bootstrap(&self) -> Client {
        Client::connect(self.bootstrap())
    }

    pub fn log(&self) -> Vec<Line> {
        self.stderr.lines.lock().unwrap().clone()
    }

    /// The lines with this `message`.
    pub fn logged(&self, message: &str) -> Vec<Line> {
        self.log().into_iter().filter(|line| line["message"] == message).collect()
    }

    /// The first line with this `message`.
    #[track_caller]
    pub fn await_log(&self, message: &str) -> Line {
        self.await_line(message, |line| line["message"] == message)
    }

    /// The first line that holds all of `words`, in any field.
    #[track_caller]
    pub fn await_words(&self, words: &[&str]) -> Line {
        self.await_line(&words.join(", "), |line| words.iter().all(|word| line.to_string().contains(word)))
    }

    /// The first "session closed" line with this `reason`.
    #[track_caller]
    pub fn await_close_reason(&self, reason: &str) -> Line {
        self.await_line(reason, |line| line["message"] == "session closed" && line["reason"] == reason)
    }

    #[track_caller]
    pub fn await_line(&self, what: &str, matches: impl Fn(&Line) -> bool) -> Line {
        let mut checked = 0;
        let found = wait_for(what, || {
            let ended = self.stderr.reader.is_finished();
            let lines = self.stderr.lines.lock().unwrap();
            let found = lines[std::mem::replace(&mut checked, lines.len())..].iter().find(|line| matches(line));
            (found.is_some() || ended).then(|| found.cloned())
        });
        found.unwrap_or_else(|| panic!("kafgate ended without logging: {what}"))
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// The log as it was written.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("kafgate.toml")
    }

    /// Writes `config` to its file and sends SIGHUP. Returns the "reloaded" or "reload refused" line.
    #[track_caller]
    pub fn reload(&self, config: &str) -> Line {
        fs::write(self.config_path(), config).unwrap();
        self.signal_and_await(Signal::HUP, ["reloaded", "reload refused"])
    }

    /// A reload that must succeed.
    #[track_caller]
    pub fn apply(&self, config: &str) {
        let outcome = self.reload(config);
        assert_eq!(outcome["message"], "reloaded", "{outcome}");
    }

    /// Sends SIGUSR2. Returns the "upgraded" or "upgrade failed" line.
    #[track_caller]
    pub fn upgrade(&self) -> Line {
        self.signal_and_await(Signal::USR2, ["upgraded", "upgrade failed"])
    }

    /// Runs `kafgate reload` for this process.
    #[track_caller]
    pub fn reload_command(&self) -> Outcome {
        Outcome::of(|run| run.args(["reload", "--pid", &self.child.id().to_string()]))
    }

    /// The process that was started, which a service manager watches.
    pub fn main_pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The process that serves: after an upgrade, the new one. Readings follow it.
    pub fn pid(&self) -> Pid {
        let successor = self.logged("upgraded").pop().map(|line| line["pid"].as_i64().unwrap() as i32);
        successor.and_then(Pid::from_raw).unwrap_or(self.main_pid())
    }

    /// To the main process.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.main_pid(), signal).unwrap();
    }

    /// Waits until `count` servers have drained, as each does that an upgrade replaces.
    #[track_caller]
    pub fn await_stopped(&self, count: usize) {
        eventually("a server stops", || self.logged("stopped").len() >= count);
    }

    /// Whether every process has ended, since each holds the log open.
    pub fn is_gone(&self) -> bool {
        self.stderr.reader.is_finished()
    }

    /// Whether the main process still runs.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the main process.
    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        wait_for("kafgate exits", || self.child.try_wait().unwrap())
    }

    /// What each open descriptor is, such as `socket:[1234]` or `pipe:[99]`.
    pub fn descriptors(&self) -> Vec<String> {
        self.resources().descriptors().unwrap()
    }

    /// Open sockets. Pipes are left out, since a pool keeps some.
    pub fn sockets(&self) -> usize {
        self.resources().count("socket").unwrap()
    }

    /// The most resident memory so far, in bytes.
    pub fn peak_memory(&self) -> usize {
        self.resources().peak_kib().unwrap() << 10
    }

    /// User and system time so far.
    pub fn cpu_time(&self) -> Duration {
        self.resources().cpu_time().unwrap()
    }

    fn resources(&self) -> Resources {
        Resources(self.pid())
    }

    #[track_caller]
    fn signal_and_await(&self, signal: Signal, outcomes: [&str; 2]) -> Line {
        let is_outcome = |line: &Line| outcomes.iter().any(|&outcome| line["message"] == outcome);
        let before = self.log().len();
        self.signal(signal);
        wait_for(outcomes[0], || self.log().into_iter().skip(before).find(is_outcome))
    }
}

impl Deref for Kafgate {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl Drop for Kafgate {
    fn drop(&mut self) {
        // While the log is open, some process of the group lives, so the group's id is still ours.
        if !self.is_gone() {
            let _ = kill_process_group(self.main_pid(), Signal::KILL);
        }
        let _ = self.child.wait();
        let log = self.stderr();
        if std::thread::panicking() {
            let last: Vec<&str> = log.lines().rev().take(40).collect();
            eprintln!("the end of kafgate's log:\n{}", last.into_iter().rev().collect::<Vec<_>>().join("\n"));
        } else {
            assert!(!log.contains("panicked at"), "kafgate panicked:\n{log}");
        }
    }
}

struct Capture {
    lines: Arc<Mutex<Vec<Line>>>,
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let (lines, text) = (Arc::<Mutex<Vec<Line>>>::default(), Arc::<Mutex<String>>::default());
        let (line_sink, text_sink) = (lines.clone(), text.clone());
        let reader = std::thread::spawn(move || {
            for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                // The text comes first, so that it holds any line that a test has waited for.
                text_sink.lock().unwrap().extend([&line, "\n"]);
                let parsed = serde_json::from_str(&line).ok().filter(Value::is_object);
                line_sink.lock().unwrap().push(parsed.unwrap_or_else(|| json!({ "raw": line })));
            }
        });
        Self { lines, text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }
}
