//! Pairing, closing and logins.

use kafka_protocol::messages::*;

use super::*;

fn byte_by_byte(purpose: Purpose) -> Session {
    Session::new(purpose, &[1])
}

fn shake_hands(session: &mut Session, version: i16, mechanism: &'static str) -> Result<Vec<u8>, Fault> {
    session.send(&request(version, 1, &SaslHandshakeRequest::default().with_mechanism(mechanism.into())))?;
    session.answer(&response(version, 1, &SaslHandshakeResponse::default()))
}

fn assert_metadata_is_rewritten(session: &mut Session) {
    let (host, port) = samples::real(1);
    let broker =
        metadata_response::MetadataResponseBroker::default().with_node_id(BrokerId(1)).with_host(host).with_port(port);
    session.send(&request(12, 9, &MetadataRequest::default())).unwrap();
    let got = session.answer(&response(12, 9, &MetadataResponse::default().with_brokers(vec![broker]))).unwrap();
    assert!(got.windows(5).any(|bytes| bytes == b"gatex"));
    assert_eq!(session.context.learned.last().unwrap().brokers[0].1.to_string(), "secret-k.internal:9092");
}

#[test]
fn acks_0_is_owed_nothing_at_any_version() {
    for version in 3..=13 {
        for id in [None, Some(""), Some("orders")] {
            let mut session = byte_by_byte(Purpose::Proxy);
            let produce = ProduceRequest::default().with_transactional_id(id.map(|id| TransactionalId(id.into())));
            session.send(&request(version, 9, &produce)).unwrap();
            assert!(!session.relay.owes_response());
            assert_metadata_is_rewritten(&mut session);
        }
    }
}

#[test]
fn a_closing_session_passes_only_what_will_not_be_sent_again() {
    let mut session = byte_by_byte(Purpose::Proxy);
    session.relay.close();
    let [unacknowledged, acknowledged] = [0, -1].map(|acks| request(9, 1, &ProduceRequest::default().with_acks(acks)));
    let passed = session.send(&[&acknowledged[..], &unacknowledged, &acknowledged, &unacknowledged].concat());
    assert_eq!(passed.unwrap(), unacknowledged.repeat(2));
}

#[test]
fn a_response_that_nobody_awaits_is_a_fault() {
    let mut session = byte_by_byte(Purpose::Proxy);
    session.send(&request(12, 1, &MetadataRequest::default())).unwrap();
    assert_eq!(session.answer(&response(12, 2, &MetadataResponse::default())), Err(Fault::UnexpectedResponse(2)));
}

#[test]
fn headers_resume_after_the_bare_tokens_of_each_mechanism() {
    type TokenAndReply = (&'static str, Option<&'static str>);
    let logins: [(_, &[TokenAndReply]); 5] = [
        ("PLAIN", &[("user", Some(""))]),
        ("SCRAM-SHA-512", &[("first", Some("salt")), ("proof", Some("signature"))]),
        ("OAUTHBEARER", &[("token", Some(""))]),
        ("GSSAPI", &[("ticket", Some("reply")), ("", Some("layers")), ("wrap", None)]),
        ("GSSAPI", &[("ticket", Some("layers")), ("wrap", None)]),
    ];
    for (mechanism, rounds) in logins {
        let mut session = byte_by_byte(Purpose::Proxy);
        shake_hands(&mut session, 0, mechanism).unwrap();
        for (token, reply) in rounds {
            assert_eq!(session.send(&framed(token.as_bytes())).unwrap(), framed(token.as_bytes()));
            if let Some(reply) = reply {
                assert_eq!(session.answer(&framed(reply.as_bytes())).unwrap(), framed(reply.as_bytes()));
            }
        }
        assert_metadata_is_rewritten(&mut session);
    }
}

#[test]
fn bare_tokens_of_an_unknown_mechanism_are_refused() {
    assert!(matches!(shake_hands(&mut byte_by_byte(Purpose::Proxy), 0, "X"), Err(Fault::LoginEndUnknown(_))));
    assert!(shake_hands(&mut byte_by_byte(Purpose::Proxy), 1, "X").is_ok());
}

#[test]
fn a_borrowed_session_withholds_only_the_final_success() {
    for last_error in [0, 58] {
        let mut session = byte_by_byte(Purpose::Borrowed);
        shake_hands(&mut session, 1, "SCRAM-SHA-256").unwrap();
        let passed = [0, last_error].map(|error| {
            session.send(&request(2, 2, &SaslAuthenticateRequest::default().with_auth_bytes("token".into()))).unwrap();
            !session
                .answer(&response(2, 2, &SaslAuthenticateResponse::default().with_error_code(error)))
                .unwrap()
                .is_empty()
        });
        assert_eq!(passed, [true, last_error != 0]);
        assert_eq!(matches!(session.last_step, Some(Step::LoggedIn(_))), last_error == 0);
        assert!(matches!(session.send(&request(9, 3, &ProduceRequest::default())), Err(Fault::NotLogin(_))));
    }
}
