//! Endpoints and the broker table. Nothing here does I/O or reads a clock.

pub mod endpoints;
mod learning;
mod map;
mod moves;
mod table;
#[cfg(test)]
mod tests;
mod vetting;

pub use endpoints::Door;
pub use learning::Trust;
pub use map::{ClusterMap, Extent, OtherCluster, View};
pub use moves::{Layout, Theft, thefts};
pub use table::{Bar, Broker, Route, Table};
pub use vetting::Findings;
