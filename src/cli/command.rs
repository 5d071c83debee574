//! How a command runs its work, and how it ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::shell::printable_lines;

/// As clap exits for an unknown flag.
pub const BAD_USAGE: u8 = 2;

/// Writes to standard error. Unlike `eprintln!`, it does not panic if that fails, so the exit status still holds.
pub fn complain(text: impl Display) {
    let _ = io::stderr().write_all(printable_lines(&text.to_string()).as_bytes());
}

/// For a `report` that has its own `error:` labels.
pub fn fail_with_report(status: u8, report: impl Display) -> ExitCode {
    complain(report);
    ExitCode::from(status)
}

pub fn fail(status: u8, why: impl Display) -> ExitCode {
    fail_with_report(status, format!("error: {}", Vec::from_iter(why.to_string().lines()).join("\n  ")))
}

/// Ends a command whose output is `written`. A reader that has seen enough, as `head` does, is no failure.
pub fn finish(written: io::Result<()>) -> ExitCode {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(1, error),
        _ => ExitCode::SUCCESS,
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| fail(1, error))?;
    let outcome = runtime.block_on(work);
    // A name look-up that timed out may still hold a thread.
    runtime.shutdown_background();
    Ok(outcome)
}
