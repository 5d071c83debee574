//! A child process, and what Linux says it has used.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Result;
use crate::support::Resources;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// `command` must replace itself with the proxy, as `taskset` and start scripts do.
    pub fn start(command: Vec<OsString>, user: Option<u32>, log: PathBuf) -> Result<Self> {
        let mut setpriv = Command::new("setpriv");
        if let Some(user) = user {
            setpriv.args([format!("--reuid={user}"), format!("--regid={user}"), "--clear-groups".to_owned()]);
        }
        // A stopped JVM would outlive an interrupted benchmark.
        setpriv.arg("--pdeathsig=KILL").args(command);
        let output = fs::File::create(&log)?;
        let child = setpriv.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn();
        Ok(Self { child: child.map_err(|error| format!("cannot run setpriv, of util-linux: {error}"))?, log })
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into_owned())
    }

    /// Adds the end of the log to an error.
    pub fn explain(&self, error: impl std::fmt::Display) -> String {
        let log = self.log().unwrap_or_default();
        let lines: Vec<String> = log.lines().map(|line| format!("\n    {line:.240}")).collect();
        format!("{error}{}", lines[lines.len().saturating_sub(6)..].concat())
    }

    pub fn cpu_clock(&self) -> Result<CpuClock> {
        CpuClock::start(self.resources().path("task"))
    }

    pub fn resident_kib(&self) -> Result<f64> {
        Ok(self.resources().resident_kib()? as f64)
    }

    /// How far resident memory rises, at its peak, during `work`.
    pub async fn peak_rise_kib<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(f64, T)> {
        self.resources().reset_peak()?;
        let before = self.resources().peak_kib()?;
        let outcome = work.await?;
        Ok((self.resources().peak_kib()?.saturating_sub(before) as f64, outcome))
    }

    pub fn resources(&self) -> Resources {
        Resources(Pid::from_child(&self.child))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The scheduler's count of nanoseconds on a core, user and kernel together, for each thread of one process.
///
/// `stat` has only ticks of 10 ms. This count is exact for a thread that is not running at that moment.
pub struct CpuClock {
    tasks: PathBuf,
    at_start: HashMap<PathBuf, u64>,
}

#[derive(Default)]
pub struct CpuTime {
    pub work: Duration,
    /// A JVM's compiler threads, which a long-running process would not be charged for.
    pub compiling: Duration,
}

impl CpuClock {
    pub fn of_this_process() -> Result<Self> {
        Self::start("/proc/self/task".into())
    }

    fn start(tasks: PathBuf) -> Result<Self> {
        Ok(Self { at_start: Self::read(&tasks)?, tasks })
    }

    pub fn elapsed(&self) -> Result<CpuTime> {
        let mut time = CpuTime::default();
        for (thread, nanos) in Self::read(&self.tasks)? {
            let used = Duration::from_nanos(nanos.saturating_sub(self.at_start.get(&thread).copied().unwrap_or(0)));
            match fs::read_to_string(thread.join("comm")) {
                Ok(name) if name.contains(" CompilerThre") => time.compiling += used,
                _ => time.work += used,
            }
        }
        Ok(time)
    }

    fn read(tasks: &std::path::Path) -> Result<HashMap<PathBuf, u64>> {
        let nanos = |thread: PathBuf| {
            let nanos = fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse().ok()?;
            Some((thread, nanos))
        };
        let threads: HashMap<_, _> = fs::read_dir(tasks)?.flatten().filter_map(|entry| nanos(entry.path())).collect();
        if threads.is_empty() {
            return Err("cannot read CPU time: the kernel lacks CONFIG_SCHED_INFO".into());
        }
        Ok(threads)
    }
}
