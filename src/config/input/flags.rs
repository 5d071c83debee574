//! The flags. Each sets one key of the file, and has a variable named after it.

use clap::{Arg, ArgAction, ValueHint};

pub struct Flag {
    pub long: &'static str,
    /// The dotted key that it sets.
    pub key: &'static str,
    pub takes: Takes,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Takes {
    One(&'static str),
    /// It may be repeated, and each value may have commas.
    Many(&'static str),
    /// No value; the flag sets its key to this.
    Nothing(bool),
}

use Takes::{Many, Nothing, One};

const fn flag(long: &'static str, takes: Takes, key: &'static str, help: &'static str) -> Flag {
    Flag { long, key, takes, help }
}

#[rustfmt::skip]
const ENDPOINTS: &[Flag] = &[
    flag("bootstrap", Many("HOST:PORT,..."), "cluster.bootstrap", "Brokers to learn the cluster from"),
    flag("listen", One("IP:PORT"), "cluster.listen", "The bootstrap port; broker ports are bound on the same IP [default: 127.0.0.1:9092]"),
    flag("advertise", One("HOST[:PORT]"), "cluster.advertise", "The host that clients dial; {id} stands for a broker's id [default: the IP of --listen]"),
    flag("advertise-bootstrap", One("HOST[:PORT]"), "cluster.advertise_bootstrap", "What clients start from, if not the host of --advertise"),
    flag("broker-ports", One("RANGE"), "cluster.broker_ports", "A port for each broker, or sni for one TLS port [default: 30000-30099]"),
    flag("advertise-ports", One("RANGE"), "cluster.advertise_ports", "The broker ports as clients see them, behind NAT"),
    flag("name", One("NAME"), "cluster.name", "The cluster's name in logs and metrics [default: default]"),
    flag("cluster-id", One("ID"), "cluster.cluster_id", "Serve only the cluster with this id [default: the first one seen]"),
    flag("idle-timeout", One("TIME"), "cluster.idle_timeout", "Close a session that is silent and awaits nothing, or off [default: 1h]"),
    flag("mode", One("MODE"), "cluster.mode", "per-broker, or shared-vip to show what one shared address does [default: per-broker]"),
    flag("vip-landing", One("KIND"), "cluster.vip_landing", "Where shared-vip connections land: round-robin or floating [default: round-robin]"),
    flag("leaderless", Nothing(true), "cluster.leaderless", "Any broker serves any partition, as in WarpStream or Bufstream, so brokers may share an address"),
];

#[rustfmt::skip]
const ACCESS: &[Flag] = &[
    flag("allow", Many("NETWORK,..."), "cluster.allow", "Networks that may connect [default: all]"),
    flag("proxy-protocol-from", Many("NETWORK,..."), "cluster.proxy_protocol_from", "Load balancers that send a PROXY header"),
    flag("deny-apis", Many("API,..."), "cluster.deny_apis", "Kafka APIs that end a session, such as DeleteTopics"),
    flag("tls-cert", One("FILE"), "cluster.tls.cert", "Speak TLS to clients, with this certificate chain (PEM or PKCS#12)"),
    flag("tls-key", One("FILE"), "cluster.tls.key", "Its key [default: the file of --tls-cert]"),
    flag("tls-key-password-file", One("FILE"), "cluster.tls.key_password_file", "A file with the key's password"),
    flag("tls-key-password-env", One("VARIABLE"), "cluster.tls.key_password_env", "A variable with the key's password"),
    flag("tls-client-ca", One("FILE"), "cluster.tls.client_ca", "Ask clients for a certificate from this CA"),
    flag("tls-client-auth", One("RULE"), "cluster.tls.client_auth", "Whether that certificate is required or optional [default: required]"),
    flag("plaintext-clients", Nothing(true), "cluster.plaintext_clients", "Let remote clients speak plaintext although the brokers speak TLS"),
];

pub const DIALLING_HEADING: &str = "Reaching brokers";

#[rustfmt::skip]
pub const DIALLING: &[Flag] = &[
    flag("dial", Many("FROM=TO"), "cluster.dial", "Dial TO for a broker that advertises FROM, such as kafka:9092=localhost:19092; * matches any part of a host"),
    flag("connect-timeout", One("TIME"), "cluster.upstream.connect_timeout", "The limit for one dial, with its tunnel and TLS [default: 10s]"),
    flag("proxy", One("URL"), "cluster.upstream.proxy", "Reach brokers through socks5://HOST:PORT or http://HOST:PORT"),
    flag("proxy-username", One("NAME"), "cluster.upstream.proxy_username", "The user name for that proxy"),
    flag("proxy-password-file", One("FILE"), "cluster.upstream.proxy_password_file", "A file with that user's password"),
    flag("proxy-password-env", One("VARIABLE"), "cluster.upstream.proxy_password_env", "A variable with that user's password"),
];

/// `upstream-tls` follows the flags that imply it, so that turning it off contradicts them and is reported.
#[rustfmt::skip]
const BROKER_SECURITY: &[Flag] = &[
    flag("upstream-ca", One("FILE"), "cluster.upstream.tls.ca", "Speak TLS to brokers, and trust this CA"),
    flag("upstream-cert", One("FILE"), "cluster.upstream.tls.cert", "Speak TLS to brokers, and show them this certificate"),
    flag("upstream-key", One("FILE"), "cluster.upstream.tls.key", "Its key [default: the file of --upstream-cert]"),
    flag("upstream-key-password-file", One("FILE"), "cluster.upstream.tls.key_password_file", "A file with the key's password"),
    flag("upstream-key-password-env", One("VARIABLE"), "cluster.upstream.tls.key_password_env", "A variable with the key's password"),
    flag("upstream-tls", Nothing(true), "cluster.upstream.tls", "Speak TLS to brokers, and trust the system's roots"),
    flag("sasl-mechanism", One("NAME"), "cluster.upstream.sasl.mechanism", "kafgate's own login: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"),
    flag("sasl-username", One("NAME"), "cluster.upstream.sasl.username", "The user, for PLAIN and SCRAM"),
    flag("sasl-password-file", One("FILE"), "cluster.upstream.sasl.password_file", "A file with that user's password"),
    flag("sasl-password-env", One("VARIABLE"), "cluster.upstream.sasl.password_env", "A variable with that user's password"),
    flag("sasl-token-file", One("FILE"), "cluster.upstream.sasl.token_file", "A file with the token, for OAUTHBEARER"),
    flag("sasl-region", One("REGION"), "cluster.upstream.sasl.region", "The region, for AWS_MSK_IAM"),
    flag("log-in-clients", Nothing(true), "cluster.upstream.sasl.log_in_clients", "Lend that login to clients, which then speak no SASL"),
];

#[rustfmt::skip]
const PROCESS: &[Flag] = &[
    flag("admin", One("IP:PORT"), "admin.listen", "Health, metrics and status, or off [default: 127.0.0.1:9180]"),
    flag("admin-token-file", One("FILE"), "admin.token_file", "A file with the token that guards sessions and real addresses"),
    flag("admin-token-env", One("VARIABLE"), "admin.token_env", "A variable with that token"),
    flag("log-format", One("FORMAT"), "log.format", "text or json [default: text]"),
    flag("log-level", One("LEVEL"), "log.level", "error, warn, info, debug or trace [default: info]"),
    flag("threads", One("COUNT"), "threads", "Threads that move bytes [default: one for each core]"),
    flag("no-splice", Nothing(false), "splice", "Copy all bytes, and never use splice(2)"),
];

/// Each flag, after its heading in `--help`.
pub fn all() -> impl Iterator<Item = (&'static str, &'static Flag)> {
    let groups = [
        ("Endpoints", ENDPOINTS),
        ("Who gets in", ACCESS),
        (DIALLING_HEADING, DIALLING),
        ("TLS and login towards brokers", BROKER_SECURITY),
        ("The process", PROCESS),
    ];
    groups.into_iter().flat_map(|(heading, flags)| flags.iter().map(move |flag| (heading, flag)))
}

impl Flag {
    pub fn for_key(key: &str) -> Option<&'static Self> {
        all().map(|(_, flag)| flag).find(|flag| flag.key == key)
    }

    pub fn variable(&self) -> String {
        format!("KAFGATE_{}", self.long.to_ascii_uppercase().replace('-', "_"))
    }

    /// clap only gathers text. Values are judged with those of the file, so all faults come in one report.
    pub fn arg(&self) -> Arg {
        let arg = Arg::new(self.long).long(self.long).help(self.help);
        let arg = if self.long == "bootstrap" {
            arg.short('b').aliases(["bootstrap-server", "bootstrap-servers"])
        } else {
            arg
        };
        match self.takes {
            One("FILE") => arg.value_name("FILE").value_hint(ValueHint::FilePath),
            One(name) => arg.value_name(name).value_hint(ValueHint::Other),
            Many(name) => arg.value_name(name).value_hint(ValueHint::Other).action(ArgAction::Append),
            Nothing(_) => arg.action(ArgAction::SetTrue),
        }
    }
}
