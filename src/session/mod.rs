//! One session from admission to close, and the table of all.

mod account;
mod budget;
mod close_log;
mod closing;
mod connect;
mod ending;
mod flow;
mod host;
mod lifecycle;
mod pump;
mod shared;
mod table;
mod timing;
mod usage;

use std::time::Instant;

pub use account::{Parts, within_budget};
pub use budget::Budget;
pub use close_log::log_refusal;
pub use ending::Ending;
pub use lifecycle::{Admitted, Session};
pub use pump::{Pause, Pump};
pub use shared::{DrainPlan, Listeners, SessionLimit, Shared, State};
pub use table::{Reached, SessionPermit, SessionStatus, SessionTable};

use crate::config::Cluster;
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
    /// `Some` when the server's wishes for this session may have changed, with its order to close, if any.
    fn news(&mut self) -> Option<Option<CloseOrder>>;
}

/// Close at the first quiet point from `at`, and in any case by `cut_at`.
#[derive(Clone, Debug)]
pub struct CloseOrder {
    pub at: Instant,
    pub cut_at: Instant,
    pub ending: Ending,
}
