//! One port for whole clusters, routed by TLS name.

use crate::folder::Folder;
use crate::pki::Ca;
use crate::refusal::{assert_no_broker_reached, assert_refused};
use crate::support::http::get;
use crate::support::{Client, Cluster, Kafgate, Node, Setup, eventually, own_ip, tcp_state, wait_for};

/// Brokers are `kafka-ID.DOMAIN`, and clients start from `kafka.DOMAIN`, all at port 443 outside.
pub fn by_name(cluster: &Cluster, domain: &str) -> Setup {
    Setup::new(cluster).with(format!(
        "[cluster]
         advertise = 'kafka-{{id}}.{domain}'
         advertise_bootstrap = 'kafka.{domain}:443'
         broker_ports = 'sni'"
    ))
}

fn terminating(cluster: &Cluster, domain: &str, folder: &Folder, ca: &Ca) -> Setup {
    by_name(cluster, domain).with(folder.serve(&ca.issue(&[format!("*.{domain}")])))
}

/// Starts both clusters on the port of the first.
pub fn share_port(first: Setup, second: Setup) -> Kafgate {
    let second = second.with(format!("cluster.listen = '{}'", first.bootstrap()));
    let kafgate = first.and_cluster("second", &second).start();
    eventually("both clusters are reachable", || kafgate.logged("cluster is reachable").len() == 2);
    kafgate
}

#[test]
fn each_name_reaches_its_own_broker_on_one_port() {
    let (cluster, ca, folder) = (Cluster::start(&[0, 7, 1_685_982_883]), Ca::new(), Folder::new());
    let kafgate = terminating(&cluster, "a.test", &folder, &ca).start();
    let connect = |name: &str| kafgate.connect_bootstrap().with_tls(ca.client(), name);
    let endpoints = connect("kafka.a.test").endpoints();
    assert_eq!(endpoints.len(), 3);
    for (id, node) in endpoints {
        assert_eq!(node, Node::new(&format!("kafka-{id}.a.test"), 443));
        assert_eq!(connect(&node.host).broker_id(), id);
    }
    assert_eq!(connect("Kafka-7.A.Test").broker_id(), 7);
    assert!(Client::try_connect(kafgate.endpoint(7)).is_err());
}

#[test]
fn an_unknown_name_reaches_no_broker() {
    let (cluster, ca, folder) = (Cluster::start(&[1, 2]), Ca::new(), Folder::new());
    // The certificate covers every name that is tried, so it is kafgate that refuses, and not the client.
    let leaf = ca.issue(&["*.a.test", "*.b.test", "10.0.0.1"]);
    let kafgate = by_name(&cluster, "a.test").with(folder.serve(&leaf)).start();
    for name in [
        "other.a.test",
        "kafka-3.a.test",
        "kafka-01.a.test",
        "kafka--1.a.test",
        "kafka-4294967297.a.test",
        "kafka-1.b.test",
    ] {
        assert_refused(kafgate.connect_bootstrap().with_tls(ca.client(), name));
    }
    kafgate.await_words(&["session closed", "other.a.test"]);
    // A client that dials an IP address sends no name.
    assert_refused(kafgate.connect_bootstrap().with_tls(ca.client(), "10.0.0.1"));
    assert_refused(kafgate.connect_bootstrap());
    assert_no_broker_reached(&cluster);
}

#[test]
fn clusters_on_one_port_keep_their_own_brokers_certificates_and_client_cas() {
    let sides = ["a.test", "b.test"].map(|domain| (domain, Cluster::start(&[1]), Ca::new(), Folder::new()));
    let [first, second] = sides
        .each_ref()
        .map(|(domain, cluster, ca, folder)| terminating(cluster, domain, folder, ca).with(folder.trust_clients(ca)));
    let kafgate = share_port(first, second);
    let connect = |config, domain: &str| kafgate.connect_bootstrap().with_tls(config, &format!("kafka-1.{domain}"));
    for ((domain, cluster, ca, _), (_, _, other_ca, _)) in sides.iter().zip(sides.iter().rev()) {
        assert_refused(connect(ca.client_as(&other_ca.issue(&["app"])), domain));
        assert_no_broker_reached(cluster);
        assert_eq!(connect(ca.client_as(&ca.issue(&["app"])), domain).broker_id(), 1);
        assert_eq!(cluster.sessions().len(), 1);
    }
}

