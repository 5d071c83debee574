//! What `doctor` and `compare` have in common: a cluster, reached as one of its clients would reach it.

use std::path::PathBuf;
use std::process::ExitCode;

use super::command::{BAD_USAGE, fail};
use crate::addr::RealAddr;
use crate::config::{DialArgs, Upstream, parse_seeds};
use crate::doctor::properties::Properties;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Brokers or a VIP to start from [default: bootstrap.servers of --command-config]
    #[arg(
        long,
        short,
        alias = "bootstrap-server",
        value_name = "HOST:PORT,...",
        required_unless_present = "command_config"
    )]
    bootstrap: Vec<String>,
    /// The client's own Java or librdkafka properties, for TLS and SASL
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    dial: DialArgs,
}

pub struct Target {
    pub seeds: Vec<RealAddr>,
    pub upstream: Upstream,
    pub client: Option<(PathBuf, Properties)>,
}

impl TargetArgs {
    /// Says what is wrong, if anything is, and returns the exit status for it.
    pub fn target(&self) -> Result<Target, ExitCode> {
        let mut upstream = self.dial.upstream().map_err(|faults| {
            eprintln!("{faults}");
            ExitCode::from(BAD_USAGE)
        })?;
        let mut client = None;
        if let Some(path) = &self.command_config {
            let properties =
                Properties::load(path).and_then(|properties| properties.secure(&mut upstream).map(|()| properties));
            client = Some((
                path.clone(),
                properties.map_err(|error| fail(BAD_USAGE, format!("{}: {error}", path.display())))?,
            ));
        }
        let seeds = match client.as_ref().and_then(|(_, properties)| properties.bootstrap()) {
            _ if !self.bootstrap.is_empty() => {
                parse_seeds(&self.bootstrap.join(",")).map_err(|why| format!("--bootstrap: {why}"))
            }
            Some(servers) => parse_seeds(servers).map_err(|why| format!("bootstrap.servers: {why}")),
            None => Err("--command-config has no bootstrap.servers; add --bootstrap HOST:PORT".to_owned()),
        };
        let mut seeds = seeds.map_err(|why| fail(BAD_USAGE, why))?;
        let mut seen = std::collections::BTreeSet::new();
        seeds.retain(|seed| seen.insert(seed.clone()));
        Ok(Target { seeds, upstream, client })
    }
}
