//! Keeps a token from the OAuth endpoint at hand: one fetch at a time, and the next before this one expires.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::backoff::Backoff;
use super::token_endpoint::TokenEndpoint;

/// A session ends with its token, and logs in again before that. The refresh must come earlier still, or the
/// session would be renewed with the token that is about to end it.
const REFRESH_AT: f32 = 0.5;
/// How long a login that has a valid token waits for a newer one.
const REFRESH_WAIT: Duration = Duration::from_secs(1);

pub(super) struct TokenCache(Arc<Shared>);

struct Shared {
    endpoint: TokenEndpoint,
    token: ArcSwapOption<Token>,
    /// Locked for the whole of a fetch.
    last_failure: Arc<Mutex<Option<Failure>>>,
}

struct Token {
    value: String,
    client_secret: String,
    refresh_at: Instant,
    expires_at: Instant,
}

struct Failure {
    client_secret: String,
    backoff: Backoff,
}

impl TokenCache {
    pub fn new(endpoint: TokenEndpoint) -> Self {
        Self(Arc::new(Shared { endpoint, token: ArcSwapOption::empty(), last_failure: Arc::default() }))
    }

    pub async fn token(&self, client_secret: &str) -> Result<String, String> {
        if let Some(fresh) = self.fresh(client_secret) {
            return Ok(fresh);
        }
        let refreshed = timeout(REFRESH_WAIT, self.refresh(client_secret)).await;
        match (refreshed, self.0.token.load_full().filter(|token| Instant::now() < token.expires_at)) {
            (Ok(Ok(new)), _) => Ok(new),
            // An endpoint that is slow or down costs nothing while the last token lasts.
            (_, Some(valid)) => Ok(valid.value.clone()),
            (Ok(Err(cause)), None) => Err(cause),
            (Err(_), None) => self.refresh(client_secret).await,
        }
    }

    /// Drops a token that a broker refused, which may have been revoked.
    pub fn forget(&self, value: &str) {
        self.0.token.rcu(|held| held.clone().filter(|token| token.value != value));
    }

    fn fresh(&self, client_secret: &str) -> Option<String> {
        let token = self.0.token.load_full()?;
        (token.client_secret == client_secret && Instant::now() < token.refresh_at).then(|| token.value.clone())
    }

    async fn refresh(&self, client_secret: &str) -> Result<String, String> {
        let mut last_failure = Arc::clone(&self.0.last_failure).lock_owned().await;
        if let Some(fresh) = self.fresh(client_secret) {
            return Ok(fresh);
        }
        last_failure.take_if(|failure| failure.client_secret != client_secret);
        if let Some(failure) = last_failure.as_ref().filter(|failure| failure.backoff.remaining().is_some()) {
            return Err(failure.backoff.cause.clone());
        }
        // The lock goes with the fetch, which runs to its end even if the session that began it goes away.
        let (shared, client_secret) = (Arc::clone(&self.0), client_secret.to_owned());
        let fetch = tokio::task::spawn_blocking(move || shared.fetch(client_secret, &mut last_failure));
        fetch.await.map_err(|error| error.to_string())?
    }
}

impl Shared {
    fn fetch(&self, client_secret: String, last_failure: &mut Option<Failure>) -> Result<String, String> {
        let asked_at = Instant::now();
        let earlier = last_failure.take().map(|failure| failure.backoff);
        match self.endpoint.fetch(&client_secret) {
            Ok((value, lifetime)) => {
                let (refresh_at, expires_at) = (Instant::now() + lifetime.mul_f32(REFRESH_AT), asked_at + lifetime);
                let token = Token { value: value.clone(), client_secret, refresh_at, expires_at };
                self.token.store(Some(Arc::new(token)));
                Ok(value)
            }
            Err(cause) => {
                tracing::warn!(reason = cause, "no OAuth token");
                *last_failure = Some(Failure { client_secret, backoff: Backoff::after(earlier, cause.clone()) });
                Err(cause)
            }
        }
    }
}