#[test]
fn clusters_on_one_port_keep_their_own_dead_peer_timeouts() {
    let (ca, folders, clusters) =
        (Ca::new(), [Folder::new(), Folder::new()], [Cluster::start(&[1]), Cluster::start(&[1])]);
    let kafgate = share_port(
        terminating(&clusters[0], "a.test", &folders[0], &ca).with("cluster.dead_peer_timeout = '1h'"),
        terminating(&clusters[1], "b.test", &folders[1], &ca).with("cluster.dead_peer_timeout = '9s'"),
    );
    let mut client = kafgate.connect_bootstrap().with_tls(ca.client(), "kafka-1.b.test");
    client.broker_id();
    let first_probe =
        wait_for("keepalive", || tcp_state(client.socket().peer_addr().unwrap(), client.addr()).keepalive_in);
    assert!(first_probe.as_secs() <= 3, "{first_probe:?}");
}

#[test]
fn a_session_with_an_open_cluster_is_no_way_into_a_guarded_one() {
    let (open, guarded, ca) = (Cluster::start(&[1]), Cluster::start(&[1]), Ca::new());
    let (folder, leaf) = (Folder::new(), ca.issue(&["kafka.test"]));
    let serving = |cluster| Setup::new(cluster).with("cluster.advertise = 'kafka.test'").with(folder.serve(&leaf));
    let outside = "cluster.advertise = 'kafka.test:443'\ncluster.advertise_ports = '500-509'";
    let second = serving(&guarded).with(outside).with(folder.trust_clients(&ca));
    let kafgate = serving(&open).and_cluster("guarded", &second).start();
    // One name and one client, which offers the second port whatever the first gave it to resume with.
    let config = ca.client();
    assert_eq!(kafgate.connect(1).with_tls(config.clone(), "kafka.test").broker_id(), 1);
    assert_refused(Client::connect(second.endpoint(1)).with_tls(config, "kafka.test"));
    assert_no_broker_reached(&guarded);
}

#[test]
fn clusters_on_one_port_keep_their_own_allow_lists() {
    let (ca, folders) = (Ca::new(), [Folder::new(), Folder::new()]);
    let (first, second, sources) = (Cluster::start(&[1]), Cluster::start(&[1]), [own_ip(), own_ip()]);
    let allow = |source| format!("cluster.allow = ['{source}/32']");
    let kafgate = share_port(
        terminating(&first, "a.test", &folders[0], &ca).with(allow(sources[0])),
        terminating(&second, "b.test", &folders[1], &ca).with(allow(sources[1])),
    );
    let connect = |source, name| Client::connect_from(source, kafgate.bootstrap()).with_tls(ca.client(), name);
    assert_refused(connect(sources[1], "kafka-1.a.test"));
    assert_refused(connect(sources[0], "kafka-1.b.test"));
    assert_no_broker_reached(&first);
    assert_no_broker_reached(&second);
    assert_eq!(connect(sources[0], "kafka-1.a.test").broker_id(), 1);
    assert_eq!(connect(sources[1], "kafka-1.b.test").broker_id(), 1);
}

#[test]
fn a_host_that_takes_all_it_can_and_names_no_cluster_is_counted_for_none_and_leaves_room() {
    let (ca, folders, greedy) = (Ca::new(), [Folder::new(), Folder::new()], own_ip());
    let clusters = [Cluster::start(&[1]), Cluster::start(&[1])];
    let first = terminating(&clusters[0], "a.test", &folders[0], &ca).with_admin();
    let first = first.with("limits = { sessions = 40, handshake_timeout = '1h' }");
    let kafgate = share_port(first, terminating(&clusters[1], "b.test", &folders[1], &ca));
    let _silent = [(); 41].map(|()| Client::connect_from(greedy, kafgate.bootstrap()));
    assert_eq!(kafgate.connect_bootstrap().with_tls(ca.client(), "kafka-1.b.test").broker_id(), 1);

    let reason = "too_many_sessions_from_client";
    assert_eq!(kafgate.await_close_reason(reason).get("cluster"), None);
    let metrics = get(kafgate.admin(), "/metrics").body;
    let counted = Vec::from_iter(metrics.lines().filter(|line| line.contains(reason) && !line.ends_with(" 0")));
    assert_eq!(counted, [format!(r#"kafgate_sessions_closed_total{{broker="none",cluster="",reason="{reason}"}} 3"#)]);
}
