//! SASL passes through, and kafgate needs no credentials for that.

use std::time::Duration;

use kafka_protocol::messages::{ApiVersionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest};

use crate::refusal::assert_refused;
use crate::support::{Client, Cluster, Kafgate, Node, Sasl, Setup, Step, produce, raw_request, sized, text, wait_for};

const PASSWORD: &str = "secret";

/// Each token of the client, with the broker's answer.
type Rounds = &'static [(&'static [u8], &'static [u8])];

const PLAIN: Rounds = &[(b"\0app\0secret", b"")];
const SCRAM: Rounds = &[(b"n,,n=app,r=abc", b"r=abcdef,s=c2FsdA==,i=4096"), (b"c=biws,r=abcdef,p=cHJvb2Y=", b"v=c2ln")];
const OAUTHBEARER: Rounds = &[(b"n,,\x01auth=Bearer e30.e30.\x01\x01", b"")];
const MECHANISMS: [(&str, Rounds); 4] =
    [("PLAIN", PLAIN), ("SCRAM-SHA-256", SCRAM), ("SCRAM-SHA-512", SCRAM), ("OAUTHBEARER", OAUTHBEARER)];

fn scripted(mechanism: &str, rounds: Rounds) -> Sasl {
    Sasl::new(mechanism, move || {
        let mut rounds = rounds.iter();
        move |token: &[u8]| match rounds.next() {
            Some((expected, answer)) if *expected == token && rounds.len() == 0 => Step::Accept(answer.to_vec()),
            Some((expected, answer)) if *expected == token => Step::Challenge(answer.to_vec()),
            _ => Step::Reject("not the expected token".into()),
        }
    })
}

fn start(sasl: Sasl) -> (Cluster, Kafgate) {
    let cluster = Cluster::start(&[1, 2]);
    cluster.require_sasl(sasl);
    let kafgate = Setup::new(&cluster).listen();
    (cluster, kafgate)
}

/// `None` if the connection closes before the login is done.
fn log_in(mut client: Client, version: i16, mechanism: &str, rounds: Rounds) -> Option<Client> {
    client.try_call(3, &ApiVersionsRequest::default()).ok()?;
    let handshake = client.try_call(version, &SaslHandshakeRequest::default().with_mechanism(text(mechanism))).ok()?;
    assert_eq!(handshake.error_code, 0);
    for &(token, expected) in rounds {
        let answer = if version == 0 {
            client.try_write(&sized(token)).ok()?;
            client.try_read_frame().ok()?
        } else {
            client.try_call(2, &SaslAuthenticateRequest::default().with_auth_bytes(token.into())).ok()?.auth_bytes
        };
        assert_eq!(answer, expected);
    }
    Some(client)
}

/// Like a real client, it tries again when its connection closes.
fn ready(connect: impl Fn() -> Client, version: i16, mechanism: &str, rounds: Rounds) -> Client {
    wait_for("a login succeeds", || log_in(connect(), version, mechanism, rounds))
}

#[test]
fn each_mechanism_logs_in_with_either_handshake_and_the_next_metadata_is_rewritten() {
    for (mechanism, rounds) in MECHANISMS {
        for version in [0, 1] {
            let (_cluster, kafgate) = start(scripted(mechanism, rounds));
            let endpoints = ready(|| kafgate.connect_bootstrap(), version, mechanism, rounds).endpoints();
            for id in [1, 2] {
                assert_eq!(endpoints[&id], Node::from(kafgate.endpoint(id)), "{mechanism} v{version}");
                assert_eq!(ready(|| kafgate.connect(id), version, mechanism, rounds).broker_id(), id);
            }
        }
    }
}

#[test]
fn with_no_routes_a_login_that_succeeds_is_always_on_the_right_broker() {
    for (mechanism, rounds) in MECHANISMS {
        for version in [0, 1] {
            let (cluster, kafgate) = start(scripted(mechanism, rounds));
            // As after a restart: the client has its endpoint cached, and never asks the bootstrap port.
            assert!(log_in(kafgate.connect(2), version, mechanism, rounds).is_none(), "{mechanism} v{version}");
            let mut client = ready(|| kafgate.connect(2), version, mechanism, rounds);
            client.send(9, &produce(0, &b"record"[..]));
            assert_eq!(client.broker_id(), 2);
            let produced = |id| cluster.broker(id).requests().iter().filter(|request| request.key == 0).count();
            assert_eq!((produced(1), produced(2)), (0, 1));
        }
    }
}

