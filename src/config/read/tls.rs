//! `[cluster.tls]` and `[cluster.upstream.tls]`.

use super::Table;
use crate::config::input::{Value, keys};
use crate::config::values::{self, choice};
use crate::config::{ClientAuth, ClientTls, Identity, ServerTls, UpstreamTls};

const KEY_PASSWORD: [&str; 2] = ["key_password_file", "key_password_env"];
const CA_PASSWORD: [&str; 2] = ["ca_password_file", "ca_password_env"];

#[derive(Clone, Copy, PartialEq)]
enum Demand {
    Required,
    Optional,
    Off,
}

pub fn towards_clients(table: &Table) -> ClientTls {
    if table.get("passthrough", values::boolean).unwrap_or(table.is_invalid("passthrough")) {
        table.forbid(
            &["cert", "key", "key_password_file", "key_password_env", "client_ca", "client_auth"],
            "under passthrough, where the brokers do the TLS handshake",
            "remove it, or remove `passthrough`",
        );
        return ClientTls::Passthrough;
    }
    table.require("cert", "name the certificate chain that clients are shown, as a PEM or PKCS#12 file");
    ClientTls::Terminate(ServerTls { identity: identity(table), client_auth: client_auth(table) })
}

fn client_auth(table: &Table) -> ClientAuth {
    let demands = [("required", Demand::Required), ("optional", Demand::Optional), ("off", Demand::Off)];
    let demand = table.get("client_auth", |text| choice(&demands)(if values::is_off(text) { "off" } else { text }));
    if demand == Some(Demand::Off) {
        table.forbid(&["client_ca"], &format!("while {} is off", table.name("client_auth")), "remove one of the two");
    } else if demand.is_some() {
        table.require("client_ca", "name the CA that signs clients' certificates");
    }
    let ca = table.path("client_ca").unwrap_or_default();
    match demand {
        Some(Demand::Optional) => ClientAuth::Optional(ca),
        Some(Demand::Required) => ClientAuth::Required(ca),
        None if table.has("client_ca") => ClientAuth::Required(ca),
        None | Some(Demand::Off) => ClientAuth::Off,
    }
}

/// `upstream` is `[cluster.upstream]`, where `tls = true` is short for an empty table.
pub fn towards_brokers(upstream: &Table) -> Option<UpstreamTls> {
    if let Value::Text(_) = upstream.node("tls")?.value {
        return upstream.get("tls", values::boolean)?.then(UpstreamTls::default);
    }
    let table = upstream.table("tls", &keys::UPSTREAM_TLS)?;
    if table.has("key") || KEY_PASSWORD.iter().any(|key| table.has(key)) {
        table.require("cert", "name the certificate that goes with the key");
    }
    if !table.has("ca") {
        table.forbid(&CA_PASSWORD, "with the system's roots", "set `ca`, or remove this");
    }
    Some(UpstreamTls {
        ca: table.path("ca"),
        ca_password: table.secret(CA_PASSWORD),
        identity: table.has("cert").then(|| identity(&table)),
        ..UpstreamTls::default()
    })
}

fn identity(table: &Table) -> Identity {
    let cert = table.path("cert").unwrap_or_default();
    Identity { key: table.path("key").unwrap_or_else(|| cert.clone()), cert, password: table.secret(KEY_PASSWORD) }
}
