//! No route leads to a kafgate that serves the same cluster.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};

use crate::endpoints::assert_each_endpoint_reaches_its_broker;
use crate::routes::{await_polls, broker_column, quick};
use crate::support::{Client, Cluster, Kafgate, Node, Setup, eventually, own_ip, own_ports};
use crate::wrong_broker::without_identity_check;

#[test]
fn brokers_that_advertise_kafgate_itself_make_no_loop() {
    let cluster = Cluster::start(&[1, 2, 3, 4]);
    without_identity_check(&cluster);
    let setup = Setup::new(&cluster);
    cluster.edit_map(|map| {
        map.nodes.insert(1, setup.endpoint(1).into());
        map.nodes.insert(2, setup.bootstrap().into());
        map.nodes.insert(3, setup.endpoint(4).into());
    });
    let kafgate = setup.listen();
    assert_eq!([1, 2, 3, 4].map(|id| kafgate.connect(id).try_broker_id()), [None, None, None, Some(4)]);
    kafgate.await_words(&[&setup.bootstrap().to_string(), "upstream"]);
    assert!(kafgate.sockets() < 40);
}

#[test]
fn a_seed_that_is_kafgate_itself_makes_no_loop() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.clone().with(format!("cluster.bootstrap = ['{}']", setup.bootstrap())).spawn();
    kafgate.await_words(&["bootstrap", &setup.bootstrap().to_string()]);
    assert!(kafgate.logged("cluster is reachable").is_empty());
}

/// A load balancer at `front`, of which kafgate knows nothing.
fn forward(front: SocketAddr, back: SocketAddr) {
    let listener = TcpListener::bind(front).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(back) else { continue };
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            }
        }
    });
}

#[test]
fn a_broker_or_a_seed_that_leads_back_through_a_balancer_makes_no_loop() {
    let (cluster, balancer) = (Cluster::start(&[1, 2]), SocketAddr::new(own_ip(), 17092));
    let settings = "limits.sessions = 30\ncluster.upstream.connect_timeout = '500ms'";
    let setup = Setup::new(&cluster).with(settings);
    forward(balancer, setup.endpoint(2));
    cluster.edit_map(|map| drop(map.nodes.insert(2, balancer.into())));
    let kafgate = setup.start();
    kafgate.await_words(&[&balancer.to_string(), "leads back"]);
    assert_eq!([2, 1].map(|id| kafgate.connect(id).try_broker_id()), [None, Some(1)]);

    let seed = SocketAddr::new(own_ip(), 17092);
    let setup = Setup::with_seeds([seed]).with(settings);
    forward(seed, setup.bootstrap());
    let seeded = setup.listen();
    seeded.await_log("cluster is unreachable");
    assert_eq!(seeded.connect_bootstrap().try_broker_id(), None);
    assert!(!(kafgate.stderr() + &seeded.stderr()).contains("too_many_sessions"));
}

/// Broker 2 advertises `host` with the bootstrap port of a kafgate that listens on `listen`.
fn assert_no_loop(listen: &str, host: &str) {
    let (cluster, ports) = (Cluster::start(&[1, 2]), own_ports());
    let port_of = |id: u16| ports.start + 1 + id;
    let bootstrap = ports.start;
    without_identity_check(&cluster);
    cluster.edit_map(|map| drop(map.nodes.insert(2, Node::new(host, bootstrap))));
    // The limit keeps a loop from taking the machine's descriptors.
    let settings = format!(
        "limits.sessions = 30
         [cluster]
         listen = '{listen}:{bootstrap}'
         advertise = 'kafka.test'
         broker_ports = '{}-{}'",
        port_of(0),
        port_of(9)
    );
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).with(settings).start();
    let line = kafgate.await_log("broker cannot be routed");
    let detail = line["detail"].as_str().unwrap();
    assert!(line["broker"] == 2 && detail.contains("leads back to kafgate") && detail.contains("--dial"), "{line}");

    let reached = |port| Client::connect(([127, 0, 0, 1], port).into()).try_broker_id();
    assert_eq!([port_of(2), port_of(1)].map(reached), [None, Some(1)]);
    assert_eq!([bootstrap; 4].map(reached), [Some(1); 4]);
    assert!(!kafgate.stderr().contains("too_many_sessions"));
}

#[test]
fn a_broker_that_advertises_the_wildcard_address_makes_no_loop() {
    assert_no_loop("127.0.0.1", "0.0.0.0");
    assert_no_loop("0.0.0.0", "0.0.0.0");
}

#[test]
fn a_broker_that_advertises_the_host_0_makes_no_loop() {
    assert_no_loop("127.0.0.1", "0");
    assert_no_loop("0.0.0.0", "0");
}

#[test]
fn a_broker_that_advertises_an_ipv4_mapped_address_of_kafgate_makes_no_loop() {
    assert_no_loop("127.0.0.1", "::ffff:127.0.0.1");
    assert_no_loop("0.0.0.0", "::ffff:127.0.0.1");
}

/// Each has a broker and the other kafgate as seeds.
fn assert_two_kafgates_route_to_the_brokers(seeds: fn(SocketAddr, SocketAddr) -> [SocketAddr; 2]) {
    let cluster = Cluster::start(&[1, 2, 3]);
    let real = [1, 2, 3].map(|id| cluster.broker(id).addr.to_string());
    let assert_routes_settle = |kafgates: &[Kafgate]| {
        let are_right = || kafgates.iter().all(|kafgate| broker_column(kafgate, "real") == real);
        await_polls(&cluster);
        eventually("the routes are on the brokers", are_right);
        (0..3).for_each(|_| await_polls(&cluster));
        for kafgate in kafgates {
            assert_eq!(broker_column(kafgate, "real"), real);
            assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()), kafgate.endpoints(&[1, 2, 3]));
        }
    };
    for killed in [0, 1] {
        let setups = [0, 1].map(|_| quick(&cluster).with_admin().with("limits.sessions = 100"));
        let mut kafgates = Vec::from_iter([(0, 1), (1, 0)].map(|(own, other)| {
            let seeds = seeds(cluster.brokers()[own].addr, setups[other].bootstrap()).map(|seed| seed.to_string());
            setups[own].clone().with(format!("cluster.bootstrap = {seeds:?}")).start()
        }));
        assert_routes_settle(&kafgates);
        drop(kafgates.remove(killed));
        assert_routes_settle(&kafgates);
    }
}

#[test]
fn two_kafgates_that_have_each_other_as_the_first_seed_route_to_the_brokers() {
    assert_two_kafgates_route_to_the_brokers(|broker, kafgate| [kafgate, broker]);
}

#[test]
fn two_kafgates_that_have_each_other_as_the_last_seed_route_to_the_brokers() {
    assert_two_kafgates_route_to_the_brokers(|broker, kafgate| [broker, kafgate]);
}
