//! OAUTHBEARER (RFC 7628), and the client-credentials grant that gets its tokens (RFC 6749, section 4.4).

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use ureq::Agent;

use super::cache::Issuer;
use super::https;
use super::messages::{Reply, USER_AGENT, authenticate, begin};
use crate::client::error::{ClientError, one_line};
use crate::config::{TokenForm, TokenRequest};
use crate::net::Stream;
use crate::net::tls::tls_error;

pub(super) const MECHANISM: &str = "OAUTHBEARER";
const TIMEOUT: Duration = Duration::from_secs(10);
/// Tokens that list many groups reach tens of KiB.
const MAX_RESPONSE: u64 = 256 * 1024;
/// For a token that does not say how long it lasts.
const ASSUMED_LIFETIME_SECS: u64 = 300;

pub(super) async fn send_token(
    stream: &mut Stream,
    token: &str,
    extensions: &[(String, String)],
) -> Result<Reply, ClientError> {
    let extensions: String = extensions.iter().map(|(key, value)| format!("{key}={value}\x01")).collect();
    let reply = begin(stream, MECHANISM, format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.trim())).await?;
    if reply.message.is_empty() {
        return Ok(reply);
    }
    // A refusal comes as a challenge that holds the reason. Once that is acknowledged the broker fails the login.
    let _ = authenticate(stream, "\x01").await;
    Err(ClientError::LoginRejected { reason: one_line(&String::from_utf8_lossy(&reply.message)) })
}

pub(super) struct TokenEndpoint {
    pub url: String,
    pub client_id: String,
    pub scope: Option<String>,
    pub request: Box<TokenRequest>,
}

impl Issuer for TokenEndpoint {
    type Credential = String;

    fn issue(&self, client_secret: &str) -> Result<(String, Duration), String> {
        // A client's own file has other names for it.
        let setting = if *self.request == TokenRequest::default() { " (upstream.sasl.token_url)" } else { "" };
        let failed = |fault: String| format!("the token endpoint{setting} {}", one_line(&fault));
        let (status, body) = self.post(client_secret).map_err(|error| failed(no_answer(error)))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match answer["access_token"].as_str() {
            Some(token) if status.is_success() && !token.is_empty() => match has_form(token, self.request.token) {
                true => Ok((token.to_owned(), lifetime(&answer, token))),
                false => Err(failed("gave a token that the client refuses, as it is no signed JWT".to_owned())),
            },
            _ => {
                // Only these fields are quoted, since the rest may hold a token.
                let said = ["error", "error_description"].map(|field| answer[field].as_str());
                let said: String = said.into_iter().flatten().map(|text| format!(": {text}")).collect();
                Err(failed(format!("answered {status} with no token{said}")))
            }
        }
    }
}

impl TokenEndpoint {
    fn post(&self, client_secret: &str) -> Result<(ureq::http::StatusCode, Vec<u8>), ureq::Error> {
        // As in Kafka's own clients, the id and the secret are not percent-encoded first.
        let basic = BASE64_STANDARD.encode(format!("{}:{client_secret}", self.client_id));
        let mut form = BTreeMap::from([("grant_type", "client_credentials".to_owned())]);
        form.extend(self.scope.clone().map(|scope| ("scope", scope)));
        for (name, value) in &self.request.form {
            form.insert(name, value.read()?);
        }
        // Without TLS, a proxy from the environment would read the secret.
        let proxy = ureq::Proxy::try_from_env().filter(|_| self.url.to_ascii_lowercase().starts_with("https:"));
        let config = Agent::config_builder()
            .proxy(proxy)
            .timeout_global(Some(TIMEOUT))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(USER_AGENT);
        let mut response = https::agent(config.build(), &self.request.tls)
            .post(&self.url)
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form(form)?;
        Ok((response.status(), response.body_mut().with_config().limit(MAX_RESPONSE).read_to_vec()?))
    }
}

fn no_answer(error: ureq::Error) -> String {
    let tls = if let ureq::Error::Io(error) = &error { tls_error(error) } else { None };
    match tls {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "has a certificate that is not trusted, has expired or is for another name".to_owned()
        }
        Some(_) => "fails the TLS handshake; check the URL's scheme and port".to_owned(),
        None => format!("gave no answer: {error}"),
    }
}

fn has_form(token: &str, form: TokenForm) -> bool {
    match form {
        TokenForm::Any => true,
        TokenForm::Jwt => claims(token).is_some(),
        TokenForm::SignedJwt => claims(token).is_some() && token.split('.').nth(2).is_some_and(|part| !part.is_empty()),
    }
}

fn lifetime(answer: &Value, token: &str) -> Duration {
    // Microsoft's v1 endpoint writes the number as a string.
    let stated = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    Duration::from_secs(stated.or_else(|| seconds_left_in_jwt(token)).unwrap_or(ASSUMED_LIFETIME_SECS))
}

fn seconds_left_in_jwt(token: &str) -> Option<u64> {
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    Some((claims(token)?["exp"].as_f64()? as u64).saturating_sub(now))
}

/// The claim that brokers take for the principal by default.
pub(super) fn subject(token: &str) -> Option<String> {
    claims(token)?["sub"].as_str().map(str::to_owned)
}

fn claims(token: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}
