//! A broker's side of SASL, as strict as Kafka's, and a client's requests for PLAIN.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{
    ApiKey, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::answers::BrokerState;
use super::frame::{Request, sized, text};

const UNSUPPORTED_SASL_MECHANISM: i16 = 33;
const SASL_AUTHENTICATION_FAILED: i16 = 58;

/// The two requests of a login with PLAIN.
pub fn plain_requests(username: &str, password: &str) -> (SaslHandshakeRequest, SaslAuthenticateRequest) {
    let token = SaslAuthenticateRequest::default().with_auth_bytes(plain_token(username, password).into());
    (SaslHandshakeRequest::default().with_mechanism(text("PLAIN")), token)
}

fn plain_token(username: &str, password: &str) -> String {
    format!("\0{username}\0{password}")
}

/// The broker's answer to one token.
pub enum Step {
    Challenge(Vec<u8>),
    Accept(Vec<u8>),
    /// Accepts as this principal, unless the connection has logged in as another.
    AcceptAs(String),
    Reject(String),
}

pub type Exchange = Box<dyn FnMut(&[u8]) -> Step + Send>;
type Begin = Arc<dyn Fn() -> Exchange + Send + Sync>;

#[derive(Clone)]
pub struct Sasl {
    mechanisms: Vec<(String, Begin)>,
    lifetime: Option<Duration>,
}

impl Sasl {
    /// `begin` is called at each handshake, and what it returns is given each of that login's tokens.
    pub fn new<E>(mechanism: &str, begin: impl Fn() -> E + Send + Sync + 'static) -> Self
    where
        E: FnMut(&[u8]) -> Step + Send + 'static,
    {
        Self { mechanisms: vec![(mechanism.to_owned(), Arc::new(move || Box::new(begin())))], lifetime: None }
    }

    /// Also enables the mechanisms of `other`. A connection must keep to its first.
    pub fn or(mut self, other: Self) -> Self {
        self.mechanisms.extend(other.mechanisms);
        self
    }

    pub fn plain(username: &str, password: &str) -> Self {
        let ending = plain_token(username, password);
        Self::new("PLAIN", move || {
            let ending = ending.clone();
            move |token: &[u8]| match token.ends_with(ending.as_bytes()) {
                true => Step::Accept(Vec::new()),
                false => Step::Reject("Authentication failed: Invalid username or password".into()),
            }
        })
    }

    pub fn enables(&self, mechanism: &str) -> bool {
        self.mechanisms.iter().any(|(name, _)| name == mechanism)
    }

    /// A connection that sends anything but SASL this long after its last login is closed.
    pub fn expiring_after(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }
}

/// What the broker sends: a frame with its length, or nothing. After a refusal it closes the connection.
pub enum Answer {
    Continue(Vec<u8>),
    Refuse(Vec<u8>),
}

/// How far one connection has come.
pub struct Login {
    sasl: Sasl,
    api_versions_answered: bool,
    exchange: Option<Exchange>,
    handshake_version: i16,
    accepted_at: Option<Instant>,
    mechanism: Option<String>,
    principal: Option<String>,
}

impl Login {
    pub fn new(sasl: Sasl) -> Self {
        Self {
            sasl,
            api_versions_answered: false,
            exchange: None,
            handshake_version: 0,
            accepted_at: None,
            mechanism: None,
            principal: None,
        }
    }

    pub fn allows(&self, request: &Request) -> bool {
        if self.exchange.is_some() {
            return request.is::<SaslAuthenticateRequest>();
        }
        request.is::<SaslHandshakeRequest>()
            || match self.accepted_at {
                Some(at) => self.sasl.lifetime.is_none_or(|lifetime| at.elapsed() < lifetime),
                None => request.key == ApiKey::ApiVersions as i16 && !self.api_versions_answered,
            }
    }

    /// After SaslHandshake v0, tokens travel with a length and no header.
    pub fn awaits_bare_token(&self) -> bool {
        self.exchange.is_some() && self.handshake_version == 0
    }

    pub fn answer_bare_token(&mut self, token: &[u8]) -> Answer {
        match self.step(token) {
            Step::Challenge(bytes) | Step::Accept(bytes) => Answer::Continue(sized(&bytes)),
            Step::AcceptAs(_) => Answer::Continue(sized(&[])),
            Step::Reject(_) => Answer::Refuse(Vec::new()),
        }
    }

    /// `None` if the request is not one of SASL's.
    pub fn answer(&mut self, broker: &impl BrokerState, request: &Request) -> Option<Answer> {
        match ApiKey::try_from(request.key) {
            Ok(ApiKey::SaslHandshake) => Some(self.handshake(request)),
            Ok(ApiKey::SaslAuthenticate) => Some(self.authenticate(request)),
            Ok(ApiKey::ApiVersions) => {
                self.api_versions_answered = request.version <= broker.versions()[&request.key].1;
                None
            }
            _ => None,
        }
    }

    fn handshake(&mut self, request: &Request) -> Answer {
        let enabled = &self.sasl.mechanisms;
        let response =
            SaslHandshakeResponse::default().with_mechanisms(enabled.iter().map(|(name, _)| text(name)).collect());
        let wanted = request.body::<SaslHandshakeRequest>().mechanism;
        let Some((name, begin)) = enabled.iter().find(|(name, _)| *wanted == **name) else {
            return Answer::Refuse(request.response_frame(&response.with_error_code(UNSUPPORTED_SASL_MECHANISM)));
        };
        self.exchange = Some(match self.mechanism.get_or_insert_with(|| name.clone()) == name {
            true => begin(),
            false => Box::new(|_| Step::Reject("Cannot change mechanisms during re-authentication".into())),
        });
        self.handshake_version = request.version;
        Answer::Continue(request.response_frame(&response))
    }

    fn authenticate(&mut self, request: &Request) -> Answer {
        let response = SaslAuthenticateResponse::default();
        let lifetime = self.sasl.lifetime.unwrap_or_default().as_millis() as i64;
        match self.step(&request.body::<SaslAuthenticateRequest>().auth_bytes) {
            Step::Challenge(bytes) => Answer::Continue(request.response_frame(&response.with_auth_bytes(bytes.into()))),
            Step::AcceptAs(_) => Answer::Continue(request.response_frame(&response.with_session_lifetime_ms(lifetime))),
            Step::Accept(bytes) => {
                let success = response.with_auth_bytes(bytes.into()).with_session_lifetime_ms(lifetime);
                Answer::Continue(request.response_frame(&success))
            }
            Step::Reject(why) => {
                let refusal = response.with_error_code(SASL_AUTHENTICATION_FAILED).with_error_message(Some(text(&why)));
                Answer::Refuse(request.response_frame(&refusal))
            }
        }
    }

    fn step(&mut self, token: &[u8]) -> Step {
        let Some(exchange) = &mut self.exchange else { return Step::Reject("no handshake".into()) };
        let step = exchange(token);
        if let Step::AcceptAs(new) = &step
            && self.principal.get_or_insert_with(|| new.clone()) != new
        {
            return Step::Reject("Cannot change principals during re-authentication".into());
        }
        if let Step::Accept(_) | Step::AcceptAs(_) = step {
            (self.exchange, self.accepted_at) = (None, Some(Instant::now()));
        }
        step
    }
}
