//! Flags, variables and TOML become one checked [`Config`].
//!
//! `keys` declares what can be set. `input` turns all three into one tree, in which each value knows where it was
//! written. `read` walks that tree, with the parsers of `values`, and collects every fault on the way.

mod bounded;
mod clients;
mod cluster;
mod faults;
mod input;
mod keys;
mod pattern;
mod place;
mod process;
mod read;
mod secret;
mod security;
mod snippet;
mod source;
mod spelling;
mod upstream;
mod values;

pub use bounded::read_at_most;
pub use clients::{Access, ActAs, ClientEntry, Clients, EntryLogin, EntryUpstream, Selectors};
pub use cluster::{BrokerPorts, Cluster, HostTemplate, Mode, Pin, VipLanding};
pub use faults::Faults;
pub use keys::all_keys;
pub use pattern::Pattern;
pub use process::{Admin, AuditPath, Config, Drain, Limits, Log, LogFormat};
pub use secret::Secret;
pub use security::{ClientAuth, ClientTls, Identity, Rules, ServerTls, UpstreamTls, Verify};
pub use source::{DialArgs, Source, parse_seeds};
pub use spelling::typo_of;
pub use upstream::{Credentials, DialRule, Login, ScramHash, TokenForm, TokenRequest, Tunnel, TunnelKind, Upstream};
pub use values::{is_off, selectors};
