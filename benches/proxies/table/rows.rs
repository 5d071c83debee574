//! The loads of the table, and kafgate's goal on each.

use crate::measure::{Cost, SMALL_PRODUCE};
use crate::traffic::{Api, KIB, Load, MIB};

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub load: Load,
    pub cost: Cost,
    /// The least ratio of a peer's cost to kafgate's, in the order of `Peer::ALL`. The baseline has none.
    pub goals: [Option<f64>; 3],
    /// The most that kafgate's own cost may be.
    pub ceiling: Option<f64>,
}

const FETCH: Load = Load::new(Api::Fetch, MIB);
const PRODUCE: Load = Load::new(Api::Produce, MIB);
const MEDIUM: Load = Load::new(Api::Produce, 16 * KIB).sessions(8).depth(5);
const SMALL: Load = SMALL_PRODUCE.sessions(32);
const IDLE: Load = SMALL_PRODUCE.sessions(3000);

pub const ROWS: [Row; 13] = [
    Row::new("fetch", "Fetch, 1 MiB", FETCH, Cost::CpuPerGb).goals(1.0, 2.0, 2.5),
    Row::new("produce", "Produce, 1 MiB", PRODUCE, Cost::CpuPerGb).goals(1.0, 2.0, 2.5),
    Row {
        goals: [None, Some(1.3), Some(2.0)],
        ..Row::new(
            "partitions",
            "Fetch, 100 partitions of 8 KiB",
            Load::new(Api::Fetch, 800 * KIB).partitions(100),
            Cost::CpuPerGb,
        )
    },
    Row::new("medium", "Produce, 16 KiB", MEDIUM, Cost::CpuPerRequest).goals(1.0, 3.0, 1.3),
    Row::new("small", "Produce, 300 B", SMALL, Cost::CpuPerRequest).goals(0.95, 4.0, 1.8),
    Row::new("round-trip", "Round trip, one session", SMALL_PRODUCE, Cost::RoundTrip).goals(0.95, 1.5, 1.25),
    Row::new("idle", "Idle sessions", IDLE, Cost::IdleMemory).goals(1.0, 10.0, 15.0).ceiling(4.0),
    Row::new("tls-fetch", "TLS, fetch, 1 MiB", FETCH.tls(), Cost::CpuPerGb).goals(2.0, 2.0, 2.0),
    Row::new("tls-produce", "TLS, produce, 1 MiB", PRODUCE.tls(), Cost::CpuPerGb).goals(1.3, 1.3, 1.3),
    Row::new("tls-small", "TLS, produce, 300 B", SMALL.tls(), Cost::CpuPerRequest).goals(1.2, 2.5, 1.7),
    Row::new("tls-idle", "TLS, idle sessions", IDLE.tls(), Cost::IdleMemory).goals(2.0, 4.0, 8.0),
    Row::new("beside-bulk", "A small session beside bulk fetches", FETCH, Cost::TailBesideLoad),
    Row::new(
        "huge-fetch",
        "One fetch of 150 MiB",
        Load::new(Api::Fetch, 150 * MIB).partitions(150).sessions(1),
        Cost::PeakMemory,
    )
    .ceiling(16.0),
];

impl Row {
    const fn new(name: &'static str, title: &'static str, load: Load, cost: Cost) -> Self {
        Self { name, title, load, cost, goals: [None; 3], ceiling: None }
    }

    pub fn custom(load: Load) -> Self {
        Self::new("custom", "Custom", load, if load.size < 64 * KIB { Cost::CpuPerRequest } else { Cost::CpuPerGb })
    }

    const fn goals(self, haproxy: f64, kafka_proxy: f64, kroxylicious: f64) -> Self {
        Self { goals: [Some(haproxy), Some(kafka_proxy), Some(kroxylicious)], ..self }
    }

    const fn ceiling(self, ceiling: f64) -> Self {
        Self { ceiling: Some(ceiling), ..self }
    }
}
