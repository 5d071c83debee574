//! What an operator does to a kafgate that has many sessions: check its config, disconnect a team, upgrade it.

use std::time::Instant;

use rustix::process::Signal;

use super::{Findings, Rig, await_closes, median_millis, millis, wait_until};
use crate::Result;
use crate::proxy::{Launch, MATCHING_ENTRY};
use crate::traffic::{Node, open_sessions};

impl Rig<'_> {
    pub async fn commands(&self, launch: &Launch, count: usize, findings: &mut Findings) -> Result<()> {
        self.with_kafgate(launch, async |proxy| {
            let endpoint = proxy.endpoint(Node::Foreground);
            let sessions = open_sessions(&endpoint, count, &self.small).await?;
            for command in [&["check"][..], &["check", "--connect"], &["check", "--client", "from=127.0.0.1"]] {
                let (took, _) = median_millis(async || self.command(proxy, command).await).await?;
                findings.note(&format!("ms for kafgate {}", command.join(" ")), took);
            }

            let (closes, started) = (await_closes(sessions), Instant::now());
            let answer = self.command(proxy, &["disconnect", "--entry", MATCHING_ENTRY]).await?;
            findings.note("ms for kafgate disconnect", millis(started.elapsed()));
            if !answer.starts_with(&format!("Ended {count} session")) {
                return Err(format!("with {count} sessions, disconnect says: {answer}").into());
            }
            closes.await?;
            findings.note("ms until it has ended every session", millis(started.elapsed()));

            let closes = await_closes(open_sessions(&endpoint, count, &self.small).await?);
            let started = Instant::now();
            proxy.process.signal(Signal::USR2)?;
            findings.note("ms to upgrade", wait_until("kafgate has upgraded", || proxy.has_logged("upgraded")).await?);
            open_sessions(&endpoint, 1, &self.small).await?;
            findings.note("ms until the new process has served", millis(started.elapsed()));
            closes.await?;
            findings.note("ms until the old one has drained", millis(started.elapsed()));
            Ok(())
        })
        .await
    }
}
