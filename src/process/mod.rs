//! The running proxy: start, reload, drain, upgrade, threads and budgets.

mod certificates;
mod descriptors;
mod drain;
mod files;
mod handover;
mod memory;
mod server;
pub mod supervisor;
mod workers;

pub use files::read_files;
pub use server::{Server, StartError};
