//! Reaching brokers and logging in to them, without Kafka.

#[path = "../support/mod.rs"]
mod support;

mod connection;
mod dial;
mod fixtures;
mod log_in_clients;
mod login;
#[cfg(feature = "aws-msk-iam")]
mod msk;
mod oauth;
mod scram;
mod tunnels;
