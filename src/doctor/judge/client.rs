//! Step 4: does the client throw it away?

use super::Judge;
use crate::doctor::properties::Properties;
use crate::doctor::{Case, Code, Kind, Severity};

const NO_ACKS: Kind = Kind::warning(
    Code::WeakAcks,
    "The producer waits for no acknowledgement",
    "Every record counts as delivered, also those that a broker refused or never saw.",
);
const LEADER_ACKS: Kind = Kind::warning(
    Code::WeakAcks,
    "The producer waits for the leader alone",
    "A record is lost if the leader fails before its followers have copied it.",
);
const NOT_IDEMPOTENT: Kind = Kind::warning(
    Code::WeakAcks,
    "The producer is not idempotent",
    "A retry can store a record twice, or out of order.",
);
const AUTO_COMMIT: Kind = Kind::warning(
    Code::AutoCommit,
    "Offsets are committed whether or not processing succeeded",
    "A record whose processing fails, or is still under way at a crash, may never be read again.",
);
const RESET_LATEST: Kind = Kind::warning(
    Code::ResetLatest,
    "A group without offsets starts at the end",
    "A new group, or one whose offsets have expired, skips all that was written before it joined.",
);

impl Judge<'_> {
    pub(super) fn client(&mut self) {
        let Some((path, properties)) = &self.examination.client else {
            let reason = "The client's settings are not known. Pass its properties file with --command-config.";
            return self.verdict.skip(&[Code::WeakAcks, Code::AutoCommit, Code::ResetLatest], reason);
        };
        let subject = path.display().to_string();
        let mut set = |kind: Kind, key: &str, value: &str, advice: &str| {
            self.verdict.add(kind, Case::new(&subject, format!("sets {key}={value}"), advice));
        };
        let acks = properties.word(&["acks", "request.required.acks"]);
        match acks.as_deref() {
            Some("0") => set(NO_ACKS, "acks", "0", "Set acks=all."),
            Some("1") => set(LEADER_ACKS, "acks", "1", "Set acks=all."),
            _ => {}
        }
        let idempotent = properties.flag("enable.idempotence");
        let be_idempotent = "Set enable.idempotence=true.";
        if idempotent == Some(false) {
            set(NOT_IDEMPOTENT, "enable.idempotence", "false", be_idempotent);
        }
        // librdkafka then commits only the offsets that the application has stored.
        let commits = match properties.flag("enable.auto.offset.store") {
            Some(false) => Some(false),
            _ => properties.flag("enable.auto.commit"),
        };
        let commit_later = "Set enable.auto.commit=false and commit after processing. In librdkafka, \
            enable.auto.offset.store=false and storing each offset after processing does the same.";
        if commits == Some(true) {
            set(AUTO_COMMIT, "enable.auto.commit", "true", commit_later);
        }
        let reset = properties.word(&["auto.offset.reset"]);
        let start_early = "Set auto.offset.reset=earliest, unless old records are of no use.";
        if let Some(reset @ ("latest" | "largest" | "end")) = reset.as_deref() {
            set(RESET_LATEST, "auto.offset.reset", reset, start_early);
        }

        // The application may set these in code, so a default is only worth a mention.
        let mut unset = |kind: Kind, key: &str, default: &str, advice: &str| {
            let seen = format!("leaves {key} at its default, {default}");
            self.verdict.add(kind.at(Severity::Info), Case::new(&subject, seen, advice));
        };
        if idempotent.is_none() && !properties.is_java() && acks.is_some() && !has(properties, &["transactional.id"]) {
            unset(NOT_IDEMPOTENT, "enable.idempotence", "which is false in librdkafka", be_idempotent);
        }
        if has(properties, &["group.id", "key.deserializer", "value.deserializer"]) {
            if commits.is_none() {
                unset(AUTO_COMMIT, "enable.auto.commit", "true", commit_later);
            }
            if reset.is_none() {
                unset(RESET_LATEST, "auto.offset.reset", "latest", start_early);
            }
        } else if commits.is_none() && reset.is_none() {
            self.verdict.skip(&[Code::AutoCommit, Code::ResetLatest], format!("{subject} has no consumer settings."));
        }
        if acks.is_none() && idempotent.is_none() && !has(properties, &["transactional.id"]) {
            self.verdict.skip(&[Code::WeakAcks], format!("{subject} sets neither acks nor enable.idempotence."));
        }
    }
}

fn has(properties: &Properties, keys: &[&str]) -> bool {
    properties.get(keys).is_some()
}
