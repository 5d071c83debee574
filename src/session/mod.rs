//! One session from admission to close, and the table of all.

mod account;
mod admission;
mod budget;
mod closing;
mod connect;
mod ending;
mod entry;
mod flow;
mod host;
mod lifecycle;
mod placement;
mod pump;
mod quotas;
mod recent;
mod report;
mod shared;
mod table;
mod timing;
mod totals;
mod upstream;
mod usage;

use std::time::Instant;

use tokio::net::TcpStream;

pub use account::{Parts, within_budget};
pub use admission::Admission;
pub use budget::Budget;
pub use ending::Ending;
pub use entry::SessionStatus;
pub use lifecycle::{Arrived, Session};
pub use placement::Worker;
pub use pump::Pump;
pub use quotas::EntryCounts;
pub use report::{Refused, log_refusal};
pub use shared::{DrainPlan, Listeners, Shared, State};
pub use table::{Reached, SessionPermit, SessionTable};
pub use totals::Group;

use crate::config::Cluster;
use crate::net::Stream;
use crate::relay::{Context, Relay};

/// What a pump needs from the server, beyond what the state machine does.
pub trait Host: Context {
    fn cluster(&self) -> &Cluster;
    fn may_splice(&self) -> bool;
    /// Starts a turn. The clock is read once for all that happens in it.
    fn set_now(&mut self, now: Instant);
    /// Ends a turn, with the bytes that it wrote to the broker and to the client.
    fn record(&mut self, to_broker: usize, to_client: usize, relay: &Relay);
    /// Tells the memory budget what the session holds. After an error the session must be dropped at once.
    fn settle(&mut self, parts: &Parts<'_>) -> Result<(), Ending>;
    /// Tells the memory budget what the kernel will keep of a session that has ended.
    fn count_unsent(&self, client: &TcpStream);
    /// `Some` after a reload, a drain or the like, with the order to close, if that calls for one.
    fn news(&mut self, client: &Stream) -> Option<Option<CloseOrder>>;
}

/// Close at the first quiet point from `at`, and in any case by `cut_at`.
#[derive(Clone, Debug)]
pub struct CloseOrder {
    pub at: Instant,
    /// From then on only writes are waited for: reads are cut, and so is a client that ignores its EOF in silence.
    pub hurry_at: Option<Instant>,
    pub cut_at: Instant,
    pub ending: Ending,
}

impl CloseOrder {
    pub fn new(at: Instant, cut_at: Instant, ending: Ending) -> Self {
        Self { at, hurry_at: None, cut_at, ending }
    }

    /// A later order can only shorten the waits.
    fn shorten(&mut self, later: &Self) {
        self.hurry_at = self.hurry_at.into_iter().chain(later.hurry_at).min();
        self.cut_at = self.cut_at.min(later.cut_at);
    }
}
