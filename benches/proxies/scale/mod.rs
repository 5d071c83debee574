//! kafgate alone at size, as a user who is not root and under a memory cap.

mod commands;
mod findings;
mod sessions;
mod traffic;

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use tokio::task::JoinSet;

use self::findings::Findings;
use crate::Result;
use crate::host::Host;
use crate::measure::{SMALL_PRODUCE, median};
use crate::options::{Options, Scale};
use crate::proxy::{Contender, Launch, Proxy};
use crate::traffic::{Exchange, Session};

const PATIENCE: Duration = Duration::from_secs(40);
const NOBODY: u32 = 65534;
/// Two for each session. A higher limit would run out of ephemeral ports first.
const MOST_DESCRIPTORS: u64 = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    /// Start-up, memory, reload and drain with many sessions
    Sessions,
    /// The admin listener and `kafgate status` with many sessions
    Admin,
    /// `kafgate check`, `kafgate disconnect` and an upgrade with many sessions
    Commands,
    /// As many sessions as the descriptor limit allows
    Limit,
    /// Readers that stall beside a busy session
    Stalled,
    /// Metadata of a huge cluster
    Metadata,
    /// New sessions per second
    Rate,
}

struct Rig<'a> {
    host: &'a Host,
    kafgate: Contender,
    launch: Launch,
    small: Arc<Exchange>,
}

pub async fn run(host: &Host, options: &Options, scale: &Scale) -> Result<()> {
    // A copy, since another user may not reach the build's directory.
    let program = host.path("kafgate");
    std::fs::copy(&options.kafgate[0], &program).map_err(|error| format!("{:?}: {error}", options.kafgate[0]))?;
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755))?;
    let descriptors = host.descriptor_limit.min(MOST_DESCRIPTORS);
    let limits = vec![format!("--data={}", scale.memory_cap.as_u64()), format!("--nofile={descriptors}")];
    let rig = Rig {
        host,
        kafgate: Contender::kafgate("kafgate", program),
        launch: Launch { user: host.is_root.then_some(NOBODY), limits, ..Launch::default() },
        small: Exchange::of(&SMALL_PRODUCE)?,
    };
    println!("kafgate is unprivileged, with {descriptors} descriptors and {} of memory", scale.memory_cap);

    let (mut all, mut failures) = (Vec::new(), Vec::new());
    for &part in if scale.parts.is_empty() { Part::value_variants() } else { &scale.parts } {
        let counts = match part {
            Part::Sessions | Part::Admin | Part::Commands => vec![1, scale.entries.into()],
            _ => vec![0],
        };
        for entries in counts {
            let (mut findings, outcome) = rig.run(part, entries, scale).await;
            if let Err(error) = outcome {
                findings.faults.push(error.to_string());
            }
            findings.check_growth();
            findings.print();
            failures.extend((!findings.faults.is_empty()).then(|| findings.title.clone()));
            all.push(findings);
        }
    }
    crate::save_json(options.json.as_deref(), &serde_json::json!({ "machine": host.description, "parts": all }))?;
    if failures.is_empty() { Ok(()) } else { Err(format!("faults in: {}", failures.join("; ")).into()) }
}

