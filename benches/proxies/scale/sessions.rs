//! Many sessions: opening them, looking at them, reloading under them and draining them.

use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rustix::process::Signal;
use tokio::task::JoinSet;

use super::{Baseline, Findings, Rig, millis, wait_until};
use crate::Result;
use crate::measure::{median, settled_kib};
use crate::proxy::{Launch, Proxy};
use crate::traffic::{Endpoint, KIB, Node, Session, open_sessions};

/// The last two are what the status page polls, without and with a search.
const ADMIN_PATHS: [&str; 4] = ["/metrics", "/status", "/status?limit=50", "/status?limit=50&search=load"];

impl Rig<'_> {
    pub async fn life_cycle(&self, count: usize, findings: &mut Findings) -> Result<()> {
        let launched = Instant::now();
        self.with_kafgate(&self.launch, async |proxy| {
            findings.note("ms from start to the first response", millis(launched.elapsed()));
            let before = proxy.process.resident_kib()?;
            let clock = proxy.process.cpu_clock()?;
            let mut sessions = open_sessions(&proxy.endpoint(Node::Foreground), count, &self.small).await?;
            findings.cost("ms from start until all are served", millis(launched.elapsed()));
            findings.cost("ms of CPU to open them", millis(clock.elapsed()?.work));
            let resident = settled_kib(proxy).await?;
            findings.cost("MiB resident", resident / KIB as f64);
            findings.note("KiB per session", (resident - before) / count as f64);

            let clock = proxy.process.cpu_clock()?;
            tokio::time::sleep(Duration::from_secs(2)).await;
            findings.cost("ms of CPU in 2 idle seconds", millis(clock.elapsed()?.work));

            let clock = proxy.process.cpu_clock()?;
            proxy.reload(self.host, "cluster.idle_timeout = \"2h\"")?;
            let has_reloaded = || Ok(proxy.process.log()?.contains(r#""message":"reloaded""#));
            findings.cost("ms to reload", wait_until("kafgate has reloaded", has_reloaded).await?);
            tokio::time::sleep(Duration::from_millis(200)).await;
            findings.cost("ms of CPU to reload", millis(clock.elapsed()?.work));
            try_join_all(sessions.iter_mut().map(|session| session.once(&self.small))).await?;

            findings.cost("ms to drain", drain(proxy, sessions).await?);
            Ok(())
        })
        .await
    }

    pub async fn admin(&self, count: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(&self.launch, async |proxy| {
            let mut sessions = open_sessions(&proxy.endpoint(Node::Foreground), count, &self.small).await?;
            for path in ADMIN_PATHS {
                let (took, size) = median_millis(async || proxy.get(path).await).await?;
                findings.cost(&format!("ms for {path}"), took);
                findings.note(&format!("KiB of {path}"), size as f64 / KIB as f64);
            }
            for flags in [&[][..], &["--json"]] {
                let (took, ()) = median_millis(async || self.status(proxy, flags).await).await?;
                findings.cost(format!("ms for kafgate status {}", flags.concat()).trim_end(), took);
            }
            let mut longest = Duration::ZERO;
            let stay_busy = async {
                while let Ok(round_trip) = sessions[0].once(&self.small).await {
                    longest = longest.max(round_trip);
                }
            };
            tokio::select! {
                read = proxy.get("/status") => read?,
                () = stay_busy => return Err("a session failed while /status was read".into()),
            };
            findings.note("ms of the longest round trip during /status", millis(longest));
            Ok(())
        })
        .await
    }

    async fn status(&self, proxy: &Proxy, flags: &[&str]) -> Result<()> {
        let mut command = tokio::process::Command::new(&self.kafgate.program);
        command.args(["status", "--admin", &proxy.ports.admin().to_string()]).args(flags);
        let status = command.stdout(Stdio::null()).status().await?;
        if status.success() { Ok(()) } else { Err(format!("kafgate status ended with {status}").into()) }
    }

    /// Opens sessions until one is refused. There must be `at_least` that many, and all must go on working.
    pub async fn fill(&self, at_least: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(&self.launch, async |proxy| {
            let (baseline, endpoint) = (Baseline::of(proxy).await?, proxy.endpoint(Node::Foreground));
            let mut sessions = open_sessions(&endpoint, at_least, &self.small).await?;
            let refusal = loop {
                let started = Instant::now();
                match Session::open(&endpoint).await {
                    Ok(session) => sessions.push(session),
                    Err(_) => break started.elapsed(),
                }
            };
            findings.note("sessions", sessions.len() as f64);
            findings.note("ms to refuse one more", millis(refusal));
            findings.note("MiB resident", settled_kib(proxy).await? / KIB as f64);
            let started = Instant::now();
            try_join_all(sessions.iter_mut().map(|session| session.once(&self.small))).await?;
            findings.note("ms for a request on each, all at once", millis(started.elapsed()));
            drop(sessions);
            baseline.await_return(proxy, findings).await?;
            Session::open(&endpoint).await.map(drop)
        })
        .await
    }

    pub async fn session_rates(&self, findings: &mut Findings) -> Result<()> {
        let password = self.host.write("password", "bench")?;
        let lend = |mechanism: &str| {
            let login = format!("mechanism = {mechanism:?}\nusername = \"bench\"\npassword_file = {password:?}");
            format!("[cluster.upstream.sasl]\n{login}\nlog_in_clients = true")
        };
        let ways = [
            ("plain", false, false, ""),
            ("TLS", true, false, ""),
            ("SASL PLAIN", false, true, ""),
            ("TLS and SASL PLAIN", true, true, ""),
            ("kafgate's own SASL PLAIN", false, false, &lend("PLAIN")),
            ("kafgate's own SCRAM-SHA-512", false, false, &lend("SCRAM-SHA-512")),
        ];
        for (name, tls, logs_in, settings) in ways {
            self.with_kafgate(&Launch { tls, settings: settings.to_owned(), ..self.launch.clone() }, async |proxy| {
                let (endpoint, clock) = (proxy.endpoint(Node::Foreground), proxy.process.cpu_clock()?);
                let started = Instant::now();
                let counts = try_join_all((0..16).map(|_| self.churn(&endpoint, logs_in, started))).await?;
                let count = counts.iter().sum::<usize>() as f64;
                findings.note(&format!("{name}: per second"), count / started.elapsed().as_secs_f64());
                findings.note(&format!("{name}: µs of CPU each"), millis(clock.elapsed()?.work) * 1e3 / count);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    async fn churn(&self, endpoint: &Endpoint, logs_in: bool, started: Instant) -> Result<usize> {
        let mut count = 0;
        while started.elapsed() < Duration::from_secs(2) {
            let mut session = Session::open(endpoint).await?;
            if logs_in {
                session.log_in().await?;
            }
            session.once(&self.small).await?;
            count += 1;
        }
        Ok(count)
    }
}

/// Returns the milliseconds from SIGTERM to a clean exit.
async fn drain(proxy: &mut Proxy, sessions: Vec<Session>) -> Result<f64> {
    let closing: JoinSet<Result<()>> = sessions.into_iter().map(Session::await_close).collect();
    proxy.process.signal(Signal::TERM)?;
    let took = wait_until("kafgate has exited", || Ok(proxy.process.exit_status()?.is_some())).await?;
    closing.join_all().await.into_iter().collect::<Result<()>>()?;
    match proxy.process.exit_status()? {
        Some(status) if !status.success() => Err(format!("the drain ended with {status}").into()),
        _ => Ok(took),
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
