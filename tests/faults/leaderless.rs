//! In WarpStream and Bufstream any broker serves any partition, and brokers share an address by design.

use crate::support::{Client, Cluster, Setup};
use crate::wrong_broker::without_identity_check;

/// Broker 1 answers for itself and for `others`.
fn at_one_address(others: &[i32]) -> Cluster {
    let cluster = Cluster::start(&[1]);
    without_identity_check(&cluster);
    let shared = cluster.broker(1).addr;
    cluster.edit_map(|map| map.nodes.extend(others.iter().map(|&id| (id, shared.into()))));
    cluster
}

fn leaderless(cluster: &Cluster) -> Setup {
    Setup::new(cluster).with("cluster.leaderless = true")
}

#[test]
fn without_the_setting_the_log_of_a_shared_address_names_it() {
    let cluster = at_one_address(&[2, 3]);
    let kafgate = Setup::new(&cluster).listen();
    let line = kafgate.await_log("broker cannot be routed");
    assert!(line["detail"].as_str().unwrap().contains("leaderless"), "{line}");
    assert_eq!([1, 2, 3].map(|id| kafgate.connect(id).try_broker_id()), [None; 3]);
    assert!(kafgate.logged("cluster is leaderless").is_empty());
}

#[test]
fn brokers_that_share_an_address_are_served_on_their_own_endpoints() {
    let cluster = at_one_address(&[2, 3]);
    let kafgate = leaderless(&cluster).start();
    assert_eq!(kafgate.connect_bootstrap().endpoints(), kafgate.endpoints(&[1, 2, 3]));
    assert_eq!([1, 2, 3].map(|id| kafgate.connect(id).try_broker_id()), [Some(1); 3]);
    kafgate.await_log("cluster is leaderless");
    assert!(kafgate.logged("broker cannot be routed").is_empty());
}

#[test]
fn a_broker_whose_port_is_taken_is_advertised_at_the_bootstrap_endpoint() {
    let cluster = at_one_address(&[11]);
    let kafgate = leaderless(&cluster).start();
    let told = kafgate.connect_bootstrap().endpoints();
    assert_eq!(told, [(1, kafgate.endpoint(1).into()), (11, kafgate.bootstrap().into())].into());
    assert!(told.values().all(|node| Client::connect(node.socket_addr()).try_broker_id() == Some(1)));
}

#[test]
fn without_broker_ports_every_broker_is_advertised_at_the_bootstrap_endpoint() {
    let cluster = at_one_address(&[2, 3]);
    let kafgate = leaderless(&cluster).with("cluster.broker_ports = 'none'").start();
    let mut client = kafgate.connect_bootstrap();
    assert_eq!(client.endpoints(), [1, 2, 3].map(|id| (id, kafgate.bootstrap().into())).into());
    assert_eq!(client.broker_id(), 1);
}
