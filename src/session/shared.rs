//! What the process tells all of its sessions.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::table::SessionTable;
use crate::cluster::ClusterHandle;
use crate::config::Config;
use crate::policy::DescriptorBudget;
use crate::routing::Endpoint;

pub struct Shared {
    pub state: ArcSwap<State>,
    pub sessions: Arc<SessionTable>,
    pub drain: OnceLock<DrainPlan>,
    pub cut_at_deadline: AtomicUsize,
}

/// What a reload replaces, all at once.
pub struct State {
    pub config: Config,
    pub clusters: Vec<Arc<ClusterHandle>>,
    pub listeners: Listeners,
    pub descriptors: DescriptorBudget,
}

/// Where each bound address leads. Only clusters that route by TLS name share one.
pub type Listeners = HashMap<SocketAddr, Vec<(Arc<ClusterHandle>, Endpoint)>>;

#[derive(Clone, Copy)]
pub struct DrainPlan {
    pub began: Instant,
    pub spread: Duration,
    pub cut_at: Instant,
}
