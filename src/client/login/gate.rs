//! Keeps a wrong secret from becoming a storm of logins, which fills brokers' logs and locks accounts.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::backoff::Backoff;
use crate::addr::RealAddr;
use crate::client::ClientError;

/// The longest wait for another session's trial of the secret, whose broker may be frozen.
const TRIAL_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Gate {
    standing: Mutex<Standing>,
    /// Held by the one login that tries a secret in doubt.
    trial: tokio::sync::Mutex<()>,
}

/// What is known of the current secret.
#[derive(Default)]
struct Standing {
    secret: String,
    accepted: bool,
    /// By broker, since one that lags behind a password change must not end the sessions on the others.
    rejections: HashMap<RealAddr, Backoff>,
}

impl Gate {
    pub fn has_rejections(&self) -> bool {
        !self.lock().rejections.is_empty()
    }

    pub fn check(&self, secret: &str, broker: &RealAddr) -> Result<(), ClientError> {
        self.in_doubt(secret, broker).map(drop)
    }

    /// Waits for a turn to log in. Hold the result until the outcome is recorded.
    pub async fn enter(
        &self,
        secret: &str,
        broker: &RealAddr,
    ) -> Result<Option<tokio::sync::MutexGuard<'_, ()>>, ClientError> {
        if !self.in_doubt(secret, broker)? {
            return Ok(None);
        }
        let turn = tokio::time::timeout(TRIAL_WAIT, self.trial.lock()).await.ok();
        Ok(if self.in_doubt(secret, broker)? { turn } else { None })
    }

    pub fn accepted(&self, secret: &str, broker: &RealAddr) {
        let mut standing = self.lock();
        if standing.secret == secret {
            standing.accepted = true;
            standing.rejections.remove(broker);
        }
    }

    pub fn rejected(&self, secret: &str, broker: &RealAddr, cause: String) {
        let mut standing = self.lock();
        // Logins that were under way together count as one failure.
        let paused = standing.rejections.get(broker).and_then(Backoff::remaining).is_some();
        if standing.secret == secret && !paused {
            standing.accepted = false;
            standing.rejections.retain(|_, backoff| !backoff.is_stale());
            let earlier = standing.rejections.remove(broker);
            standing.rejections.insert(broker.clone(), Backoff::after(earlier, cause));
        }
    }

    /// Fails during a pause. A changed secret ends every pause.
    fn in_doubt(&self, secret: &str, broker: &RealAddr) -> Result<bool, ClientError> {
        let mut standing = self.lock();
        if standing.secret != secret {
            *standing = Standing { secret: secret.to_owned(), ..Standing::default() };
        }
        let Some(backoff) = standing.rejections.get(broker) else { return Ok(!standing.accepted) };
        match backoff.remaining() {
            Some(retry_in) => Err(ClientError::LoginPaused { cause: backoff.cause.clone(), retry_in }),
            None => Ok(true),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::HostPort;

    fn broker(port: u16) -> RealAddr {
        RealAddr(HostPort::new("k", port))
    }

    #[tokio::test(start_paused = true)]
    async fn pauses_double_up_to_half_a_minute() {
        let gate = Gate::default();
        for seconds in [1, 2, 4, 8, 16, 30, 30] {
            drop(gate.enter("wrong", &broker(1)).await.unwrap());
            gate.rejected("wrong", &broker(1), "no".to_owned());
            gate.rejected("wrong", &broker(1), "a login that was already under way".to_owned());
            let Err(ClientError::LoginPaused { retry_in, .. }) = gate.check("wrong", &broker(1)) else { panic!() };
            assert_eq!(retry_in.as_secs(), seconds);
            tokio::time::advance(retry_in).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn one_brokers_rejection_leaves_the_others_open() {
        let gate = Gate::default();
        drop(gate.enter("new", &broker(1)).await.unwrap());
        gate.rejected("new", &broker(1), "no".to_owned());
        assert!(gate.check("new", &broker(1)).is_err());
        assert!(gate.check("new", &broker(2)).is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_trial_on_a_frozen_broker_delays_the_others_only_briefly() {
        let gate = Gate::default();
        let _frozen = gate.enter("right", &broker(1)).await.unwrap();
        let start = tokio::time::Instant::now();
        gate.enter("right", &broker(2)).await.unwrap();
        assert_eq!(start.elapsed(), TRIAL_WAIT);
    }
}
