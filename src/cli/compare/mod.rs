//! `kafgate compare`.

mod text;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::command::{BAD_USAGE, block_on, fail, finish};
use super::page::Page;
use super::target::{Target, TargetArgs};
use crate::compare::{CompareError, Experiment, Leftover, STAGES};
use crate::doctor::kafka_tool;

/// As a shell reports a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

const NOTHING_TO_COMPARE: &str = "This cluster has one broker, so there is nothing to compare: every connection reaches \
    the right one. A shared VIP starts to lose records when the second broker joins.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> ExitCode {
    compare(&args).unwrap_or_else(|status| status)
}

fn compare(args: &Args) -> Result<ExitCode, ExitCode> {
    let Target { seeds, upstream, client } = args.target.target()?.in_full()?;
    let style = ProgressStyle::with_template("{spinner} {bar:30} {msg}").map_err(|error| fail(1, error))?;
    let bar = ProgressBar::new(STAGES as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(100));
    let progress = |stage: &str| {
        bar.inc(1);
        bar.set_message(stage.to_owned());
    };
    let finished = block_on(async {
        let interrupt = interrupt()?;
        io::Result::Ok(
            Experiment { seeds: &seeds, upstream: &upstream, progress: &progress, interrupt: &interrupt }.run().await,
        )
    });
    bar.finish_and_clear();
    let (result, leftovers) = finished?.map_err(|error| fail(1, error))?;

    let mut status = match result {
        Ok(comparison) if args.target.json => {
            let mut json = serde_json::json!(comparison);
            if comparison.modes.is_empty() {
                json["note"] = NOTHING_TO_COMPARE.into();
            }
            finish(Page::json(&json).print())
        }
        Ok(comparison) if comparison.modes.is_empty() => {
            let mut page = Page::new();
            page.paragraph("", NOTHING_TO_COMPARE);
            finish(page.print())
        }
        Ok(comparison) => finish(text::render(&comparison).print()),
        Err(error @ CompareError::Interrupted) => fail(INTERRUPTED, error),
        Err(error @ CompareError::TlsFile(_)) => fail(BAD_USAGE, error),
        Err(error) => fail(1, error),
    };
    for leftover in leftovers {
        let (kind, tool, name, cause) = match leftover {
            Leftover::Topic(name, cause) => ("topic", "kafka-topics", name, cause),
            Leftover::Group(name, cause) => ("group", "kafka-consumer-groups", name, cause),
        };
        let command = kafka_tool(tool, &seeds[0], client.as_ref(), &format!("--delete --{kind} {name}"));
        status = fail(1, format!("the {kind} {name} could not be removed: {cause}\nremove it with: {command}"));
    }
    Ok(status)
}

/// Is cancelled by the signals that would otherwise end the process before it has cleaned up.
fn interrupt() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            signal.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
