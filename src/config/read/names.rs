//! Advertised endpoints that would stand for two things.

use std::collections::HashMap;
use std::net::SocketAddr;

use super::cluster::Draft;
use super::table::Table;
use crate::addr::{HostPort, NodeId};
use crate::config::keys::Key;
use crate::config::keys::cluster::{self as key, broker};
use crate::config::{BrokerPorts, Cluster, Mode, Pin};

/// One endpoint that the config spells out: a cluster's bootstrap endpoint, or a pin's.
struct Named<'a> {
    endpoint: HostPort,
    cluster: &'a Cluster,
    pin: Option<&'a Pin>,
    table: &'a Table<'a>,
    key: &'static Key,
}

/// What tells one endpoint from another: for the client, and for kafgate.
#[derive(PartialEq, Eq, Hash)]
enum Signal {
    Dialled(String, u16),
    /// On a port that routes by SNI, only the name arrives.
    Sni(String, SocketAddr),
    /// On any other port, only the port does.
    Port(SocketAddr),
}

const FIX: &str = "give each its own name or port; a client cannot tell two things at one endpoint apart";

pub fn check<'a>(drafts: &[&'a Draft<'a>]) {
    let named: Vec<Named> = drafts.iter().flat_map(|draft| named_by(draft)).collect();
    let mut taken: HashMap<Signal, &Named> = HashMap::new();
    for one in named.iter().filter(|one| one.endpoint.port != 0) {
        let earlier: Vec<&Named> = one.signals().filter_map(|signal| taken.insert(signal, one)).collect();
        let rival = earlier.iter().find(|other| !other.is_bound_with(one)).map(|other| other.owner());
        let rival = rival.or_else(|| drafts.iter().find_map(|draft| unpinned_rival(&draft.cluster, one)));
        if let Some(rival) = rival {
            one.table.fault(
                one.key,
                format!("{} at {} would share its endpoint with {rival}", one.owner(), one.endpoint),
                FIX,
            );
        }
    }
    for (index, Draft { cluster, table, .. }) in drafts.iter().enumerate() {
        if let Some(other) = drafts[..index].iter().find(|other| share_endpoints(&other.cluster, cluster)) {
            let problem = format!(
                "clusters {} and {} advertise the same endpoints for their brokers",
                other.cluster.name, cluster.name
            );
            table.fault(key::advertise, problem, FIX);
        }
    }
}

fn named_by<'a>(draft: &'a Draft<'a>) -> Vec<Named<'a>> {
    let Draft { cluster, table, .. } = draft;
    let key = if table.has(key::advertise_bootstrap) { key::advertise_bootstrap } else { key::advertise };
    let mut named = vec![Named { endpoint: cluster.bootstrap_endpoint.0.clone(), cluster, pin: None, table, key }];
    for (pin, table) in cluster.pins.iter().zip(&draft.pin_tables).filter(|_| cluster.mode == Mode::PerBroker) {
        let key = [broker::advertise, broker::listen].into_iter().find(|key| table.has(key)).unwrap_or(broker::id);
        let endpoint = pin.advertise.clone().map(|endpoint| endpoint.0).or_else(|| unpinned_endpoint(cluster, pin.id));
        named.extend(endpoint.map(|endpoint| Named { endpoint, cluster, pin: Some(pin), table, key }));
    }
    named
}

fn unpinned_endpoint(cluster: &Cluster, id: NodeId) -> Option<HostPort> {
    let has_endpoint = cluster.broker_ports != BrokerPorts::None;
    has_endpoint.then(|| HostPort::new(&cluster.advertise.host_of(id), cluster.advertised_port(id)))
}

