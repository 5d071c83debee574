//! One turn of one proxy under one load.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::host::Host;
use crate::proxy::{Contender, CpuClock, Launch, Proxy};
use crate::traffic::{self, Api, Endpoint, Exchange, KIB, Load, Node, Session, Setup, Tally, Tls};

/// What an idle session has sent, and what a small session beside bulk ones sends.
pub const SMALL_PRODUCE: Load = Load::new(Api::Produce, 300).sessions(1);

/// What a row compares. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cost {
    CpuPerGb,
    CpuPerRequest,
    /// From its connect to its close. The inverse is new sessions for each second of CPU.
    CpuPerSession,
    RoundTrip,
    /// Of one more session, which sends a small produce every millisecond or so.
    TailBesideLoad,
    IdleMemory,
    PeakMemory,
}

impl Cost {
    pub fn unit(self) -> &'static str {
        match self {
            Self::CpuPerGb => "ms of CPU per GB",
            Self::CpuPerRequest => "µs of CPU per request",
            Self::CpuPerSession => "µs of CPU per session",
            Self::RoundTrip => "µs, median",
            Self::TailBesideLoad => "µs, p99",
            Self::IdleMemory => "KiB per session",
            Self::PeakMemory => "MiB more at the peak",
        }
    }

    pub fn is_memory(self) -> bool {
        matches!(self, Self::IdleMemory | Self::PeakMemory)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub cost: f64,
    pub pace: Option<Pace>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub requests_per_second: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
    /// Shares of a core.
    pub proxy_busy: f64,
    pub load_busy: f64,
}

/// A load, ready to send, and what to take from it.
pub struct Trial {
    load: Load,
    cost: Cost,
    duration: Duration,
    exchange: Arc<Exchange>,
}

/// Keeps each proxy alive between its turns, so that it stays warm.
pub struct Arena<'a> {
    host: &'a Host,
    proxies: HashMap<(Contender, Setup), Proxy>,
}

impl<'a> Arena<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, proxies: HashMap::new() }
    }

    pub async fn turn(&mut self, contender: &Contender, trial: &Trial) -> Result<Sample> {
        let host = self.host;
        if trial.cost.is_memory() {
            // Memory that an earlier load freed would hide the rise.
            let proxy = Proxy::start(host, contender, &trial.launch(contender)).await?;
            let cost = trial.memory(&proxy).await.map_err(|error| proxy.process.explain(error))?;
            return Ok(Sample { cost, pace: None });
        }
        self.with(contender, trial, async |proxy| {
            tokio::select! {
                sample = trial.timed(host, Some(proxy)) => sample,
                Err(error) = scrape(proxy, trial.lead_in()), if contender.scraped => Err(error),
            }
        })
        .await
    }

    /// Runs the load until the JVM's compiler has had next to nothing to do for two seconds.
    pub async fn warm(&mut self, contender: &Contender, trial: &Trial, limit: Duration) -> Result<Duration> {
        self.with(contender, trial, async |proxy| {
            let (started, mut calm_seconds) = (Instant::now(), 0);
            while calm_seconds < 2 && started.elapsed() < limit {
                let clock = proxy.process.cpu_clock()?;
                trial.keep_busy(proxy.endpoint(Node::Foreground), Duration::from_secs(1)).await?;
                let calm = clock.elapsed()?.compiling < Duration::from_millis(50);
                calm_seconds = if calm { calm_seconds + 1 } else { 0 };
            }
            Ok(started.elapsed())
        })
        .await
    }

    async fn with<T>(
        &mut self,
        contender: &Contender,
        trial: &Trial,
        work: impl AsyncFnOnce(&Proxy) -> Result<T>,
    ) -> Result<T> {
        let key = (contender.clone(), trial.load.setup);
        let proxy = match self.proxies.entry(key.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Proxy::start(self.host, contender, &trial.launch(contender)).await?),
        };
        proxy.process.signal(Signal::CONT)?;
        let outcome = work(proxy).await.map_err(|error| proxy.process.explain(error));
        if outcome.is_err() {
            self.proxies.remove(&key);
        } else if contender.is_jvm() {
            // Its compiler and collector would run in the others' turns.
            proxy.process.signal(Signal::STOP)?;
        }
        Ok(outcome?)
    }
}

