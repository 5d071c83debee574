//! Every key of the file, declared once. Flags, variables, spelling help and the test of the reference follow from it.
//!
//! Each key becomes a constant, such as `cluster::tls::cert`, and each table a module with a `TABLE`. Only readers use
//! a key's constant, so a key that nothing reads is reported as dead code.

mod flag;
mod key;

use flag::Heading::{Access, BrokerSecurity, Dialling, Endpoints, Process};
use flag::Takes::{Many, Nothing, One};
pub use flag::{Flag, Heading, Takes};
pub use key::Key;
use key::table;

use super::spelling::fold;

table! {
    Key::new(""), "",
    threads.flag(Process, 6, "threads", One("COUNT"), "Threads that relay traffic [default: one for each core]");
    splice.flag(Process, 7, "no-splice", Nothing(false), "Copy all bytes, and never use splice(2)");
    admin {
        listen.flag(Process, 1, "admin", One("IP:PORT"), "Where to serve health checks, metrics and status, or off [default: 127.0.0.1:9180]");
        token_file.flag(Process, 2, "admin-token-file", One("FILE"), "A file with the token that status and disconnect must send");
        token_env.flag(Process, 3, "admin-token-env", One("VARIABLE"), "A variable with that token");
    };
    log {
        format.flag(Process, 4, "log-format", One("FORMAT"), "text or json [default: text]");
        level.flag(Process, 5, "log-level", One("LEVEL"), "error, warn, info, debug or trace [default: info]");
    };
    audit {
        path.flag(Process, 5, "audit", One("FILE"), "Write a JSON line for each client that is admitted, leaves or is refused; - is standard output [default: off]");
    };
    limits {
        sessions;
        sessions_per_client;
        request_size;
        requests_in_flight;
        held_response_size;
        memory;
        first_request_timeout;
        handshake_timeout;
    };
    drain {
        delay;
        spread;
        deadline;
    };
    cluster {
        name.flag(Endpoints, 7, "name", One("NAME"), "The cluster's name in logs and metrics [default: default]");
        bootstrap.flag(Endpoints, 1, "bootstrap", Many("HOST:PORT,..."), "Brokers to learn the cluster from")
            .aliases('b', &["bootstrap-server", "bootstrap-servers"]);
        cluster_id.flag(Endpoints, 8, "cluster-id", One("ID"), "Serve only the cluster with this id [default: the first one seen]");
        listen.flag(Endpoints, 2, "listen", One("IP:PORT"), "The bootstrap port; broker ports are bound on the same IP [default: 127.0.0.1:9092]");
        advertise.flag(Endpoints, 3, "advertise", One("HOST[:PORT]"), "The host that clients dial; {id} stands for a broker's id [default: the IP of --listen]");
        advertise_bootstrap.flag(Endpoints, 4, "advertise-bootstrap", One("HOST[:PORT]"), "What clients put in bootstrap.servers, if not the host of --advertise");
        broker_ports.flag(Endpoints, 5, "broker-ports", One("RANGE"), "The range from which each broker gets a port, or sni for one TLS port, or none [default: 30000-30099]");
        advertise_ports.flag(Endpoints, 6, "advertise-ports", One("RANGE"), "The broker ports as clients see them, behind NAT");
        dial.flag(Dialling, 1, "dial", Many("FROM=TO"), "Dial TO for a broker that advertises FROM, such as kafka:9092=localhost:19092; * matches any part of a host");
        mode.flag(Endpoints, 10, "mode", One("MODE"), "per-broker, or shared-vip, which breaks clients on purpose as one shared address does [default: per-broker]");
        vip_landing.flag(Endpoints, 11, "vip-landing", One("KIND"), "Which broker gets each shared-vip connection: round-robin or floating [default: round-robin]");
        leaderless.flag(Endpoints, 12, "leaderless", Nothing(true), "Any broker serves any partition, as in WarpStream or Bufstream, so brokers may share an address");
        idle_timeout.flag(Endpoints, 9, "idle-timeout", One("TIME"), "Close a session after this long with no traffic and no request in flight, or off [default: 1h]");
        dead_peer_timeout;
        close_timeout;
        discovery_interval;
        port_reuse_after;
        allow.flag(Access, 1, "allow", Many("NETWORK,..."), "Networks that may connect [default: all]");
        proxy_protocol_from.flag(Access, 2, "proxy-protocol-from", Many("NETWORK,..."), "Load balancers that send a PROXY header");
        deny_apis.flag(Access, 3, "deny-apis", Many("API,..."), "Kafka APIs that clients may not use, such as DeleteTopics");
        sessions;
        unlisted_clients;
        oauth_user_claim;
        plaintext_clients.flag(Access, 11, "plaintext-clients", Nothing(true), "Let remote clients speak plaintext although the brokers speak TLS");
        tls {
            cert.flag(Access, 4, "tls-cert", One("FILE"), "Speak TLS to clients, with this certificate chain (PEM, PKCS#12 or JKS)");
            key.flag(Access, 5, "tls-key", One("FILE"), "Its key [default: the file of --tls-cert]");
            key_password_file.flag(Access, 6, "tls-key-password-file", One("FILE"), "A file with the key's password");
            key_password_env.flag(Access, 7, "tls-key-password-env", One("VARIABLE"), "A variable with the key's password");
            client_ca.flag(Access, 8, "tls-client-ca", One("FILE"), "Ask clients for a certificate from this CA");
            client_auth.flag(Access, 9, "tls-client-auth", One("RULE"), "required, optional or off [default: required, with --tls-client-ca]");
            crl.flag(Access, 10, "tls-crl", One("FILE"), "Refuse the clients whose certificates these lists revoke");
            passthrough;
        };
        upstream {
            connect_timeout.flag(Dialling, 2, "connect-timeout", One("TIME"), "How long connecting to a broker may take, with DNS, the tunnel and TLS [default: 10s]");
            proxy.flag(Dialling, 3, "proxy", One("URL"), "Reach brokers through socks5://HOST:PORT or http://HOST:PORT");
            proxy_username.flag(Dialling, 4, "proxy-username", One("NAME"), "The user name for that proxy");
            proxy_password_file.flag(Dialling, 5, "proxy-password-file", One("FILE"), "A file with that user's password");
            proxy_password_env.flag(Dialling, 6, "proxy-password-env", One("VARIABLE"), "A variable with that user's password");
            // This flag follows those that imply it, so that turning it off contradicts them and is reported.
            tls.flag(BrokerSecurity, 6, "upstream-tls", Nothing(true), "Speak TLS to brokers, and trust the system's roots") {
                ca.flag(BrokerSecurity, 1, "upstream-ca", One("FILE"), "Speak TLS to brokers, and trust this CA");
                ca_password_file;
                ca_password_env;
                cert.flag(BrokerSecurity, 2, "upstream-cert", One("FILE"), "Speak TLS to brokers, and show them this certificate");
                key.flag(BrokerSecurity, 3, "upstream-key", One("FILE"), "Its key [default: the file of --upstream-cert]");
                key_password_file.flag(BrokerSecurity, 4, "upstream-key-password-file", One("FILE"), "A file with the key's password");
                key_password_env.flag(BrokerSecurity, 5, "upstream-key-password-env", One("VARIABLE"), "A variable with the key's password");
            };
            sasl {
                mechanism.flag(BrokerSecurity, 7, "sasl-mechanism", One("NAME"), "kafgate's own login: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM");
                log_in_clients.flag(BrokerSecurity, 13, "log-in-clients", Nothing(true), "Log every client in as that user; clients must then not use SASL");
                username.flag(BrokerSecurity, 8, "sasl-username", One("NAME"), "The user, for PLAIN and SCRAM");
                password_file.flag(BrokerSecurity, 9, "sasl-password-file", One("FILE"), "A file with that user's password");
                password_env.flag(BrokerSecurity, 10, "sasl-password-env", One("VARIABLE"), "A variable with that user's password");
                token_file.flag(BrokerSecurity, 11, "sasl-token-file", One("FILE"), "A file with the token, for OAUTHBEARER");
                token_env;
                token_url;
                client_id;
                client_secret_file;
                client_secret_env;
                scope;
                extensions;
                region.flag(BrokerSecurity, 12, "sasl-region", One("REGION"), "The region, for AWS_MSK_IAM");
            };
        };
        broker {
            id;
            listen;
            advertise;
            upstream;
        };
        client {
            name;
            from;
            subject;
            san;
            mechanism;
            user;
            deny;
            sessions;
            new_sessions_per_second;
            deny_apis;
            source;
            act_as;
            upstream {
                tls {
                    cert;
                    key;
                    key_password_file;
                    key_password_env;
                };
                sasl {
                    mechanism;
                    username;
                    password_file;
                    password_env;
                    token_file;
                    token_env;
                    token_url;
                    client_id;
                    client_secret_file;
                    client_secret_env;
                    scope;
                    extensions;
                    region;
                };
            };
        };
    };
}

