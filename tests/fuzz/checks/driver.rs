//! Drives the state machine as a session does, in memory.

use std::time::Instant;

use kafgate::addr::{AdvertisedAddr, HostPort, NodeId};
use kafgate::config::Limits;
use kafgate::policy::Refusal;
use kafgate::relay::{Basis, Context, Event, Fault, Step};
use kafgate::routing::{ClusterMap, Extent, OtherCluster};

/// In every real host, and nowhere else.
pub const SECRET: &str = "real.internal";

#[derive(Default)]
pub struct FakeContext {
    pub limits: Limits,
    pub is_admitted: bool,
    only_user: Option<&'static str>,
    claimed: Option<String>,
}

impl FakeContext {
    pub fn with_limits(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn admitting_only(user: &'static str) -> Self {
        Self { only_user: Some(user), ..Self::default() }
    }

    fn judge(&self, user: Option<&str>) -> Result<(), Refusal> {
        if self.only_user.is_none() || self.only_user == user { Ok(()) } else { Err(Refusal::Unlisted) }
    }
}

pub fn endpoint(node: i32) -> HostPort {
    // Hosts of many lengths, so that a rewritten response both shrinks and grows.
    HostPort::new(&format!("gate{}", "x".repeat(node.rem_euclid(7) as usize * 30)), 30000 + node.rem_euclid(100) as u16)
}

pub fn assert_no_secret_in(bytes: &[u8]) {
    assert!(!String::from_utf8_lossy(bytes).contains(SECRET), "a real host reached the client");
}

impl Context for FakeContext {
    fn observe(&mut self, _: ClusterMap, _: Extent) -> Result<impl Fn(NodeId) -> AdvertisedAddr, OtherCluster> {
        Ok(|node: NodeId| AdvertisedAddr(endpoint(node.0)))
    }

    fn id_for_probe(&self) -> Option<u32> {
        None
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn denies(&self, _: i16) -> bool {
        false
    }

    fn apis_not_offered(&self) -> Vec<i16> {
        Vec::new()
    }

    fn oauth_user_claim(&self) -> &str {
        "sub"
    }

    fn claim(&mut self, user: Option<String>) -> Result<(), Refusal> {
        self.claimed = user;
        self.judge(self.claimed.as_deref())
    }

    fn admit(&mut self, basis: Basis) -> Result<(), Refusal> {
        self.judge(self.claimed.as_deref().filter(|_| basis == Basis::Login))?;
        self.is_admitted = true;
        Ok(())
    }

    fn may_hold(&mut self, _: usize) -> bool {
        true
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn note(&mut self, _: Event<'_>) {}
}

/// One direction of a session.
#[derive(Default)]
pub struct Flow {
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    /// After a fault or a withheld login, nothing more moves.
    pub ended: bool,
    judged: usize,
    arrived: usize,
}

impl Flow {
    /// Shows `judge` the input, `chunk` more bytes at a time, until it holds or needs what has not been sent.
    /// It may never ask to see more than `most_held`.
    pub fn run(&mut self, chunk: usize, most_held: usize, mut judge: impl FnMut(&[u8]) -> Result<Step, Fault>) {
        let mut wanted = 1;
        while !self.ended && self.judged + wanted <= self.input.len() {
            if self.arrived < self.judged + wanted {
                self.arrived = self.input.len().min((self.judged + wanted).next_multiple_of(chunk));
            }
            let shown = &self.input[self.judged..self.arrived];
            wanted = 1;
            match judge(shown) {
                Ok(Step::Pass(count)) => {
                    assert!(count > 0, "no progress");
                    self.output.extend(self.input[self.judged..].iter().take(count));
                    self.judged += count;
                }
                Ok(Step::Drop(count)) => self.judged += count,
                Ok(Step::Replace(count, with)) => {
                    assert!((1..=shown.len()).contains(&count), "bytes were replaced unseen");
                    self.output.extend(with);
                    self.judged += count;
                }
                Ok(Step::Need(count)) => {
                    assert!(count > shown.len() && count <= most_held, "{count} are needed, {} shown", shown.len());
                    wanted = count;
                }
                Ok(Step::Hold) => return,
                Ok(Step::LoggedIn(_)) | Err(_) => self.ended = true,
            }
        }
    }
}

/// The whole frames at the start of `stream`, each with its length.
pub fn frames(mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = 4 + usize::try_from(i32::from_be_bytes(*stream.first_chunk()?)).ok()?;
        stream.split_off(..size)
    })
}
