//! OAuth's client-credentials grant (RFC 6749, section 4.4).

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::client::error::printable;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Tokens that list many groups reach tens of KiB.
const MAX_RESPONSE: u64 = 256 * 1024;
/// For a token that does not say how long it lasts.
const ASSUMED_LIFETIME_SECS: u64 = 300;
const LONGEST_LIFETIME_SECS: u64 = 24 * 3600;

pub(super) struct TokenEndpoint {
    pub url: String,
    pub client_id: String,
    pub scope: Option<String>,
}

impl TokenEndpoint {
    /// A token and its lifetime. Blocks.
    pub fn fetch(&self, client_secret: &str) -> Result<(String, Duration), String> {
        let failed = |fault: String| format!("the token endpoint (upstream.sasl.token_url) {}", printable(&fault));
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

    fn post(&self, client_secret: &str) -> Result<(ureq::http::StatusCode, Vec<u8>), ureq::Error> {
        // As in Kafka's own clients, the id and the secret are not percent-encoded first.
        let basic = BASE64_STANDARD.encode(format!("{}:{client_secret}", self.client_id));
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let mut response = agent()
            .post(&self.url)
            .header("Authorization", format!("Basic {basic}"))
            .header("Accept", "application/json")
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))?;
        Ok((response.status(), response.body_mut().with_config().limit(MAX_RESPONSE).read_to_vec()?))
    }
}

/// Made for each fetch, so that a change in the system's roots is picked up.
fn agent() -> Agent {
    let system_roots = rustls_native_certs::load_native_certs().certs;
    #[allow(deprecated, reason = "both legs run on ring, and a second provider would double the cryptography")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::from(system_roots.iter().map(|der| Certificate::from_der(der).to_owned())))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .timeout_global(Some(TIMEOUT))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("kafgate/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}

fn lifetime(answer: &Value, token: &str) -> Duration {
    // Microsoft's v1 endpoint writes the number as a string.
    let stated = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let seconds = stated.or_else(|| seconds_left_in_jwt(token)).unwrap_or(ASSUMED_LIFETIME_SECS);
    Duration::from_secs(seconds.clamp(1, LONGEST_LIFETIME_SECS))
}

fn seconds_left_in_jwt(token: &str) -> Option<u64> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    Some((claims["exp"].as_f64()? as u64).saturating_sub(now))
}
