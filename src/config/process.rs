//! Settings of the whole process.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use super::{Cluster, Secret};

/// Everything that `run` needs, already checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub clusters: Vec<Cluster>,
    /// `None` turns the admin listener off.
    pub admin: Option<Admin>,
    pub log: Log,
    /// `None` keeps no audit trail.
    pub audit: Option<AuditPath>,
    pub limits: Limits,
    pub drain: Drain,
    /// Threads that move bytes; `None` is one for each core.
    pub threads: Option<usize>,
    /// `false` keeps to the copy path, which systems other than Linux always use.
    pub splice: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Admin {
    pub listen: SocketAddr,
    pub token: Option<Secret>,
}

impl Admin {
    pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9180);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuditPath {
    File(PathBuf),
    StandardOutput,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Log {
    pub format: LogFormat,
    pub level: tracing::Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Sessions in all; `None` is as many as the descriptor limit allows.
    pub sessions: Option<usize>,
    /// `None` is nearly all of `sessions`, up to 20,000.
    pub sessions_per_client: Option<usize>,
    /// For all sessions together, in bytes; `None` is a share of the limit of the cgroup or the process.
    pub memory: Option<u64>,
    pub request_size: usize,
    pub requests_in_flight: usize,
    /// The most of one response that is kept in memory to be rewritten.
    pub held_response_size: usize,
    /// From accept to the first whole request header.
    pub first_request_timeout: Duration,
    /// From accept to the end of the PROXY header and the TLS handshake.
    pub handshake_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            sessions: None,
            sessions_per_client: None,
            memory: None,
            request_size: 256 << 20,
            requests_in_flight: 100_000,
            held_response_size: 16 << 20,
            first_request_timeout: Duration::from_secs(600),
            handshake_timeout: Duration::from_secs(10),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Drain {
    /// How long to go on accepting, unready, while balancers notice.
    pub delay: Duration,
    /// Closes are spread over this time, so that clients do not all return at once.
    pub spread: Duration,
    /// Sessions that have not ended this long after accepting stopped are cut.
    pub deadline: Duration,
}

impl Default for Drain {
    fn default() -> Self {
        Self { delay: Duration::ZERO, spread: Duration::from_secs(5), deadline: Duration::from_secs(30) }
    }
}
