//! Arguments and terminal output.

mod admin;
mod check;
mod command;
mod compare;
mod disconnect;
mod doctor;
mod help;
mod logging;
mod page;
mod reload;
mod report;
mod run;
mod status;
mod target;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::process::supervisor::CaughtSignals;
use command::finish;

/// A Kafka proxy that gives each broker its own endpoint behind one ingress address
#[derive(Parser)]
#[command(name = "kafgate", version, max_term_width = 120, after_help = help::EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    #[command(after_help = help::RUN_EXAMPLES)]
    Run(crate::config::Source),
    /// Check the settings, and print the endpoints and the ports to open
    #[command(after_help = help::CHECK_EXAMPLES)]
    Check(check::Args),
    /// Show the routes and the sessions of a running proxy
    #[command(after_help = help::STATUS_EXAMPLES)]
    Status(status::Args),
    /// End the sessions of one user, certificate, address or client entry in a running proxy
    #[command(after_help = help::DISCONNECT_EXAMPLES)]
    Disconnect(disconnect::Args),
    /// Have a running proxy read its config again, and say whether it was applied
    #[command(after_help = help::RELOAD_EXAMPLES)]
    Reload(reload::Args),
    /// Find out why clients fail or messages seem lost, on any cluster; it changes nothing
    #[command(after_help = help::DOCTOR_EXAMPLES)]
    Doctor(doctor::Args),
    /// Show on your own cluster what a shared VIP does to records, beside an endpoint for each broker
    #[command(after_help = help::COMPARE_EXAMPLES)]
    Compare(compare::Args),
    /// Print a shell's completion script
    #[command(after_help = help::COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or that of one command
    #[command(hide = true)]
    Man { command: Option<String> },
}

pub fn main() -> ExitCode {
    // Before anything else, even the arguments: until then SIGHUP and SIGUSR2 end the process.
    let signals = std::env::args_os().nth(1).is_some_and(|command| command == "run").then(CaughtSignals::catch);
    match Cli::parse().command {
        Command::Run(source) => run::run(&source, signals.unwrap_or_else(CaughtSignals::catch)),
        Command::Reload(args) => reload::run(&args),
        Command::Check(args) => check::run(args),
        Command::Status(args) => status::run(args),
        Command::Disconnect(args) => disconnect::run(&args),
        Command::Doctor(args) => doctor::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kafgate", &mut script);
            finish(io::stdout().write_all(&script))
        }
        Command::Man { command } => finish(man_page(command.as_deref())),
    }
}

fn man_page(command: Option<&str>) -> io::Result<()> {
    let mut top = Cli::command().disable_help_subcommand(true);
    top.build();
    let page = match command {
        Some(name) => top.find_subcommand(name).cloned().ok_or_else(|| io::Error::other("there is no such command"))?,
        None => top,
    };
    clap_mangen::Man::new(page).render(&mut io::stdout())
}
