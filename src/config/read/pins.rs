//! `[[cluster.broker]]`.

use std::collections::BTreeSet;

use super::table::Table;
use crate::addr::{AdvertisedAddr, HostPort, ListenAddr, NodeId};
use crate::config::keys::cluster::{broker, broker_ports, leaderless};
use crate::config::values::address::{self, Listen};
use crate::config::values::{Parsed, bad, count};
use crate::config::{BrokerPorts, ClientTls, Cluster, HostTemplate, Mode, Pin};

/// Fills `cluster.pins`, and returns the table of each.
pub fn read<'a>(table: &Table<'a>, cluster: &mut Cluster, is_placed: bool) -> Vec<Table<'a>> {
    let (mut tables, mut ids, mut upstreams) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for pin_table in table.tables(broker::TABLE) {
        let Some(pin) = read_one(&pin_table, cluster) else { continue };
        if !ids.insert(pin.id) {
            pin_table.fault(
                broker::id,
                format!("broker {} is pinned twice", pin.id),
                "merge the two pins, or correct the id",
            );
            continue;
        }
        if pin.upstream.clone().is_some_and(|upstream| !upstreams.insert(upstream))
            && cluster.tls != ClientTls::Passthrough
            && !cluster.leaderless
        {
            let fix = "give each broker its own address; at a shared one, requests reach the wrong broker";
            pin_table.fault(broker::upstream, "another pin has this `upstream`", fix);
        }
        if is_placed {
            check_reach(&pin_table, &pin, cluster);
        }
        cluster.pins.push(pin);
        tables.push(pin_table);
    }
    let needs_endpoints = cluster.mode == Mode::PerBroker && !cluster.leaderless && !table.is_invalid(leaderless);
    if is_placed && needs_endpoints && cluster.broker_ports == BrokerPorts::None && !table.has(broker::TABLE) {
        let fix =
            "set a range such as \"30000-30099\", or give each broker a [[cluster.broker]] with `id` and `listen`";
        table.fault(broker_ports, "with no broker ports and no pins, no broker has an endpoint", fix);
    }
    tables
}

fn read_one(table: &Table, cluster: &Cluster) -> Option<Pin> {
    table.require(broker::id, "write the broker's node.id, such as id = 7");
    let id = table.get(broker::id, count(0..=i32::MAX as usize)).map(|id| NodeId(id as i32));
    let listen = table.get(broker::listen, |text| fixed_listen(text, cluster));
    let advertise = table.get(broker::advertise, address::advertise);
    let upstream = table.get(broker::upstream, address::broker);
    if cluster.tls == ClientTls::Passthrough {
        table.require(broker::upstream, "under passthrough, write the HOST:PORT of the broker's listener for kafgate");
    } else if ![broker::listen, broker::advertise, broker::upstream].iter().any(|key| table.has(key)) {
        table.fault(
            broker::id,
            "this pin changes nothing",
            "add `listen`, `advertise` or `upstream`, or remove the pin",
        );
    }

    let id = id?;
    let bound = listen.map(|listen| listen.or(cluster.listen.0));
    let host = match (&advertise, listen) {
        (Some(advertise), _) => Some(HostTemplate(advertise.host.clone()).host_of(id)),
        (None, Some(Listen { ip: Some(ip), .. })) if !ip.is_unspecified() => Some(ip.to_string()),
        (None, Some(_)) => Some(cluster.advertise.host_of(id)),
        (None, None) => None,
    };
    let unpinned_port = cluster.advertised_port(id);
    let port =
        advertise.and_then(|advertise| advertise.port).or(bound.map(|addr| addr.port())).unwrap_or(unpinned_port);
    let advertise =
        host.filter(|_| !table.is_invalid(broker::listen)).map(|host| AdvertisedAddr(HostPort::new(&host, port)));
    Some(Pin { id, listen: bound.map(ListenAddr), advertise, upstream })
}

fn fixed_listen(text: &str, cluster: &Cluster) -> Parsed<Listen> {
    let listen = address::listen(text)?;
    if listen.or(cluster.listen.0).port() == 0 {
        return Err(bad("has no fixed port", "clients cache a broker's endpoint, so write a port from 1 to 65535"));
    }
    Ok(listen)
}

/// A pin with no listener of its own relies on the cluster's.
fn check_reach(table: &Table, pin: &Pin, cluster: &Cluster) {
    if table.has(broker::listen) || cluster.mode != Mode::PerBroker {
        return;
    }
    match cluster.broker_ports {
        BrokerPorts::None => {
            table.require(broker::listen, "with broker_ports = \"none\", a broker is reached only at its pin's IP:PORT")
        }
        BrokerPorts::Sni if pin.advertise.as_ref().is_some_and(|endpoint| endpoint.ip().is_some()) => table.fault(
            broker::advertise,
            "`advertise` is an IP address, for which clients send no SNI",
            "write a DNS name, or give this pin a `listen` of its own",
        ),
        _ => {}
    }
}
