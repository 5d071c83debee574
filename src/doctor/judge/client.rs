//! Step 4: does the client throw it away? Also the parts of its file that the doctor could not follow.

use std::path::Path;

use super::Judge;
use super::explanations::LOGIN_FAILED;
use crate::doctor::facts::{CertificateFault, Failure};
use crate::doctor::properties::{Flaw, Part, Properties};
use crate::doctor::words::list;
use crate::doctor::{Case, Code, Kind, Severity};

const NO_PRODUCER: Kind = Kind::error(
    Code::ConflictingSettings,
    "No producer works with these settings",
    "The client refuses to start, or every send fails.",
);
const NO_CONSUMER: Kind =
    Kind::error(Code::ConflictingSettings, "No consumer works with these settings", "The client refuses to start.");
const NOT_FOR_JAVA: Kind = Kind::warning(
    Code::MisreadSetting,
    "Java fails with this file",
    "The file does not tell which client it is for. The doctor went on as librdkafka would.",
);
const MISREAD: Kind = Kind::warning(
    Code::MisreadSetting,
    "The client does not read a line as it was meant",
    "It goes on with a default or with another value. The doctor did the same, so this may cause other findings.",
);
const INCOMPLETE: Kind = Kind::warning(
    Code::MissingSetting,
    "The file alone is not enough",
    "The client fails unless the rest comes from its command line, its environment, its code or its JDK.",
);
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
const NO_RETRIES: Kind = Kind::warning(
    Code::WeakAcks,
    "The producer never retries, and so is not idempotent",
    "Records fail whenever a leader moves, as in every restart. They are lost unless the application sends them again.",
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

const BE_IDEMPOTENT: &str = "Set enable.idempotence=true.";
const COMMIT_LATER: &str = "Set enable.auto.commit=false and commit after processing. In librdkafka, \
    enable.auto.offset.store=false and storing each offset after processing does the same.";
const START_EARLY: &str = "Set auto.offset.reset=earliest, unless old records are of no use.";

/// A setting, its risky values, and the finding with its advice.
const RISKS: [(&str, &[&str], Kind, &str); 6] = [
    ("acks", &["0"], NO_ACKS, "Set acks=all."),
    ("acks", &["1"], LEADER_ACKS, "Set acks=all."),
    ("retries", &["0"], NO_RETRIES, "Remove it, and let delivery.timeout.ms bound the retries."),
    ("enable.idempotence", &["false"], NOT_IDEMPOTENT, BE_IDEMPOTENT),
    ("enable.auto.commit", &["true"], AUTO_COMMIT, COMMIT_LATER),
    ("auto.offset.reset", &["latest", "largest", "end"], RESET_LATEST, START_EARLY),
];

impl Judge<'_> {
    pub(super) fn client(&mut self) {
        use Code::*;
        let Some((path, properties)) = &self.examination.client else {
            let reason = "The client's settings are not known. Pass its properties file with --command-config.";
            let codes = [WeakAcks, AutoCommit, ResetLatest, ConflictingSettings, MisreadSetting, MissingSetting];
            return self.verdict.skip(&codes, reason);
        };
        for remark in properties.remarks() {
            let kind = match remark.flaw {
                Flaw::Refused | Flaw::NoProducer => NO_PRODUCER,
                Flaw::NoConsumer => NO_CONSUMER,
                Flaw::NotForJava => NOT_FOR_JAVA,
                Flaw::Misread => MISREAD,
                Flaw::Incomplete => INCOMPLETE,
            };
            self.verdict.add(kind, Case::new(remark.subject(path), &remark.seen, &remark.advice));
        }
        for unchecked in properties.unchecked() {
            let (codes, what): (&[Code], _) = match unchecked.part {
                Part::Trust => (&[Certificate], "The brokers' certificates were not verified"),
                Part::ClientCertificate => (&[Certificate], "The client's certificate was not shown"),
                Part::Login => (&[LoginFailed], "The client's login was not tried"),
                Part::Handshake => (&[TlsMismatch, Certificate], "The client's handshake may differ"),
                Part::Values => (&[ConflictingSettings, MissingSetting], "Not everything is in the file"),
                Part::OtherClient => (&[MisreadSetting], "The file may be another client's, and fail there"),
            };
            self.verdict.skip(codes, format!("{what}: {}.", unchecked.why));
        }
        self.risks(path, properties);
        self.untried_login(properties);
    }

    /// Whether the doctor met `failure` only because it lacks a login, a certificate or an algorithm that the client has.
    pub(super) fn is_own_lack(&self, failure: &Failure) -> bool {
        let lacks = |part| self.examination.client.as_ref().is_some_and(|(_, file)| file.is_unchecked(part));
        match failure {
            Failure::SaslRequired(_) => lacks(Part::Login),
            Failure::Certificate(CertificateFault::OursRefused) => lacks(Part::ClientCertificate),
            Failure::Certificate(CertificateFault::OwnLimit(_)) => true,
            _ => false,
        }
    }

    /// Whether a seed would have served the client, for all that the doctor can tell.
    pub(super) fn is_shut_out(&self) -> bool {
        self.facts.seeds.iter().any(|seed| seed.failures().any(|failure| self.is_own_lack(failure)))
    }

    /// Without logging in, the doctor still learns which mechanisms a listener has.
    fn untried_login(&mut self, properties: &Properties) {
        let Some(mechanism) = properties.mechanism().filter(|_| properties.is_unchecked(Part::Login)) else { return };
        for seed in &self.facts.seeds {
            let lacking = seed.failures().find_map(|failure| match failure {
                Failure::SaslRequired(offered) if !offered.iter().any(|name| name == mechanism) => Some(offered),
                _ => None,
            });
            let seen = match lacking {
                Some(offered) => format!("offers {}, not {mechanism}", list(offered)),
                None if seed.answers().next().is_some() => format!("has no SASL, and the client asks for {mechanism}"),
                None => continue,
            };
            let advice = "Check the port, security.protocol and sasl.mechanism.";
            self.verdict.add(LOGIN_FAILED, Case::new(format!("seed {}", seed.addr), seen, advice));
        }
    }

    fn risks(&mut self, path: &Path, properties: &Properties) {
        let subject = path.display().to_string();
        let has = |keys: &[&str]| keys.iter().any(|key| properties.has(key));
        // librdkafka then commits only the offsets that the application has stored.
        let stores_itself = properties.get("enable.auto.offset.store") == Some("false");
        for (key, risky, kind, advice) in RISKS {
            match properties.get(key) {
                _ if kind == AUTO_COMMIT && stores_itself => {}
                Some(value) if risky.contains(&value) => {
                    self.verdict.add(kind, Case::new(&subject, format!("sets {}", properties.quote(key)), advice));
                }
                None if has(&[key]) => self.verdict.skip(&[kind.code], format!("{key} comes from a config provider.")),
                _ => {}
            }
        }

        // The application may set these in code, so a default is only worth a mention.
        let mut unset = |kind: Kind, key: &str, default: &str, advice: &str| {
            if !has(&[key]) {
                let seen = format!("leaves {key} at its default, {default}");
                self.verdict.add(kind.at(Severity::Info), Case::new(&subject, seen, advice));
            }
        };
        if !properties.is_java() && has(&["acks"]) && !has(&["transactional.id"]) {
            unset(NOT_IDEMPOTENT, "enable.idempotence", "which is false in librdkafka", BE_IDEMPOTENT);
        }
        if has(&["group.id", "key.deserializer", "value.deserializer"]) {
            if !stores_itself {
                unset(AUTO_COMMIT, "enable.auto.commit", "true", COMMIT_LATER);
            }
            unset(RESET_LATEST, "auto.offset.reset", "latest", START_EARLY);
        } else if !stores_itself && !has(&["enable.auto.commit", "auto.offset.reset"]) {
            self.verdict.skip(&[Code::AutoCommit, Code::ResetLatest], format!("{subject} has no consumer settings."));
        }
        if !has(&["acks", "retries", "enable.idempotence", "transactional.id"]) {
            self.verdict.skip(&[Code::WeakAcks], format!("{subject} sets neither acks nor enable.idempotence."));
        }
    }
}
