//! A session as the relay sees it, for tests that run the relay without a server.

use std::time::Instant;

use kafgate::addr::{AdvertisedAddr, HostPort, NodeId};
use kafgate::config::Limits;
use kafgate::policy::Refusal;
use kafgate::relay::{Basis, Context, Event};
use kafgate::routing::{ClusterMap, Extent, OtherCluster};

#[derive(Default)]
pub struct FakeContext {
    pub limits: Limits,
    pub is_admitted: bool,
    pub learned: Vec<ClusterMap>,
    pub produce_errors: Vec<i16>,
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

impl Context for FakeContext {
    fn observe(&mut self, map: ClusterMap, _: Extent) -> Result<impl Fn(NodeId) -> AdvertisedAddr, OtherCluster> {
        self.learned.push(map);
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

    fn note(&mut self, event: Event<'_>) {
        if let Event::ProduceError { code } = event {
            self.produce_errors.push(code);
        }
    }
}
