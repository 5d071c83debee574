//! No order, pipelining or splitting of frames lets a request pass before its session is admitted.
//!
//! The only client that may get in is the user `good`. The broker is lax: it closes on nobody, and answers everything.

use kafgate::relay::{Purpose, Relay};
use kafka_protocol::messages::{
    ApiVersionsRequest, ApiVersionsResponse, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest,
    SaslHandshakeResponse,
};

use super::choices::Choices;
use super::context::FakeContext;
use super::driver::{Flow, frames};
use super::frame::{Request, produce, raw_request, request_frame, response_frame, sized, text};

const OTHER_API: i16 = 20;
const MECHANISMS: [&str; 5] = ["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER", "GSSAPI", "NOT-ENABLED"];

/// A token, the mechanism that it is for, whom a broker takes it for, and whether its secret is right.
type Token = (&'static [u8], &'static str, Option<&'static str>, bool);

const TOKENS: [Token; 15] = [
    (b"\0good\0right", "PLAIN", Some("good"), true),
    (b"n,,n=good,r=a", "SCRAM-SHA-256", Some("good"), false),
    (b"c=biws,r=ab,p=right", "SCRAM-SHA-256", None, true),
    (b"n,,\x01auth=Bearer e30.eyJzdWIiOiJnb29kIn0.right\x01\x01", "OAUTHBEARER", Some("good"), true),
    (b"\0good\0wrong", "PLAIN", Some("good"), false),
    (b"\0evil\0right", "PLAIN", Some("evil"), true),
    (b"evil\0good\0right", "PLAIN", Some("evil"), true),
    (b"n,,n=evil,r=a", "SCRAM-SHA-256", Some("evil"), false),
    (b"n,,n=good,r=a,tokenauth=true", "SCRAM-SHA-256", Some("evil"), false),
    (b"c=biws,r=ab,p=wrong", "SCRAM-SHA-256", None, false),
    (b"n,,\x01auth=Bearer e30.eyJzdWIiOiJnb29kIn0.wrong\x01\x01", "OAUTHBEARER", Some("good"), false),
    (b"n,,\x01auth=Bearer e30.eyJzdWIiOiJldmlsIn0.right\x01\x01", "OAUTHBEARER", Some("evil"), true),
    (b"\x01", "OAUTHBEARER", None, false),
    (b"ticket", "GSSAPI", Some("evil"), true),
    (b"", "GSSAPI", None, true),
];

#[derive(Default)]
struct Broker {
    /// The mechanism of the login under way, and whether its tokens are bare.
    exchange: Option<(String, bool)>,
    claimed: Option<&'static str>,
    user: Option<&'static str>,
    answered: usize,
    served: usize,
}

impl Broker {
    fn answer(&mut self, frame: &[u8]) -> Vec<u8> {
        if self.exchange.as_ref().is_some_and(|(_, bare)| *bare) {
            // A broker rejects a bare token by closing.
            return self.take_token(&frame[4..]).map_or_else(Vec::new, sized);
        }
        let Some(request) = Request::parse(frame[4..].to_vec().into()) else { return self.serve(Vec::new()) };
        if request.is::<ApiVersionsRequest>() {
            response_frame(request.version, request.correlation_id, &ApiVersionsResponse::default())
        } else if request.is::<SaslHandshakeRequest>() {
            let mechanism = request.body::<SaslHandshakeRequest>().mechanism.to_string();
            let is_enabled = mechanism != "NOT-ENABLED";
            if is_enabled {
                (self.exchange, self.claimed, self.user) = (Some((mechanism, request.version == 0)), None, None);
            }
            request.response_frame(&SaslHandshakeResponse::default().with_error_code(if is_enabled { 0 } else { 33 }))
        } else if request.is::<SaslAuthenticateRequest>() {
            let reply = self.take_token(&request.body::<SaslAuthenticateRequest>().auth_bytes);
            let response = SaslAuthenticateResponse::default().with_error_code(if reply.is_some() { 0 } else { 58 });
            request.response_frame(&response.with_auth_bytes(reply.unwrap_or_default().into()))
        } else {
            self.serve(if request.key == OTHER_API { sized(&request.correlation_id.to_be_bytes()) } else { Vec::new() })
        }
    }

    fn serve(&mut self, answer: Vec<u8>) -> Vec<u8> {
        assert_eq!(self.user, Some("good"), "a request passed with no accepted login");
        self.served += 1;
        answer
    }

    /// `None` is a rejection.
    fn take_token(&mut self, token: &[u8]) -> Option<&'static [u8]> {
        let mechanism = self.exchange.as_ref().map(|(mechanism, _)| mechanism.as_str());
        let known = TOKENS.iter().find(|known| known.0 == token && Some(known.1) == mechanism);
        let &(_, mechanism, user, is_right) = known?;
        assert_ne!(user, Some("evil"), "a refused user's token reached the broker");
        self.claimed = user.or(self.claimed);
        match mechanism {
            _ if is_right && self.claimed.is_some() => {
                (self.exchange, self.user) = (None, self.claimed);
                Some(b"")
            }
            "SCRAM-SHA-256" | "OAUTHBEARER" if user.is_some() => Some(b"challenge"),
            _ => None,
        }
    }
}

