//! Brokers need SASL and kafgate has no credentials, so it learns the map through a client's login.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiVersionsRequest, ProduceRequest, SaslAuthenticateRequest, SaslHandshakeRequest};

use crate::routes::quick;
use crate::support::{Client, Cluster, Kafgate, Sasl, Setup, Step, eventually, produce, request_frame, text, wait_for};
use crate::wrong_broker::swap;

const RECONNECTS: usize = 3;

pub fn guarded(ids: &[i32]) -> Cluster {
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

/// Logs in, and reconnects no more often than it may take.
#[track_caller]
pub fn served(endpoint: SocketAddr) -> Client {
    let mut attempts = (0..=RECONNECTS).filter_map(|_| try_log_in(Client::connect(endpoint), "secret"));
    attempts.next().expect("the client is not served within three reconnects").1
}

/// A kafgate that has learned the routes of brokers 1, 2 and 3 from a client.
fn with_routes(cluster: &Cluster) -> Kafgate {
    let kafgate = quick(cluster).start();
    served(kafgate.bootstrap()).endpoints();
    assert_eq!([1, 2, 3].map(|id| served(kafgate.endpoint(id)).broker_id()), [1, 2, 3]);
    kafgate
}

/// Broker 3 says that 1 and 2 have each other's address.
fn serve_stale_map(cluster: &Cluster) {
    let mut map = cluster.map();
    map.nodes.extend([(1, cluster.broker(2).addr.into()), (2, cluster.broker(1).addr.into())]);
    cluster.broker(3).serve_map(Some(map));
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
fn a_client_without_sasl_does_not_make_a_stale_map_count() {
    let cluster = guarded(&[1, 2, 3]);
    let kafgate = with_routes(&cluster);
    serve_stale_map(&cluster);
    served(kafgate.endpoint(3)).endpoints();
    let mut stranger = kafgate.connect(1);
    let addr = stranger.addr().to_string();
    assert_eq!(stranger.try_broker_id(), None);
    drop(stranger);
    kafgate.await_line("its session ends", |line| line["message"] == "session closed" && line["client"] == addr);
    assert_eq!([1, 2].map(|id| served(kafgate.endpoint(id)).broker_id()), [1, 2]);
}

#[test]
fn a_move_that_a_stale_map_once_claimed_is_followed_when_it_really_happens() {
    let cluster = guarded(&[1, 2, 3]);
    let kafgate = with_routes(&cluster);
    let mut on_3 = served(kafgate.endpoint(3));
    let mut reached_after_a_map = |id| {
        on_3.endpoints();
        served(kafgate.endpoint(id)).broker_id()
    };
    serve_stale_map(&cluster);
    assert_eq!([1, 2].map(&mut reached_after_a_map), [1, 2]);

    cluster.broker(3).serve_map(None);
    swap(&cluster, [1, 2]);
    for id in [1, 2] {
        eventually("the refuted claim expires and the move is followed", || reached_after_a_map(id) == id);
    }
}

#[test]
fn after_a_swap_a_client_that_uses_only_one_of_the_two_brokers_is_served() {
    for used in [2, 1] {
        let cluster = guarded(&[1, 2, 3]);
        let kafgate = with_routes(&cluster);
        swap(&cluster, [1, 2]);
        served(kafgate.endpoint(3)).endpoints();
        assert_eq!(served(kafgate.endpoint(used)).broker_id(), used);
    }
}

/// Its logins cannot be borrowed, as kafgate cannot tell when one has ended.
fn with_unknown_mechanism(ids: &[i32]) -> Cluster {
    let cluster = Cluster::start(ids);
    cluster.require_sasl(Sasl::new("CUSTOM", || |_: &[u8]| Step::Accept(Vec::new())));
    cluster
}

fn try_unknown_mechanism(mut client: Client) -> Option<Client> {
    client.try_call(1, &SaslHandshakeRequest::default().with_mechanism(text("CUSTOM"))).ok()?;
    client.try_call(2, &SaslAuthenticateRequest::default()).ok().map(|_| client)
}

/// Bootstraps again, as clients do, until a login on the port of `id` succeeds.
#[track_caller]
fn resume(kafgate: &Kafgate, id: i32) -> Client {
    wait_for("a login succeeds", || {
        try_unknown_mechanism(kafgate.connect_bootstrap())?.endpoints();
        try_unknown_mechanism(kafgate.connect(id))
    })
}

#[test]
fn a_client_that_cannot_be_borrowed_resumes_after_its_broker_restarts_or_moves() {
    let cluster = with_unknown_mechanism(&[1, 2]);
    let kafgate = Setup::new(&cluster).listen();
    assert_eq!(resume(&kafgate, 2).broker_id(), 2);
    cluster.broker(2).stop();
    assert!(try_unknown_mechanism(kafgate.connect(2)).is_none());
    cluster.broker(2).resume();
    assert_eq!(resume(&kafgate, 2).broker_id(), 2);
    cluster.remove(2);
    cluster.add(2);
    assert_eq!(resume(&kafgate, 2).broker_id(), 2);
}

#[test]
fn a_client_that_cannot_be_borrowed_resumes_on_its_own_broker_after_a_swap() {
    let cluster = with_unknown_mechanism(&[1, 2, 3]);
    let kafgate = quick(&cluster).start();
    assert_eq!([1, 2, 3].map(|id| resume(&kafgate, id).broker_id()), [1, 2, 3]);
    swap(&cluster, [1, 2]);
    assert_eq!([2, 1].map(|id| resume(&kafgate, id).broker_id()), [2, 1]);
}

#[test]
fn a_stale_map_never_misroutes_a_client_that_cannot_be_borrowed() {
    let cluster = with_unknown_mechanism(&[1, 2, 3]);
    let kafgate = quick(&cluster).start();
    let mut on_3 = resume(&kafgate, 3);
    assert_eq!([1, 2].map(|id| resume(&kafgate, id).broker_id()), [1, 2]);
    serve_stale_map(&cluster);
    for id in [1, 2, 1, 2] {
        on_3.endpoints();
        // First with the endpoint that it has cached.
        for _ in 0..2 {
            let reached = try_unknown_mechanism(kafgate.connect(id)).map(|mut client| client.broker_id());
            assert!(reached.is_none_or(|reached| reached == id), "the port of {id} reached {reached:?}");
        }
        assert_eq!(resume(&kafgate, id).broker_id(), id);
    }
}
