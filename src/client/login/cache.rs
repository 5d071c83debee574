//! Caches a credential that expires: one fetch at a time, and the next before this one runs out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::backoff::Backoff;
use crate::client::error::ClientError;

/// A session ends with its token, and logs in again half-way there. The refresh must come no later, or the session
/// would be renewed with the same token.
const REFRESH_AT: f32 = 0.5;
/// How long a login that has a valid credential waits for a newer one.
const REFRESH_WAIT: Duration = Duration::from_secs(1);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) trait Issuer: Send + Sync + 'static {
    type Credential: Clone + Send + Sync;

    /// A credential and its lifetime, or the reason for none. Blocks, for a bounded time.
    fn issue(&self, input: &str) -> Result<(Self::Credential, Duration), String>;
}

pub(super) struct Cache<I: Issuer>(Arc<Shared<I>>);

struct Shared<I: Issuer> {
    issuer: I,
    cached: ArcSwapOption<Cached<I::Credential>>,
    /// Locked for the whole of a fetch.
    last_failure: Arc<Mutex<Option<Failure>>>,
}

#[derive(Clone)]
pub(super) struct Cached<C> {
    pub credential: C,
    /// What it was issued for.
    pub input: String,
    refresh_at: Instant,
    expires_at: Instant,
}

struct Failure {
    input: String,
    backoff: Backoff,
}

impl<I: Issuer> Cache<I> {
    pub fn new(issuer: I) -> Self {
        Self(Arc::new(Shared { issuer, cached: ArcSwapOption::empty(), last_failure: Arc::default() }))
    }

    pub fn issuer(&self) -> &I {
        &self.0.issuer
    }

    /// A new `input`, such as a changed client secret, brings a fetch at once.
    pub async fn get(&self, input: &str) -> Result<Cached<I::Credential>, ClientError> {
        if let Some(fresh) = self.fresh(input) {
            return Ok(fresh);
        }
        let refreshed = timeout(REFRESH_WAIT, self.refresh(input)).await;
        match (refreshed, self.0.cached.load_full().filter(|cached| Instant::now() < cached.expires_at)) {
            (Ok(Ok(new)), _) => Ok(new),
            // An issuer that is slow or down costs nothing while the last credential lasts.
            (_, Some(valid)) => Ok(Cached::clone(&valid)),
            (Ok(Err(cause)), None) => Err(cause),
            (Err(_), None) => self.refresh(input).await,
        }
        .map_err(ClientError::NoCredentials)
    }

    /// Has the next login ask for another, since a credential that a broker rejected may have been revoked.
    pub fn refresh_soon(&self) {
        self.0.cached.rcu(|cached| {
            cached.as_deref().map(|cached| Arc::new(Cached { refresh_at: Instant::now(), ..cached.clone() }))
        });
    }

    fn fresh(&self, input: &str) -> Option<Cached<I::Credential>> {
        let cached = self.0.cached.load_full()?;
        (cached.input == input && Instant::now() < cached.refresh_at).then(|| Cached::clone(&cached))
    }

    async fn refresh(&self, input: &str) -> Result<Cached<I::Credential>, String> {
        let mut last_failure = Arc::clone(&self.0.last_failure).lock_owned().await;
        if let Some(fresh) = self.fresh(input) {
            return Ok(fresh);
        }
        last_failure.take_if(|failure| failure.input != input);
        if let Some(failure) =
            last_failure.as_ref().filter(|failure| failure.backoff.remaining(Instant::now()).is_some())
        {
            return Err(failure.backoff.cause.clone());
        }
        // The lock goes with the fetch, which runs to its end even if the session that began it goes away.
        let (shared, input) = (Arc::clone(&self.0), input.to_owned());
        let fetch = tokio::task::spawn_blocking(move || shared.fetch(input, &mut last_failure));
        fetch.await.map_err(|error| error.to_string())?
    }
}

impl<I: Issuer> Shared<I> {
    fn fetch(&self, input: String, last_failure: &mut Option<Failure>) -> Result<Cached<I::Credential>, String> {
        let asked_at = Instant::now();
        let earlier = last_failure.take().map(|failure| failure.backoff);
        match self.issuer.issue(&input) {
            Ok((credential, lifetime)) => {
                let lifetime = lifetime.clamp(Duration::from_secs(1), LONGEST_LIFETIME);
                let (refresh_at, expires_at) = (Instant::now() + lifetime.mul_f32(REFRESH_AT), asked_at + lifetime);
                let cached = Cached { credential, input, refresh_at, expires_at };
                self.cached.store(Some(Arc::new(cached.clone())));
                Ok(cached)
            }
            Err(cause) => {
                tracing::warn!(reason = cause, "credentials not fetched");
                *last_failure =
                    Some(Failure { input, backoff: Backoff::after(earlier, cause.clone(), Instant::now()) });
                Err(cause)
            }
        }
    }
}
