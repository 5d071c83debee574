//! Flags, variables and TOML become one checked [`Config`].

mod cluster;
mod process;
mod security;
mod upstream;

pub use cluster::{BrokerPorts, Cluster, HostTemplate, Mode, Pin, VipLanding};
pub use process::{Admin, Config, Drain, Limits, Log, LogFormat};
pub use security::{ClientAuth, ClientTls, Identity, Secret, ServerTls, UpstreamTls};
pub use upstream::{Credentials, DialRule, Login, Tunnel, TunnelKind, Upstream};
