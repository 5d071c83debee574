//! A broker's endpoint follows from its node id and the config.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use crate::support::samples::Nodes;
use crate::support::{Client, Cluster, ECHO, Node, Setup, eventually, own_ip, own_ports, raw_request};

/// Asks the bootstrap port for the map, dials each endpoint in it, and checks who answers.
#[track_caller]
pub fn assert_each_endpoint_reaches_its_broker(bootstrap: SocketAddr) -> Nodes {
    let told = Client::connect(bootstrap).endpoints();
    for (&id, node) in &told {
        assert_eq!(Client::connect(node.socket_addr()).broker_id(), id);
    }
    told
}

#[test]
fn the_port_is_the_node_id_modulo_the_range_however_large_the_id() {
    let cluster = Cluster::start(&[0, 1001, 1_685_982_883, i32::MAX]);
    let kafgate = Setup::new(&cluster).start();
    let told = assert_each_endpoint_reaches_its_broker(kafgate.bootstrap());
    assert_eq!(Vec::from_iter(told.values().map(|node| node.port)), [17100, 17101, 17103, 17107]);
}

#[test]
fn the_whole_range_is_bound_at_start_and_a_port_without_a_broker_reaches_none() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let mut clients: Vec<Client> = (2..=10).map(|id| kafgate.connect(id)).collect();
    std::thread::scope(|scope| {
        for client in &mut clients {
            scope.spawn(|| assert_eq!(client.try_broker_id(), None));
        }
    });
    assert!(cluster.sessions().is_empty());
}

#[test]
fn a_port_of_the_range_that_is_taken_stops_the_start() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let _taken = TcpListener::bind(setup.endpoint(7)).unwrap();
    let mut kafgate = setup.spawn();
    assert!(!kafgate.await_exit().success());
    kafgate.await_words(&[&setup.endpoint(7).to_string(), "in use"]);
}

#[test]
fn a_pin_gives_a_broker_its_own_ip() {
    let (cluster, own) = (Cluster::start(&[1, 2]), SocketAddr::new(own_ip(), 17092));
    let kafgate = Setup::new(&cluster).with(format!("cluster.broker = [{{ id = 2, listen = '{own}' }}]")).start();
    let told = assert_each_endpoint_reaches_its_broker(kafgate.bootstrap());
    assert_eq!(told, Nodes::from([(1, kafgate.endpoint(1).into()), (2, own.into())]));
}

#[test]
fn a_pin_overrides_the_advertised_or_the_upstream_address_alone() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.edit_map(|map| drop(map.nodes.insert(2, SocketAddr::new(own_ip(), 17093).into())));
    let pins = format!(
        "cluster.broker = [{{ id = 1, advertise = 'one.example.com:443' }}, {{ id = 2, upstream = '{}' }}]",
        cluster.broker(2).addr
    );
    let kafgate = Setup::new(&cluster).with(pins).start();
    let expected = Nodes::from([(1, Node::new("one.example.com", 443)), (2, kafgate.endpoint(2).into())]);
    assert_eq!(kafgate.connect_bootstrap().endpoints(), expected);
    assert_eq!([1, 2].map(|id| kafgate.connect(id).broker_id()), [1, 2]);
}

#[test]
fn with_no_range_only_pins_are_bound_and_an_unpinned_broker_stays_hidden() {
    let (cluster, own) = (Cluster::start(&[1, 2]), SocketAddr::new(own_ip(), 17092));
    let settings = format!("[cluster]\nbroker_ports = 'none'\nbroker = [{{ id = 1, listen = '{own}' }}]");
    let kafgate = Setup::new(&cluster).with(settings).start();
    let told = kafgate.connect_bootstrap().endpoints();
    assert_eq!(told[&1], own.into());
    assert!(told[&2].host.ends_with(".invalid"), "{told:?}");
    assert_eq!(Client::connect(own).broker_id(), 1);
    assert!(Client::try_connect(kafgate.endpoint(2)).is_err());
}

#[test]
fn advertise_takes_the_node_id_and_advertise_ports_the_outside_range() {
    let cluster = Cluster::start(&[1, 1002]);
    let settings = "[cluster]\nadvertise = 'Kafka-{id}.Example.com'\nadvertise_ports = '31000-31009'";
    let kafgate = Setup::new(&cluster).with(settings).start();
    let expected = [(1, Node::new("kafka-1.example.com", 31001)), (1002, Node::new("kafka-1002.example.com", 31002))];
    assert_eq!(kafgate.connect_bootstrap().endpoints(), Nodes::from(expected));
    assert_eq!(kafgate.connect(1002).broker_id(), 1002);
}

#[test]
fn several_clusters_with_the_same_node_ids_stay_apart() {
    let (orders, logs) = (Cluster::start(&[1, 2]), Cluster::start(&[1, 3]));
    let second = Setup::new(&logs);
    let kafgate = Setup::new(&orders).and_cluster("logs", &second).start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), kafgate.endpoints(&[1, 2]));
    assert!(logs.sessions().is_empty());
    let before = orders.sessions().len();
    assert_eq!(assert_each_endpoint_reaches_its_broker(second.bootstrap()), second.endpoints(&[1, 3]));
    assert_eq!(orders.sessions().len(), before);
}