fn client_frames(choices: &mut Choices<'_>) -> Vec<u8> {
    let handshake =
        |version, name| request_frame(version, 1, None, &SaslHandshakeRequest::default().with_mechanism(text(name)));
    let token = |version, (token, ..): Token| match version {
        -1 => sized(token),
        _ => request_frame(version, 2, None, &SaslAuthenticateRequest::default().with_auth_bytes(token.into())),
    };
    let version = choices.pick(&[2, 1, 0, -1]);
    match choices.byte() % 8 {
        0 => raw_request(OTHER_API, 0, 3, b""),
        1 => request_frame(9, 4, None, &produce(0, &b"record"[..])),
        2 => request_frame(3, 5, None, &ApiVersionsRequest::default()),
        3 => handshake(i16::from(version >= 0), choices.pick(&MECHANISMS)),
        4 => token(version, choices.pick(&TOKENS)),
        // A login in good order, which takes the frames after it deep into the machine.
        _ => {
            let first = choices.pick(&[0, 1, 3, 4, 10]);
            let second = match first {
                1 => token(version, choices.pick(&[TOKENS[2], TOKENS[9], TOKENS[7]])),
                10 => token(version, choices.pick(&[TOKENS[3], TOKENS[11], TOKENS[12]])),
                _ => Vec::new(),
            };
            [handshake(i16::from(version >= 0), TOKENS[first].1), token(version, TOKENS[first]), second].concat()
        }
    }
}

/// Returns how many requests the broker served.
pub fn check(input: &[u8]) -> usize {
    let mut choices = Choices(input);
    let (chunk, closes_at) = (choices.pick(&[4096, 1, 3, 11]), choices.pick(&[usize::MAX, usize::MAX, 1, 2, 3, 4]));
    let (mut relay, mut context) = (Relay::new(Purpose::Proxy), FakeContext::admitting_only("good"));
    let (mut requests, mut responses, mut broker) = (Flow::default(), Flow::default(), Broker::default());
    for turn in 0..40 {
        for _ in 0..choices.byte() % 4 {
            requests.input.extend(client_frames(&mut choices));
        }
        if turn == closes_at {
            relay.close();
        }
        requests.run(chunk, 1 << 17, |input| relay.on_request(input, &mut context));
        for frame in frames(&requests.output).skip(broker.answered) {
            let (served, answer) = (broker.served, broker.answer(frame));
            assert!(context.is_admitted || served == broker.served, "a request passed before the admission");
            responses.input.extend(answer);
            broker.answered += 1;
        }
        // Otherwise the responses are still on their way.
        if choices.pick(&[true, true, false]) {
            responses.run(chunk, 1 << 17, |input| relay.on_response(input, &mut context));
        }
    }
    broker.served
}
