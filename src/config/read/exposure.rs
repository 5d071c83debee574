//! Settings that would send secrets in the clear, or lend an identity to everyone.

use ipnet::IpNet;

use super::table::Table;
use crate::config::keys::cluster as key;
use crate::config::keys::cluster::upstream::{sasl, tls};
use crate::config::values;
use crate::config::{Access, ClientEntry, Clients, Cluster};

pub fn check(table: &Table, upstream: &Table, entry_tables: &[Table], cluster: &Cluster) {
    let is_plaintext_meant =
        table.get(key::plaintext_clients, values::boolean).unwrap_or(table.has(key::plaintext_clients));
    let mut listeners =
        std::iter::once(&cluster.listen).chain(cluster.pins.iter().filter_map(|pin| pin.listen.as_ref()));
    let remote = listeners.find(|listen| !listen.ip().is_loopback());
    let name = |key| table.findings.name(key);

    if let Some(listen) = remote
        && cluster.upstream.tls.is_some()
        && !table.has(key::tls::TABLE)
        && !is_plaintext_meant
    {
        let ask = if table.findings.has_file() { "plaintext_clients = true" } else { "--plaintext-clients" };
        table.fault(
            key::listen,
            format!("the brokers speak TLS, but clients of {listen} would send passwords and records in the clear"),
            format!("set {} to speak TLS to clients too, or ask for this with `{ask}`", name(key::tls::cert)),
        );
    }

    // A balancer on this machine brings remote clients to a loopback listener.
    let Some(open) = remote.or((!cluster.proxy_protocol_from.is_empty()).then_some(&cluster.listen)) else { return };
    if is_guarded(cluster) || table.is_invalid(key::allow) || table.is_invalid(key::tls::TABLE) {
        return;
    }
    let lends = |entry: &ClientEntry| entry.upstream.login.is_some() || entry.upstream.certificate.is_some();
    for (entry, table) in cluster.clients.entries.iter().zip(entry_tables) {
        if lends(entry) && !is_selective(entry) && table.is_valid() && !table.has(key::client::act_as) {
            let problem = format!("everyone who can reach {open} would act as this entry's login or certificate");
            table.fault(
                key::client::name,
                problem,
                "select its clients with `from` (a /0 is no limit), `subject` or `san`",
            );
        }
    }
    if are_all_listed(&cluster.clients) {
        return;
    }
    let has_certificate = cluster.upstream.tls.as_ref().is_some_and(|tls| tls.identity.is_some());
    let lends_login = cluster.upstream.lent_login().is_some();
    let lent = [(has_certificate, tls::TABLE, tls::cert), (lends_login, sasl::TABLE, sasl::log_in_clients)];
    for (_, section, key) in lent.into_iter().filter(|(is_lent, ..)| *is_lent) {
        let setting = upstream.node(section).and_then(|node| node.children().iter().find(|entry| entry.is(key.name())));
        table.findings.add_rule(
            setting.map_or(upstream.place(section), |node| &node.place),
            format!("with {}, everyone who can reach {open} would act as kafgate", name(key)),
            format!(
                "limit who gets in with {} (a /0 is no limit), require client certificates with {}, or listen on loopback alone",
                name(key::allow),
                name(key::tls::client_ca)
            ),
        );
    }
}

fn is_guarded(cluster: &Cluster) -> bool {
    is_limit(&cluster.allow) || cluster.tls.requires_certificate()
}

fn are_all_listed(clients: &Clients) -> bool {
    clients.unlisted == Access::Deny
        && clients.entries.iter().all(|entry| entry.access == Access::Deny || is_selective(entry))
}

fn is_selective(ClientEntry { selectors, .. }: &ClientEntry) -> bool {
    is_limit(&selectors.from) || selectors.need_certificate() || selectors.need_login()
}

fn is_limit(networks: &Vec<IpNet>) -> bool {
    !networks.is_empty() && IpNet::aggregate(networks).iter().all(|network| network.prefix_len() > 0)
}
