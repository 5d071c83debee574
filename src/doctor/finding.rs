//! What a diagnosis is made of: codes, findings, and checks that could not be made.

use serde::Serialize;

/// In the order in which faults are worth ruling out. A fault comes before those that it causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    SharedAddress,
    WrongBroker,
    MixedClusters,
    LocalAddress,
    Unresolvable,
    Unreachable,
    AcceptedThenClosed,
    TlsMismatch,
    Certificate,
    NotKafka,
    ControllerPort,
    SaslRequired,
    ClientRefused,
    LoginFailed,
    MissingApi,
    CutConnections,
    ConnectionLimit,
    SingleSeed,
    Leaderless,

    UnknownTopic,
    OffsetsLost,
    LagNearRetention,
    ShortRetention,

    UnderReplicated,
    NoCoordinator,
    SingleReplica,
    MinIsr,
    UncleanElection,

    ConflictingSettings,
    MisreadSetting,
    MissingSetting,
    WeakAcks,
    AutoCommit,
    ResetLatest,

    UnknownGroup,
    HangingTransaction,
    StalledConsumer,
    Rebalancing,
    IdleMembers,
}

impl Code {
    pub fn step(self) -> Step {
        match self {
            code if code < Self::UnknownTopic => Step::Reach,
            code if code < Self::UnderReplicated => Step::Retention,
            code if code < Self::ConflictingSettings => Step::Replication,
            code if code < Self::UnknownGroup => Step::Client,
            _ => Step::Groups,
        }
    }
}

/// The five questions to ask when messages seem lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Step {
    #[strum(to_string = "Can the client reach every leader and coordinator?")]
    Reach,
    #[strum(to_string = "Is the data still there?")]
    Retention,
    #[strum(to_string = "Did it land on enough brokers?")]
    Replication,
    #[strum(to_string = "Does the client throw it away?")]
    Client,
    #[strum(to_string = "Does a group or a transaction hold it up?")]
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Clients fail now, or records are gone.
    Error,
    /// It works until something ordinary happens, such as a restart.
    Warning,
    Info,
}

/// One way in which a code shows. Cases of one kind are reported together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Kind {
    pub code: Code,
    pub severity: Severity,
    pub title: &'static str,
    pub cost: &'static str,
}

impl Kind {
    pub const fn error(code: Code, title: &'static str, cost: &'static str) -> Self {
        Self { code, severity: Severity::Error, title, cost }
    }

    pub const fn warning(code: Code, title: &'static str, cost: &'static str) -> Self {
        Self { code, severity: Severity::Warning, title, cost }
    }

    pub const fn info(code: Code, title: &'static str, cost: &'static str) -> Self {
        Self { code, severity: Severity::Info, title, cost }
    }

    pub const fn at(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }
}

/// One broker, topic, group or setting that has a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Case {
    pub subject: String,
    /// Continues the sentence that `subject` begins.
    pub seen: String,
    pub advice: String,
    pub command: Option<String>,
}

impl Case {
    pub fn new(subject: impl Into<String>, seen: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { subject: subject.into(), seen: seen.into(), advice: advice.into(), command: None }
    }

    pub fn with_command(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }

    pub fn sentence(&self) -> String {
        format!("{} {}", self.subject, self.seen)
    }
}

/// Like cases, of which there is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub cases: Vec<Case>,
}

/// Checks that were not made, or not made on everything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skip {
    pub codes: Vec<Code>,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// The likeliest cause first.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skip>,
}

impl Verdict {
    pub fn add(&mut self, kind: Kind, case: Case) {
        if let Some(like) = self.findings.iter_mut().find(|finding| finding.kind == kind) {
            return like.cases.push(case);
        }
        let rank = |kind: &Kind| (kind.severity, kind.code);
        let place = self.findings.partition_point(|finding| rank(&finding.kind) <= rank(&kind));
        self.findings.insert(place, Finding { kind, cases: vec![case] });
    }

    pub fn skip(&mut self, codes: &[Code], reason: impl Into<String>) {
        let skip = Skip { codes: codes.to_vec(), reason: reason.into() };
        if !self.skipped.contains(&skip) {
            self.skipped.push(skip);
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.kind.severity == severity).count()
    }

    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.kind.code == code)
    }

    pub fn is_skipped(&self, code: Code) -> bool {
        self.skipped.iter().any(|skip| skip.codes.contains(&code))
    }

    /// Checks that were made in full and found nothing.
    pub fn passed(&self) -> Vec<Code> {
        let all = <Code as strum::VariantArray>::VARIANTS.iter().copied();
        all.filter(|&code| !self.has(code) && !self.is_skipped(code)).collect()
    }
}
