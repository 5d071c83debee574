//! `kafgate reload`.

use std::io::{self, Write};
use std::process::ExitCode;

use super::command::{block_on, complain, fail, finish};
use crate::process::supervisor::request_reload;

#[derive(clap::Args)]
pub struct Args {
    /// The process id with which kafgate was started; needed only if several run here
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
}

pub fn run(args: &Args) -> ExitCode {
    match block_on(request_reload(args.pid)) {
        Ok(Ok(Ok(warnings))) => {
            warnings.iter().for_each(|warning| complain(format!("warning: {warning}")));
            finish(writeln!(io::stdout(), "reloaded"))
        }
        Ok(Ok(Err(refusal))) => fail(1, format!("reload refused, and nothing has changed:\n{refusal}")),
        Ok(Err(error)) => fail(1, error),
        Err(status) => status,
    }
}
