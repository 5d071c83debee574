//! TLS on both legs, SASL pass-through and who gets in, against scripted brokers.
//!
//! The tests of file formats call `openssl`, `java`, `keytool` and `iconv`, and one of health checks runs `haproxy`.

#![allow(deprecated, reason = "the tests of record limits change ring's cipher suites")]

#[path = "../support/mod.rs"]
mod support;

mod certificate_kinds;
#[allow(dead_code)]
#[path = "../support/context.rs"]
mod context;
mod folder;
mod pki;
mod refusal;

mod access;
mod balancer;
mod broker_leg;
mod client_leg;
mod drain;
mod entries;
mod fixes;
mod formats;
mod names;
mod passthrough;
mod record_limit;
mod records;
mod reload;
mod revocation;
mod sasl;
mod secrets;
mod settings;
mod sni;
mod stores;
mod subjects;
mod verdicts;
