//! Scripted brokers with users and delegation tokens, which check what Kafka checks and in its order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::*;

use crate::support::sasl::Exchange;
use crate::support::scram::{Hash, Scram};
use crate::support::{Cluster, ECHO, Link, Reply, Request, Step, text};

pub const PASSWORD: &str = "pw";
/// What the brokers make of the user `gate`, as a principal builder might.
pub const OWN_NAME: &str = "svc-gate";

pub struct TokenBrokers {
    pub cluster: Cluster,
    state: Arc<Mutex<State>>,
}

pub struct State {
    pub mechanisms: Vec<&'static str>,
    pub life: Duration,
    pub max_reauth: Duration,
    /// How long a token takes to reach the brokers.
    pub spreads_in: Duration,
    /// It knows no token.
    pub behind: Option<i32>,
    /// The prefix on which kafgate has CreateTokens.
    pub granted: &'static str,
    /// The answer to each token request that the ACLs allow.
    pub error: Option<ResponseError>,
    pub other_owner: Option<&'static str>,
    pub tokens: Vec<Token>,
    /// Those with an owner.
    pub requests: Vec<CreateDelegationTokenRequest>,
    /// The principal and the mechanism of each echo that a client asked for.
    pub seen: Vec<(String, String)>,
    connections: HashMap<(i32, usize), Login>,
}

pub struct Token {
    pub id: &'static str,
    pub hmac: &'static str,
    pub owner: String,
    pub is_removed: bool,
    pub ends_at: Instant,
    created_at: Instant,
    logins: [Box<dyn Fn() -> Exchange + Send + Sync>; 2],
}

#[derive(Default)]
struct Login {
    mechanism: String,
    /// With the token's place.
    exchange: Option<(Exchange, usize)>,
    principal: Option<String>,
    ends_at: Option<Instant>,
}

