//! TLS from client to broker, relayed unread.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use crate::pki::{Ca, SniLog, client_hello};
use crate::refusal::{assert_refused, check, marker};
use crate::sni::by_name;
use crate::support::{Client, Cluster, PATIENCE, Setup, Signal, assert_says, eventually, own_ip, wait_for};

/// Brokers that require a certificate from `ca`. kafgate has none, so only end-to-end TLS can work.
fn brokers(ca: &Ca) -> (Cluster, Arc<SniLog>) {
    let cluster = Cluster::start(&[1, 2]);
    let (server, hellos) = ca.issue(&["*.a.test"]).watched_server(Some(ca));
    cluster.require_tls(server);
    (cluster, hellos)
}

/// kafgate's health probes connect and send nothing, so it is a ClientHello that shows a client's connection.
#[track_caller]
fn assert_no_hello_reached(cluster: &Cluster, hellos: &SniLog) {
    for broker in cluster.brokers() {
        marker(&broker);
        eventually("the broker has read all", || broker.connections().iter().all(|connection| !connection.open));
    }
    assert_eq!(hellos.names(), [""; 0]);
}

fn pinned(setup: Setup, brokers: impl IntoIterator<Item = (i32, SocketAddr)>) -> Setup {
    let pins = brokers.into_iter().map(|(id, addr)| format!("[[cluster.broker]]\nid = {id}\nupstream = '{addr}'\n"));
    setup.with("cluster.tls.passthrough = true").with(pins.collect::<String>())
}

fn addresses(cluster: &Cluster) -> Vec<(i32, SocketAddr)> {
    cluster.brokers().iter().map(|broker| (broker.id, broker.addr)).collect()
}

fn by_port(cluster: &Cluster) -> Setup {
    pinned(Setup::new(cluster).with("cluster.advertise = 'kafka.a.test'"), addresses(cluster))
}

#[test]
fn each_port_reaches_its_broker_which_sees_the_clients_certificate() {
    let ca = Ca::new();
    let (cluster, _) = brokers(&ca);
    let kafgate = by_port(&cluster).listen();
    assert_refused(kafgate.connect(1).with_tls(ca.client(), "kafka.a.test"));
    let (config, large) = (ca.client_as(&ca.issue(&["app"])), vec![5; 2_000_000]);
    for id in [1, 2] {
        assert_eq!(kafgate.connect(id).with_tls(config.clone(), "kafka.a.test").try_echo(&large).unwrap(), id);
    }
    assert_eq!(kafgate.connect_bootstrap().with_tls(config, "kafka.a.test").endpoints(), cluster.map().nodes);
}

#[test]
fn each_name_reaches_its_broker() {
    let ca = Ca::new();
    let (cluster, hellos) = brokers(&ca);
    let kafgate = pinned(by_name(&cluster, "a.test"), addresses(&cluster)).listen();
    let connect = |name: &str| kafgate.connect_bootstrap().with_tls(ca.client_as(&ca.issue(&["app"])), name);
    for name in ["other.a.test", "kafka-3.a.test"] {
        assert_refused(connect(name));
    }
    assert_no_hello_reached(&cluster, &hellos);
    for id in [1, 2] {
        assert_eq!(connect(&format!("kafka-{id}.a.test")).broker_id(), id);
    }
    assert!(connect("kafka.a.test").try_broker_id().is_some());
}

