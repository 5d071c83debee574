//! kafgate: a Kafka proxy that gives each broker its own endpoint behind one ingress address.
//!
//! A module imports only from the groups below its own. `docs/architecture.md` has the map.

// For the files that unit tests share with those in `tests`.
#[cfg(test)]
extern crate self as kafgate;

pub mod cli;

pub mod admin;
pub mod compare;
pub mod doctor;

pub mod process;

pub mod entrance;

pub mod session;

pub mod cluster;

pub mod client;

pub mod relay;

pub mod audit;
pub mod net;
pub mod policy;
pub mod routing;

pub mod config;
pub mod metrics;
pub mod wire;

pub mod addr;
pub mod certified;
mod shell;
