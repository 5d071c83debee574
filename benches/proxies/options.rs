//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};

use crate::proxy::Peer;
use crate::support::PROGRAM;
use crate::table::rows::ROWS;
use crate::traffic::Load;

/// Measures kafgate beside other proxies. Without a command, prints the table of costs and ratios.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench proxies --")]
pub struct Options {
    #[command(subcommand)]
    pub suite: Option<Suite>,

    /// The rows to measure [default: all]
    #[arg(long, value_delimiter = ',', value_parser = ROWS.map(|row| row.name))]
    pub rows: Vec<String>,
    /// A row of your own, such as "fetch size=64KiB partitions=4 sessions=8 depth=1 tls-both". The other
    /// words are tls, records, mutual, mlkem, scram, reconnect and veth
    #[arg(long)]
    pub load: Vec<Load>,
    /// Add a kafgate whose /metrics and /status are read every second
    #[arg(long)]
    pub scrape: bool,
    /// Add a kafgate with this many client entries and an audit trail
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub entries: Option<u16>,
    /// The most seconds to warm Kroxylicious on each load; warming ends when its compiler is idle
    #[arg(long, default_value = "20", value_parser = seconds)]
    pub warm: Duration,
    /// Draw the table as a chart
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,

    /// The kafgate binary; give it twice to compare builds
    #[arg(long, global = true, value_name = "PATH", default_value = PROGRAM)]
    pub kafgate: Vec<PathBuf>,
    /// Another kafgate binary, to run as one more peer
    #[arg(long, global = true, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
    /// The peers to run, of those that have a path [default: all but bare; for the sweep, haproxy]
    #[arg(long, global = true, value_delimiter = ',', num_args = 0..=1)]
    pub peers: Option<Vec<Peer>>,
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_HAPROXY", default_value = "haproxy")]
    pub haproxy: PathBuf,
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_KAFKA_PROXY")]
    pub kafka_proxy: Option<PathBuf>,
    /// Its kroxylicious-start.sh
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_KROXYLICIOUS")]
    pub kroxylicious: Option<PathBuf>,
    /// Add a bare relay that peeks at this many bytes before each splice, as a proxy must that reads headers
    #[arg(long, global = true, value_delimiter = ',', value_name = "SIZE")]
    pub bare_peek: Vec<ByteSize>,
    /// Turns for each proxy on each load [default: 15; for the sweep, 3]
    #[arg(long, global = true, value_parser = clap::value_parser!(u16).range(1..))]
    pub turns: Option<u16>,
    /// The length of a turn [default: 0.12; for the sweep, 0.08]
    #[arg(long, global = true, value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Save every sample
    #[arg(long, global = true, value_name = "FILE")]
    pub json: Option<PathBuf>,

    /// `cargo bench` passes this.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
pub enum Suite {
    /// Vary sizes, partitions and sessions, and flag cliffs
    Sweep(Sweep),
    /// Thousands of sessions, stalled readers and huge Metadata, unprivileged and under a memory cap
    Scale(Scale),
    /// Draw the chart from saved results
    Chart { results: PathBuf, svg: PathBuf },
    /// Be the bare relay, as the benchmark starts it
    #[command(hide = true)]
    Bare { plan: PathBuf },
}

#[derive(Args)]
pub struct Sweep {
    /// Only the series whose names contain this
    #[arg(long, default_value = "")]
    pub series: String,
}

#[derive(Args)]
pub struct Scale {
    /// The parts to run [default: all]
    #[arg(long, value_delimiter = ',')]
    pub parts: Vec<crate::scale::Part>,
    #[arg(long, default_value_t = 9000)]
    pub sessions: usize,
    /// The parts sessions, admin and commands run with one client entry, and again with this many
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..10_000))]
    pub entries: u16,
    #[arg(long, default_value_t = 1000)]
    pub stalled: usize,
    #[arg(long, default_value_t = 200_000)]
    pub partitions: usize,
    /// On kafgate's heap and stacks
    #[arg(long, default_value = "2GiB")]
    pub memory_cap: ByteSize,
}

fn seconds(text: &str) -> crate::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
