//! Keeps a credential that expires at hand: one fetch at a time, and the next before this one runs out.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::backoff::Backoff;
use crate::client::ClientError;

/// A session ends with its token, and logs in again half-way there. The refresh must come no later, or the session
/// would be renewed with the same token.
const REFRESH_AT: f32 = 0.5;
/// How long a login that has a valid credential waits for a newer one.
const REFRESH_WAIT: Duration = Duration::from_secs(1);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);

pub(super) trait Issuer: Send + Sync + 'static {
    type Credential: Clone + PartialEq + Send + Sync;

    /// A credential and its lifetime, or the reason for none. Blocks, for a bounded time.
    fn issue(&self, input: &str) -> Result<(Self::Credential, Duration), String>;
}

pub(super) struct Lease<I: Issuer>(Arc<Shared<I>>);

struct Shared<I: Issuer> {
    issuer: I,
    held: ArcSwapOption<Held<I::Credential>>,
    /// Locked for the whole of a fetch.
    last_failure: Arc<Mutex<Option<Failure>>>,
}

struct Held<C> {
    credential: C,
    input: String,
    refresh_at: Instant,
    expires_at: Instant,
}

struct Failure {
    input: String,
    backoff: Backoff,
}

impl<I: Issuer> Lease<I> {
    pub fn new(issuer: I) -> Self {
        Self(Arc::new(Shared { issuer, held: ArcSwapOption::empty(), last_failure: Arc::default() }))
    }

    /// A new `input`, such as a changed client secret, brings a fetch at once.
    pub async fn get(&self, input: &str) -> Result<I::Credential, ClientError> {
        if let Some(fresh) = self.fresh(input) {
            return Ok(fresh);
        }
        let refreshed = timeout(REFRESH_WAIT, self.refresh(input)).await;
        match (refreshed, self.0.held.load_full().filter(|held| Instant::now() < held.expires_at)) {
            (Ok(Ok(new)), _) => Ok(new),
            // An issuer that is slow or down costs nothing while the last credential lasts.
            (_, Some(valid)) => Ok(valid.credential.clone()),
            (Ok(Err(cause)), None) => Err(cause),
            (Err(_), None) => self.refresh(input).await,
        }
        .map_err(ClientError::NoCredentials)
    }

    /// Passes on the outcome of a login with `credential`. One that a broker refused may have been revoked, so the
    /// next login asks for another.
    pub fn judged<T>(&self, credential: &I::Credential, outcome: Result<T, ClientError>) -> Result<T, ClientError> {
        if matches!(outcome, Err(ClientError::LoginRejected { .. })) {
            self.mark_for_refresh(credential);
        }
        outcome
    }

    fn mark_for_refresh(&self, credential: &I::Credential) {
        self.0.held.rcu(|current| match current {
            Some(held) if held.credential == *credential => Some(Arc::new(Held {
                credential: credential.clone(),
                input: held.input.clone(),
                refresh_at: Instant::now(),
                expires_at: held.expires_at,
            })),
            other => other.clone(),
        });
    }

    fn fresh(&self, input: &str) -> Option<I::Credential> {
        let held = self.0.held.load_full()?;
        (held.input == input && Instant::now() < held.refresh_at).then(|| held.credential.clone())
    }

    async fn refresh(&self, input: &str) -> Result<I::Credential, String> {
        let mut last_failure = Arc::clone(&self.0.last_failure).lock_owned().await;
        if let Some(fresh) = self.fresh(input) {
            return Ok(fresh);
        }
        last_failure.take_if(|failure| failure.input != input);
        if let Some(failure) = last_failure.as_ref().filter(|failure| failure.backoff.remaining().is_some()) {
            return Err(failure.backoff.cause.clone());
        }
        // The lock goes with the fetch, which runs to its end even if the session that began it goes away.
        let (shared, input) = (Arc::clone(&self.0), input.to_owned());
        let fetch = tokio::task::spawn_blocking(move || shared.fetch(input, &mut last_failure));
        fetch.await.map_err(|error| error.to_string())?
    }
}

impl<I: Issuer> Shared<I> {
    fn fetch(&self, input: String, last_failure: &mut Option<Failure>) -> Result<I::Credential, String> {
        let asked_at = Instant::now();
        let earlier = last_failure.take().map(|failure| failure.backoff);
        match self.issuer.issue(&input) {
            Ok((credential, lifetime)) => {
                let lifetime = lifetime.clamp(Duration::from_secs(1), LONGEST_LIFETIME);
                let (refresh_at, expires_at) = (Instant::now() + lifetime.mul_f32(REFRESH_AT), asked_at + lifetime);
                self.held.store(Some(Arc::new(Held { credential: credential.clone(), input, refresh_at, expires_at })));
                Ok(credential)
            }
            Err(cause) => {
                tracing::warn!(reason = cause, "credentials not fetched");
                *last_failure = Some(Failure { input, backoff: Backoff::after(earlier, cause.clone()) });
                Err(cause)
            }
        }
    }
}