impl Rig<'_> {
    async fn run(&self, part: Part, entries: usize, scale: &Scale) -> (Findings, Result<()>) {
        let thirds = |most: usize| [most / 9, most / 3, most].map(|size| size.max(1)).to_vec();
        let (title, sizes) = match part {
            Part::Sessions => ("Sessions", thirds(scale.sessions)),
            Part::Admin => ("The admin listener, by sessions", thirds(scale.sessions)),
            Part::Commands => ("Commands, by sessions", vec![scale.sessions]),
            Part::Limit => ("At the descriptor limit", Vec::new()),
            Part::Stalled => ("Stalled readers", thirds(scale.stalled)),
            Part::Metadata => ("Metadata, by partitions", thirds(scale.partitions)),
            Part::Rate => ("New sessions", Vec::new()),
        };
        let title = if entries == 0 { title.to_owned() } else { format!("{title} (client entries: {entries})") };
        let (mut findings, launch) = (Findings::new(title, sizes), Launch { entries, ..self.launch.clone() });
        let steps = async {
            let sizes = if findings.sizes.is_empty() { vec![scale.sessions] } else { findings.sizes.clone() };
            for size in sizes {
                match part {
                    Part::Sessions => self.life_cycle(&launch, size, &mut findings).await?,
                    Part::Admin => self.admin(&launch, size, &mut findings).await?,
                    Part::Commands => self.commands(&launch, size, &mut findings).await?,
                    Part::Limit => self.fill(size, &mut findings).await?,
                    Part::Stalled => self.stalled_readers(size, &mut findings).await?,
                    Part::Metadata => self.metadata(size, &mut findings).await?,
                    Part::Rate => self.session_rates(&mut findings).await?,
                }
            }
            Ok(())
        };
        let outcome = steps.await;
        (findings, outcome)
    }

    /// Runs a subcommand with the config of `proxy`, and returns what it printed.
    async fn command(&self, proxy: &Proxy, arguments: &[&str]) -> Result<String> {
        let mut command = std::process::Command::new(&self.kafgate.program);
        command.args(arguments).arg("--config").arg(&proxy.config_file);
        let output = tokio::task::spawn_blocking(move || command.output()).await??;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!("kafgate {} ended with {}: {said:.400}", arguments.join(" "), output.status).into());
        }
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs `work` on a new kafgate, whose log explains a failure.
    async fn with_kafgate(&self, launch: &Launch, work: impl AsyncFnOnce(&mut Proxy) -> Result<()>) -> Result<()> {
        let mut proxy = Proxy::start(self.host, &self.kafgate, launch).await?;
        Ok(work(&mut proxy).await.map_err(|error| proxy.process.explain(error))?)
    }
}

/// From now on, each session is closed as soon as the proxy ends it. The result says when all are.
fn await_closes(sessions: Vec<Session>) -> impl Future<Output = Result<()>> {
    let closing: JoinSet<Result<()>> = sessions.into_iter().map(Session::await_close).collect();
    async {
        let closed = tokio::time::timeout(PATIENCE, closing.join_all()).await;
        closed.map_err(|_| "gave up waiting until every session is ended")?.into_iter().collect()
    }
}

async fn median_millis<T>(work: impl AsyncFn() -> Result<T>) -> Result<(f64, T)> {
    let mut last = work().await?;
    let mut times = Vec::new();
    for _ in 0..3 {
        let started = Instant::now();
        last = work().await?;
        times.push(millis(started.elapsed()));
    }
    Ok((median(times).unwrap_or_default(), last))
}

/// Polls until `is_done`, and returns the milliseconds that took.
async fn wait_until(what: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<f64> {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        if is_done()? {
            return Ok(millis(started.elapsed()));
        }
        if started.elapsed() > PATIENCE {
            return Err(format!("gave up waiting until {what}").into());
        }
        // Listing thousands of descriptors is slow, and the broker, which must close its ends, is on this thread.
        tokio::time::sleep(Duration::from_millis(1) + 3 * asked.elapsed()).await;
    }
}

/// kafgate's descriptors before a load.
struct Baseline {
    sockets: usize,
    pipes: usize,
}

impl Baseline {
    async fn of(proxy: &Proxy) -> Result<Self> {
        // The sessions that found the proxy ready are still closing.
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok(Self {
            sockets: proxy.process.resources().count("socket")?,
            pipes: proxy.process.resources().count("pipe")?,
        })
    }

    /// Every socket must close. A pool of pipes may stay.
    async fn await_return(&self, proxy: &Proxy, findings: &mut Findings) -> Result<()> {
        let is_back = || Ok(proxy.process.resources().count("socket")? <= self.sockets);
        findings.note("ms until sockets are back at baseline", wait_until("sockets are at baseline", is_back).await?);
        findings.note("pipes kept in the pool", self.more_pipes(proxy)?);
        Ok(())
    }

    fn more_pipes(&self, proxy: &Proxy) -> Result<f64> {
        Ok((proxy.process.resources().count("pipe")?.saturating_sub(self.pipes) / 2) as f64)
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
