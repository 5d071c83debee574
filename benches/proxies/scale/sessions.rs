//! Many sessions: opening them, looking at them, reloading under them and draining them.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rustix::process::Signal;

use super::{Baseline, Findings, Rig, await_closes, median_millis, millis, wait_until};
use crate::Result;
use crate::measure::settled_kib;
use crate::proxy::{Launch, Proxy};
use crate::traffic::{KIB, Mechanism, Node, Session, Setup, Tls, open_sessions, reconnect};

/// The last two are what the status page polls, without and with a search.
const ADMIN_PATHS: [&str; 4] = ["/metrics", "/status", "/status?limit=50", "/status?limit=50&search=load"];

impl Rig<'_> {
    pub async fn life_cycle(&self, launch: &Launch, count: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(launch, async |proxy| {
            let launched = proxy.launched;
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

            // With one more entry, every session must be judged again.
            proxy.reconfigure(self.host, &Launch { entries: launch.entries + 1, ..launch.clone() })?;
            let clock = proxy.process.cpu_clock()?;
            proxy.process.signal(Signal::HUP)?;
            let has_reloaded = || proxy.has_logged("reloaded");
            findings.cost("ms to reload", wait_until("kafgate has reloaded", has_reloaded).await?);
            tokio::time::sleep(Duration::from_millis(200)).await;
            findings.cost("ms of CPU to reload", millis(clock.elapsed()?.work));
            try_join_all(sessions.iter_mut().map(|session| session.once(&self.small))).await?;

            findings.cost("ms to drain", drain(proxy, sessions).await?);
            Ok(())
        })
        .await
    }

    pub async fn admin(&self, launch: &Launch, count: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(launch, async |proxy| {
            let mut sessions = open_sessions(&proxy.endpoint(Node::Foreground), count, &self.small).await?;
            for path in ADMIN_PATHS {
                let (took, size) = median_millis(async || proxy.get(path).await).await?;
                findings.cost(&format!("ms for {path}"), took);
                findings.note(&format!("KiB of {path}"), size as f64 / KIB as f64);
            }
            for command in [&["status"][..], &["status", "--json"]] {
                let (took, _) = median_millis(async || self.command(proxy, command).await).await?;
                findings.cost(&format!("ms for kafgate {}", command.join(" ")), took);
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
        let (tls, login) = (Tls::Clients, Some(Mechanism::Plain));
        let ways = [
            ("plain", Setup::PLAIN, ""),
            ("TLS", Setup { tls, ..Setup::PLAIN }, ""),
            ("SASL PLAIN", Setup { login, ..Setup::PLAIN }, ""),
            ("TLS and SASL PLAIN", Setup { tls, login, ..Setup::PLAIN }, ""),
            ("kafgate's own SASL PLAIN", Setup::PLAIN, &lend("PLAIN")),
            ("kafgate's own SCRAM-SHA-512", Setup::PLAIN, &lend("SCRAM-SHA-512")),
        ];
        for (name, setup, settings) in ways {
            self.with_kafgate(&Launch { setup, settings: settings.to_owned(), ..self.launch.clone() }, async |proxy| {
                let (endpoint, clock) = (proxy.endpoint(Node::Foreground), proxy.process.cpu_clock()?);
                let started = Instant::now();
                let count =
                    reconnect(&endpoint, 16, &self.small, Duration::from_secs(2)).await?.round_trips.len() as f64;
                findings.note(&format!("{name}: per second"), count / started.elapsed().as_secs_f64());
                findings.note(&format!("{name}: µs of CPU each"), millis(clock.elapsed()?.work) * 1e3 / count);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}

/// Returns the milliseconds from SIGTERM to a clean exit.
async fn drain(proxy: &mut Proxy, sessions: Vec<Session>) -> Result<f64> {
    let closes = await_closes(sessions);
    proxy.process.signal(Signal::TERM)?;
    let took = wait_until("kafgate has exited", || Ok(proxy.process.exit_status()?.is_some())).await?;
    closes.await?;
    match proxy.process.exit_status()? {
        Some(status) if !status.success() => Err(format!("the drain ended with {status}").into()),
        _ => Ok(took),
    }
}
