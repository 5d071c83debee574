//! What Linux says a process holds.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

/// Lets this process open as many descriptors as it may, and returns that number.
pub fn raise_descriptor_limit() -> io::Result<u64> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    Ok(maximum.unwrap_or(u64::MAX))
}

#[derive(Clone, Copy)]
pub struct Resources(pub Pid);

impl Resources {
    /// What each open descriptor is, such as `socket:[1234]` or `pipe:[99]`.
    pub fn descriptors(self) -> io::Result<Vec<String>> {
        let targets = fs::read_dir(self.path("fd"))?.flatten().flat_map(|entry| fs::read_link(entry.path()));
        Ok(targets.map(|target| target.display().to_string()).collect())
    }

    /// Open descriptors of one kind: "socket" or "pipe".
    pub fn count(self, kind: &str) -> io::Result<usize> {
        Ok(self.descriptors()?.iter().filter(|target| target.starts_with(kind)).count())
    }

    /// Counted from the page tables; the figure in `status` may lag.
    pub fn resident_kib(self) -> io::Result<usize> {
        self.kib("smaps_rollup", "Rss:")
    }

    /// The most resident memory since the start, or since [`Self::reset_peak`].
    pub fn peak_kib(self) -> io::Result<usize> {
        self.kib("status", "VmHWM:")
    }

    pub fn reset_peak(self) -> io::Result<()> {
        fs::write(self.path("clear_refs"), "5")
    }

    /// User and system time so far, in ticks of 10 ms or so. Threads that have ended count too.
    pub fn cpu_time(self) -> io::Result<Duration> {
        let stat = self.read("stat")?;
        let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        let ticks = times.map(str::parse::<u64>).sum::<Result<u64, _>>().map_err(io::Error::other)?;
        Ok(Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()))
    }

    pub fn read(self, file: &str) -> io::Result<String> {
        fs::read_to_string(self.path(file))
    }

    pub fn path(self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0).into()
    }

    fn kib(self, file: &str, label: &str) -> io::Result<usize> {
        let text = self.read(file)?;
        let value = text.lines().find_map(|line| line.strip_prefix(label)?.trim_end_matches("kB").trim().parse().ok());
        value.ok_or_else(|| io::Error::other("the process has ended"))
    }
}
