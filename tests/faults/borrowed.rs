//! Brokers need SASL and kafgate has no credentials, so it learns the map through a client's login.

use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiVersionsRequest, ProduceRequest, SaslAuthenticateRequest, SaslHandshakeRequest};

use crate::support::{Client, Cluster, Kafgate, Sasl, Setup, Step, produce, request_frame, text, wait_for};

fn guarded(ids: &[i32]) -> Cluster {
    let cluster = Cluster::start(ids);
    cluster.require_sasl(Sasl::plain("ann", "secret"));
    cluster
}

/// One attempt, as a client makes it.
fn try_log_in(mut client: Client, password: &str) -> Option<(i16, Client)> {
    client.try_call(3, &ApiVersionsRequest::default()).ok()?;
    Some((client.try_log_in("ann", password).ok()?, client))
}

/// Reconnects, as clients do, until a login succeeds.
fn ready(kafgate: &Kafgate, id: i32) -> Client {
    wait_for("a login succeeds", || try_log_in(kafgate.connect(id), "secret")).1
}

#[test]
fn a_client_with_a_cached_endpoint_becomes_ready_only_on_its_own_broker() {
    let cluster = guarded(&[1, 2, 3]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).listen();
    assert!(try_log_in(kafgate.connect(2), "secret").is_none(), "the success on broker 1 was passed on");
    assert_eq!(ready(&kafgate, 2).broker_id(), 2);
    assert_eq!(try_log_in(kafgate.connect(3), "secret").unwrap().1.broker_id(), 3);
}

#[test]
fn a_new_client_starts_from_the_bootstrap_port_without_a_retry() {
    let cluster = guarded(&[1, 2]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).listen();
    let (_, mut client) = try_log_in(kafgate.connect_bootstrap(), "secret").unwrap();
    assert_eq!(client.endpoints(), kafgate.endpoints(&[1, 2]));
    assert_eq!(try_log_in(kafgate.connect(2), "secret").unwrap().1.broker_id(), 2);
}

#[test]
fn a_borrowed_session_passes_on_a_rejected_login() {
    let cluster = guarded(&[1, 2]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).listen();
    assert_eq!(try_log_in(kafgate.connect(2), "wrong").unwrap().0, 58);
    assert_eq!(ready(&kafgate, 2).broker_id(), 2);
}

#[test]
fn a_borrowed_session_carries_no_record_even_if_the_client_does_not_wait_for_its_login() {
    let cluster = guarded(&[1, 2]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).listen();
    let mut client = kafgate.connect(2);
    let handshake = SaslHandshakeRequest::default();
    client.call(1, &handshake.with_mechanism(text("PLAIN")));
    let login = SaslAuthenticateRequest::default().with_auth_bytes("\0ann\0secret".into());
    let frames = [request_frame(2, 2, None, &login), request_frame(9, 3, None, &produce(0, "r"))];
    client.write(&frames.concat());
    assert_eq!(client.await_close().unread, b"");
    assert!(!cluster.broker(1).requests().iter().any(|request| request.is::<ProduceRequest>()));
}

#[test]
fn a_broker_that_moved_is_found_through_the_next_login() {
    let cluster = guarded(&[1, 2]);
    let kafgate = Setup::new(&cluster).listen();
    assert_eq!(ready(&kafgate, 2).broker_id(), 2);
    cluster.remove(2);
    cluster.add(2);
    assert_eq!(ready(&kafgate, 2).broker_id(), 2);
}

#[test]
fn sessions_are_borrowed_at_a_limited_rate() {
    let cluster = guarded(&[1]);
    let kafgate = Setup::new(&cluster).listen();
    let start = Instant::now();
    // No broker has this port, so each attempt could be borrowed.
    assert!((0..4).all(|_| try_log_in(kafgate.connect(7), "secret").is_none()));
    let logins = cluster.sessions().len() as u32;
    assert!(logins > 0 && start.elapsed() >= (logins - 1) * Duration::from_millis(200), "{logins} logins");
}

#[test]
fn a_client_that_cannot_be_borrowed_resumes_after_its_broker_restarts_or_moves() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.require_sasl(Sasl::new("CUSTOM", || |_: &[u8]| Step::Accept(Vec::new())));
    let kafgate = Setup::new(&cluster).listen();
    let log_in = |mut client: Client| {
        client.try_call(1, &SaslHandshakeRequest::default().with_mechanism(text("CUSTOM"))).ok()?;
        client.try_call(2, &SaslAuthenticateRequest::default()).ok().map(|_| client)
    };
    let resume = || {
        wait_for("a login succeeds", || {
            log_in(kafgate.connect_bootstrap())?.endpoints();
            log_in(kafgate.connect(2))
        })
    };
    assert_eq!(resume().broker_id(), 2);
    cluster.broker(2).stop();
    assert!(log_in(kafgate.connect(2)).is_none());
    cluster.broker(2).resume();
    assert_eq!(resume().broker_id(), 2);
    cluster.remove(2);
    cluster.add(2);
    assert_eq!(resume().broker_id(), 2);
}
