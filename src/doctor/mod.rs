//! Finds out why messages seem lost, from where a client runs, and changes nothing.
//!
//! `gather` does all the I/O and returns [`facts::Facts`]. `judge` is pure, and turns them into a [`Verdict`].

mod facts;
mod finding;
mod gather;
mod judge;
pub mod properties;
mod report;
mod tools;
pub mod words;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use finding::{Case, Code, Finding, Kind, Severity, Step, Verdict};
pub use report::{BrokerRow, BrokerStatus, QUESTIONS, Report};
pub use tools::kafka_tool;

use crate::addr::RealAddr;
use crate::config::Upstream;
use crate::net::tls::TlsFileError;
use properties::Properties;

/// What to examine, and how.
#[derive(Debug)]
pub struct Examination {
    /// At least one.
    pub seeds: Vec<RealAddr>,
    /// Its `connect_timeout` also bounds each request.
    pub upstream: Upstream,
    /// The client's own settings, and the file that they are in.
    pub client: Option<(PathBuf, Properties)>,
    /// Empty is all.
    pub topics: Vec<String>,
    /// Empty is all.
    pub groups: Vec<String>,
    /// How long a suspect group has to move on.
    pub watch: Duration,
    /// The outage that retention should outlast.
    pub outage: Duration,
    /// How long to hold a quiet connection and a long poll, if at all.
    pub hold: Option<Duration>,
}

/// Fails only if the client's TLS files cannot be used. Whatever else goes wrong is a finding.
pub async fn examine(examination: &Examination) -> Result<Report, TlsFileError> {
    let started = Instant::now();
    let facts = gather::gather(examination).await?;
    let client = examination.client.as_ref().map(|(path, properties)| properties.taken_for(path));
    Ok(Report::new(&facts, client, judge::judge(&facts, examination), started.elapsed()))
}