impl TokenBrokers {
    /// Any user has [`PASSWORD`], with PLAIN.
    pub fn start(ids: &[i32]) -> Self {
        let state = Arc::new(Mutex::new(State {
            mechanisms: vec!["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"],
            life: Duration::from_secs(86_400),
            max_reauth: Duration::from_secs(86_400),
            spreads_in: Duration::ZERO,
            behind: None,
            granted: "",
            error: None,
            other_owner: None,
            tokens: Vec::new(),
            requests: Vec::new(),
            seen: Vec::new(),
            connections: HashMap::new(),
        }));
        let (cluster, shared) = (Cluster::start(ids), state.clone());
        cluster.on_any(move |request, link| shared.lock().unwrap().answer(request, link));
        Self { cluster, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Whom the brokers have served, each run of the same once.
    pub fn principals(&self) -> Vec<String> {
        let mut principals: Vec<_> = self.state().seen.iter().map(|(principal, _)| principal.clone()).collect();
        principals.dedup();
        principals
    }
}

impl State {
    fn answer(&mut self, request: &Request, link: &mut Link) -> Reply {
        let key = (link.broker.id, link.index);
        let mut login = self.connections.remove(&key).unwrap_or_default();
        let reply = match (ApiKey::try_from(request.key), login.principal.clone()) {
            (Ok(ApiKey::SaslHandshake), _) => self.handshake(request, &mut login),
            (Ok(ApiKey::SaslAuthenticate), _) => self.authenticate(request, &mut login, link),
            (Ok(ApiKey::ApiVersions), None) => Reply::Usual,
            (_, None) => Reply::Close,
            _ if login.ends_at.is_some_and(|end| end <= Instant::now()) => Reply::Close,
            (Ok(ApiKey::CreateDelegationToken), Some(requester)) => {
                request.reply(&self.create(request.body(), &requester))
            }
            (Ok(ApiKey::DescribeDelegationToken), _) => {
                let error = self.error.map_or(0, |error| error.code());
                request.reply(&DescribeDelegationTokenResponse::default().with_error_code(error))
            }
            (_, Some(principal)) => {
                self.seen.extend((request.key == ECHO).then(|| (principal, login.mechanism.clone())));
                Reply::Usual
            }
        };
        self.connections.insert(key, login);
        reply
    }

    fn handshake(&self, request: &Request, login: &mut Login) -> Reply {
        let wanted = request.body::<SaslHandshakeRequest>().mechanism.to_string();
        if login.principal.is_some() && wanted != login.mechanism {
            return Reply::Close;
        }
        let error = if self.mechanisms.contains(&&*wanted) { 0 } else { UnsupportedSaslMechanism.code() };
        login.mechanism = wanted;
        let enabled = self.mechanisms.iter().map(|name| text(name)).collect();
        request.reply(&SaslHandshakeResponse::default().with_error_code(error).with_mechanisms(enabled))
    }

    fn authenticate(&self, request: &Request, login: &mut Login, link: &mut Link) -> Reply {
        let message = String::from_utf8(request.body::<SaslAuthenticateRequest>().auth_bytes.into()).unwrap();
        let (now, response) = (Instant::now(), SaslAuthenticateResponse::default());
        let knows = |token: &Token| {
            message.starts_with(&format!("n,,n={},", token.id))
                && message.ends_with(",tokenauth=true")
                && !token.is_removed
                && token.created_at + self.spreads_in <= now
                && self.behind != Some(link.broker.id)
        };
        if let Some(place) = self.tokens.iter().position(knows) {
            login.exchange = Some((self.tokens[place].logins[usize::from(login.mechanism.ends_with("512"))](), place));
        }
        let accepted = match (&mut login.exchange, &message.split('\0').collect::<Vec<_>>()[..]) {
            (None, ["", user, PASSWORD]) => Some((user.replace("gate", OWN_NAME), self.max_reauth, Vec::new())),
            (None, _) => None,
            (Some((exchange, place)), _) => match (exchange(message.as_bytes()), &self.tokens[*place]) {
                (Step::Challenge(bytes), _) => return request.reply(&response.with_auth_bytes(bytes.into())),
                (Step::Accept(bytes), token) => Some((
                    token.owner.clone(),
                    token.ends_at.saturating_duration_since(now).min(self.max_reauth),
                    bytes,
                )),
                _ => None,
            },
        };
        let Some((principal, lifetime, bytes)) =
            accepted.filter(|it| login.principal.as_ref().is_none_or(|was| *was == it.0))
        else {
            // Kafka does not repeat the name, but another broker might.
            let why =
                text(&format!("invalid credentials of {}", message.split([',', '\0']).nth(2).unwrap_or_default()));
            let refusal = response.with_error_code(SaslAuthenticationFailed.code()).with_error_message(Some(why));
            let _ = link.write(&request.response_frame(&refusal));
            return Reply::Close;
        };
        (login.exchange, login.principal, login.ends_at) = (None, Some(principal), Some(now + lifetime));
        request.reply(&response.with_auth_bytes(bytes.into()).with_session_lifetime_ms(lifetime.as_millis() as i64))
    }

    fn create(&mut self, request: CreateDelegationTokenRequest, requester: &str) -> CreateDelegationTokenResponse {
        let asked = request.owner_principal_name.as_deref().filter(|name| !name.is_empty());
        self.requests.extend(asked.map(|_| request.clone()));
        let owner = self.other_owner.or(asked).unwrap_or(requester);
        let response = CreateDelegationTokenResponse::default()
            .with_principal_type(text("User"))
            .with_principal_name(text(owner))
            .with_token_requester_principal_type(text("User"))
            .with_token_requester_principal_name(text(requester));
        let error = (self.error.filter(|error| *error == DelegationTokenRequestNotAllowed))
            .or((owner != requester && !owner.starts_with(self.granted)).then_some(DelegationTokenAuthorizationFailed))
            .or(request.renewers.iter().any(|it| &*it.principal_type != "User").then_some(InvalidPrincipalType))
            .or(self.error);
        if let Some(error) = error {
            return response.with_error_code(error.code());
        }
        let (raw, now) = (fastrand::u128(..).to_be_bytes(), Instant::now());
        let (id, hmac) = (&*format!("id{:x}", fastrand::u64(..)).leak(), &*BASE64_STANDARD.encode(raw).leak());
        let logins = [Hash::Sha256, Hash::Sha512].map(|hash| -> Box<dyn Fn() -> Exchange + Send + Sync> {
            Box::new(
                Scram { hash, username: id, password: hmac, salt: "s", iterations: 4096, checks_proof: true }.logins(),
            )
        });
        let life = self.life.min(Duration::from_millis(request.max_lifetime_ms as u64));
        let owner = owner.to_owned();
        self.tokens.push(Token { id, hmac, owner, is_removed: false, ends_at: now + life, created_at: now, logins });
        // The controller's clock is decades behind.
        response
            .with_token_id(text(id))
            .with_hmac(raw.to_vec().into())
            .with_expiry_timestamp_ms(life.as_millis() as i64)
    }
}
