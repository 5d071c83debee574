//! The admin listener and `kafgate status`, on a scripted cluster.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod bounds;
mod command;
mod health;
mod hostile;
mod http;
mod metrics;
mod status;
