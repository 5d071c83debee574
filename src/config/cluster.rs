//! Settings of one proxied cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use ipnet::IpNet;

use super::{ClientTls, Clients, Upstream};
use crate::addr::{AdvertisedAddr, ListenAddr, NodeId, PortRange, RealAddr};

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub name: String,
    pub bootstrap: Vec<RealAddr>,
    /// The cluster id to hold; `None` holds the first one seen.
    pub cluster_id: Option<String>,
    /// The bootstrap port. Broker ports are bound on the same IP address.
    pub listen: ListenAddr,
    /// The host that brokers are advertised at.
    pub advertise: HostTemplate,
    /// What clients are given to start from.
    pub bootstrap_endpoint: AdvertisedAddr,
    pub broker_ports: BrokerPorts,
    pub pins: Vec<Pin>,
    pub mode: Mode,
    /// Any broker serves any partition, so brokers may share an address.
    pub leaderless: bool,
    /// Never counts while a request awaits its response. `None` is no limit.
    pub idle_timeout: Option<Duration>,
    /// A peer that answers no packet for this long is gone.
    pub dead_peer_timeout: Duration,
    /// After either side's EOF, how long a session may go without progress.
    pub close_timeout: Duration,
    /// Between Metadata polls.
    pub discovery_interval: Duration,
    /// How long a broker must be absent before its port passes to another id.
    pub port_reuse_after: Duration,
    pub tls: ClientTls,
    /// Who may connect; empty is everyone.
    pub allow: Vec<IpNet>,
    /// Load balancers that must send a PROXY header; nobody else may.
    pub proxy_protocol_from: Vec<IpNet>,
    /// API keys that are not offered, and that end a session.
    pub deny_apis: BTreeSet<i16>,
    pub sessions: Option<usize>,
    pub clients: Clients,
    /// The claim of a JWT that names its user.
    pub oauth_user_claim: String,
    pub upstream: Upstream,
}

impl Cluster {
    /// The defaults, for a `listen` address that is not a wildcard.
    pub fn new(name: &str, bootstrap: Vec<RealAddr>, listen: ListenAddr) -> Self {
        let ports = PortRange { first: 30000, last: 30099 };
        Self {
            name: name.to_owned(),
            bootstrap,
            cluster_id: None,
            advertise: HostTemplate(listen.ip().to_string()),
            bootstrap_endpoint: AdvertisedAddr(listen.0.into()),
            listen,
            broker_ports: BrokerPorts::Range { bound: ports, advertised: ports },
            pins: Vec::new(),
            mode: Mode::PerBroker,
            leaderless: false,
            idle_timeout: Some(Duration::from_secs(3600)),
            dead_peer_timeout: Duration::from_secs(90),
            close_timeout: Duration::from_secs(30),
            discovery_interval: Duration::from_secs(10),
            port_reuse_after: Duration::from_secs(15 * 60),
            tls: ClientTls::Off,
            allow: Vec::new(),
            proxy_protocol_from: Vec::new(),
            deny_apis: BTreeSet::new(),
            sessions: None,
            clients: Clients::default(),
            oauth_user_claim: "sub".to_owned(),
            upstream: Upstream::default(),
        }
    }

    pub fn pin(&self, node: NodeId) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.id == node)
    }

    /// The port that clients are told for a broker, unless a pin gives it another.
    pub fn advertised_port(&self, node: NodeId) -> u16 {
        match self.broker_ports {
            BrokerPorts::Range { advertised, .. } => advertised.port_of(node),
            BrokerPorts::Sni | BrokerPorts::None => self.bootstrap_endpoint.port,
        }
    }
}

/// A host in lower case, in which `{id}` stands for a node id at most once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostTemplate(pub String);

impl HostTemplate {
    pub fn has_id(&self) -> bool {
        self.0.contains("{id}")
    }

    pub fn host_of(&self, node: NodeId) -> String {
        self.0.replace("{id}", &node.to_string())
    }

    /// The inverse of [`Self::host_of`].
    pub fn node_of(&self, host: &str) -> Option<NodeId> {
        let (before, after) = self.0.trim_end_matches('.').split_once("{id}")?;
        let digits = host.strip_prefix(before)?.strip_suffix(after)?;
        let id: i32 = digits.parse().ok()?;
        (id >= 0 && id.to_string() == digits).then_some(NodeId(id))
    }
}

/// How brokers without a pin get an endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BrokerPorts {
    /// A port each. The two ranges are of one size, and differ only behind NAT.
    Range { bound: PortRange, advertised: PortRange },
    /// A TLS name each, all on the bootstrap port.
    Sni,
    /// They get none.
    None,
}

/// Overrides for one broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub id: NodeId,
    pub listen: Option<ListenAddr>,
    /// Always set when `listen` is.
    pub advertise: Option<AdvertisedAddr>,
    pub upstream: Option<RealAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    PerBroker,
    /// The misconfiguration, on purpose: every broker is advertised as the bootstrap endpoint.
    SharedVip(VipLanding),
}

/// Where connections to a shared VIP land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VipLanding {
    /// On each broker in turn, as behind a load balancer.
    RoundRobin,
    /// All on one broker, as with a floating VRRP address.
    Floating,
}
