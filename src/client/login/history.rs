//! What brokers have accepted and rejected, and so which secret the next login sends, if any.
//!
//! A wrong secret must not be tried again and again, which fills brokers' logs and locks accounts. Nor should it end
//! many open sessions: a broker closes a connection whose renewal it rejects.

use std::collections::HashMap;
use std::time::Instant;

use super::backoff::Backoff;
use crate::addr::RealAddr;
use crate::client::error::ClientError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    /// Only its rejection pauses logins. A renewal also fails when a good token names another principal.
    First,
    /// Of a connection that polls. It sends the configured secret, since it is there to show whether that works.
    OwnRenewal,
    /// Of a client's session, which sends the last accepted secret while a new one is being rejected.
    SessionRenewal,
    /// The same, with credentials that a reload has replaced.
    ReplacedRenewal,
}

pub(super) struct Plan {
    pub secret: String,
    /// The secret is new or was rejected, so one connection at a time sends it.
    pub is_test: bool,
}

/// What a successful login showed to be right.
pub(super) struct Accepted {
    /// Empty if kafgate cannot tell.
    pub user: String,
    pub secret: String,
}

#[derive(Default)]
pub(super) struct History {
    configured: Configured,
    user: Option<String>,
    last_accepted: Option<String>,
}

/// The secret that was last read from the file or the variable.
#[derive(Default)]
struct Configured {
    secret: String,
    is_confirmed: bool,
    was_rejected: bool,
    /// By broker, since one that lags behind a password change must not end the sessions on the others.
    pauses: HashMap<RealAddr, Backoff>,
}

