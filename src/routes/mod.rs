//! Endpoints and the broker table.

mod map;

pub use map::ClusterMap;
