//! Reaching brokers and logging in to them, without Kafka.

#[path = "../support/mod.rs"]
mod support;

mod connection;
mod dial;
mod fixtures;
mod lending;
mod login;
mod oauth;
mod scram;
mod tunnels;
