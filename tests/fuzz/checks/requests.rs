//! Whatever a client sends, a broker gets it unchanged or not at all, and its honest answers leak nothing.

use bytes::Bytes;
use kafgate::config::Limits;
use kafgate::relay::{Purpose, Relay};
use kafka_protocol::messages::{self as m, ApiKey, RequestHeader};
use kafka_protocol::protocol::{self, Decodable};

use super::choices::Choices;
use super::context::FakeContext;
use super::driver::{Flow, SECRET, assert_no_secret_in, frames};
use super::frame::{Request, produce, raw_request, request_frame, sized, text};
use super::samples::{self, Node, Nodes, WITH_ADDRESSES};

const LONGEST_FRONT: usize = 128 << 10;

/// Returns how many responses reached the client.
pub fn check(input: &[u8]) -> usize {
    let mut choices = Choices(input);
    let purpose = choices.pick(&[Purpose::Proxy, Purpose::Proxy, Purpose::ProxyLoggedIn, Purpose::Borrowed]);
    let (chunk, requests_in_flight) = (choices.pick(&[1 << 20, 1, 2, 3, 7]), choices.pick(&[100, 1, 2]));
    let (mut relay, mut context) =
        (Relay::new(purpose), FakeContext::with_limits(Limits { requests_in_flight, ..Limits::default() }));
    let (mut up, mut down, mut broker) = (Flow::default(), Flow::default(), Broker::default());

    while !choices.0.is_empty() && up.input.len() < 1000 {
        let request = request(&mut choices);
        up.input.extend(choices.damage(&request));
    }
    let mut served = 0;
    loop {
        up.run(chunk, LONGEST_FRONT, |shown| relay.on_request(shown, &mut context));
        assert!(relay.requests_in_flight() <= requests_in_flight);
        let fresh = Vec::from_iter(frames(&up.output).skip(served));
        served += fresh.len();
        if fresh.is_empty() {
            break;
        }
        for frame in fresh {
            assert!(purpose != Purpose::Borrowed || broker.accepts_before_login(frame), "a borrowed session was used");
            let Some(answer) = broker.answer(frame) else {
                up.ended = true;
                break;
            };
            down.input.extend(answer);
        }
        down.run(chunk, 1 << 20, |shown| relay.on_response(shown, &mut context));
        if up.ended || down.ended {
            break;
        }
    }

    assert_no_secret_in(&down.output);
    for (sent, forwarded) in frames(&up.input).zip(frames(&up.output)) {
        // The one exception: the version of an ApiVersions that is too new.
        let but_version = sent.get(4..6) == Some(&[0, 18]) && sent.get(8..) == forwarded.get(8..);
        assert!(sent == forwarded || but_version, "a request was changed");
    }
    check_closing(&up.input, chunk);
    frames(&down.output).count()
}

/// After the client was sent a FIN, only Produce requests with acks=0 pass.
fn check_closing(stream: &[u8], chunk: usize) {
    let (mut relay, mut context) = (Relay::new(Purpose::Proxy), FakeContext::with_limits(Limits::default()));
    let mut up = Flow::default();
    up.input = stream.to_vec();
    relay.close();
    up.run(chunk, LONGEST_FRONT, |shown| relay.on_request(shown, &mut context));
    assert!(!relay.owes_response());
    let acks = |frame: &[u8]| decode::<m::ProduceRequest>(frame).map(|request| request.acks);
    assert!(frames(&up.output).all(|frame| frame[4..6] == [0, 0] && acks(frame).is_none_or(|acks| acks == 0)));
    let silent = |stream| frames(stream).filter(|frame| acks(frame) == Some(0)).count();
    assert!(up.ended || silent(stream) == silent(&up.output), "a record was dropped");
}

fn request(choices: &mut Choices) -> Vec<u8> {
    let (id, client) = (choices.pick(&[1, 2]), choices.pick(&[Some("test"), Some(""), None]));
    match choices.byte() % 8 {
        0 | 1 => {
            let key = choices.pick(&WITH_ADDRESSES);
            let versions = Vec::from_iter(key.valid_versions().min..=key.valid_versions().max);
            let mut request = samples::request(key, choices.pick(&versions));
            request[8..12].copy_from_slice(&i32::to_be_bytes(id));
            request
        }
        2 => {
            let request =
                produce(choices.pick(&[0, 1, -1]), "r").with_transactional_id(client.map(|id| text(id).into()));
            request_frame(choices.pick(&[3, 8, 9, 13]), id, client, &request)
        }
        3 => request_frame(choices.pick(&[0, 3, 5]), id, client, &m::ApiVersionsRequest::default()),
        4 => {
            let mechanism = text(choices.pick(&["PLAIN", "SCRAM-SHA-256", "OTHER"]));
            request_frame(
                choices.pick(&[0, 1]),
                id,
                client,
                &m::SaslHandshakeRequest::default().with_mechanism(mechanism),
            )
        }
        5 => request_frame(choices.pick(&[0, 2]), id, client, &m::SaslAuthenticateRequest::default()),
        6 => sized(b"a bare token"),
        _ => raw_request(choices.pick(&[10001, 18, 11]), choices.byte() as i16, id, b""),
    }
}

/// Reads requests with `kafka-protocol`, and lets anyone log in.
#[derive(Default)]
struct Broker {
    bare_tokens_left: u8,
}

impl Broker {
    fn accepts_before_login(&self, frame: &[u8]) -> bool {
        self.bare_tokens_left > 0 || matches!(frame[4..6], [0, 17 | 18 | 36])
    }

    /// `None` closes the connection, as Kafka does on a request that it cannot read.
    fn answer(&mut self, frame: &[u8]) -> Option<Vec<u8>> {
        if self.bare_tokens_left > 0 {
            self.bare_tokens_left -= 1;
            return Some(sized(b""));
        }
        let request = Request::parse(Bytes::copy_from_slice(&frame[4..]))?;
        let Ok(key) = ApiKey::try_from(request.key) else { return Some(sized(&frame[8..12])) };
        let known = (key.valid_versions().min..=key.valid_versions().max).contains(&request.version);
        Some(match key {
            ApiKey::ApiVersions if known => request.response_frame(&m::ApiVersionsResponse::default()),
            ApiKey::ApiVersions => {
                Request { version: 0, ..request }.response_frame(&m::ApiVersionsResponse::default().with_error_code(35))
            }
            _ if !known => return None,
            ApiKey::Produce if decode::<m::ProduceRequest>(frame)?.acks == 0 => Vec::new(),
            ApiKey::SaslHandshake => {
                let mechanism = decode::<m::SaslHandshakeRequest>(frame)?.mechanism;
                if request.version == 0 {
                    self.bare_tokens_left = if mechanism.starts_with("SCRAM") { 2 } else { 1 };
                }
                request.response_frame(&m::SaslHandshakeResponse::default())
            }
            ApiKey::SaslAuthenticate => request.response_frame(&m::SaslAuthenticateResponse::default()),
            key if WITH_ADDRESSES.contains(&key) => {
                samples::response(&request, "cluster", &Nodes::from([(1, Node::new(SECRET, 9092))]), &Bytes::new())
            }
            _ => sized(&frame[8..12]),
        })
    }
}

fn decode<R: protocol::Request>(frame: &[u8]) -> Option<R> {
    let mut bytes = Bytes::copy_from_slice(&frame[4..]);
    let version = Request::parse(bytes.clone()).filter(Request::is::<R>)?.version;
    RequestHeader::decode(&mut bytes, R::header_version(version)).ok()?;
    R::decode(&mut bytes, version).ok()
}
