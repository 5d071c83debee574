//! Step 5, second half: transactions that stay open.

use std::time::Duration;

use super::{Judge, partition_name};
use crate::doctor::facts::{COMMIT_INTERVAL, Owner};
use crate::doctor::words::{count, span};
use crate::doctor::{Case, Code, Kind, Severity};
use crate::shell;

/// The clients' default `transaction.timeout.ms`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

const ORPHANED: Kind = Kind::error(
    Code::HangingTransaction,
    "A transaction hangs, and no coordinator will end it",
    "read_committed consumers stop at its first record for good, and compaction stops there too.",
);
const OPEN: Kind = Kind::warning(
    Code::HangingTransaction,
    "An open transaction holds readers back",
    "Until it ends, read_committed consumers see nothing that anyone wrote after its first record.",
);

impl Judge<'_> {
    pub(super) fn transactions(&mut self) {
        for open in &self.facts.transactions {
            let (topic, index) = &open.partition;
            let abort = format!(
                "abort --topic {} --partition {index} --start-offset {}",
                shell::word(topic),
                open.first_offset
            );
            let producer = format!("producer {}", open.producer_id);
            let (subject, since, advice, arguments) = match &open.owner {
                Owner::Running { transactional_id, since, timeout } => (
                    format!("{producer} (transactional.id {transactional_id})"),
                    *since,
                    format!(
                        "Its coordinator aborts it when it is {} old. If the producer is dead, start one with the same \
                         transactional.id, or abort it now with the tools of Kafka 4.1 or later:",
                        span(*timeout)
                    ),
                    format!("forceTerminateTransaction --transactionalId {}", shell::word(transactional_id)),
                ),
                Owner::Nobody => (producer, open.last_write, "Abort it:".to_owned(), abort),
                Owner::Unknown => (
                    producer,
                    open.last_write,
                    "Its coordinator could not be asked. If kafka-transactions.sh find-hanging lists it, abort it:"
                        .to_owned(),
                    abort,
                ),
            };
            let age = self.facts.age_of(since);
            let kind = match open.owner {
                _ if age < COMMIT_INTERVAL => continue,
                _ if age < USUAL_TIMEOUT => OPEN.at(Severity::Info),
                Owner::Nobody => ORPHANED,
                _ => OPEN,
            };
            let end = self.facts.logs.get(&open.partition).map_or(open.first_offset, |log| log.end);
            let seen = format!(
                "has kept {} open at offset {} for {}, which hides {}",
                partition_name(&open.partition),
                open.first_offset,
                span(age),
                count(end.saturating_sub(open.first_offset), "record")
            );
            let command = self.tool("kafka-transactions", &arguments);
            self.verdict.add(kind, Case::new(subject, seen, advice).with_command(command));
        }
    }
}
