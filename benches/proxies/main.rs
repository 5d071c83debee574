//! Measures kafgate beside other proxies, between a synthetic broker and load. `docs/performance.md` has the method.

mod bare;
mod host;
mod measure;
mod network;
mod options;
mod proxy;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;
mod sweep;
mod table;
mod traffic;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::host::Host;
use crate::options::{Options, Suite};

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    if let Some(Suite::Chart { results, svg }) = &options.suite {
        return table::chart::redraw(results, svg);
    }
    host::enter_own_network()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Some(Suite::Bare { plan }) = &options.suite {
        return runtime.block_on(bare::run(plan));
    }
    runtime.block_on(async {
        let host = Host::prepare().await?;
        println!("{}", host.description);
        match &options.suite {
            Some(Suite::Sweep(sweep)) => sweep::run(&host, options, sweep).await,
            Some(Suite::Scale(scale)) => scale::run(&host, options, scale).await,
            Some(Suite::Chart { .. } | Suite::Bare { .. }) | None => table::run(&host, options).await,
        }
    })
}

fn save_json(path: Option<&Path>, results: &impl serde::Serialize) -> Result<()> {
    match path {
        Some(path) => save(path, &serde_json::to_string_pretty(results)?),
        None => Ok(()),
    }
}

fn save(path: &Path, text: &str) -> Result<()> {
    Ok(std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}

/// Prints a table whose first column is a name and whose others are figures.
fn print_table(header: Vec<String>, lines: impl IntoIterator<Item = Vec<String>>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::ASCII_MARKDOWN).set_header(header).add_rows(lines);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(comfy_table::CellAlignment::Right));
    println!("{table}");
}

/// About three significant digits, which is all that a run supports.
fn figure(value: f64) -> String {
    match value.abs() {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}
