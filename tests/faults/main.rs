//! The kafgate binary between a raw client and a scripted cluster.

#[path = "../support/mod.rs"]
mod support;

mod scripted;
