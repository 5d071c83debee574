//! What the process tells all of its sessions.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};

use super::CloseOrder;
use super::quotas::Quotas;
use super::table::SessionTable;
use crate::audit::Audit;
use crate::cluster::ClusterHandle;
use crate::config::Config;
use crate::metrics::CloseReason;
use crate::policy::DescriptorBudget;
use crate::routing::Endpoint;

pub struct Shared {
    pub state: ArcSwap<State>,
    pub sessions: Arc<SessionTable>,
    pub quotas: Quotas,
    pub audit: Audit,
    pub drain: ArcSwapOption<DrainPlan>,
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
    /// Sessions that come later are served. `None` closes them too.
    pub opened_by: Option<Instant>,
    pub spread: Duration,
    /// How long a session waits for anything but writes. `None` is until `cut_at`.
    pub patience: Option<Duration>,
    pub cut_at: Instant,
}

impl DrainPlan {
    pub(super) fn order_for(&self, opened: Instant) -> Option<CloseOrder> {
        let at = self.began + self.spread.mul_f64(fastrand::f64());
        let hurry_at = self.patience.map(|patience| at + patience);
        let order = CloseOrder { at, hurry_at, cut_at: self.cut_at, ending: CloseReason::Drained.into() };
        self.opened_by.is_none_or(|last| opened <= last).then_some(order)
    }
}
