//! The running proxy: start, reload, drain, upgrade, threads and budgets.

mod certificates;
mod descriptors;
mod drain;
mod handover;
mod memory;
mod server;
mod workers;

pub use handover::{Handover, OldProcess};
pub use server::{Server, StartError};
