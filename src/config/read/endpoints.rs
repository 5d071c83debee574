//! What a cluster advertises, and on which ports.

use std::net::IpAddr;

use super::table::{Table, text_of};
use crate::addr::{AdvertisedAddr, HostPort, NodeId, PortRange};
use crate::config::keys::cluster as key;
use crate::config::values::address::{self, Advertise};
use crate::config::values::{self, Parsed, bad};
use crate::config::{BrokerPorts, ClientTls, Cluster, HostTemplate, Mode};

/// Needs the cluster's `listen`, `tls` and `mode`. Returns whether all endpoints are as the user meant them.
pub fn read(table: &Table, cluster: &mut Cluster) -> bool {
    check_listen_prefix(table, cluster);
    let advertise = table.get(key::advertise, address::advertise);
    let has_host = advertise.is_some() || !cluster.listen.ip().is_unspecified();
    if !has_host && !table.has(key::advertise) {
        let problem = format!("{} is a wildcard, which cannot be advertised to clients", table.name(key::listen));
        let fix =
            format!("set {} to the name or IP address at which clients reach kafgate", table.name(key::advertise));
        table.fault(key::listen, problem, fix);
    }
    let outside_port = advertise.as_ref().and_then(|advertise| advertise.port).unwrap_or(cluster.listen.port());
    if let Some(Advertise { host, .. }) = advertise {
        cluster.advertise = HostTemplate(host);
    }
    cluster.bootstrap_endpoint = bootstrap_endpoint(table, &cluster.advertise, outside_port);
    let ports = broker_ports(table, cluster);
    cluster.broker_ports = ports.unwrap_or(cluster.broker_ports);
    if ports == Some(BrokerPorts::Sni) {
        check_sni(table, cluster, outside_port);
    }
    let keys = [
        key::listen,
        key::advertise,
        key::advertise_bootstrap,
        key::broker_ports,
        key::advertise_ports,
        key::tls::TABLE,
        key::mode,
    ];
    has_host && ports.is_some() && !keys.iter().any(|key| table.is_invalid(key))
}

fn check_listen_prefix(table: &Table, cluster: &Cluster) {
    let claim = table.node(key::listen).and_then(|node| address::claims_tls(text_of(node).ok()?));
    if claim == Some(true) && !table.has(key::tls::TABLE) && cluster.tls == ClientTls::Off {
        let fix = format!("set {}, or remove the prefix", table.findings.name(key::tls::cert));
        table.fault(key::listen, format!("{} says TLS, but TLS to clients is off", table.name(key::listen)), fix);
    }
}

fn bootstrap_endpoint(table: &Table, brokers: &HostTemplate, outside_port: u16) -> AdvertisedAddr {
    let given = table.get(key::advertise_bootstrap, |text| match address::advertise(text)? {
        Advertise { host, .. } if host.contains("{id}") => {
            Err(bad("has {id}, but stands for no one broker", "write a plain host"))
        }
        advertise => Ok(advertise),
    });
    if given.is_none() && brokers.has_id() && is_ip(&brokers.host_of(NodeId(1))) {
        table.require(key::advertise_bootstrap, "with {id} in an IP address, name the address that clients start from");
    }
    let Advertise { host, port } =
        given.unwrap_or_else(|| Advertise { host: brokers.0.replace("{id}", "bootstrap"), port: None });
    AdvertisedAddr(HostPort::new(&host, port.unwrap_or(outside_port)))
}

/// `None` after a fault.
fn broker_ports(table: &Table, cluster: &Cluster) -> Option<BrokerPorts> {
    let (given, outside) = (table.get(key::broker_ports, ports), table.get(key::advertise_ports, values::port_range));
    if table.is_invalid(key::broker_ports) {
        return None;
    }
    let has_names = cluster.tls != ClientTls::Off && cluster.advertise.has_id();
    let ports = match given {
        None | Some(BrokerPorts::None) if has_names => BrokerPorts::Sni,
        None if cluster.mode != Mode::PerBroker => BrokerPorts::None,
        None => cluster.broker_ports,
        Some(BrokerPorts::Sni) if !has_names => {
            if !table.is_invalid(key::advertise) && !table.is_invalid(key::tls::TABLE) {
                let (cert, advertise) = (table.findings.name(key::tls::cert), table.name(key::advertise));
                let fix = format!("set {cert}, and put {{id}} in {advertise}, as in \"kafka-{{id}}.example.com\"");
                table.fault(key::broker_ports, "routing by SNI needs TLS to clients and a name for each broker", fix);
            }
            return None;
        }
        Some(ports) => ports,
    };
    match (ports, outside) {
        (_, None) => Some(ports),
        (BrokerPorts::Range { bound, .. }, Some(advertised)) => translated(table, bound, advertised),
        (_, Some(_)) => {
            let fix = format!(
                "remove it, or set {} to a range; the outside port of a single listener goes in {}, as HOST:PORT",
                table.name(key::broker_ports),
                table.name(key::advertise)
            );
            table.forbid(&[key::advertise_ports], "without a range of broker ports", &fix);
            None
        }
    }
}

fn ports(text: &str) -> Parsed<BrokerPorts> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return values::port_range(text).map(|range| BrokerPorts::Range { bound: range, advertised: range });
    }
    values::choice(&[("none", BrokerPorts::None), ("sni", BrokerPorts::Sni)])(text)
        .map_err(|unknown| bad(unknown.problem, format!("{}, or a range such as \"30000-30099\"", unknown.fix)))
}

fn translated(table: &Table, bound: PortRange, advertised: PortRange) -> Option<BrokerPorts> {
    if bound.size() == advertised.size() {
        return Some(BrokerPorts::Range { bound, advertised });
    }
    let (outside, inside) = (table.name(key::advertise_ports), table.name(key::broker_ports));
    let problem = format!("{outside} has {} ports, and {inside} ({bound}) has {}", advertised.size(), bound.size());
    let example =
        advertised.first.checked_add(bound.size() - 1).map(|last| format!(", such as \"{}-{last}\"", advertised.first));
    table.fault(key::advertise_ports, problem, format!("make the two ranges one size{}", example.unwrap_or_default()));
    None
}

fn check_sni(table: &Table, cluster: &Cluster, outside_port: u16) {
    let hosts = [
        (key::advertise, cluster.advertise.host_of(NodeId(1))),
        (key::advertise_bootstrap, cluster.bootstrap_endpoint.host.clone()),
    ];
    for (key, _) in hosts.iter().filter(|(_, host)| is_ip(host)) {
        let fix = format!("write a DNS name, or set {} to a range", table.name(key::broker_ports));
        table.fault(key, format!("{} is an IP address, for which clients send no SNI", table.name(key)), fix);
    }
    let has_own_port =
        table.node(key::advertise).and_then(|node| address::advertise(text_of(node).ok()?.trim()).ok()?.port).is_some();
    if has_own_port && cluster.bootstrap_endpoint.port != outside_port {
        let problem =
            format!("{} and {} name different ports", table.name(key::advertise), table.name(key::advertise_bootstrap));
        table.fault(key::advertise_bootstrap, problem, "under SNI one port serves both; write it once");
    }
}

fn is_ip(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok()
}
