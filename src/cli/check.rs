//! `kafgate check`.

use std::process::ExitCode;

use crate::config::Source;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub source: Source,
}

pub fn run(args: Args) -> ExitCode {
    match args.source.load() {
        Ok(config) => {
            for cluster in &config.clusters {
                println!("bootstrap.servers={}", cluster.bootstrap_endpoint);
            }
            ExitCode::SUCCESS
        }
        Err(faults) => {
            eprintln!("{faults}");
            ExitCode::FAILURE
        }
    }
}
