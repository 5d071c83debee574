//! The kafgate binary between a raw client and a scripted cluster.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod data_path;
mod held;

mod bootstrap;
mod borrowed;
mod closing;
mod drain;
mod endpoints;
mod framing;
mod limits;
mod logins;
mod logs;
mod memory;
mod pipelines;
mod reload;
mod renewal;
mod rewriting;
mod routes;
mod scripted;
mod streaming;
mod timeouts;
mod upgrade;
mod versions;
mod wrong_broker;