/// Starts a little after the lead-in, so that even a short turn pays for one round.
async fn scrape(proxy: &Proxy, lead_in: Duration) -> Result<()> {
    tokio::time::sleep(lead_in * 2).await;
    loop {
        proxy.get("/metrics").await?;
        proxy.get("/status").await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Trial {
    pub fn new(load: Load, cost: Cost, duration: Duration) -> Result<Self> {
        Ok(Self { load, cost, duration, exchange: Exchange::of(&load)? })
    }

    /// Without a proxy, this shows what the load and the broker can do alone.
    pub async fn timed(&self, host: &Host, proxy: Option<&Proxy>) -> Result<Sample> {
        let setup = self.load.setup;
        let direct = if setup.tls == Tls::Off { setup } else { Setup { tls: Tls::Both, ..setup } };
        let broker = Endpoint::new(Node::Foreground.real_addr(direct), direct, &host.pki)?;
        let endpoint = |node: Node| proxy.map_or(broker.at(node.real_addr(direct)), |proxy| proxy.endpoint(node));
        if self.cost == Cost::TailBesideLoad {
            let bulk =
                host.background.spawn(self.keep_busy(endpoint(Node::Background), self.lead_in() + self.duration));
            let small = Exchange::of(&SMALL_PRODUCE)?;
            let mut session = Session::open(&endpoint(Node::Foreground)).await?;
            tokio::time::sleep(self.lead_in()).await;
            let sample = self.clock(proxy, probe(&mut session, &small, self.duration)).await?;
            return bulk.await?.map(|()| sample);
        }
        let Load { sessions, depth, .. } = self.load;
        if self.load.reconnects {
            let endpoint = endpoint(Node::Foreground);
            traffic::reconnect(&endpoint, sessions, &self.exchange, self.lead_in()).await?;
            return self.clock(proxy, traffic::reconnect(&endpoint, sessions, &self.exchange, self.duration)).await;
        }
        let mut sessions = traffic::open_sessions(&endpoint(Node::Foreground), sessions, &self.exchange).await?;
        traffic::drive(&mut sessions, &self.exchange, depth, self.lead_in()).await?;
        self.clock(proxy, traffic::drive(&mut sessions, &self.exchange, depth, self.duration)).await
    }

    /// No request is in flight at either end of `work`, so the CPU time is that of exactly the requests counted.
    async fn clock(&self, proxy: Option<&Proxy>, work: impl Future<Output = Result<Tally>>) -> Result<Sample> {
        let proxy_clock = proxy.map(|proxy| proxy.process.cpu_clock()).transpose()?;
        let (load_clock, started) = (CpuClock::of_this_process()?, Instant::now());
        let tally = work.await?;
        let (seconds, load_cpu) = (started.elapsed().as_secs_f64(), load_clock.elapsed()?.work.as_secs_f64());
        let cpu = proxy_clock.map(|clock| clock.elapsed()).transpose()?.unwrap_or_default().work.as_secs_f64();

        let requests = tally.round_trips.len() as f64;
        if tally.round_trips.is_empty() {
            return Err("the turn was too short for one request".into());
        }
        let (p50_micros, p99_micros) = tally.percentiles()?;
        let cost = match self.cost {
            Cost::CpuPerGb => cpu * 1e3 / (requests * self.load.size as f64 / 1e9),
            Cost::RoundTrip => p50_micros,
            Cost::TailBesideLoad => p99_micros,
            _ => cpu * 1e6 / requests,
        };
        let (proxy_busy, load_busy) = (cpu / seconds, load_cpu / seconds);
        let pace = Pace { requests_per_second: requests / seconds, p50_micros, p99_micros, proxy_busy, load_busy };
        Ok(Sample { cost, pace: Some(pace) })
    }

    async fn memory(&self, proxy: &Proxy) -> Result<f64> {
        let endpoint = proxy.endpoint(Node::Foreground);
        let open = traffic::open_sessions(&endpoint, self.load.sessions, &self.exchange);
        if self.cost == Cost::PeakMemory {
            return Ok(proxy.process.peak_rise_kib(open).await?.0 / KIB as f64);
        }
        // The first sessions also pay for code, pools and tables, which more sessions do not.
        let _first = traffic::open_sessions(&endpoint, self.load.sessions / 10, &self.exchange).await?;
        let before = settled_kib(proxy).await?;
        let _counted = open.await?;
        Ok((settled_kib(proxy).await? - before) / self.load.sessions as f64)
    }

    fn keep_busy(&self, endpoint: Endpoint, duration: Duration) -> impl Future<Output = Result<()>> + use<> {
        let (load, exchange) = (self.load, Arc::clone(&self.exchange));
        async move {
            if load.reconnects {
                return traffic::reconnect(&endpoint, load.sessions, &exchange, duration).await.map(drop);
            }
            let mut sessions = Vec::new();
            for _ in 0..load.sessions {
                sessions.push(Session::open(&endpoint).await?);
            }
            traffic::drive(&mut sessions, &exchange, load.depth, duration).await.map(drop)
        }
    }

    /// Unmeasured, while TCP's windows open.
    fn lead_in(&self) -> Duration {
        (self.duration / 10).clamp(Duration::from_millis(40), Duration::from_millis(200))
    }

    fn launch(&self, contender: &Contender) -> Launch {
        Launch { setup: self.load.setup, entries: contender.entries, ..Launch::default() }
    }
}

async fn probe(session: &mut Session, exchange: &Exchange, duration: Duration) -> Result<Tally> {
    let (started, mut tally) = (Instant::now(), Tally::default());
    let mut ticks = tokio::time::interval(Duration::from_millis(1));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    while started.elapsed() < duration {
        ticks.tick().await;
        tally.round_trips.push(session.once(exchange).await?);
    }
    Ok(tally)
}

pub async fn settled_kib(proxy: &Proxy) -> Result<f64> {
    tokio::time::sleep(Duration::from_millis(100)).await;
    proxy.process.resident_kib()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len().checked_sub(1)? / 2)? + values[values.len() / 2]) / 2.0)
}
