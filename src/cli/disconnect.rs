//! `kafgate disconnect`.

use std::process::ExitCode;

use super::admin::{AdminArgs, Call, ask};
use super::command::finish;
use super::page::Page;
use crate::admin::{Disconnected, Selection};
use crate::doctor::words::count;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("who").args(["user", "subject", "entry", "client"]).required(true).multiple(true))]
pub struct Args {
    #[command(flatten)]
    admin: AdminArgs,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> ExitCode {
    let Disconnected { sessions } = match ask(&args.admin, Call::Post("/disconnect"), &args.selection) {
        Ok(answer) => answer,
        Err(exit_status) => return exit_status,
    };
    let mut page = Page::new();
    page.line(&match sessions {
        0 => "Ended 0 sessions: none matches. Names are compared whole, and `kafgate status` lists them.".to_owned(),
        _ => format!("Ended {}.", count(sessions, "session")),
    });
    page.line("The client can connect again, unless a [[cluster.client]] entry denies it.");
    finish(page.print())
}
