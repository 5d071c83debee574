//! Arrangements that would give away more than the user may have noticed.

use super::Table;
use crate::config::values;
use crate::config::{ClientAuth, ClientTls, Cluster};

pub fn check(table: &Table, upstream: &Table, cluster: &Cluster) {
    let is_plaintext_meant = table.get("plaintext_clients", values::boolean).unwrap_or(table.has("plaintext_clients"));
    let mut listeners =
        std::iter::once(&cluster.listen).chain(cluster.pins.iter().filter_map(|pin| pin.listen.as_ref()));
    let remote = listeners.find(|listen| !listen.ip().is_loopback());
    let name = |path: &str| table.findings.name(path);

    if let Some(listen) = remote
        && cluster.upstream.tls.is_some()
        && !table.has("tls")
        && !is_plaintext_meant
    {
        let ask = if table.findings.has_file() { "plaintext_clients = true" } else { "--plaintext-clients" };
        table.fault(
            "listen",
            format!("the brokers speak TLS, but clients of {listen} would send passwords and records in the clear"),
            format!("set {} to speak TLS to clients too, or ask for this with `{ask}`", name("cluster.tls.cert")),
        );
    }

    // A balancer on this machine brings remote clients to a loopback listener.
    let Some(open) = remote.or((!cluster.proxy_protocol_from.is_empty()).then_some(&cluster.listen)) else { return };
    if is_guarded(cluster) || table.is_invalid("allow") || table.is_invalid("tls") {
        return;
    }
    let has_certificate = cluster.upstream.tls.as_ref().is_some_and(|tls| tls.identity.is_some());
    let lends_login = cluster.upstream.sasl.as_ref().is_some_and(|login| login.log_in_clients);
    let lent = [
        (has_certificate, "tls", "cert", "cluster.upstream.tls.cert"),
        (lends_login, "sasl", "log_in_clients", "cluster.upstream.sasl.log_in_clients"),
    ];
    for (_, section, key, path) in lent.into_iter().filter(|(is_lent, ..)| *is_lent) {
        let setting = upstream.node(section).and_then(|node| node.children().iter().find(|entry| entry.is(key)));
        table.findings.add_rule(
            setting.map_or(upstream.place(section), |node| &node.place),
            format!("{} lends kafgate's identity to everyone who can reach {open}", name(path)),
            format!(
                "limit who gets in with {} (a /0 is no limit), require client certificates with {}, or listen on loopback alone",
                name("cluster.allow"),
                name("cluster.tls.client_ca")
            ),
        );
    }
}

fn is_guarded(cluster: &Cluster) -> bool {
    let networks = ipnet::IpNet::aggregate(&cluster.allow);
    let has_allow_list = !networks.is_empty() && networks.iter().all(|network| network.prefix_len() > 0);
    has_allow_list
        || matches!(&cluster.tls, ClientTls::Terminate(tls) if matches!(tls.client_auth, ClientAuth::Required(_)))
}
