//! One principal's tokens: which a session uses, and when the next is created. Nothing here does I/O.
//!
//! A broker closes a connection whose login it rejects, and it learns of a token a moment after the controller. So a
//! session sends a token only after a *trial*: a login with it at that broker, on a connection of kafgate's own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::TokenError;
use crate::client::login::Backoff;
use crate::routing::Target;

/// How long a new token may take to reach a broker. It takes milliseconds, unless the broker is overloaded.
const SPREADS_WITHIN: Duration = Duration::from_secs(5);
/// An admin can expire a token at any time, so a renewal, whose failure ends a session, needs a trial this recent.
const RECENT: Duration = Duration::from_millis(500);
/// A token is not used this near its end, or in its last quarter if that is less.
const LAST_STRETCH: Duration = Duration::from_secs(5);

pub struct Issued<T> {
    pub token: T,
    pub asked_at: Instant,
    pub life: Duration,
}

/// What a session wants a token for.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// Only to know that there is one, before a broker is dialled.
    Dial,
    FirstLogin(&'a Target),
    Renewal(&'a Target),
}

/// After `Create` and `Try`, start that work and ask again. Only one session is told to.
pub enum Step<T> {
    Use(Arc<T>),
    Create,
    /// If the broker rejects the token, try again `until` then.
    Try {
        token: Arc<T>,
        broker: Target,
        until: Instant,
    },
    /// Until some work has ended.
    Wait,
    Refuse(TokenError),
}

pub enum Trial {
    Accepted,
    Rejected(String),
    /// No answer came, which says nothing of the token.
    Unanswered,
}

pub struct Owner<T> {
    /// The newest last, after at most one other.
    tokens: Vec<Held<T>>,
    is_creating: bool,
    pause: Option<Backoff>,
    /// At each broker that a new token did not reach. More tokens would not help there.
    pauses: HashMap<Target, Backoff>,
}

struct Held<T> {
    token: Arc<T>,
    spread_by: Instant,
    replace_at: Instant,
    ends_at: Instant,
    standings: HashMap<Target, Standing>,
}

#[derive(Clone, Copy)]
enum Standing {
    OnTrial {
        is_new: bool,
    },
    Accepted(Instant),
    Unanswered(Instant),
    /// It was rejected, but not in a trial that settles the matter.
    Doubted,
    Rejected,
}

impl<T> Default for Owner<T> {
    fn default() -> Self {
        Self { tokens: Vec::new(), is_creating: false, pause: None, pauses: HashMap::new() }
    }
}

impl<T> Owner<T> {
    /// The session has been asking `since` then.
    pub fn next(&mut self, need: Need, since: Instant, now: Instant) -> Step<T> {
        self.tokens.retain(|held| now < held.ends_at);
        let is_due = self.tokens.last().is_none_or(|held| held.replace_at <= now);
        if is_due && !self.is_creating && refusal::<T>(self.pause.as_ref(), now).is_none() {
            self.is_creating = true;
            return Step::Create;
        }
        let Some((newest, older)) = self.tokens.split_last_mut() else { return self.await_creation(now) };
        let (broker, is_renewal) = match need {
            Need::Dial => return Step::Use(newest.token.clone()),
            Need::FirstLogin(broker) => (broker, false),
            Need::Renewal(broker) => (broker, true),
        };
        let older = older.iter().find(|held| matches!(held.standings.get(broker), Some(Standing::Accepted(_))));
        let older = older.map(|held| Step::Use(held.token.clone()));
        match newest.standings.get(broker).copied() {
            Some(Standing::Accepted(at)) if !is_renewal || since < at + RECENT => Step::Use(newest.token.clone()),
            Some(Standing::Unanswered(at)) if since < at + RECENT => older.unwrap_or(Step::Use(newest.token.clone())),
            Some(Standing::OnTrial { .. }) => older.filter(|_| !is_renewal).unwrap_or(Step::Wait),
            Some(Standing::Rejected) => self.await_creation(now),
            standing => {
                if let Some(refusal) = refusal(self.pauses.get(broker), now) {
                    return older.unwrap_or(refusal);
                }
                let is_new = matches!(standing, None | Some(Standing::Unanswered(_))) && now < newest.spread_by;
                newest.standings.insert(broker.clone(), Standing::OnTrial { is_new });
                let until = if is_new { newest.spread_by } else { now };
                Step::Try { token: newest.token.clone(), broker: broker.clone(), until }
            }
        }
    }

    pub fn created(&mut self, outcome: Result<Issued<T>, TokenError>, now: Instant) {
        self.is_creating = false;
        let earlier = self.pause.take().filter(|pause| !pause.is_stale(now));
        match outcome {
            Ok(Issued { token, asked_at, life }) => {
                self.tokens.drain(..self.tokens.len().saturating_sub(1));
                self.tokens.push(Held {
                    token: Arc::new(token),
                    spread_by: now + SPREADS_WITHIN,
                    replace_at: asked_at + life / 2,
                    ends_at: asked_at + life - LAST_STRETCH.min(life / 4),
                    standings: HashMap::new(),
                });
            }
            Err(error) => {
                self.tokens.retain(|_| !error.forbids());
                self.pause = Some(Backoff::after(earlier, error.to_string(), now));
            }
        }
    }

    pub fn tried(&mut self, token: &Arc<T>, broker: &Target, trial: Trial, now: Instant) {
        let Some(place) = self.tokens.iter().position(|held| Arc::ptr_eq(&held.token, token)) else { return };
        let held = &mut self.tokens[place];
        let was_new = matches!(held.standings.get(broker), Some(Standing::OnTrial { is_new: true }));
        self.pauses.retain(|_, pause| !pause.is_stale(now));
        let standing = match trial {
            Trial::Accepted => {
                self.pauses.remove(broker);
                Standing::Accepted(now)
            }
            Trial::Unanswered => Standing::Unanswered(now),
            Trial::Rejected(reason) if was_new => {
                let cause = TokenError::NotAccepted { broker: broker.real().clone(), reason }.to_string();
                let pause = Backoff::after(self.pauses.remove(broker), cause, now);
                self.pauses.insert(broker.clone(), pause);
                Standing::Doubted
            }
            // An admin has expired it, or the brokers have a new secret key.
            Trial::Rejected(_) => {
                held.replace_at = now;
                Standing::Rejected
            }
        };
        held.standings.insert(broker.clone(), standing);
        if matches!(standing, Standing::Rejected) {
            self.tokens.drain(..place);
        }
    }

    /// A session's own login was rejected. The next session waits for a trial.
    pub fn doubt(&mut self, token: &Arc<T>, broker: &Target) {
        let Some(held) = self.tokens.iter_mut().find(|held| Arc::ptr_eq(&held.token, token)) else { return };
        match held.standings.get(broker) {
            Some(Standing::Accepted(_)) => held.standings.insert(broker.clone(), Standing::Doubted),
            // It may be on its way still.
            Some(Standing::Unanswered(_)) => held.standings.remove(broker),
            _ => None,
        };
    }

    /// Whether sessions may be waiting for work to end.
    pub(super) fn is_busy(&self) -> bool {
        let mut standings = self.tokens.iter().flat_map(|held| held.standings.values());
        self.is_creating || standings.any(|standing| matches!(standing, Standing::OnTrial { .. }))
    }

    /// Whether forgetting it would change nothing.
    pub(super) fn is_spent(&self, now: Instant) -> bool {
        !self.is_busy()
            && self.tokens.iter().all(|held| held.ends_at <= now)
            && self.pause.iter().chain(self.pauses.values()).all(|pause| pause.is_stale(now))
    }

    fn await_creation(&self, now: Instant) -> Step<T> {
        refusal(self.pause.as_ref(), now).unwrap_or(Step::Wait)
    }
}

fn refusal<T>(pause: Option<&Backoff>, now: Instant) -> Option<Step<T>> {
    let pause = pause?;
    Some(Step::Refuse(TokenError::Paused { cause: pause.cause.clone(), retry_in: pause.remaining(now)? }))
}
