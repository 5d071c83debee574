//! Much data: readers that stall, and Metadata of a huge cluster.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Baseline, Findings, Rig, millis, wait_until};
use crate::Result;
use crate::host::set_tcp;
use crate::measure::{Cost, SMALL_PRODUCE, Trial, settled_kib};
use crate::proxy::Proxy;
use crate::traffic::{Api, Exchange, KIB, Load, MIB, Node, drive, open_sessions};

/// More than the four socket buffers and a pipe on its way hold together.
const STALLED_FETCH: Load = Load::new(Api::Fetch, 4 * MIB);
/// With the default buffers, 1,000 stalled sessions on one machine would use up the kernel's memory for TCP.
const SMALL_BUFFERS: &str = "4096 65536 262144";
const TURN: Duration = Duration::from_millis(500);

impl Rig<'_> {
    pub async fn stalled_readers(&self, count: usize, findings: &mut Findings) -> Result<()> {
        let defaults = (set_tcp("rmem", SMALL_BUFFERS)?, set_tcp("wmem", SMALL_BUFFERS)?);
        let outcome = self.with_kafgate(&self.launch, async |proxy| self.stall(proxy, count, findings).await).await;
        set_tcp("rmem", &defaults.0)?;
        set_tcp("wmem", &defaults.1)?;
        outcome
    }

    async fn stall(&self, proxy: &Proxy, count: usize, findings: &mut Findings) -> Result<()> {
        let baseline = Baseline::of(proxy).await?;
        self.busy_session(proxy, "alone", findings).await?;
        let before = settled_kib(proxy).await?;

        let fetch = Exchange::of(&STALLED_FETCH)?;
        let mut readers = open_sessions(&proxy.endpoint(Node::Foreground), count, &self.small).await?;
        try_join_all(readers.iter_mut().map(|reader| reader.send(&fetch))).await?;
        await_rest(proxy).await?;
        let rise = proxy.process.resident_kib()? - before;
        findings.cost("MiB more resident", rise / KIB as f64);
        findings.note("KiB per stalled reader", rise / count as f64);
        findings.note("pipes held", baseline.more_pipes(proxy)?);
        self.busy_session(proxy, "beside them", findings).await?;

        // Half resume and must get every byte; half leave with their responses unread.
        readers.truncate(count / 2);
        try_join_all(readers.iter_mut().map(|reader| reader.finish(&fetch))).await?;
        drop(readers);
        baseline.await_return(proxy, findings).await
    }

    async fn busy_session(&self, proxy: &Proxy, when: &str, findings: &mut Findings) -> Result<()> {
        let small = Trial::new(SMALL_PRODUCE, Cost::RoundTrip, TURN)?.timed(self.host, Some(proxy)).await?;
        findings.note(&format!("small produces {when}: µs, median"), small.cost);
        findings.note(&format!("small produces {when}: µs, p99"), small.pace.map_or(0.0, |pace| pace.p99_micros));
        let bulk = Trial::new(Load::new(Api::Fetch, MIB).sessions(1), Cost::CpuPerGb, TURN)?;
        findings
            .note(&format!("bulk fetches {when}: ms of CPU per GB"), bulk.timed(self.host, Some(proxy)).await?.cost);
        Ok(())
    }

    pub async fn metadata(&self, partitions: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(&self.launch, async |proxy| {
            let baseline = Baseline::of(proxy).await?;
            let metadata = Exchange::metadata(partitions, |node| proxy.ports.broker(node))?;
            findings.note("MiB in the response", metadata.response.len() as f64 / MIB as f64);
            let endpoint = proxy.endpoint(Node::Foreground);
            let (rise, mut sessions) = proxy.process.peak_rise_kib(open_sessions(&endpoint, 16, &metadata)).await?;
            findings.cost("MiB more at the peak, 16 at once", rise / KIB as f64);

            sessions.truncate(1);
            let clock = proxy.process.cpu_clock()?;
            let tally = drive(&mut sessions, &metadata, 1, TURN).await?;
            findings.cost("ms of CPU each", millis(clock.elapsed()?.work) / tally.round_trips.len() as f64);
            findings.cost("ms each, median", tally.percentiles()?.0 / 1e3);
            drop(sessions);
            baseline.await_return(proxy, findings).await
        })
        .await
    }
}

/// Waits until every buffer is full, which shows as a fifth of a second with next to no work.
async fn await_rest(proxy: &Proxy) -> Result<()> {
    let (mut clock, mut since) = (proxy.process.cpu_clock()?, std::time::Instant::now());
    let is_resting = || {
        if clock.elapsed()?.work > Duration::from_millis(2) {
            (clock, since) = (proxy.process.cpu_clock()?, std::time::Instant::now());
        }
        Ok(since.elapsed() > Duration::from_millis(200))
    };
    wait_until("kafgate rests", is_resting).await.map(drop)
}
