use std::net::{SocketAddr, TcpListener};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use kafgate::addr::RealAddr;
use kafgate::client::Connection;
use kafgate::config::{DialRule, Upstream, UpstreamTls};
use kafgate::net::dial::{DialError, Stage};
use tempfile::NamedTempFile;

use crate::fixtures::*;
use crate::support::{Cluster, PATIENCE, own_ip};

fn leading_all_to(addr: SocketAddr) -> Upstream {
    let (from_host, to_host) = ("*".to_owned(), addr.ip().to_string());
    Upstream { dial: vec![DialRule { from_host, from_port: None, to_host, to_port: Some(addr.port()) }], ..patient() }
}

fn trusting(ca: &NamedTempFile, upstream: Upstream) -> Upstream {
    Upstream { tls: Some(UpstreamTls { ca: Some(ca.path().to_owned()), ..UpstreamTls::default() }), ..upstream }
}

async fn peer_of(upstream: &Upstream, advertised: &RealAddr) -> SocketAddr {
    dialer(upstream).dial(advertised).await.unwrap().tcp().peer_addr().unwrap()
}

#[tokio::test]
async fn a_name_reaches_whichever_of_its_addresses_listens() {
    let addr = serve(drain);
    assert_eq!(peer_of(&patient(), &named("localhost", addr.port())).await, addr);
}

#[tokio::test]
async fn a_given_target_wins_over_an_override_and_known_addresses_are_not_looked_up_again() {
    let (overridden, other, advertised) = (serve(drain), serve(drain), named(UNRESOLVABLE, 9092));
    let upstream = leading_all_to(overridden);
    assert_eq!(peer_of(&upstream, &advertised).await, overridden);
    for (target, resolved) in [(&real(other), &[][..]), (&advertised, &[other])] {
        let stream = dialer(&upstream).dial_as(Default::default(), &advertised, target, resolved).await.unwrap();
        assert_eq!(stream.tcp().peer_addr().unwrap(), other);
    }
}

#[test]
fn an_ip_address_is_dialled_while_the_blocking_pool_is_full() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    let (_release, held) = mpsc::channel::<()>();
    runtime.spawn_blocking(move || held.recv());
    let addr = serve(drain);
    assert_eq!(runtime.block_on(peer_of(&patient(), &real(addr))), addr);
}

#[tokio::test]
async fn an_unknown_name_suggests_an_override() {
    let error = dial_error(&patient(), &named(UNRESOLVABLE, 9092)).await;
    assert!(matches!(error, DialError::Unresolvable { .. }));
    assert_says(error, &["no..such:9092", "--dial"]);
}

#[tokio::test]
async fn a_closed_port_is_a_refusal() {
    let error = dial_error(&patient(), &real(SocketAddr::new(own_ip(), 17001))).await;
    assert!(matches!(error, DialError::Refused { .. }), "{error}");
}

#[tokio::test]
async fn a_silent_tls_peer_runs_into_the_connect_timeout() {
    let (listener, (_, ca)) = (TcpListener::bind("127.0.0.1:0").unwrap(), certified("k"));
    let upstream = trusting(&ca, Upstream { connect_timeout: Duration::from_millis(500), ..patient() });
    let error = dial_error(&upstream, &real(listener.local_addr().unwrap())).await;
    assert!(matches!(error, DialError::TimedOut { stage: Stage::Tls, .. }), "{error}");
    assert_says(error, &["500ms", "connect_timeout"]);
}

#[tokio::test]
async fn tls_sends_the_advertised_name_without_its_dot_under_an_override() {
    let ((config, ca), (seen, names)) = (certified("kafka-0.svc"), mpsc::channel());
    let seen = Mutex::new(seen);
    let addr = serve(move |mut socket| {
        let mut tls = rustls::ServerConnection::new(config.clone()).unwrap();
        tls.complete_io(&mut socket).unwrap();
        seen.lock().unwrap().send(tls.server_name().map(str::to_owned)).unwrap();
    });

    let _stream = dialer(&trusting(&ca, leading_all_to(addr))).dial(&named("kafka-0.svc.", 9093)).await.unwrap();

    assert_eq!(names.recv_timeout(PATIENCE).unwrap().as_deref(), Some("kafka-0.svc"));
}

#[tokio::test]
async fn a_certificate_for_the_overriding_address_is_not_enough() {
    let cluster = Cluster::start(&[1]);
    let addr = cluster.broker(1).addr;
    let (config, ca) = certified(&addr.ip().to_string());
    cluster.require_tls(config);
    let upstream = trusting(&ca, leading_all_to(addr));

    assert_eq!(peer_of(&upstream, &real(addr)).await, addr);
    let error = dial_error(&upstream, &named("kafka-1.test", 9093)).await;
    assert!(matches!(error, DialError::Tls { .. }));
    assert_says(error, &["not kafka-1.test"]);
}

#[tokio::test]
async fn tls_to_a_plain_broker_names_the_setting() {
    // Kafka takes a ClientHello for a request of 369 MB, and closes.
    let (addr, (_, ca)) = (serve(drop), certified("k"));
    assert_says(dial_error(&trusting(&ca, patient()), &real(addr)).await, &["remove [cluster.upstream.tls]"]);
}

#[tokio::test]
async fn plaintext_to_a_tls_broker_names_the_setting() {
    let cluster = Cluster::start(&[1]);
    cluster.require_tls(certified("k").0);
    let error = Connection::adopt(stream_to(cluster.broker(1).addr).await).await.err().unwrap();
    assert_says(error, &["TLS", "add [cluster.upstream.tls]"]);
}
