//! What `doctor` and `compare` have in common: a cluster, reached as one of its clients would reach it.

use std::path::PathBuf;
use std::process::ExitCode;

use super::command::{BAD_USAGE, fail, fail_with_report};
use crate::addr::RealAddr;
use crate::config::{DialArgs, Upstream, parse_seeds};
use crate::doctor::properties::{Client, Part, Properties};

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
    /// The client that reads that file [default: guessed from its settings]
    #[arg(long, value_enum, ignore_case = true, requires = "command_config")]
    client: Option<Client>,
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

impl Target {
    /// For a command that cannot do without the client's login, or its certificates.
    pub fn in_full(self) -> Result<Self, ExitCode> {
        let Some((path, properties)) = &self.client else { return Ok(self) };
        let needed = [Part::Trust, Part::ClientCertificate, Part::Login];
        match properties.unchecked().iter().find(|unchecked| needed.contains(&unchecked.part)) {
            Some(lack) => {
                Err(fail(BAD_USAGE, format!("{}: cannot connect as this client: {}", path.display(), lack.why)))
            }
            None => Ok(self),
        }
    }
}

impl TargetArgs {
    /// Says what is wrong, if anything is, and returns the exit status for it.
    pub fn target(&self) -> Result<Target, ExitCode> {
        let mut upstream = self.dial.upstream().map_err(|faults| fail_with_report(BAD_USAGE, faults))?;
        let mut client = None;
        if let Some(path) = &self.command_config {
            let properties = Properties::load(path, self.client).map_err(|why| fail(BAD_USAGE, why))?;
            properties.secure(&mut upstream);
            client = Some((path.clone(), properties));
        }
        let seeds = match &client {
            Some((path, properties)) if self.bootstrap.is_empty() => properties.seeds(path),
            _ => parse_seeds(&self.bootstrap.join(",")).map_err(|why| format!("--bootstrap: {why}")),
        };
        Ok(Target { seeds: seeds.map_err(|why| fail(BAD_USAGE, why))?, upstream, client })
    }
}
