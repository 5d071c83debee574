//! The loads of the table, and kafgate's goal on each.

use crate::measure::{Cost, SMALL_PRODUCE};
use crate::traffic::{Api, KIB, Load, MIB};

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub load: Load,
    pub cost: Cost,
    /// The least ratio of a peer's cost to kafgate's, in the order of `Peer::PRODUCTS`. The others have none.
    pub goals: [Option<f64>; 3],
    /// The most that kafgate's own cost may be.
    pub ceiling: Option<f64>,
}

const FETCH: Load = Load::new(Api::Fetch, MIB);
const PRODUCE: Load = Load::new(Api::Produce, MIB);
const MEDIUM: Load = Load::new(Api::Produce, 16 * KIB).sessions(8).depth(5);
const SMALL: Load = SMALL_PRODUCE.sessions(32);
const IDLE: Load = SMALL_PRODUCE.sessions(3000);
const WIDE: Load = Load::new(Api::Fetch, 800 * KIB).partitions(100);
const NEW_SESSIONS: Load = SMALL_PRODUCE.sessions(16).reconnect();
const STORM: Load = NEW_SESSIONS.sessions(64).tls_both().mutual().scram();

pub const ROWS: [Row; 27] = [
    Row::new("fetch", "Fetch, 1 MiB", FETCH, Cost::CpuPerGb).goals(1.2, 2.0, 2.5),
    Row::new("produce", "Produce, 1 MiB", PRODUCE, Cost::CpuPerGb).goals(1.2, 2.0, 2.5),
    Row::new("partitions", "Fetch, 100 partitions of 8 KiB", WIDE, Cost::CpuPerGb).goals(1.0, 1.5, 2.5),
    Row::middle("fetch-60k", "Fetch, 60 KB", Load::new(Api::Fetch, 60_000)),
    Row::middle("fetch-130k", "Fetch, 130 KB", Load::new(Api::Fetch, 130_000)),
    Row::middle("produce-70k", "Produce, 70 KB", Load::new(Api::Produce, 70_000)),
    Row::middle("produce-100k", "Produce, 100 KB", Load::new(Api::Produce, 100_000)),
    Row::new("medium", "Produce, 16 KiB", MEDIUM, Cost::CpuPerRequest).goals(1.0, 3.0, 1.3),
    Row::new("small", "Produce, 300 B", SMALL, Cost::CpuPerRequest).goals(0.95, 4.0, 1.8),
    Row::new("round-trip", "Round trip, one session", SMALL_PRODUCE, Cost::RoundTrip).goals(0.95, 1.5, 1.25),
    Row::new("idle", "Idle sessions", IDLE, Cost::IdleMemory).goals(1.0, 10.0, 15.0).ceiling(4.0),
    Row::new("tls-fetch", "TLS, fetch, 1 MiB", FETCH.tls(), Cost::CpuPerGb).goals(2.0, 2.0, 2.0),
    Row::new("tls-produce", "TLS, produce, 1 MiB", PRODUCE.tls(), Cost::CpuPerGb).goals(1.3, 1.3, 1.3),
    Row::new("tls-small", "TLS, produce, 300 B", SMALL.tls(), Cost::CpuPerRequest).goals(1.2, 2.5, 1.7),
    Row::new("tls-idle", "TLS, idle sessions", IDLE.tls(), Cost::IdleMemory).goals(2.0, 4.0, 8.0),
    Row::new("both-fetch", "TLS on both legs, fetch, 1 MiB", FETCH.tls_both(), Cost::CpuPerGb).against_each(2.0),
    Row::new("both-produce", "TLS on both legs, produce, 1 MiB", PRODUCE.tls_both(), Cost::CpuPerGb).against_each(2.0),
    Row::new("both-medium", "TLS on both legs, produce, 16 KiB", MEDIUM.tls_both(), Cost::CpuPerRequest)
        .against_haproxy(),
    Row::new("both-idle", "TLS on both legs, idle sessions", IDLE.tls_both(), Cost::IdleMemory).against_haproxy(),
    Row::new("records-fetch", "TLS record by record, fetch", FETCH.tls_both().records(), Cost::CpuPerGb)
        .against_each(1.5),
    Row::new("records-produce", "TLS record by record, produce", PRODUCE.records(), Cost::CpuPerGb).against_each(1.5),
    Row::new("tls-sessions", "New TLS sessions", NEW_SESSIONS.tls(), Cost::CpuPerSession).against_each(1.5),
    Row::new("storm", "Reconnects, mutual TLS and SCRAM", STORM, Cost::CpuPerSession).against_each(1.5),
    Row::new("veth-fetch", "MTU 1500, fetch, 1 MiB", FETCH.veth(), Cost::CpuPerGb).against_haproxy(),
    Row::new("veth-both-fetch", "MTU 1500, TLS on both legs, fetch", FETCH.tls_both().veth(), Cost::CpuPerGb)
        .against_each(2.0),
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
        let cost = match load {
            Load { reconnects: true, .. } => Cost::CpuPerSession,
            Load { size, .. } if size < 32 * KIB => Cost::CpuPerRequest,
            _ => Cost::CpuPerGb,
        };
        Self::new("custom", "Custom", load, cost)
    }

    const fn middle(name: &'static str, title: &'static str, load: Load) -> Self {
        Self { goals: [Some(1.0), Some(2.0), None], ..Self::new(name, title, load, Cost::CpuPerGb) }
    }

    const fn against_each(self, goal: f64) -> Self {
        self.goals(goal, goal, goal)
    }

    /// No dearer than HAProxy.
    const fn against_haproxy(self) -> Self {
        Self { goals: [Some(1.0), None, None], ..self }
    }

    const fn goals(self, haproxy: f64, kafka_proxy: f64, kroxylicious: f64) -> Self {
        Self { goals: [Some(haproxy), Some(kafka_proxy), Some(kroxylicious)], ..self }
    }

    const fn ceiling(self, ceiling: f64) -> Self {
        Self { ceiling: Some(ceiling), ..self }
    }
}
