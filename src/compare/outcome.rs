//! What became of the records in each arrangement.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::addr::NodeId;
use crate::config::{Mode, VipLanding};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub brokers: usize,
    /// In each arrangement.
    pub clients: usize,
    /// Empty on a cluster of one broker.
    pub modes: Vec<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Arrangement {
    PerBroker,
    SharedVip,
    FloatingVip,
}

impl Arrangement {
    pub(super) fn mode(self) -> Mode {
        match self {
            Self::PerBroker => Mode::PerBroker,
            Self::SharedVip => Mode::SharedVip(VipLanding::RoundRobin),
            Self::FloatingVip => Mode::SharedVip(VipLanding::Floating),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub name: Arrangement,
    #[serde(flatten)]
    pub total: Records,
    pub read_back: i64,
    pub acks_all: Records,
    pub acks_0: Records,
    /// How often each came back from a broker. A connection that a broker closed counts as `DISCONNECTED`.
    pub errors: BTreeMap<String, u64>,
    pub landings: Vec<Landing>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Records {
    pub sent: i64,
    /// Reported to the application as delivered. With acks=0 that takes only a write to the socket.
    pub acknowledged: i64,
    /// According to the leaders, asked directly.
    pub stored: i64,
}

impl std::ops::Add for Records {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sent: self.sent + other.sent,
            acknowledged: self.acknowledged + other.acknowledged,
            stored: self.stored + other.stored,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Landing {
    pub meant: NodeId,
    /// `None` is a broker that leads no partition of the topic.
    pub reached: Option<NodeId>,
    pub connections: u64,
}