impl History {
    /// Of the last successful login.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    pub fn has_pauses(&self) -> bool {
        !self.configured.pauses.is_empty()
    }

    /// `secret` is the configured one, if there still is one. A change of it ends every pause.
    pub fn plan(
        &mut self,
        attempt: Attempt,
        secret: Option<&str>,
        broker: &RealAddr,
        now: Instant,
    ) -> Result<Plan, ClientError> {
        if let Some(changed) = secret.filter(|secret| *secret != self.configured.secret) {
            self.configured = Configured { secret: changed.to_owned(), ..Configured::default() };
        }
        let configured = &self.configured;
        match (attempt, &self.last_accepted) {
            (Attempt::ReplacedRenewal, None) => {
                let reason = "the credentials from before the reload no longer work".to_owned();
                return Err(ClientError::LoginRejected { reason });
            }
            (Attempt::SessionRenewal | Attempt::ReplacedRenewal, Some(accepted))
                if secret.is_none_or(|secret| configured.was_rejected && secret != accepted) =>
            {
                return Ok(Plan { secret: accepted.clone(), is_test: false });
            }
            _ => {}
        }
        let pause = configured.pauses.get(broker);
        if let Some(pause) = pause
            && let Some(retry_in) = pause.remaining(now)
        {
            return Err(ClientError::LoginPaused { cause: pause.cause.clone(), retry_in });
        }
        Ok(Plan { secret: configured.secret.clone(), is_test: pause.is_some() || !configured.is_confirmed })
    }

    pub fn accepted(&mut self, sent: &str, broker: &RealAddr, accepted: Accepted) {
        let is_configured = sent == self.configured.secret;
        if is_configured {
            self.configured.is_confirmed = true;
            self.configured.pauses.remove(broker);
        }
        // A slow login with an older secret must not undo a newer one.
        if is_configured || self.user.is_none() {
            (self.user, self.last_accepted) = (Some(accepted.user), Some(accepted.secret));
        }
    }

    /// Says whether this is news, and not one more of the same.
    pub fn rejected(&mut self, attempt: Attempt, sent: &str, broker: &RealAddr, cause: String, now: Instant) -> bool {
        let configured = &mut self.configured;
        let is_configured = sent == configured.secret;
        // No first login will try this secret again, so nothing else would stop every session from sending it.
        let is_last_use = !is_configured || attempt == Attempt::ReplacedRenewal;
        let forgotten = self.last_accepted.take_if(|accepted| is_last_use && accepted == sent).is_some();
        if !is_configured {
            return forgotten;
        }
        let was_rejected = std::mem::replace(&mut configured.was_rejected, true);
        if attempt != Attempt::First {
            return forgotten || !was_rejected;
        }
        // Logins that were under way together count as one failure.
        if configured.pauses.get(broker).is_some_and(|pause| pause.remaining(now).is_some()) {
            return false;
        }
        configured.is_confirmed = false;
        configured.pauses.retain(|_, pause| !pause.is_stale(now));
        let earlier = configured.pauses.remove(broker);
        configured.pauses.insert(broker.clone(), Backoff::after(earlier, cause, now));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::Attempt::*;
    use super::*;
    use crate::addr::HostPort;

    struct Logins {
        history: History,
        broker: RealAddr,
        now: Instant,
    }

    impl Logins {
        fn after_accepting(secret: &str) -> Self {
            let broker = RealAddr(HostPort::new("k", 1));
            let mut logins = Self { history: History::default(), broker, now: Instant::now() };
            logins.send(First, Some(secret), secret).unwrap();
            logins
        }

        /// What is sent to a broker that accepts only `right`.
        fn send(&mut self, attempt: Attempt, configured: Option<&str>, right: &str) -> Result<String, ClientError> {
            let Self { history, broker, now } = self;
            let Plan { secret, .. } = history.plan(attempt, configured, broker, *now)?;
            if secret == right {
                history.accepted(&secret, broker, Accepted { user: "ann".to_owned(), secret: secret.clone() });
            } else {
                history.rejected(attempt, &secret, broker, "no".to_owned(), *now);
            }
            Ok(secret)
        }
    }

    #[test]
    fn pauses_double_up_to_half_a_minute() {
        let mut logins = Logins::after_accepting("old");
        for seconds in [1, 2, 4, 8, 16, 30, 30] {
            logins.send(First, Some("old"), "new").unwrap();
            assert!(!logins.history.rejected(First, "old", &logins.broker, "was under way".to_owned(), logins.now));
            let paused = logins.send(SessionRenewal, Some("old"), "new");
            let Err(ClientError::LoginPaused { retry_in, .. }) = paused else { panic!("{paused:?}") };
            assert_eq!(retry_in.as_secs(), seconds);
            logins.now += retry_in;
        }
    }

    #[test]
    fn one_brokers_rejection_leaves_the_others_open() {
        let mut logins = Logins::after_accepting("old");
        logins.send(First, Some("new"), "old").unwrap();
        assert!(logins.send(First, Some("new"), "old").is_err());
        logins.broker = RealAddr(HostPort::new("k", 2));
        assert!(logins.send(First, Some("new"), "new").is_ok());
    }

    #[test]
    fn a_rejected_renewal_neither_pauses_nor_queues_first_logins() {
        for attempt in [OwnRenewal, SessionRenewal] {
            let mut logins = Logins::after_accepting("token");
            logins.send(attempt, Some("token"), "the first principal's").unwrap();
            assert!(!logins.history.plan(First, Some("token"), &logins.broker, logins.now).unwrap().is_test);
        }
    }

    #[test]
    fn sessions_send_a_rejected_new_secret_only_once_the_old_one_fails() {
        let mut logins = Logins::after_accepting("old");
        let sent = ["old", "old", "new", "new"].map(|right| logins.send(SessionRenewal, Some("new"), right).unwrap());
        assert_eq!(sent, ["new", "old", "old", "new"]);
    }

    #[test]
    fn a_poll_never_hides_a_wrong_secret_behind_the_old_one() {
        let mut logins = Logins::after_accepting("old");
        assert_eq!([(); 2].map(|()| logins.send(OwnRenewal, Some("new"), "old").unwrap()), ["new", "new"]);
    }

    #[test]
    fn replaced_credentials_are_rejected_once_and_not_sent_again() {
        for configured in [None, Some("old")] {
            let mut logins = Logins::after_accepting("old");
            assert_eq!(logins.send(ReplacedRenewal, configured, "deleted").unwrap(), "old");
            assert!(logins.send(ReplacedRenewal, configured, "deleted").is_err());
        }
    }
}
