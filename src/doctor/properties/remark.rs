//! What there is to say about a file: its faults, and the parts that the doctor cannot follow.

use std::path::Path;

use crate::config::typo_of;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// The client does not start, or never connects.
    Refused,
    NoProducer,
    NoConsumer,
    /// The file may be either client's. It was read as librdkafka's, and Java fails with it.
    NotForJava,
    /// The client ignores a line, or reads something other than its author meant.
    Misread,
    /// It works only with something that is not in the file.
    Incomplete,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub flaw: Flaw,
    pub line: Option<usize>,
    /// Continues a sentence about the line or the file. It holds no secret.
    pub seen: String,
    pub advice: String,
}

impl Remark {
    pub(super) fn new(flaw: Flaw, line: Option<usize>, seen: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { flaw, line, seen: seen.into(), advice: advice.into() }
    }

    pub fn subject(&self, file: &Path) -> String {
        let line = self.line.map(|line| format!("line {line} of ")).unwrap_or_default();
        format!("{line}{}", file.display())
    }

    pub(super) fn sentence(&self, file: &Path) -> String {
        // Without advice, it may end in a command.
        let stop = if self.advice.is_empty() { "" } else { ". " };
        format!("{} {}{stop}{}", self.subject(file), self.seen, self.advice)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The doctor accepts any certificate, and so sends no credentials.
    Trust,
    /// The doctor shows no certificate.
    ClientCertificate,
    /// The doctor only asks which mechanisms are on offer.
    Login,
    /// Limits on TLS versions and ciphers, and revocation lists.
    Handshake,
    /// Values and classes that are known only where the client runs.
    Values,
    /// The file may be another client's, which fares worse with it.
    OtherClient,
}

#[derive(Clone, Debug)]
pub struct Unchecked {
    pub part: Part,
    /// A clause, with no full stop.
    pub why: String,
}

/// Why the doctor cannot do a part of what the client does.
pub(super) enum Obstacle {
    /// With [`Flaw::Incomplete`] the part is also unchecked.
    Fault(Remark),
    /// The client may well work.
    Beyond(String),
}

impl From<Remark> for Obstacle {
    fn from(remark: Remark) -> Self {
        Self::Fault(remark)
    }
}

pub(super) fn beyond<T>(why: impl Into<String>) -> Result<T, Obstacle> {
    Err(Obstacle::Beyond(why.into()))
}

#[derive(Default)]
pub(super) struct Notes {
    pub remarks: Vec<Remark>,
    pub unchecked: Vec<Unchecked>,
}

impl Notes {
    pub fn add(&mut self, remark: Remark) {
        self.remarks.push(remark);
    }

    pub fn leave(&mut self, part: Part, why: impl Into<String>) {
        self.unchecked.push(Unchecked { part, why: why.into() });
    }

    pub fn is_unchecked(&self, part: Part) -> bool {
        self.unchecked.iter().any(|unchecked| unchecked.part == part)
    }

    /// Notes the obstacle, if there is one.
    pub fn settle<T>(&mut self, part: Part, outcome: Result<T, Obstacle>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(Obstacle::Beyond(why)) => self.leave(part, why),
            Err(Obstacle::Fault(remark)) => {
                if remark.flaw == Flaw::Incomplete {
                    self.leave(part, format!("the file {}", remark.seen));
                }
                self.add(remark);
            }
        }
        None
    }
}

/// The start of a value that should be a word or a number. The rest may be another setting that lost its line end.
pub(super) fn shown(value: &str) -> String {
    const LONGEST: usize = 100;
    let first = value.trim_start().split(|c: char| c.is_whitespace() || c == '=').next().unwrap_or_default();
    let first: String = first.chars().take(LONGEST).collect();
    match value.trim_start().len() > first.len() {
        true => format!("\"{first}\" and more text"),
        false if value.starts_with('"') => first,
        false => format!("\"{value}\""),
    }
}

/// For a value that the client refuses. `wanted` is what it takes.
pub(super) fn value_advice(value: &str, wanted: &str) -> String {
    if value.contains(" #") || value.contains("\t#") || value.contains(" //") {
        "A comment needs a line of its own.".to_owned()
    } else if value.starts_with(['"', '\'']) {
        format!("Write {wanted}, without quotes.")
    } else if value.starts_with(' ') {
        format!("Write {wanted}, with no space after the =.")
    } else {
        format!("Write {wanted}.")
    }
}

/// For a mechanism that is not among the client's `known` ones.
pub(super) fn mechanism_advice(mechanism: &str, known: &[&str]) -> String {
    let meant = typo_of(mechanism, known.iter().copied());
    value_advice(mechanism, meant.unwrap_or(&format!("one of {}", known.join(", "))))
}