#[test]
fn a_hello_in_many_records_and_packets_arrives_as_it_was_sent() {
    let listener = TcpListener::bind((own_ip(), 17093)).unwrap();
    let addr = listener.local_addr().unwrap();
    let setup = by_name(&Cluster::start(&[1]), "a.test").with(format!("cluster.bootstrap = ['{addr}']"));
    let kafgate = pinned(setup, [(1, addr)]).listen();
    let hello = client_hello("kafka-1.a.test");
    let record = |part: &[u8]| [&hello[..3], &(part.len() as u16).to_be_bytes(), part].concat();
    let records: Vec<u8> = hello[5..].chunks(40).flat_map(record).collect();
    let mut client = kafgate.connect_bootstrap();
    records.chunks(7).for_each(|packet| client.write(packet));

    listener.set_nonblocking(true).unwrap();
    let mut broker = wait_for("a connection that is no probe", || {
        let (broker, _) = listener.accept().ok()?;
        broker.set_read_timeout(Some(PATIENCE)).unwrap();
        (broker.peek(&mut [0]).unwrap() > 0).then_some(broker)
    });
    let mut received = vec![0; records.len()];
    broker.read_exact(&mut received).unwrap();
    assert_eq!(received, records);
    broker.write_all(b"anything at all").unwrap();
    drop(broker);
    assert_eq!(client.await_close().unread, b"anything at all");
}

#[test]
fn plaintext_probes_strangers_and_unpinned_ports_reach_no_broker() {
    let (ca, friend) = (Ca::new(), own_ip());
    let (cluster, hellos) = brokers(&ca);
    let kafgate = by_port(&cluster).with(format!("cluster.allow = ['{friend}/32']")).listen();
    let secure = |client: Client| client.with_tls(ca.client_as(&ca.issue(&["app"])), "kafka.a.test");
    drop(Client::connect_from(friend, kafgate.endpoint(1)));
    assert_refused(Client::connect_from(friend, kafgate.endpoint(1)));
    kafgate.await_words(&["client", "plaintext"]);
    assert_refused(secure(kafgate.connect(1)));
    assert_refused(secure(Client::connect_from(friend, kafgate.endpoint(3))));
    assert_no_hello_reached(&cluster, &hellos);
    assert_eq!(secure(Client::connect_from(friend, kafgate.endpoint(1))).broker_id(), 1);
}

#[test]
fn a_dead_brokers_port_reaches_no_other() {
    let ca = Ca::new();
    let (cluster, _) = brokers(&ca);
    let kafgate = by_port(&cluster).listen();
    cluster.broker(1).stop();
    let secure = |client: Client| client.with_tls(ca.client_as(&ca.issue(&["app"])), "kafka.a.test");
    assert_refused(secure(kafgate.connect(1)));
    assert!(cluster.sessions().is_empty());
    // Bootstrap sessions go only to brokers that have been probed, and this one waits for that.
    assert_eq!(secure(kafgate.connect(2)).broker_id(), 2);
    for _ in 0..3 {
        assert_eq!(secure(kafgate.connect_bootstrap()).broker_id(), 2);
    }
}

#[test]
fn check_prints_each_brokers_listener_lines() {
    let (cluster, _) = brokers(&Ca::new());
    let (passed, by_ports) = check(&by_port(&cluster), &[]);
    assert!(passed, "{by_ports}");
    assert_says(by_ports, &["listeners=", "advertised.listeners=", "://kafka.a.test:17101", "://kafka.a.test:17102"]);
    let (passed, by_names) = check(&pinned(by_name(&cluster, "a.test"), addresses(&cluster)), &[]);
    assert!(passed, "{by_names}");
    assert_says(by_names, &["://kafka-1.a.test:443", "://kafka-2.a.test:443"]);
}

#[test]
fn a_drain_ends_a_session_without_waiting_for_the_deadline() {
    let ca = Ca::new();
    let (cluster, _) = brokers(&ca);
    let mut kafgate = by_port(&cluster).with("[drain]\nspread = '0s'\ndeadline = '1h'").listen();
    let mut client = kafgate.connect(1).with_tls(ca.client_as(&ca.issue(&["app"])), "kafka.a.test");
    assert_eq!(client.broker_id(), 1);
    kafgate.signal(Signal::TERM);
    assert_eq!(client.await_close().unread, b"");
    drop(client);
    assert!(kafgate.await_exit().success());
    kafgate.await_close_reason("drained");
}
