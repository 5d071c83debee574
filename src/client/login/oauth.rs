//! OAUTHBEARER (RFC 7628), and the client-credentials grant that gets its tokens (RFC 6749, section 4.4).

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::cache::Issuer;
use super::messages::{Reply, USER_AGENT, authenticate, begin};
use crate::client::error::{ClientError, one_line};
use crate::net::Stream;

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
}

impl Issuer for TokenEndpoint {
    type Credential = String;

    fn issue(&self, client_secret: &str) -> Result<(String, Duration), String> {
        let failed = |fault: String| format!("the token endpoint (upstream.sasl.token_url) {}", one_line(&fault));
        let (status, body) = self.post(client_secret).map_err(|error| failed(format!("gave no answer: {error}")))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match answer["access_token"].as_str() {
            Some(token) if status.is_success() && !token.is_empty() => Ok((token.to_owned(), lifetime(&answer, token))),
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
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        // Without TLS, a proxy from the environment would read the secret.
        let proxy = ureq::Proxy::try_from_env().filter(|_| self.url.to_ascii_lowercase().starts_with("https:"));
        let mut response = agent(proxy)
            .post(&self.url)
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))?;
        Ok((response.status(), response.body_mut().with_config().limit(MAX_RESPONSE).read_to_vec()?))
    }
}

/// Made for each fetch, so that a change in the system's roots is picked up.
fn agent(proxy: Option<ureq::Proxy>) -> Agent {
    let system_roots = rustls_native_certs::load_native_certs().certs;
    #[allow(deprecated, reason = "both legs run on ring, and a second provider would double the cryptography")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(system_roots.iter().map(|der| Certificate::from_der(der).to_owned())))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .timeout_global(Some(TIMEOUT))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(USER_AGENT)
        .build()
        .into()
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
