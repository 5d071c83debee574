//! Whether the process is about to run out of descriptors.

use std::os::fd::AsRawFd;

use rustix::process::{Resource, getrlimit};

/// Room for the admin port's connections, a reload and an upgrade.
const LAST: u64 = 64;

/// The system gives out the lowest free number, so a high one shows that all below it were taken.
pub fn is_among_last(descriptor: &impl AsRawFd) -> bool {
    let number = u64::from(descriptor.as_raw_fd().unsigned_abs());
    getrlimit(Resource::Nofile).current.is_some_and(|limit| number >= limit - LAST.min(limit / 8))
}
