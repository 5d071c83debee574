//! `check --connect`.

use std::net::SocketAddr;

use crate::sandbox::{Outcome, Sandbox, VALID, kafgate};
use crate::support::{Cluster, Node, Setup, own_ip};

fn connect(setup: &Setup) -> Outcome {
    connect_with(&setup.toml())
}

fn connect_with(config: &str) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("kafgate.toml", config);
    sandbox.run("check --connect -c kafgate.toml")
}

/// Makes each broker advertise a loopback address at which nothing listens, and returns those.
fn hide(cluster: &Cluster, port_of: impl Fn(SocketAddr) -> u16) -> Vec<SocketAddr> {
    let hide_one = |id: i32, addr: SocketAddr| {
        let nowhere = SocketAddr::new(own_ip(), port_of(addr));
        cluster.edit_map(|map| drop(map.nodes.insert(id, Node::new(&nowhere.ip().to_string(), nowhere.port()))));
        nowhere
    };
    cluster.brokers().iter().map(|broker| hide_one(broker.id, broker.addr)).collect()
}

#[test]
fn it_prints_the_fewest_rules_and_the_smallest_range() {
    let (cluster, ip) = (Cluster::start(&[]), own_ip());
    for (id, port) in [(1, 17001), (2, 17002), (5, 17003)] {
        cluster.add_at(id, SocketAddr::new(ip, port));
    }
    let setup = Setup::new(&cluster).with("cluster.allow = ['10.20.0.0/17', '10.20.128.0/17']");
    connect(&setup).passes_with(&[
        &format!("5 {} {ip}:17003 up", setup.endpoint(5)),
        &format!("inbound 10.20.0.0/16 {} 17092, 17101-17105\n", setup.ip),
        &format!("outbound kafgate {ip} 17001-17003\n"),
        "broker_ports = \"17100-17104\"",
    ]);
}

#[test]
fn the_pin_that_it_prints_for_a_conflict_fixes_it() {
    let cluster = Cluster::start(&[0, 1, 11]);
    let setup = Setup::new(&cluster).with("cluster.advertise_ports = '18100-18109'");
    let outcome = connect(&setup).fails_with(&["Broker 11 has no port: broker 1 has", "11 none"]);
    let pin = outcome.stdout.split("\n\n").find(|paragraph| paragraph.contains("[[cluster.broker]]")).unwrap();
    let fixed = format!("{}\n{}", setup.toml(), pin.split_once('\n').unwrap().1);
    connect_with(&fixed).passes_with(&[&format!("11 {}:18102", setup.ip)]);
}

#[test]
fn the_dial_flags_that_it_prints_fix_hidden_brokers() {
    for ids in [&[1][..], &[1, 2, 3]] {
        let cluster = Cluster::start(ids);
        let hidden = hide(&cluster, |_| 17999);
        let seeds: Vec<String> = cluster.brokers().iter().map(|broker| broker.addr.to_string()).collect();
        let command = format!("check --connect -b {}", seeds.join(","));
        let outcome = kafgate(&command).fails_with(&["Broker 1 cannot be reached", "refused the connection"]);
        let flags: Vec<&str> =
            outcome.stdout.lines().map(str::trim).filter(|line| line.starts_with("--dial")).collect();
        let exact: Vec<String> = hidden.iter().zip(&seeds).map(|(from, to)| format!("--dial {from}={to}")).collect();
        assert_eq!(flags, exact);
        kafgate(&format!("{command} {}", flags.join(" "))).passes_with(&[&format!("{} via {}", hidden[0], seeds[0])]);
    }
}

#[test]
fn one_seed_of_a_docker_cluster_suggests_where_the_others_are() {
    let (cluster, host) = (Cluster::start(&[]), own_ip());
    let seed = cluster.add_at(1, SocketAddr::new(host, 17001)).addr;
    cluster.add_at(2, SocketAddr::new(host, 17002));
    let hidden = hide(&cluster, |addr| addr.port());
    connect(&Setup::with_seeds([seed])).fails_with(&[&format!("--dial {}={host}:17002", hidden[1]), "as with Docker"]);
}

#[test]
fn brokers_at_one_address_get_pins_and_no_dial_rule() {
    let cluster = Cluster::start(&[1, 2]);
    let vip = own_ip().to_string();
    cluster.edit_map(|map| map.nodes.values_mut().for_each(|node| *node = Node::new(&vip, 17999)));
    let pin = format!("id = 2\n upstream = \"{}\"", cluster.broker(2).addr);
    connect(&Setup::new(&cluster)).fails_with(&["shares its address", &pin]).without("dial = ");
}

#[test]
fn it_checks_the_certificate_against_each_real_broker() {
    let (cluster, sandbox) = (Cluster::start(&[1, 2]), Sandbox::new());
    sandbox.certificate("s", &["k-bootstrap.test", "k-1.test"], VALID);
    let command =
        format!("check -b {} --advertise k-{{id}}.test --tls-cert s.pem --tls-key s.key", cluster.broker(1).addr);
    sandbox.run(&command).passes_with(&[]);
    sandbox.run(&format!("{command} --connect")).fails_with(&["does not cover k-2.test,"]);
}

#[test]
fn it_fails_when_kafka_is_down() {
    let setup = Setup::with_seeds([SocketAddr::new(own_ip(), 17999)]);
    connect(&setup).fails_with(&["No seed gave the list of brokers", "refused the connection"]);
}
