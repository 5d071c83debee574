//! `--hold`: whether a quiet connection and a long poll stay open.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout};

use super::dial::Connector;
use super::{Gaps, Why};
use crate::addr::{NodeId, RealAddr};
use crate::client::{ClientError, Connection};
use crate::doctor::Examination;
use crate::doctor::facts::{Cut, Facts, Gap};

/// Just under `connections.max.idle.ms` of the brokers, which close quiet connections themselves. Clients expect that.
const BROKERS_IDLE_LIMIT: Duration = Duration::from_secs(590);

const NOT_OPENED: &str = "no connection could be opened";

pub async fn hold(examination: &Examination, connector: &Connector, facts: &Facts, gaps: &Gaps) -> Vec<Cut> {
    let Some(hold) = examination.hold else { return Vec::new() };
    let probe = HoldProbe { connector, facts, hold: hold.min(BROKERS_IDLE_LIMIT) };
    let brokers = facts.topology.brokers.iter().map(async |(&node, addr)| {
        let (quiet, polling) = tokio::join!(probe.quiet(addr), probe.long_poll(node, addr));
        [quiet, polling].map(|cut| cut.map_err(|why| gaps.note(Gap::Hold, why, [node])).ok().flatten())
    });
    join_all(brokers).await.into_iter().flatten().flatten().collect()
}

struct HoldProbe<'a> {
    connector: &'a Connector,
    facts: &'a Facts,
    hold: Duration,
}

impl HoldProbe<'_> {
    async fn quiet(&self, addr: &RealAddr) -> Result<Option<Cut>, Why> {
        let mut stream = self.connector.open(addr).await.map_err(|_| NOT_OPENED)?.1.into_stream();
        let since = Instant::now();
        let cut = |closed_after| Some(Cut { addr: addr.clone(), while_polling: false, closed_after });
        if timeout(self.hold, stream.read_u8()).await.is_ok() {
            return Ok(cut(Some(since.elapsed())));
        }
        // A middlebox that has forgotten the connection drops the next packet, or resets it. A broker whose SASL
        // session has expired closes in the same way, so a reset counts only where there is no login.
        Ok(match timeout(self.connector.timeout, Connection::adopt(stream)).await {
            Ok(Ok(_)) => None,
            Ok(Err(ClientError::ClosedAtOnce)) if self.connector.logs_in() => None,
            _ => cut(None),
        })
    }

    async fn long_poll(&self, node: NodeId, addr: &RealAddr) -> Result<Option<Cut>, Why> {
        let led = self.facts.topology.led_by(node).filter_map(|(topic, partition)| {
            let log = self.facts.logs.get(&(topic.to_owned(), partition.index))?;
            Some((topic, partition.index, log.end))
        });
        // The fetch starts at the end of a log, and an ordinary topic is the likeliest to be readable.
        let (topic, index, end) =
            led.min_by_key(|(topic, ..)| topic.starts_with('_')).ok_or("it leads no partition to poll")?;
        let (_, mut connection) = self.connector.open(addr).await.map_err(|_| NOT_OPENED)?;
        connection.set_timeout(self.hold + self.connector.timeout);
        let since = Instant::now();
        let closed_after = match connection.fetch(topic, index, end, self.hold).await {
            Ok(Ok(_)) if since.elapsed() < self.hold.mul_f64(0.9) => return Err("the poll was answered early".into()),
            Ok(answer) => return Ok(answer.map(|_| None)?),
            Err(ClientError::TimedOut { .. }) => None,
            Err(_) => Some(since.elapsed()),
        };
        Ok(Some(Cut { addr: addr.clone(), while_polling: true, closed_after }))
    }
}