/// The broker without a pin that `cluster` would advertise at the endpoint of `one`.
fn unpinned_rival(cluster: &Cluster, one: &Named) -> Option<String> {
    let host = one.endpoint.host.trim_end_matches('.');
    if let Some(id) = cluster.advertise.node_of(host) {
        let is_on_sni_port = cluster.broker_ports == BrokerPorts::Sni && one.sni_port() == Some(cluster.listen.0);
        let is_same = is_on_sni_port || unpinned_endpoint(cluster, id)?.port == one.endpoint.port;
        return (is_same && cluster.pin(id).is_none()).then(|| format!("broker {id} of cluster {}", cluster.name));
    }
    let BrokerPorts::Range { bound, advertised } = cluster.broker_ports else { return None };
    if cluster.advertise.0.trim_end_matches('.') != host || !advertised.ports().contains(&one.endpoint.port) {
        return None;
    }
    // The range's port is either this broker's own, or its overlap with a listener has been reported.
    let ips = [one.bound().ip(), cluster.listen.ip()];
    let is_same_socket = one.bound().port() == bound.first + (one.endpoint.port - advertised.first)
        && (ips[0] == ips[1] || ips.iter().any(|ip| ip.is_unspecified()));
    (!is_same_socket).then(|| format!("a broker in the range {advertised} of cluster {}", cluster.name))
}

fn share_endpoints(first: &Cluster, second: &Cluster) -> bool {
    first.advertise == second.advertise
        && match (first.broker_ports, second.broker_ports) {
            (BrokerPorts::Sni, BrokerPorts::Sni) => {
                // Equal bootstrap endpoints have been reported, and have the same cause.
                first.bootstrap_endpoint.host != second.bootstrap_endpoint.host
                    && (first.listen == second.listen
                        || first.bootstrap_endpoint.port == second.bootstrap_endpoint.port)
            }
            (
                BrokerPorts::Range { advertised: a, bound: bound_a },
                BrokerPorts::Range { advertised: b, bound: bound_b },
            ) => {
                let is_overlap_reported = first.listen.ip() == second.listen.ip() && (a, b) == (bound_a, bound_b);
                a.first <= b.last && b.first <= a.last && !is_overlap_reported
            }
            _ => false,
        }
}

impl Named<'_> {
    fn owner(&self) -> String {
        match self.pin {
            Some(pin) => format!("broker {} of cluster {}", pin.id, self.cluster.name),
            None => format!("the bootstrap of cluster {}", self.cluster.name),
        }
    }

    /// The socket at which its clients arrive.
    fn bound(&self) -> SocketAddr {
        match (self.pin, self.cluster.broker_ports) {
            (Some(Pin { listen: Some(listen), .. }), _) => listen.0,
            (Some(pin), BrokerPorts::Range { bound, .. }) => {
                SocketAddr::new(self.cluster.listen.ip(), bound.port_of(pin.id))
            }
            _ => self.cluster.listen.0,
        }
    }

    fn has_own_listener(&self) -> bool {
        self.pin.map_or(self.cluster.broker_ports != BrokerPorts::Sni, |pin| pin.listen.is_some())
    }

    /// Two listeners on one socket are reported as that, and once is enough.
    fn is_bound_with(&self, other: &Self) -> bool {
        let is_in_own_range = |one: &Self| one.pin.is_some() && !one.has_own_listener() && one.sni_port().is_none();
        self.bound() == other.bound()
            && (self.has_own_listener() || other.has_own_listener())
            && !is_in_own_range(self)
            && !is_in_own_range(other)
    }

    fn sni_port(&self) -> Option<SocketAddr> {
        (self.cluster.broker_ports == BrokerPorts::Sni && !self.has_own_listener()).then_some(self.cluster.listen.0)
    }

    fn signals(&self) -> impl Iterator<Item = Signal> {
        let host = self.endpoint.host.trim_end_matches('.').to_owned();
        let arriving = self.sni_port().map_or(Signal::Port(self.bound()), |port| Signal::Sni(host.clone(), port));
        [Signal::Dialled(host, self.endpoint.port), arriving].into_iter()
    }
}
