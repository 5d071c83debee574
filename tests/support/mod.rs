//! The driver of the tests that need no Kafka: a scripted cluster, a raw client and a kafgate process. Those block, and
//! every wait ends in a panic after [`PATIENCE`].
//!
//! `frame`, `answers`, `sasl`, `scram`, `settings` and `certificate` do no I/O, so the benchmark's asynchronous brokers
//! and clients are built on them too. The demo includes `settings` alone, and the fuzz targets `frame` and `samples`.
//! `context.rs` is included by the tests that run the relay without a server.

// Each target uses its own part of this module.
#![allow(dead_code, unused_imports)]

mod address;
pub mod answers;
mod broker;
pub mod certificate;
mod client;
mod cluster;
mod frame;
pub mod http;
mod link;
mod process;
mod program;
mod resources;
pub mod samples;
pub mod sasl;
pub mod scram;
mod settings;
mod setup;
mod sockets;
mod transport;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use address::{own_ip, own_ports};
pub use answers::{ECHO, Map};
pub use broker::Broker;
pub use client::{Client, Ending};
pub use cluster::Cluster;
pub use frame::{
    Reply, Request, decode_response, produce, raw_request, request_frame, response_frame, sized, text,
    try_decode_response,
};
pub use link::{Connection, Link};
pub use process::{Kafgate, Line};
pub use program::{Outcome, PROGRAM};
pub use resources::{Resources, raise_descriptor_limit};
pub use rustix::process::Signal;
pub use samples::Node;
pub use sasl::{Sasl, Step};
pub use settings::Settings;
pub use setup::Setup;
pub use sockets::{await_back_pressure, await_being_read, tcp_state};

/// An upper bound for a loaded machine. No passing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Ends a load on other threads, also when the test fails.
pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

/// Waits until `holds` does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Waits until `find` has something, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting: {what}");
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}
