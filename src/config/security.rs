//! TLS settings of both legs.

use std::path::PathBuf;

use super::Secret;

/// TLS between clients and kafgate.
#[derive(Clone, Debug, PartialEq)]
pub enum ClientTls {
    Off,
    Terminate(ServerTls),
    /// TLS runs from client to broker, and nothing is rewritten.
    Passthrough,
}

impl ClientTls {
    pub fn requires_certificate(&self) -> bool {
        matches!(self, Self::Terminate(ServerTls { client_auth: ClientAuth::Required(_), .. }))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServerTls {
    pub identity: Identity,
    pub client_auth: ClientAuth,
    /// Revocation lists for clients' certificates.
    pub crl: Option<PathBuf>,
}

/// Whether clients show a certificate, with the CA file that it must chain to.
#[derive(Clone, Debug, PartialEq)]
pub enum ClientAuth {
    Off,
    Optional(PathBuf),
    Required(PathBuf),
}

/// TLS between kafgate and brokers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct UpstreamTls {
    /// A file or a hashed directory. `None` is the system's roots.
    pub ca: Option<PathBuf>,
    pub identity: Option<Identity>,
    /// Opens a `ca` in PKCS#12. Without it the key's password is tried.
    pub ca_password: Option<Secret>,
    /// PEM text from a client's properties file, by the name that `ca` or `identity` uses for it.
    pub inline: Vec<(PathBuf, Secret)>,
    /// Less than `Full` only to mirror a client's own settings; kafgate's config has no such form.
    pub verify: Verify,
    /// Opens the key, where a client's properties give the store another password. That one is `identity`'s.
    pub key_password: Option<Secret>,
    pub rules: Rules,
}

/// Whose verdict to give on a certificate or a store, where Kafka's clients differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rules {
    /// Accepts what both clients accept, and refuses what both refuse.
    #[default]
    Kafgate,
    Java,
    Librdkafka,
}

/// How much of a broker's certificate is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Verify {
    #[default]
    Full,
    ChainOnly,
    Nothing,
}

/// A certificate chain and its key. Both may name one PEM, PKCS#12 or JKS file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub password: Option<Secret>,
}
