//! `[cluster.tls]` and `[cluster.upstream.tls]`.

use super::table::Table;
use crate::config::input::Value;
use crate::config::keys::Key;
use crate::config::keys::cluster::client::upstream::tls as entry;
use crate::config::keys::cluster::tls as server;
use crate::config::keys::cluster::upstream::tls as client;
use crate::config::values::{self, choice};
use crate::config::{ClientAuth, ClientTls, Identity, ServerTls, UpstreamTls};

/// The fix for a setting that passthrough rules out.
pub const END_TLS: &str = "remove it, or end TLS at kafgate with `cert` and `key` in place of `passthrough`";

const SERVER_IDENTITY: [&Key; 4] = [server::cert, server::key, server::key_password_file, server::key_password_env];
const CLIENT_IDENTITY: [&Key; 4] = [client::cert, client::key, client::key_password_file, client::key_password_env];
const CA_PASSWORD: [&Key; 2] = [client::ca_password_file, client::ca_password_env];

#[derive(Clone, Copy, PartialEq)]
enum Demand {
    Required,
    Optional,
    Off,
}

pub fn towards_clients(table: &Table) -> ClientTls {
    if table.get(server::passthrough, values::boolean).unwrap_or(table.is_invalid(server::passthrough)) {
        table.forbid_others(
            &[server::passthrough],
            "under passthrough, where the brokers do the TLS handshake",
            "remove it, or remove `passthrough`",
        );
        return ClientTls::Passthrough;
    }
    table.require(server::cert, "name the certificate chain that clients are shown, as a PEM, PKCS#12 or JKS file");
    ClientTls::Terminate(ServerTls {
        identity: identity(table, SERVER_IDENTITY),
        client_auth: client_auth(table),
        crl: table.path(server::crl),
    })
}

fn client_auth(table: &Table) -> ClientAuth {
    let demands = [("required", Demand::Required), ("optional", Demand::Optional), ("off", Demand::Off)];
    let demand =
        table.get(server::client_auth, |text| choice(&demands)(if values::is_off(text) { "off" } else { text }));
    if demand == Some(Demand::Off) {
        table.forbid(
            &[server::client_ca, server::crl],
            &format!("while {} is off", table.name(server::client_auth)),
            "remove one of the two",
        );
    } else if demand.is_some() || table.has(server::crl) {
        table.require(server::client_ca, "name the CA that signs clients' certificates");
    }
    let ca = table.path(server::client_ca).unwrap_or_default();
    match demand {
        Some(Demand::Optional) => ClientAuth::Optional(ca),
        Some(Demand::Required) => ClientAuth::Required(ca),
        None if table.has(server::client_ca) => ClientAuth::Required(ca),
        None | Some(Demand::Off) => ClientAuth::Off,
    }
}

/// `upstream` is `[cluster.upstream]`, where `tls = true` is short for an empty table.
pub fn towards_brokers(upstream: &Table) -> Option<UpstreamTls> {
    if let Value::Text(_) = upstream.node(client::TABLE)?.value {
        return upstream.get(client::TABLE, values::boolean)?.then(UpstreamTls::default);
    }
    let table = upstream.table(client::TABLE)?;
    if CLIENT_IDENTITY.iter().any(|key| table.has(key)) {
        table.require(client::cert, "name the certificate that goes with the key");
    }
    if !table.has(client::ca) {
        table.forbid(&CA_PASSWORD, "with the system's roots", "set `ca`, or remove this");
    }
    Some(UpstreamTls {
        ca: table.path(client::ca),
        ca_password: table.secret(CA_PASSWORD),
        identity: table.has(client::cert).then(|| identity(&table, CLIENT_IDENTITY)),
        ..UpstreamTls::default()
    })
}

/// `[cluster.client.upstream.tls]`.
pub fn of_entry(table: &Table) -> Identity {
    table.require(entry::cert, "name the certificate that brokers are shown for this entry's clients");
    identity(table, [entry::cert, entry::key, entry::key_password_file, entry::key_password_env])
}

fn identity(table: &Table, [cert, key, password @ ..]: [&'static Key; 4]) -> Identity {
    let cert = table.path(cert).unwrap_or_default();
    Identity { key: table.path(key).unwrap_or_else(|| cert.clone()), cert, password: table.secret(password) }
}
