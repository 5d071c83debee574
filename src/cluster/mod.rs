//! Drives one cluster's [`Router`](crate::routing::Router): runs its probes, and publishes its snapshots.

mod announce;
mod driver;
mod entries;
mod handle;
mod loops;
mod probe;
mod series;
mod settings;
mod tokens;

pub use announce::announce;
pub use driver::{start, survey};
pub use handle::ClusterHandle;
pub use probe::dial_failure;
pub use settings::Settings;
pub use tokens::Tokens;
