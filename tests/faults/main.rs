//! The kafgate binary between a raw client and a scripted cluster.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, unused_imports)]
#[path = "../admin/http.rs"]
mod http;

#[macro_use]
mod data_path;
mod held;

mod bootstrap;
mod borrowed;
mod closing;
mod cluster_id;
mod descriptors;
mod drain;
mod endpoints;
mod framing;
mod leaderless;
mod limits;
mod logins;
mod logs;
mod loops;
mod memory;
mod pins;
mod pipelines;
mod polls;
mod reload;
mod reload_command;
mod renewal;
mod restart;
mod rewriting;
mod routes;
mod scripted;
mod stalled_files;
mod streaming;
mod supervisor;
mod threads;
mod timeouts;
mod upgrade;
mod versions;
mod wide_fetches;
mod wrong_broker;
