//! TLS on both legs, SASL pass-through and who gets in, against scripted brokers.
//!
//! The tests of file formats call `openssl`, `keytool` and `iconv`, and one of health checks runs `haproxy`.

#![allow(deprecated, reason = "the peers use ring, as kafgate does for records")]

#[path = "../support/mod.rs"]
mod support;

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
mod sasl;
mod secrets;
mod settings;
mod sni;
