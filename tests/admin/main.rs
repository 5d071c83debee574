//! The admin listener and `kafgate status`, on a scripted cluster.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod audit;
mod audit_file;
mod bounds;
mod command;
mod disconnect;
mod health;
mod hostile;
mod http;
mod identity;
mod metrics;
mod search;
mod status;
mod teams;
