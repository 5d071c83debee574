//! Every table of the file, and the keys that it may have.

use crate::config::spelling::fold;

pub struct Section {
    /// Dotted, as in its header; empty for the top of the file.
    pub path: &'static str,
    pub keys: &'static [&'static str],
}

pub const TOP: Section =
    Section { path: "", keys: &["threads", "splice", "admin", "log", "limits", "drain", "cluster"] };
pub const ADMIN: Section = Section { path: "admin", keys: &["listen", "token_file", "token_env"] };
pub const LOG: Section = Section { path: "log", keys: &["format", "level"] };
pub const LIMITS: Section = Section {
    path: "limits",
    keys: &[
        "sessions",
        "sessions_per_client",
        "request_size",
        "requests_in_flight",
        "held_response_size",
        "first_request_timeout",
        "handshake_timeout",
    ],
};
pub const DRAIN: Section = Section { path: "drain", keys: &["delay", "spread", "deadline"] };
pub const CLUSTER: Section = Section {
    path: "cluster",
    keys: &[
        "name",
        "bootstrap",
        "cluster_id",
        "listen",
        "advertise",
        "advertise_bootstrap",
        "broker_ports",
        "advertise_ports",
        "dial",
        "mode",
        "vip_landing",
        "leaderless",
        "idle_timeout",
        "dead_peer_timeout",
        "close_timeout",
        "discovery_interval",
        "port_reuse_after",
        "allow",
        "proxy_protocol_from",
        "deny_apis",
        "plaintext_clients",
        "tls",
        "upstream",
        "broker",
    ],
};
pub const PIN: Section = Section { path: "cluster.broker", keys: &["id", "listen", "advertise", "upstream"] };
pub const CLIENT_TLS: Section = Section {
    path: "cluster.tls",
    keys: &["cert", "key", "key_password_file", "key_password_env", "client_ca", "client_auth", "passthrough"],
};
pub const UPSTREAM: Section = Section {
    path: "cluster.upstream",
    keys: &["connect_timeout", "proxy", "proxy_username", "proxy_password_file", "proxy_password_env", "tls", "sasl"],
};
pub const UPSTREAM_TLS: Section = Section {
    path: "cluster.upstream.tls",
    keys: &["ca", "ca_password_file", "ca_password_env", "cert", "key", "key_password_file", "key_password_env"],
};
pub const SASL: Section = Section {
    path: "cluster.upstream.sasl",
    keys: &[
        "mechanism",
        "log_in_clients",
        "username",
        "password_file",
        "password_env",
        "token_file",
        "token_env",
        "token_url",
        "client_id",
        "client_secret_file",
        "client_secret_env",
        "scope",
        "extensions",
        "region",
    ],
};

pub const SECTIONS: [&Section; 11] =
    [&TOP, &ADMIN, &LOG, &LIMITS, &DRAIN, &CLUSTER, &PIN, &CLIENT_TLS, &UPSTREAM, &UPSTREAM_TLS, &SASL];

impl Section {
    pub fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// The proper spelling of `typed`, if it is a key here.
    pub fn key(&self, typed: &str) -> Option<&'static str> {
        let typed = fold(typed);
        self.keys.iter().copied().find(|key| fold(key) == typed)
    }

    pub fn header(&self) -> String {
        match self.path {
            "" => "the top of the file, above the first table".to_owned(),
            "cluster" | "cluster.broker" => format!("[[{}]]", self.path),
            path => format!("[{path}]"),
        }
    }
}

/// Each key that takes a value, after the dotted name of its table.
pub fn all_keys() -> impl Iterator<Item = (&'static str, &'static str)> {
    SECTIONS.into_iter().flat_map(|section| {
        let takes_value = |key: &&&str| SECTIONS.iter().all(|other| other.path != section.path_of(key));
        section.keys.iter().filter(takes_value).map(|key| (section.path, *key)).collect::<Vec<_>>()
    })
}

pub fn is_known(key: &str) -> bool {
    SECTIONS.iter().any(|section| section.key(key).is_some())
}

/// Whether a user might put a secret under `key`, in place of where the secret is.
pub fn may_hold_secret(key: &str) -> bool {
    let key = fold(key);
    ["file", "env", "key", "cert", "proxy", "url", "username", "extensions", "sasl"]
        .iter()
        .any(|end| key.ends_with(end))
}
