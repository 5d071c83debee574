//! A broker's endpoint reaches that broker or nothing.

use std::net::Ipv4Addr;

use kafka_protocol::messages::ApiKey;

use crate::routes::{await_polls, quick};
use crate::support::samples::{self, records};
use crate::support::{Cluster, Kafgate, Node, Reply, Setup, eventually, own_ports};

#[track_caller]
fn assert_no_wrong_broker(kafgate: &Kafgate, ids: &[i32]) {
    for &id in ids {
        let answered = kafgate.connect(id).try_broker_id();
        assert!(answered.is_none_or(|answered| answered == id), "the port of {id} reached {answered:?}");
    }
}

/// Brokers before Kafka 4.4 cannot be asked who they are.
pub fn without_identity_check(cluster: &Cluster) {
    cluster.brokers().iter().for_each(|broker| broker.offer(ApiKey::ApiVersions as i16, 0, 4));
}

/// Each of two brokers starts again at the address of the other.
pub fn swap(cluster: &Cluster, [one, other]: [i32; 2]) {
    let moves = [(one, cluster.broker(other).addr), (other, cluster.broker(one).addr)];
    cluster.remove(one);
    cluster.remove(other);
    for (id, addr) in moves {
        cluster.add_at(id, addr);
    }
}

#[test]
fn the_port_of_a_dead_broker_never_falls_back_to_another() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).start();
    cluster.broker(2).stop();
    assert_eq!([0; 3].map(|_| kafgate.connect(2).try_broker_id()), [None; 3]);
    assert!(cluster.sessions().is_empty());
    cluster.broker(2).resume();
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn brokers_that_advertise_one_vip_are_not_routed_and_the_log_names_the_fix() {
    let cluster = Cluster::start(&[1, 2, 3]);
    without_identity_check(&cluster);
    cluster.edit_map(|map| drop(map.nodes.insert(2, map.nodes[&1].clone())));
    let kafgate = Setup::new(&cluster).start();
    assert_eq!([1, 2, 3].map(|id| kafgate.connect(id).try_broker_id()), [None, None, Some(3)]);
    kafgate.await_words(&[&cluster.broker(1).addr.to_string(), "upstream"]);
}

#[test]
fn pins_tell_apart_brokers_that_advertise_one_vip() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.edit_map(|map| drop(map.nodes.insert(2, map.nodes[&1].clone())));
    let pins = [1, 2].map(|id| format!("[[cluster.broker]]\nid = {id}\nupstream = '{}'\n", cluster.broker(id).addr));
    let kafgate = Setup::new(&cluster).with(pins.concat()).start();
    assert_eq!([1, 2].map(|id| kafgate.connect(id).broker_id()), [1, 2]);
}

#[test]
fn two_names_of_one_address_are_not_routed() {
    let (cluster, port) = (Cluster::start(&[2, 3]), own_ports().start);
    cluster.add_at(1, (Ipv4Addr::LOCALHOST, port).into());
    without_identity_check(&cluster);
    cluster.edit_map(|map| drop(map.nodes.insert(2, Node::new("localhost", port))));
    let kafgate = Setup::new(&cluster).listen();
    assert_eq!([2, 1, 3].map(|id| kafgate.connect(id).try_broker_id()), [None, None, Some(3)]);
}

#[test]
fn a_dial_override_that_sends_two_brokers_to_one_address_routes_neither() {
    let cluster = Cluster::start(&[1, 2]);
    without_identity_check(&cluster);
    cluster.edit_map(|map| map.nodes = [1, 2].map(|id| (id, Node::new(&format!("k{id}.test"), 9092))).into());
    let kafgate = Setup::new(&cluster).with(format!("cluster.dial = ['*.test={}']", cluster.broker(1).addr)).listen();
    assert_eq!([2, 1].map(|id| kafgate.connect(id).try_broker_id()), [None, None]);
}

#[test]
fn a_vip_that_only_hints_have_shown_is_not_routed() {
    let cluster = Cluster::start(&[1]);
    without_identity_check(&cluster);
    cluster.serve_samples(records(0));
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    let mut client = kafgate.connect(1);
    assert_eq!(client.broker_id(), 1);
    cluster.edit_map(|map| drop(map.nodes.insert(2, map.nodes[&1].clone())));
    // Before v4, FindCoordinator names a single broker.
    client.write(&samples::request(ApiKey::FindCoordinator, 3));
    client.read_frame();
    assert_no_wrong_broker(&kafgate, &[2]);
}

