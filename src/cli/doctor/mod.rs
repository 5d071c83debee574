//! `kafgate doctor`.

mod text;

use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;

use super::command::{BAD_USAGE, block_on, fail, finish};
use super::page::Page;
use super::target::{Target, TargetArgs};
use crate::doctor::{Examination, Severity, examine};

/// Longer than any wait that makes sense, and short enough to add to an instant.
const MAX_SPAN: Duration = Duration::from_secs(3650 * 86_400);

#[derive(clap::Args)]
#[command(mut_arg("connect-timeout", |arg| {
    arg.visible_alias("timeout").default_value("5s").help("How long each connection and each request may take")
}))]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Only these topics, and the groups that read them
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    topic: Vec<String>,
    /// Only this group, and the topics that it reads; repeat it for more
    #[arg(long, short, value_name = "ID")]
    group: Vec<String>,
    /// The outage that retention should outlast
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = span)]
    outage: Duration,
    /// How long to wait for a group that lags or rebalances to make progress; 0 does not wait
    #[arg(long, value_name = "TIME", default_value = "6s", value_parser = span)]
    watch: Duration,
    /// Hold a quiet connection and a long poll for this long, to see if something cuts them
    #[arg(long, value_name = "TIME", value_parser = span)]
    hold: Option<Duration>,
    /// List every case of a finding, not only the first five
    #[arg(long)]
    all: bool,
}

fn span(text: &str) -> Result<Duration, String> {
    // In lower case, or "6M" would be six months.
    let span = humantime::parse_duration(&text.trim().to_lowercase())
        .map_err(|_| "write a number and a unit, such as 30s, 6m or 2d")?;
    if span > MAX_SPAN { Err("that is over ten years".to_owned()) } else { Ok(span) }
}

pub fn run(args: Args) -> ExitCode {
    diagnose(args).unwrap_or_else(|status| status)
}

fn diagnose(args: Args) -> Result<ExitCode, ExitCode> {
    let Target { seeds, upstream, client } = args.target.target()?;
    let examination = Examination {
        seeds,
        upstream,
        client,
        topics: args.topic.iter().map(|topic| topic.trim().to_owned()).filter(|topic| !topic.is_empty()).collect(),
        groups: args.group,
        watch: args.watch,
        outage: args.outage,
        hold: args.hold.filter(|hold| !hold.is_zero()),
    };
    let spinner = ProgressBar::new_spinner().with_message("Asking every broker");
    spinner.enable_steady_tick(Duration::from_millis(100));
    let report = block_on(examine(&examination));
    spinner.finish_and_clear();
    let report = report?.map_err(|error| fail(BAD_USAGE, error))?;

    let page = if args.target.json { Page::json(&report.to_json()) } else { text::render(&report, args.all) };
    let printed = finish(page.print());
    Ok(if report.verdict.count(Severity::Error) > 0 { ExitCode::FAILURE } else { printed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_in_capitals_means_the_same() {
        assert_eq!(["30S", "6M", " 2H "].map(span), [30, 360, 7200].map(|seconds| Ok(Duration::from_secs(seconds))));
    }
}
