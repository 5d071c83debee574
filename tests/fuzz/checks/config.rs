//! Any text is either a config that can be served, or gets a report that is safe to print.

use std::time::{Duration, Instant};

use kafgate::addr::{HostPort, NodeId};
use kafgate::config::{BrokerPorts, Cluster, Config};

/// Returns whether the config was accepted.
pub fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let config = match Config::from_toml(&text) {
        Ok(config) => config,
        Err(faults) => {
            let report = faults.to_string();
            assert!(!report.trim().is_empty());
            assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report:?}");
            return false;
        }
    };
    assert!(!config.clusters.is_empty());
    let (limits, drain) = (config.limits, config.drain);
    check_durations(&[
        limits.first_request_timeout,
        limits.handshake_timeout,
        drain.delay,
        drain.spread,
        drain.deadline,
    ]);
    config.clusters.iter().for_each(check_cluster);
    // A line end within a string is part of its value.
    if !text.contains(['\r', '\u{feff}']) && !text.contains("'''") && !text.contains("\"\"\"") {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Config::from_toml(&from_windows).ok(), Some(config));
    }
    true
}

fn check_cluster(cluster: &Cluster) {
    assert!(!cluster.bootstrap.is_empty());
    // A timer that is set again at zero would spin.
    let periods = [
        cluster.dead_peer_timeout,
        cluster.close_timeout,
        cluster.discovery_interval,
        cluster.upstream.connect_timeout,
    ];
    assert!(!periods.contains(&Duration::ZERO) && cluster.idle_timeout != Some(Duration::ZERO));
    check_durations(&periods);
    check_durations(cluster.idle_timeout.as_slice());
    if let BrokerPorts::Range { bound, advertised } = cluster.broker_ports {
        assert!(bound.first > 0 && advertised.first > 0 && bound.size() == advertised.size());
    }
    let by_rule = [0, i32::MAX].map(|id| HostPort::new(&cluster.advertise.host_of(NodeId(id)), 1));
    let pinned = cluster.pins.iter().filter_map(|pin| pin.advertise.as_deref());
    for advertised in pinned.chain(&by_rule).chain([&cluster.bootstrap_endpoint.0]) {
        assert!((1..=300).contains(&advertised.host.len()), "{advertised}");
        assert!(!advertised.ip().is_some_and(|ip| ip.to_canonical().is_unspecified()), "{advertised}");
    }
}

/// Adding a duration to the clock panics on overflow.
fn check_durations(durations: &[Duration]) {
    assert!(durations.iter().all(|duration| Instant::now().checked_add(duration.saturating_mul(10)).is_some()));
}
