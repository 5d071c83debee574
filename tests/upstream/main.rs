//! Reaching brokers and logging in to them, without Kafka.

#[path = "../support/mod.rs"]
mod support;

mod act_as;
mod check_entries;
mod connection;
mod dial;
mod entries;
mod fixtures;
mod log_in_clients;
mod login;
#[cfg(feature = "aws-msk-iam")]
mod msk;
mod oauth;
mod scram;
mod token_brokers;
mod tunnels;
