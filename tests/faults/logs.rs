//! The log names each fault, once.

use crate::closing::{await_baseline, session_sockets};
use crate::routes::quick;
use crate::support::{Client, Cluster, Line, Node, Reply, Setup, Signal, eventually, own_ip, tcp_state};

#[test]
fn a_thousand_load_balancer_probes_dial_no_broker_and_log_nothing_above_debug() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("log.level = 'info'\ncluster.discovery_interval = '1h'").start();
    let mut witness = kafgate.connect(1);
    assert_eq!(witness.broker_id(), 1);
    kafgate.await_log("session opened");
    let (baseline, lines) = (session_sockets(&kafgate, &cluster), kafgate.log().len());
    let dials = cluster.broker(1).connections().len();
    let ports = [kafgate.bootstrap(), kafgate.endpoint(1), kafgate.endpoint(5)];
    for number in 0..1000 {
        let probe = Client::connect(ports[number % 3]);
        if number % 2 == 0 {
            probe.reset();
        }
    }
    eventually("every probe is taken", || ports.iter().all(|&port| tcp_state(port, ([0; 4], 0).into()).unread == 0));
    await_baseline(&kafgate, &cluster, baseline);
    assert_eq!(cluster.broker(1).connections().len(), dials);
    assert_eq!(kafgate.log()[lines..], [] as [Line; 0]);
}

#[test]
fn a_fault_repeated_300_times_logs_a_few_lines_and_a_count() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with("log.level = 'info'").start();
    for _ in 0..300 {
        let mut client = kafgate.connect(1);
        client.write(b"GET / HTTP/1.1\r\n\r\n");
        client.await_close();
    }
    kafgate.signal(Signal::TERM);
    kafgate.await_exit();
    let count = kafgate.await_log("repeated")["count"].as_u64().unwrap();
    assert!(count > 250 && kafgate.log().len() < 30, "{count} suppressed, {} lines", kafgate.log().len());
}

#[test]
fn a_broker_that_stays_down_does_not_flood_the_log() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = quick(&cluster).with("log.level = 'info'").start();
    cluster.broker(2).stop();
    assert!((0..300).all(|_| kafgate.connect(2).try_broker_id().is_none()));
    crate::routes::await_polls(&cluster);
    kafgate.await_words(&[&cluster.broker(2).addr.to_string(), "refused"]);
    assert!(kafgate.log().len() < 30, "{} lines", kafgate.log().len());
}

#[test]
fn another_protocol_on_a_plain_port_is_closed_quickly_and_named() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let greetings: [(&[u8], &[&str]); 4] = [
        (b"\x16\x03\x01\x02\x00\x01", &["TLS", "cluster.tls"]),
        (b"GET / HTTP/1.1\r\n", &["HTTP"]),
        (b"PROXY TCP4 ", &["PROXY", "proxy_protocol_from"]),
        (b"\r\n\r\n\0\r\nQUIT\n", &["PROXY", "proxy_protocol_from"]),
    ];
    for (greeting, words) in greetings {
        let mut client = kafgate.connect(1);
        let from = client.addr().to_string();
        client.write(greeting);
        client.await_close();
        drop(client);
        kafgate.await_words(&[words, &[&from]].concat());
    }
    assert!(cluster.sessions().is_empty());
}

#[test]
fn each_session_ends_with_one_line_that_names_the_side_that_closed() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, _| match &request.rest[..] {
        b"close" => Reply::Close,
        b"reset" => Reply::Reset,
        _ => Reply::Usual,
    });
    let kafgate = Setup::new(&cluster).start();
    for (number, (body, side)) in [("stay", "client"), ("close", "broker"), ("reset", "broker")].iter().enumerate() {
        let mut client = kafgate.connect(1);
        let from = client.addr().to_string();
        let _ = client.try_echo(body.as_bytes());
        drop(client);
        let line = kafgate.await_line(body, |line| line["message"] == "session closed" && line["client"] == from);
        assert!(line["reason"].as_str().unwrap().starts_with(side), "{line}");
        assert!(line["cluster"] == "main" && line["broker"] == 1, "{line}");
        assert_eq!(kafgate.logged("session closed").len(), number + 1);
    }
}

#[test]
fn text_from_a_broker_cannot_forge_a_line_or_steer_a_terminal() {
    let cluster = Cluster::start(&[1]);
    cluster.edit_map(|map| {
        map.cluster_id = "id\n\x1b[2Jforged".into();
        map.nodes.insert(2, Node::new("host\n\x1b[2Jforged.test", 9092));
    });
    let settings = format!("log.format = 'text'\ncluster.dial = ['*.test={}:17093']", own_ip());
    let kafgate = Setup::new(&cluster).with(settings).spawn();
    eventually("the broker is shown", || kafgate.stdout().contains("forged") && kafgate.stderr().contains("forged"));
    let shown = kafgate.stdout() + &kafgate.stderr();
    assert!(!shown.contains('\x1b') && !shown.contains("host\n"), "{shown}");
}

#[test]
fn a_client_that_brokers_turn_away_again_and_again_does_not_flood_the_log() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|_, _| Reply::Close);
    let kafgate = Setup::new(&cluster).with("log.level = 'info'").start();
    assert!((0..300).all(|_| kafgate.connect(1).try_broker_id().is_none()));
    assert!(kafgate.log().len() < 30, "{} lines", kafgate.log().len());
}

#[test]
fn every_close_reason_is_explained_in_the_docs() {
    let docs = include_str!("../../docs/faults.md");
    for reason in <kafgate::metrics::CloseReason as strum::VariantArray>::VARIANTS {
        assert!(docs.contains(&format!("`{}`", reason.label())), "{reason:?}");
    }
}

#[test]
fn a_kerberos_ticket_with_no_handshake_is_blamed_on_the_client() {
    let cluster = Cluster::start(&[1]);
    for length in [&b"\x82\x02\x00"[..], b"\x84\x00\x00\x02\x00"] {
        let ticket = [b"\x60", length, b"\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02", &[0; 501]].concat();
        let kafgate = Setup::new(&cluster).start();
        kafgate.connect(1).write(&crate::support::sized(&ticket));
        assert!(kafgate.await_close_reason("client_sasl").to_string().contains("SaslHandshake"));
    }
    assert!(cluster.sessions().is_empty());
}
