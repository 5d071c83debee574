//! Who gets in. Nothing here does I/O.

mod allowance;
mod client;
mod index;
mod limits;
mod rules;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

pub use allowance::Allowance;
pub use client::{Client, Refusal, SaslLogin, Selector};
pub use limits::{DescriptorBudget, Excess, MOST_ADMIN_CONNECTIONS, Occupancy, Origin, SessionLimit};
pub use rules::Rules;

use crate::config::Cluster;

pub fn allows(cluster: &Cluster, client: IpAddr) -> bool {
    cluster.allow.is_empty() || cluster.allow.iter().any(|network| network.contains(&client))
}

/// Whether `peer` must send a PROXY header, and is believed.
pub fn is_balancer(cluster: &Cluster, peer: IpAddr) -> bool {
    cluster.proxy_protocol_from.iter().any(|network| network.contains(&peer))
}
