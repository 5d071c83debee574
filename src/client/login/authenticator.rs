//! Runs logins and renewals: reads the secret, asks the [`History`] what to send, and records the answer.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::history::{Attempt, History, Plan};
use super::mechanism::Mechanism;
use crate::addr::RealAddr;
use crate::client::error::ClientError;
use crate::config::Credentials;
use crate::net::Stream;

/// The longest wait while another connection tests the secret, since its broker may be frozen.
const TEST_WAIT: Duration = Duration::from_secs(2);

/// The login's lifetime, if the broker limits it.
type Outcome = Result<Option<Duration>, ClientError>;

/// How long after a login with this lifetime to repeat it, ahead of the next request.
///
/// A broker closes a connection on a request that it reads after the limit, and a request can wait unread behind a
/// long poll or a JoinGroup. So the margin is wide. A broker also refuses a second re-authentication within a second.
pub fn renewal_delay(lifetime: Duration) -> Duration {
    (lifetime / 2).max(Duration::from_secs(1))
}

/// Logs in with one set of credentials. Clones share tokens, derived keys and the back-off after a rejection.
///
/// A login needs a stream on which no response is owed, and reads not one byte past its own responses. Its future is
/// boxed, so that a session's has no room set aside for it.
#[derive(Clone)]
pub struct Authenticator(Arc<Shared>);

// Each idle session keeps one.
const _: () = assert!(size_of::<Option<Authenticator>>() == size_of::<usize>());

struct Shared {
    mechanism: Mechanism,
    history: Mutex<History>,
    /// Held by the one login that tests a new or rejected secret.
    testing: tokio::sync::Mutex<()>,
}

impl Authenticator {
    pub fn new(credentials: &Credentials) -> Self {
        let mechanism = Mechanism::new(credentials);
        Self(Arc::new(Shared { mechanism, history: Mutex::default(), testing: tokio::sync::Mutex::default() }))
    }

    /// Fails if a login would now be attempted with none of `brokers`, which saves the dial.
    pub async fn ready(&self, brokers: &[&RealAddr]) -> Result<(), ClientError> {
        if !self.0.history.lock().has_pauses() {
            return Ok(());
        }
        let secret = Box::pin(self.0.mechanism.secret()).await?;
        let plans = brokers.iter().map(|broker| self.plan(Attempt::First, Some(&secret), broker).map(drop));
        plans.reduce(Result::or).unwrap_or(Ok(()))
    }

    /// A connection's first login.
    pub async fn log_in(&self, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        Box::pin(self.send_configured(Attempt::First, stream, broker)).await
    }

    /// A first login or a renewal for a client's session, which keeps `previous` from one to the next.
    ///
    /// Brokers refuse a renewal with another mechanism or user. So after a reload the session goes on with the
    /// credentials that it has, unless brokers have accepted the new ones for the same mechanism and user.
    pub async fn log_in_session(&self, previous: &mut Option<Self>, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        let (used, lifetime) = match previous.as_ref() {
            None => (self, self.log_in(stream, broker).await?),
            Some(old) if self.can_renew_for(old) => {
                (self, Box::pin(self.send_configured(Attempt::SessionRenewal, stream, broker)).await?)
            }
            Some(old) => (old, Box::pin(old.renew_replaced_by(self, stream, broker)).await?),
        };
        *previous = lifetime.map(|_| used.clone());
        Ok(lifetime)
    }

    /// Renews the login of one of kafgate's own connections. A rejection says nothing of a new connection, so it is
    /// reported as the loss of this one.
    pub(in crate::client) async fn renew(&self, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        Box::pin(self.send_configured(Attempt::OwnRenewal, stream, broker)).await.map_err(|error| match error {
            ClientError::LoginRejected { .. } => ClientError::Io(io::Error::other(error)),
            other => other,
        })
    }

    fn can_renew_for(&self, old: &Self) -> bool {
        Arc::ptr_eq(&self.0, &old.0) || (self.0.mechanism.name() == old.0.mechanism.name() && self.has_user_of(old))
    }

    fn has_user_of(&self, other: &Self) -> bool {
        let user = other.0.history.lock().user().map(str::to_owned);
        self.0.history.lock().user() == user.as_deref()
    }

    async fn renew_replaced_by(&self, new: &Self, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        // The old file may be gone, or hold the new user's secret.
        let is_reused = self.0.mechanism.source() == new.0.mechanism.source() && !self.has_user_of(new);
        let secret = if is_reused { None } else { self.0.mechanism.secret().await.ok() };
        self.send(Attempt::ReplacedRenewal, secret.as_deref(), stream, broker).await
    }

    async fn send_configured(&self, attempt: Attempt, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        let secret = self.0.mechanism.secret().await?;
        self.send(attempt, Some(&secret), stream, broker).await
    }

    async fn send(&self, attempt: Attempt, secret: Option<&str>, stream: &mut Stream, broker: &RealAddr) -> Outcome {
        let mechanism = &self.0.mechanism;
        let (Plan { secret, .. }, _turn) = self.await_turn(attempt, secret, broker).await?;
        match mechanism.log_in(stream, &secret, broker).await {
            Ok((lifetime, accepted)) => {
                self.0.history.lock().accepted(&secret, broker, accepted);
                Ok(lifetime)
            }
            Err(error @ (ClientError::LoginRejected { .. } | ClientError::MechanismNotEnabled { .. })) => {
                let renewal = attempt != Attempt::First;
                let is_news =
                    self.0.history.lock().rejected(attempt, &secret, broker, error.to_string(), Instant::now());
                if is_news {
                    tracing::warn!(%broker, mechanism = mechanism.name(), renewal, reason = %error, "login rejected");
                }
                if is_news && !renewal {
                    mechanism.refresh_soon();
                }
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    /// Hold the guard until the outcome is recorded.
    async fn await_turn(
        &self,
        attempt: Attempt,
        secret: Option<&str>,
        broker: &RealAddr,
    ) -> Result<(Plan, Option<tokio::sync::MutexGuard<'_, ()>>), ClientError> {
        let plan = self.plan(attempt, secret, broker)?;
        if !plan.is_test {
            return Ok((plan, None));
        }
        let turn = tokio::time::timeout(TEST_WAIT, self.0.testing.lock()).await.ok();
        let plan = self.plan(attempt, secret, broker)?;
        let turn = turn.filter(|_| plan.is_test);
        Ok((plan, turn))
    }

    fn plan(&self, attempt: Attempt, secret: Option<&str>, broker: &RealAddr) -> Result<Plan, ClientError> {
        self.0.history.lock().plan(attempt, secret, broker, Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::HostPort;

    #[tokio::test(start_paused = true)]
    async fn a_test_on_a_frozen_broker_delays_the_others_only_briefly() {
        let authenticator = Authenticator::new(&Credentials::AwsMskIam { region: None });
        let [frozen, other] = [1, 2].map(|port| RealAddr(HostPort::new("k", port)));
        let _held = authenticator.await_turn(Attempt::First, Some("right"), &frozen).await.unwrap();
        let start = tokio::time::Instant::now();
        authenticator.await_turn(Attempt::First, Some("right"), &other).await.unwrap();
        assert_eq!(start.elapsed(), TEST_WAIT);
    }
}