/// The tables that a file may have several of.
const REPEATED: [&str; 3] = [cluster::TABLE.path, cluster::broker::TABLE.path, cluster::client::TABLE.path];

/// The keys that have a flag, in the order of `--help`.
pub fn flags() -> impl Iterator<Item = (&'static Key, &'static Flag)> {
    let mut flags: Vec<_> = TABLE.walk().into_iter().filter_map(|key| Some((key, key.flag.as_ref()?))).collect();
    flags.sort_by_key(|(_, flag)| (flag.heading, flag.position));
    flags.into_iter()
}

/// Each key that takes a value: the dotted name of its table, its own name, and its flag.
pub fn all_keys() -> impl Iterator<Item = (&'static str, &'static str, Option<&'static str>)> {
    let values = TABLE.walk().into_iter().filter(|key| key.keys.is_empty());
    values.map(|key| (key.table(), key.name(), key.flag.map(|flag| flag.long)))
}

/// The tables in which `typed` is a key.
pub fn tables_with(typed: &str) -> impl Iterator<Item = &'static Key> {
    TABLE.walk().into_iter().filter(move |table| table.find(typed).is_some())
}

pub fn header(table: &Key) -> String {
    match table.path {
        "" => "the top of the file, above the first table".to_owned(),
        path if REPEATED.contains(&path) => format!("[[{path}]]"),
        path => format!("[{path}]"),
    }
}

/// What to call `key` in a message about a file.
pub fn name_in_file(key: &Key) -> String {
    match key.table() {
        table if table.is_empty() || REPEATED.contains(&table) => format!("`{}`", key.name()),
        table => format!("`{}` in [{table}]", key.name()),
    }
}

/// Whether a user might put a secret under `key`, in place of where the secret is.
pub fn may_hold_secret(key: &str) -> bool {
    let key = fold(key);
    ["file", "env", "key", "cert", "proxy", "url", "username", "extensions", "sasl"]
        .iter()
        .any(|end| key.ends_with(end))
}
