//! TLS settings of both legs, and secrets.

use std::fmt;
use std::io;
use std::path::PathBuf;

/// TLS between clients and kafgate.
#[derive(Clone, Debug, PartialEq)]
pub enum ClientTls {
    Off,
    Terminate(ServerTls),
    /// TLS runs from client to broker, and nothing is rewritten.
    Passthrough,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServerTls {
    pub identity: Identity,
    pub client_auth: ClientAuth,
}

/// Whether clients show a certificate, with the CA file that it must chain to.
#[derive(Clone, Debug, PartialEq)]
pub enum ClientAuth {
    Off,
    Optional(PathBuf),
    Required(PathBuf),
}

/// TLS between kafgate and brokers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UpstreamTls {
    /// `None` is the system's roots.
    pub ca: Option<PathBuf>,
    pub identity: Option<Identity>,
    /// Opens a `ca` in PKCS#12. Without it the key's password is tried.
    pub ca_password: Option<Secret>,
    /// PEM text from a client's properties file, by the name that `ca` or `identity` uses for it.
    pub inline: Vec<(PathBuf, Secret)>,
    /// Less than `Full` only to mirror a client's own settings; kafgate's config has no such form.
    pub verify: Verify,
}

/// How much of a broker's certificate is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verify {
    #[default]
    Full,
    ChainOnly,
    Nothing,
}

/// A certificate chain and its key. Both may name one PEM or PKCS#12 file.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub password: Option<Secret>,
}

/// Where a secret is. It is read at each use, so a changed file is picked up.
#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    File(PathBuf),
    Variable(String),
    /// From a client's own properties file; kafgate's config has no such form.
    Given(String),
}

impl Secret {
    pub fn read(&self) -> io::Result<String> {
        match self {
            // Editors add a BOM and a line end; neither is part of the secret.
            Self::File(path) => std::fs::read_to_string(path)
                .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))),
            Self::Variable(name) => std::env::var(name)
                .map_err(|_| io::Error::other(format!("the variable {name} is not set, or is not UTF-8"))),
            Self::Given(text) => Ok(text.clone()),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "secret in {}", path.display()),
            Self::Variable(name) => write!(f, "secret in ${name}"),
            Self::Given(_) => f.write_str("secret"),
        }
    }
}