#[test]
fn a_borrowed_session_passes_nothing_but_the_login() {
    let (cluster, kafgate) = start(scripted("PLAIN", PLAIN));
    let mut hasty = wait_for("a session is borrowed", || {
        let mut client = kafgate.connect(2);
        client.try_call(1, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN"))).ok().map(|_| client)
    });
    hasty.send(2, &SaslAuthenticateRequest::default().with_auth_bytes(PLAIN[0].0.into()));
    let _ = hasty.try_send(9, &produce(0, &b"record"[..]));
    assert_eq!(hasty.await_close().unread, b"");
    assert_refused(kafgate.connect(7));
    let keys: Vec<i16> = cluster.sessions().iter().flat_map(|session| &session.requests).map(|sent| sent.key).collect();
    assert!(!keys.contains(&0) && !keys.contains(&crate::support::ECHO), "{keys:?}");
}

#[test]
fn a_broker_that_moved_is_found_through_a_borrowed_session() {
    let (cluster, kafgate) = start(scripted("PLAIN", PLAIN));
    assert_eq!(ready(|| kafgate.connect(2), 1, "PLAIN", PLAIN).broker_id(), 2);
    cluster.broker(2).stop();
    let moved = cluster.add(2);
    assert_eq!(ready(|| kafgate.connect(2), 1, "PLAIN", PLAIN).broker_id(), 2);
    assert!(!moved.sessions().is_empty());
}

#[test]
fn a_wrong_password_gets_the_brokers_own_answer_also_on_a_borrowed_session() {
    let (_cluster, kafgate) = start(Sasl::plain("app", PASSWORD));
    for connect in [|kafgate: &Kafgate| kafgate.connect(2), Kafgate::connect_bootstrap] {
        assert_eq!(wait_for("an answer", || connect(&kafgate).try_log_in("app", "wrong").ok()), 58);
    }
}

#[test]
fn a_refusal_of_the_dialled_name_reaches_the_client_intact() {
    const REFUSAL: &str = "[7f1c]: Hostname verification failed";
    let (_cluster, kafgate) = start(Sasl::new("AWS_MSK_IAM", || |_: &[u8]| Step::Reject(REFUSAL.into())));
    let mut client = kafgate.connect_bootstrap();
    client.call(1, &SaslHandshakeRequest::default().with_mechanism(text("AWS_MSK_IAM")));
    let response =
        client.call(2, &SaslAuthenticateRequest::default().with_auth_bytes(r#"{"host":"kafka.test"}"#.into()));
    assert_eq!((response.error_code, response.error_message.as_deref()), (58, Some(REFUSAL)));
    client.await_close();
}

#[test]
fn an_unsupported_mechanism_gets_the_brokers_list() {
    let (_cluster, kafgate) = start(scripted("PLAIN", PLAIN));
    for version in [0, 1] {
        let request = SaslHandshakeRequest::default().with_mechanism(text("SCRAM-SHA-256"));
        let response = kafgate.connect_bootstrap().call(version, &request);
        assert_eq!((response.error_code, response.mechanisms), (33, vec![text("PLAIN")]));
    }
}

#[test]
fn an_unknown_mechanism_passes_with_handshake_v1_and_is_closed_with_v0() {
    const ROUNDS: Rounds = &[(b"one", b"1"), (b"two", b"2"), (b"three", b"")];
    let (_cluster, kafgate) = start(scripted("VENDOR", ROUNDS));
    assert!(log_in(kafgate.connect_bootstrap(), 0, "VENDOR", ROUNDS).is_none());
    kafgate.await_words(&["session closed", "SaslHandshake v1"]);
    assert_eq!(ready(|| kafgate.connect_bootstrap(), 1, "VENDOR", ROUNDS).endpoints()[&1], kafgate.endpoint(1).into());
}

#[test]
fn a_login_with_no_success_to_hold_back_is_never_borrowed() {
    const ROUNDS: Rounds = &[(b"ticket", b"")];
    for (mechanism, version) in [("GSSAPI", 0), ("VENDOR", 1)] {
        let (_cluster, kafgate) = start(scripted(mechanism, ROUNDS));
        assert!(log_in(kafgate.connect(2), version, mechanism, ROUNDS).is_none());
        kafgate.await_words(&["session closed", "bootstrap again", "[cluster.upstream.sasl]"]);
    }
}

#[test]
fn a_request_cannot_pass_the_deny_list_as_a_bare_token() {
    // A broker without SASL refuses the handshake and keeps the connection, so what follows is a request to it.
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, _| match request.is::<SaslHandshakeRequest>() {
        true => request.reply(&kafka_protocol::messages::SaslHandshakeResponse::default().with_error_code(34)),
        false => crate::support::Reply::Usual,
    });
    let kafgate = Setup::new(&cluster).with("cluster.deny_apis = ['DeleteTopics']").start();
    let handshake = crate::support::request_frame(
        0,
        1,
        Some("test"),
        &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")),
    );
    let denied = raw_request(20, 0, 2, b"topics");

    let mut pipelining = kafgate.connect(1);
    pipelining.write(&[&handshake[..], &denied].concat());
    pipelining.await_close();
    let mut waiting = kafgate.connect(1);
    waiting.write(&handshake);
    waiting.read_frame();
    let _ = waiting.try_write(&denied);
    waiting.await_close();
    crate::support::eventually("the sessions end", || cluster.sessions().iter().all(|session| !session.open));
    assert!(cluster.broker(1).requests().iter().all(|request| request.key != 20));
}

#[test]
fn re_authentication_keeps_the_one_socket_alive() {
    let lifetime = Duration::from_secs(2);
    let (cluster, kafgate) = start(Sasl::plain("app", PASSWORD).expiring_after(lifetime));
    ready(|| kafgate.connect_bootstrap(), 1, "PLAIN", PLAIN).endpoints();
    let mut client = ready(|| kafgate.connect(2), 1, "PLAIN", PLAIN);
    let (sessions, start) = (cluster.sessions().len(), std::time::Instant::now());
    while start.elapsed() < lifetime + lifetime / 4 {
        client.send(9, &produce(0, vec![1; 1000]));
        assert_eq!(client.endpoints()[&2], kafgate.endpoint(2).into());
        assert_eq!(client.try_log_in("app", PASSWORD).unwrap(), 0);
    }
    assert_eq!((client.broker_id(), cluster.sessions().len()), (2, sessions));
}
