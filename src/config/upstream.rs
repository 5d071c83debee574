//! How kafgate reaches brokers and logs in to them.

use std::time::Duration;

use super::{Secret, UpstreamTls};
use crate::addr::{HostPort, RealAddr};

#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    /// The first rule that matches applies.
    pub dial: Vec<DialRule>,
    /// For the whole of one dial: name, TCP, tunnel and TLS.
    pub connect_timeout: Duration,
    pub tunnel: Option<Tunnel>,
    pub tls: Option<UpstreamTls>,
    pub sasl: Option<Login>,
}

impl Default for Upstream {
    fn default() -> Self {
        Self { dial: Vec::new(), connect_timeout: Duration::from_secs(10), tunnel: None, tls: None, sasl: None }
    }
}

impl Upstream {
    /// kafgate's own login, if it is used for clients' connections too.
    pub fn lent_login(&self) -> Option<&Login> {
        self.sasl.as_ref().filter(|login| login.log_in_clients)
    }

    /// Where to connect for a broker that advertises `addr`.
    pub fn target(&self, addr: &HostPort) -> HostPort {
        self.dial.iter().find_map(|rule| rule.apply(addr)).unwrap_or_else(|| addr.clone())
    }

    /// As [`Self::target`], unless the broker's pin names an `upstream`, to which no rule applies.
    pub fn pinned_target(&self, addr: &RealAddr, pinned: Option<&RealAddr>) -> HostPort {
        pinned.map_or_else(|| self.target(addr), |pinned| pinned.0.clone())
    }
}

/// `FROM=TO`: dial `TO` for a broker that advertises `FROM`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DialRule {
    /// In lower case; `*` matches any run of characters.
    pub from_host: String,
    /// `None` matches every port.
    pub from_port: Option<u16>,
    /// A `*` stands for what the `*` of `from_host` matched.
    pub to_host: String,
    /// `None` keeps the port.
    pub to_port: Option<u16>,
}

impl DialRule {
    fn apply(&self, addr: &HostPort) -> Option<HostPort> {
        let matched = self.matches(&addr.host, Some(addr.port))?;
        Some(HostPort::new(&self.to_host.replace('*', matched), self.to_port.unwrap_or(addr.port)))
    }

    /// The `*` of `later` is matched as a plain character, which only a `*` can take.
    pub(super) fn covers(&self, later: &Self) -> bool {
        self.matches(&later.from_host, later.from_port).is_some()
    }

    /// What its `*` stands for, if it matches. A `port` of `None` is every port.
    fn matches<'a>(&self, host: &'a str, port: Option<u16>) -> Option<&'a str> {
        let (pattern, host) = (self.from_host.trim_end_matches('.'), host.trim_end_matches('.'));
        match pattern.split_once('*') {
            _ if self.from_port.is_some() && self.from_port != port => None,
            Some((before, after)) => host.strip_prefix(before)?.strip_suffix(after),
            None => (pattern == host).then_some(host),
        }
    }
}

/// A proxy through which brokers are reached. It resolves their names.
#[derive(Clone, Debug, PartialEq)]
pub struct Tunnel {
    pub kind: TunnelKind,
    pub addr: HostPort,
    /// User name and password.
    pub credentials: Option<(String, Secret)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TunnelKind {
    Socks5,
    HttpConnect,
}

/// kafgate's own SASL login.
#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub credentials: Credentials,
    /// Also log in each client's broker connection, which lends clients this identity.
    pub log_in_clients: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credentials {
    Plain {
        username: String,
        password: Secret,
    },
    Scram {
        hash: ScramHash,
        username: String,
        password: Secret,
    },
    /// SCRAM with `tokenauth=true`, which logs in as the token's owner. `hmac` is in Base64.
    DelegationToken {
        hash: ScramHash,
        id: String,
        hmac: Secret,
    },
    /// OAUTHBEARER with a token that something else keeps fresh.
    Token {
        token: Secret,
        extensions: Vec<(String, String)>,
    },
    /// OAUTHBEARER with tokens from an OAuth client-credentials endpoint.
    OauthClient {
        token_url: String,
        client_id: String,
        client_secret: Secret,
        scope: Option<String>,
        extensions: Vec<(String, String)>,
        request: Box<TokenRequest>,
    },
    /// `None` takes the region from the AWS environment.
    AwsMskIam {
        region: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScramHash {
    Sha256,
    Sha512,
}

impl ScramHash {
    pub const fn mechanism(self) -> &'static str {
        match self {
            Self::Sha256 => "SCRAM-SHA-256",
            Self::Sha512 => "SCRAM-SHA-512",
        }
    }
}

/// How a client's own file has it ask for a token. kafgate's config has no such form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TokenRequest {
    /// Fields beside `scope`. One may replace `grant_type`.
    pub form: Vec<(&'static str, Secret)>,
    pub tls: UpstreamTls,
    pub token: TokenForm,
}

/// What a client requires of a token before it sends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TokenForm {
    #[default]
    Any,
    Jwt,
    SignedJwt,
}
