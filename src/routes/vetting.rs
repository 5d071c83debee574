//! Which addresses would lead to a wrong broker.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::{Bar, Table, endpoints};
use crate::addr::{HostPort, NodeId, RealAddr};
use crate::config::{ClientTls, Cluster};

/// What a probe of a broker's address found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub resolved: Vec<SocketAddr>,
    /// It answered ApiVersions.
    pub live: bool,
    /// Who answered, or where the address leads, rules it out.
    pub bar: Option<Bar>,
}

/// Two brokers at equal places cannot be told apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    dialled: HostPort,
    /// Managed clusters have one address for all brokers, and route by this.
    tls_name: Option<String>,
}

impl Place {
    pub(super) fn of(cluster: &Cluster, node: NodeId, real: &RealAddr) -> Self {
        let mut dialled = endpoints::dial_target(cluster, node, real);
        dialled.host.truncate(dialled.host.trim_end_matches('.').len());
        let tls_name = cluster.upstream.tls.as_ref().map(|_| real.host.trim_end_matches('.').to_owned());
        Self { dialled, tls_name }
    }
}

impl Table {
    /// Applies the latest probes. `findings` gives `None` for an address that has not been probed yet.
    pub fn vet<'a>(&mut self, cluster: &Cluster, findings: impl Fn(NodeId, &RealAddr) -> Option<&'a Findings>) {
        let routes_by_name = cluster.upstream.tls.is_some() || cluster.tls == ClientTls::Passthrough;
        let mut neighbours: BTreeMap<Place, Vec<NodeId>> = BTreeMap::new();
        for (&node, broker) in &mut self.brokers {
            let mut places = vec![Place::of(cluster, node, &broker.real)];
            let found = findings(node, &broker.real);
            if let Some(found) = found {
                (broker.vetted, broker.live) = (true, found.live);
                if !routes_by_name {
                    places.extend(found.resolved.iter().map(|&addr| Place { dialled: addr.into(), tls_name: None }));
                }
            }
            // Silence clears no broker of having been the wrong one, and a replaced one stays so while it is away.
            let stands = match broker.bar {
                Some(Bar::Replaced(_)) => !broker.is_present(),
                Some(Bar::WrongBroker | Bar::OtherCluster) => {
                    found.is_none_or(|found| !found.live && matches!(found.bar, None | Some(Bar::Silent)))
                }
                Some(Bar::LeadsBack | Bar::Silent) => found.is_none(),
                Some(Bar::SharedAddress(_)) | None => false,
            };
            if !stands {
                broker.bar = found.and_then(|found| found.bar.clone());
            }
            // Under passthrough the client's own TLS name may tell brokers at one address apart.
            if cluster.tls != ClientTls::Passthrough {
                places.into_iter().for_each(|place| neighbours.entry(place).or_default().push(node));
            }
        }
        for nodes in neighbours.values() {
            self.bar_neighbours(nodes);
        }
    }

    fn bar_neighbours(&mut self, nodes: &[NodeId]) {
        let present: Vec<NodeId> = nodes.iter().copied().filter(|node| self.brokers[node].is_present()).collect();
        for node in nodes {
            let other = present.iter().find(|other| *other != node);
            let (Some(&other), Some(broker)) = (other, self.brokers.get_mut(node)) else { continue };
            if broker.bar != Some(Bar::LeadsBack) {
                broker.bar = Some(if broker.is_present() { Bar::SharedAddress(other) } else { Bar::Replaced(other) });
            }
        }
    }
}