#[test]
fn a_wildcard_listen_address_needs_an_advertised_host() {
    let (cluster, ports) = (Cluster::start(&[1]), own_ports());
    for wildcard in ["0.0.0.0", "[::]"] {
        let mut kafgate = Setup::new(&cluster).with(format!("cluster.listen = '{wildcard}:{}'", ports.start)).spawn();
        assert!(!kafgate.await_exit().success());
        kafgate.await_words(&["advertise"]);
    }
}

#[test]
fn a_seed_given_by_ip_and_brokers_that_advertise_names_make_one_port_for_each_id() {
    let (cluster, ports) = (Cluster::start(&[]), own_ports());
    for (id, port) in [1, 2].into_iter().zip(ports) {
        cluster.add_at(id, (Ipv4Addr::LOCALHOST, port).into());
        cluster.edit_map(|map| drop(map.nodes.insert(id, Node::new("LocalHost", port))));
    }
    let kafgate = Setup::new(&cluster).start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), kafgate.endpoints(&[1, 2]));
    assert_eq!(kafgate.logged("route").len(), 2);
}

#[test]
fn seeds_typed_with_capitals_spaces_and_a_scheme_mean_the_clean_form() {
    let (cluster, port) = (Cluster::start(&[2]), own_ports().start);
    cluster.add_at(1, (Ipv4Addr::LOCALHOST, port).into());
    let seeds = format!("cluster.bootstrap = ' PLAINTEXT://{}:17093 ,  LOCALHOST:{port} '", own_ip());
    let kafgate = Setup::new(&cluster).with(seeds).start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
}

#[test]
fn ipv6_has_brackets_in_config_and_logs_and_none_in_metadata() {
    let (cluster, first) = (Cluster::start(&[]), own_ports().start);
    let broker = cluster.add_at(1, (Ipv6Addr::LOCALHOST, first).into());
    let settings = format!(
        "[cluster]\nlisten = '[::1]:{}'\nadvertise = '[::1]'\nbroker_ports = '{}-{}'",
        first + 1,
        first + 2,
        first + 5
    );
    let kafgate = Setup::new(&cluster).with(settings).start();
    let told = assert_each_endpoint_reaches_its_broker((Ipv6Addr::LOCALHOST, first + 1).into());
    assert_eq!(told[&1], Node::new("::1", first + 3));
    let route = kafgate.await_log("route");
    assert_eq!(route["real"], broker.addr.to_string());
    assert_eq!(route["endpoint"], format!("[::1]:{}", first + 3));
}

#[test]
fn dial_overrides_reach_brokers_whose_names_kafgate_cannot() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let real = |id| cluster.broker(id).addr;
    cluster.edit_map(|map| {
        map.nodes.insert(1, Node::new("Kafka.test", 9092));
        for id in [2, 3] {
            map.nodes.insert(id, Node::new(&format!("{}.pods.test", real(id).ip()), 9092));
        }
    });
    let rules = format!("cluster.dial = ['kafka.test:9092={}', '*.pods.test=*:{}']", real(1), real(2).port());
    let kafgate = Setup::new(&cluster).with(rules).start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 3);
}

#[test]
fn a_broker_that_cannot_be_reached_at_start_gets_the_dial_flag_that_would_fix_it() {
    let (cluster, inside) = (Cluster::start(&[1]), SocketAddr::new(own_ip(), 17093));
    cluster.edit_map(|map| drop(map.nodes.insert(1, inside.into())));
    let kafgate = Setup::new(&cluster).listen();
    let fix = format!("{inside}={}", cluster.broker(1).addr);
    eventually(&fix, || (kafgate.stdout() + &kafgate.stderr()).contains(&fix));
}

#[test]
fn two_replicas_agree_though_one_starts_while_a_broker_is_down() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let first = Setup::new(&cluster).start();
    cluster.remove(2);
    let second = Setup::new(&cluster).start();
    let returned = cluster.broker(2);
    returned.resume();
    cluster.edit_map(|map| drop(map.nodes.insert(2, returned.addr.into())));
    for id in 1..=3 {
        assert_eq!(first.endpoint(id).port(), second.endpoint(id).port());
        assert_eq!([first.connect(id).broker_id(), second.connect(id).broker_id()], [id, id]);
    }
}

#[test]
fn clients_with_cached_endpoints_resume_at_once_after_kafgate_is_killed() {
    let cluster = Cluster::start(&[1, 2]);
    let setup = Setup::new(&cluster);
    let killed = setup.start();
    let mut client = killed.connect(2);
    assert_eq!(client.broker_id(), 2);
    drop(killed);
    assert_eq!(client.try_broker_id(), None);

    // The client is back before the new process has the map.
    cluster.brokers().iter().for_each(|broker| broker.freeze());
    let restarted = setup.listen();
    let mut client = restarted.connect(2);
    client.write(&raw_request(ECHO, 0, 1, b""));
    client.await_being_read();
    cluster.brokers().iter().for_each(|broker| broker.thaw());
    assert_eq!(client.read_frame()[4..], 2_i32.to_be_bytes());
}
