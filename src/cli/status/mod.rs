//! `kafgate status`.

mod cells;
mod clients;
mod text;

use std::process::ExitCode;

use super::admin::{AdminArgs, Call, ask};
use super::command::finish;
use super::page::Page;
use crate::admin::status::{Filter, Status};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    admin: AdminArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

pub fn run(Args { admin, json, filter }: Args) -> ExitCode {
    let mut status: Status = match ask(&admin, Call::Get("/status"), &filter) {
        Ok(status) => status,
        Err(exit_status) => return exit_status,
    };
    status.clusters.retain(|cluster| filter.selection.wants_cluster(Some(&cluster.name)));
    for cluster in &mut status.clusters {
        cluster.brokers.retain(|broker| filter.wants_broker(Some(broker.id)));
    }
    finish(if json { Page::json(&status) } else { text::render(&status, &filter) }.print())
}