#[test]
fn an_id_that_has_left_loses_its_route_when_another_takes_its_address() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.remove(2);
    cluster.add_at(5, cluster.broker(2).addr);
    without_identity_check(&cluster);
    kafgate.connect(1).endpoints();
    assert_eq!([2, 5].map(|id| kafgate.connect(id).try_broker_id()), [None, Some(5)]);
}

#[test]
fn two_brokers_that_swap_addresses_keep_their_ports() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    swap(&cluster, [1, 2]);
    kafgate.connect(3).endpoints();
    assert_eq!([1, 2].map(|id| kafgate.connect(id).broker_id()), [1, 2]);
}

#[test]
fn a_broker_that_says_it_is_another_is_not_routed() {
    let cluster = Cluster::start(&[1, 2, 7]);
    // As behind a port-forward to the wrong pod.
    cluster.edit_map(|map| {
        let of_7 = map.nodes.remove(&7).unwrap();
        map.nodes.insert(2, of_7);
    });
    let kafgate = Setup::new(&cluster).listen();
    assert_eq!([2, 1].map(|id| kafgate.connect(id).try_broker_id()), [None, Some(1)]);
}

#[test]
fn a_seed_that_now_belongs_to_another_cluster_changes_no_route_and_the_log_says_why() {
    let (cluster, other) = (Cluster::start(&[1, 2, 3]), Cluster::start(&[2, 3, 4]));
    let kafgate = quick(&cluster).start();
    let routes = kafgate.logged("route");
    cluster.remove(1);
    other.add_at(1, cluster.broker(1).addr);
    without_identity_check(&other);
    kafgate.await_words(&[&other.map().cluster_id, &cluster.map().cluster_id]);
    await_polls(&cluster);

    assert_eq!([1, 2, 3, 4].map(|id| kafgate.connect(id).try_broker_id()), [None, Some(2), Some(3), None]);
    assert!((0..8).all(|_| kafgate.connect_bootstrap().broker_id() != 1));
    assert!(other.sessions().is_empty());
    assert_eq!(kafgate.logged("route"), routes);
}

#[test]
fn metadata_of_another_cluster_in_a_session_teaches_nothing() {
    let (cluster, other) = (Cluster::start(&[1, 2]), Cluster::start(&[2, 4]));
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    let foreign = other.map().metadata();
    cluster.on(move |request, _| match request.key == ApiKey::Metadata as i16 {
        true => request.reply(&foreign),
        false => Reply::Usual,
    });
    let mut client = kafgate.connect(1);
    client.write(&samples::latest_request(ApiKey::Metadata));
    other.assert_no_address_in(&client.try_read_frame().unwrap_or_default());
    assert_eq!([2, 4].map(|id| kafgate.connect(id).try_broker_id()), [Some(2), None]);
    assert!(other.brokers().iter().all(|broker| broker.connections().is_empty()));
}

#[test]
fn a_configured_cluster_id_is_held_from_the_start() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[1]));
    cluster.broker(1).stop();
    let settings = format!("[cluster]\ncluster_id = '{}'\ndiscovery_interval = '100ms'", cluster.map().cluster_id);
    let kafgate = Setup::with_seeds([other.broker(1).addr, cluster.broker(1).addr]).with(settings).listen();
    kafgate.await_words(&[&other.map().cluster_id]);
    assert_eq!(kafgate.connect_bootstrap().try_broker_id(), None);
    assert_eq!(kafgate.connect(1).try_broker_id(), None);
    cluster.broker(1).resume();
    eventually("the right cluster is served", || kafgate.connect(1).try_broker_id() == Some(1));
    assert!(other.sessions().is_empty());
}

#[test]
fn a_broker_that_was_silent_is_routed_as_soon_as_it_answers() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.on_any(|_, link| if link.broker.id == 2 { Reply::Close } else { Reply::Usual });
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    kafgate.await_log("broker cannot be routed");
    cluster.on(|_, _| Reply::Usual);
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}
