//! The listener that each broker needs when kafgate cannot rewrite its addresses.

use super::section;
use crate::config::{ClientTls, Cluster, Pin};
use crate::routing::endpoints;

const LISTENER: &str = "INGRESS";

pub fn broker_settings(cluster: &Cluster) -> Vec<String> {
    let of_pin = |pin: &Pin| {
        let (upstream, endpoint) = (pin.upstream.as_ref()?, endpoints::advertised(cluster, pin.id)?);
        let heading = format!(
            "On broker {}, add to what these settings hold now (...). Its certificate must cover {} and {}.",
            pin.id, endpoint.host, cluster.bootstrap_endpoint.host
        );
        let lines = [
            format!("listeners=...,{LISTENER}://:{}", upstream.port),
            format!("advertised.listeners=...,{LISTENER}://{endpoint}"),
            format!("listener.security.protocol.map=...,{LISTENER}:SSL"),
        ];
        Some(section(&heading, lines))
    };
    cluster.pins.iter().filter(|_| cluster.tls == ClientTls::Passthrough).filter_map(of_pin).collect()
}
