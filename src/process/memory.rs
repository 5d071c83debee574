//! The size of the memory budget, and its review each second.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytesize::ByteSize;
use rustix::process::{Resource, getrlimit};
use tracing::{info, warn};

use crate::net::sys;
use crate::session::{Budget, SessionTable};

const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// Once the use has fallen by this much, the allocator is asked for its free pages.
const WORTH_RETURNING: usize = 4 << 20;

/// The least of the limits on this process, and its name. Read once, as what has been mapped by then is deducted.
static AVAILABLE: LazyLock<(u64, &str)> = LazyLock::new(|| {
    let read = |path: &Path| fs::read_to_string(path).ok();
    let status = read(Path::new("/proc/self/status")).unwrap_or_default();
    let left = |resource, field| Some(getrlimit(resource).current?.saturating_sub(bytes_in(&status, field)));
    let limits = [
        (cgroup_limit(read), "the cgroup's memory limit"),
        (left(Resource::As, "VmSize:"), "what ulimit -v leaves"),
        (left(Resource::Data, "VmData:"), "what ulimit -d leaves"),
        (sys::physical_memory(), "physical memory"),
    ];
    limits.into_iter().filter_map(|(bytes, name)| Some((bytes?, name))).min().unwrap_or((u64::MAX, "no limit"))
});

/// Must come before the second thread starts, which would reserve address space of its own.
pub(super) fn tune_allocator() {
    sys::tune_allocator(getrlimit(Resource::As).current.is_some());
}

pub(super) fn set_budget(table: &SessionTable, configured: Option<u64>) {
    let (available, name) = *AVAILABLE;
    // The other half is for the program, its routes and the allocator's slack.
    let bytes = usize::try_from(configured.unwrap_or(available / 2)).unwrap_or(usize::MAX);
    let size = ByteSize(bytes as u64);
    if table.usage.budget().limit != bytes {
        table.usage.set_limit(bytes);
        let available = format!("{name} ({})", ByteSize(available));
        let source = if configured.is_some() { "limits.memory".into() } else { format!("half of {available}") };
        info!(bytes, detail = format!("{size}, which is {source}"), "memory budget");
        if size.0 > AVAILABLE.0 {
            warn!(detail = format!("limits.memory is above {available}, so memory may run out first"), "settings");
        }
    }
}

/// Sessions report what they take as they take it. This finds what they have given up since.
pub(super) async fn review(table: Arc<SessionTable>) {
    let (mut peak, mut was_tight) = (0, false);
    loop {
        tokio::time::sleep(REVIEW_INTERVAL).await;
        table.review_memory();
        let budget = table.usage.budget();
        // Limiting the buffers may have ended a shortage already.
        let worst = Budget { used: table.usage.take_peak(), ..budget };
        if worst.is_tight() && !was_tight {
            let (used, limit) = (ByteSize(worst.used as u64), ByteSize(worst.limit as u64));
            let detail =
                format!("{used} of {limit} was in use, so the sessions that hold most wait; see limits.memory");
            warn!(detail, "memory is short");
        }
        was_tight = worst.is_tight() || (was_tight && !budget.has_room_for(0));
        peak = worst.used.max(peak);
        if peak > 2 * budget.used + WORTH_RETURNING {
            peak = 0;
            // It takes milliseconds, which accepting should not wait for.
            let _ = tokio::task::spawn_blocking(sys::return_free_memory).await;
        }
    }
}

/// The least limit of this process's cgroup and its ancestors, in version 2 or 1. A container may see its own cgroup
/// at the top of the mount under the host's path, so folders that are missing are passed over.
fn cgroup_limit(read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let groups = read(Path::new("/proc/self/cgroup"))?;
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, files): (_, &[_]) = match controllers {
            "" => ("/sys/fs/cgroup", &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let folders = Path::new(group).ancestors().map(|folder| Path::new(mount).join(folder));
        let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        paths.filter_map(|path| read(&path)?.trim().parse().ok()).min()
    });
    limits.min()
}

/// A field of `/proc/self/status`, or zero.
fn bytes_in(status: &str, field: &str) -> u64 {
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok());
    kib.unwrap_or(0) << 10
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_of_the_cgroup_and_its_ancestors_holds() {
        let cases: [(&str, &[(&str, &str)], _); 6] = [
            ("0::/", &[("memory.max", "100\n")], Some(100)),
            ("0::/a/b", &[("a/b/memory.max", "max\n"), ("a/memory.max", "200\n"), ("c/memory.max", "1")], Some(200)),
            ("0::/a", &[("a/memory.max", "300\n"), ("a/memory.high", "250\n")], Some(250)),
            ("0::/a", &[("a/memory.max", "max\n")], None),
            ("5:cpu:/c\n4:memory:/a:b\n0::/", &[("memory/a:b/memory.limit_in_bytes", "400\n")], Some(400)),
            ("4:memory:/docker/1f", &[("memory/memory.limit_in_bytes", "500\n")], Some(500)),
        ];
        for (groups, files, limit) in cases {
            let read = |path: &Path| match path.strip_prefix("/sys/fs/cgroup") {
                Ok(path) => files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_string()),
                Err(_) => Some(groups.to_owned()),
            };
            assert_eq!(cgroup_limit(read), limit, "{groups}");
        }
    }
}
