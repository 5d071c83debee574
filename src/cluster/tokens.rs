//! Creates and tries the delegation tokens of `act_as`, as the store directs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{timeout, timeout_at};
use tracing::{info, warn};

use crate::client::tokens::{Issued, Issuer, Need, Step, Store, TokenError, Trial, token_hash};
use crate::client::{Authenticator, ClientError, Connection, Token};
use crate::config::Credentials;
use crate::net::Stream;
use crate::net::dial::{Caller, Dialer};
use crate::routing::{Endpoint, Snapshot, Target};

/// Half of what clients allow a request.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// For a dial and a login, where there is another way to go on.
const ATTEMPT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(20);
/// Connections for creating tokens, and as many for trials. They come out of the reserve of descriptors.
const CONNECTIONS: usize = 8;

/// One cluster's tokens, under one config.
#[derive(Clone)]
pub struct Tokens {
    dialer: Arc<Dialer>,
    login: Authenticator,
    issuer: Arc<OnceCell<Issuer>>,
    kept: Arc<Kept>,
}

/// What outlives a reload.
struct Kept {
    credentials: Credentials,
    store: Mutex<Store<Token>>,
    creations: Semaphore,
    trials: Semaphore,
}

impl Tokens {
    pub(super) fn new(dialer: Arc<Dialer>, login: Authenticator, credentials: Credentials) -> Self {
        let [creations, trials] = [CONNECTIONS; 2].map(Semaphore::new);
        let kept = Kept { credentials, store: Mutex::default(), creations, trials };
        Self { dialer, login, issuer: Arc::default(), kept: Arc::new(kept) }
    }

    /// Tokens of another login go, since the brokers may not allow the new one the same.
    pub(super) fn take_over(&mut self, old: &Self) {
        if self.kept.credentials == old.kept.credentials {
            self.kept = old.kept.clone();
        }
    }

    /// The work that this starts goes on, whether or not the session waits for it.
    pub async fn get(&self, owner: &str, need: Need<'_>, routes: &Arc<Snapshot>) -> Result<Arc<Token>, TokenError> {
        let since = Instant::now();
        loop {
            let (step, changed) = self.kept.store.lock().next(owner, need, since, Instant::now())?;
            match step {
                Step::Use(token) => return Ok(token),
                Step::Refuse(error) => return Err(error),
                Step::Create => drop(tokio::spawn(self.clone().create(owner.to_owned(), routes.clone()))),
                Step::Try { token, broker, until } => {
                    tokio::spawn(self.clone().try_at(broker, owner.to_owned(), token, until));
                }
                Step::Wait => {
                    timeout_at((since + LONGEST_WAIT).into(), changed).await.map_err(|_| TokenError::Unanswered)?;
                }
            }
        }
    }

    /// A broker has rejected a session's login with `token`.
    pub fn doubt(&self, owner: &str, token: &Arc<Token>, broker: &Target) {
        self.kept.store.lock().update(owner, |owner| owner.doubt(token, broker));
    }

    /// A connection with kafgate's own login, to the first broker that could create tokens.
    pub async fn connect(&self, routes: &Snapshot) -> Result<(Connection, &Issuer), TokenError> {
        let mut outcome = Err(TokenError::Unanswered);
        let mut routes = routes.routes(Endpoint::Bootstrap, fastrand::usize(..)).into_iter().peekable();
        while let Some(route) = routes.next_if(|_| outcome.as_ref().is_err_and(TokenError::is_one_brokers)) {
            let patience = if routes.peek().is_some() { ATTEMPT } else { LONGEST_WAIT };
            outcome = timeout(patience, self.connect_to(&route.target)).await.unwrap_or(Err(TokenError::Unanswered));
        }
        outcome
    }

    async fn connect_to(&self, target: &Target) -> Result<(Connection, &Issuer), TokenError> {
        self.login.ready(&[target.real()]).await?;
        let mut connection = Connection::open(self.dial(target).await?, target.real(), Some(&self.login)).await?;
        let meeting = async || {
            let hash = match self.kept.credentials {
                Credentials::Scram { hash, .. } => hash,
                _ => token_hash(self.dial(target).await?, target.real()).await?,
            };
            Issuer::meet(&mut connection, hash).await
        };
        let issuer = self.issuer.get_or_try_init(meeting).await?;
        Ok((connection, issuer))
    }

    async fn create(self, owner: String, routes: Arc<Snapshot>) {
        let _turn = self.kept.creations.acquire().await;
        let creating = async || {
            let (mut connection, issuer) = self.connect(&routes).await?;
            issuer.create(&mut connection, &owner).await
        };
        let outcome = match creating().await {
            // The broker was stopping.
            Err(TokenError::Client(ClientError::Closed)) => creating().await,
            outcome => outcome,
        };
        let (cluster, principal) = (routes.config.name.as_str(), format!("User:{owner}"));
        match &outcome {
            Ok(Issued { life, .. }) => info!(cluster, principal, seconds = life.as_secs(), "token created"),
            Err(error) => warn!(cluster, principal, detail = error.to_string(), "token not created"),
        }
        self.kept.store.lock().update(&owner, |owner| owner.created(outcome, Instant::now()));
    }

    async fn try_at(self, target: Target, owner: String, token: Arc<Token>, until: Instant) {
        let mut pause = FIRST_RETRY;
        let trial = loop {
            match timeout(ATTEMPT, self.log_in_once(&target, &token)).await {
                Ok(Ok(())) => break Trial::Accepted,
                Ok(Err(TokenError::Client(ClientError::LoginRejected { reason }))) => {
                    let Some(left) = until.checked_duration_since(Instant::now()) else {
                        break Trial::Rejected(reason);
                    };
                    tokio::time::sleep(pause.min(left)).await;
                    pause *= 2;
                }
                _ => break Trial::Unanswered,
            }
        };
        self.kept.store.lock().update(&owner, |owner| owner.tried(&token, &target, trial, Instant::now()));
    }

    async fn log_in_once(&self, target: &Target, token: &Token) -> Result<(), TokenError> {
        let _turn = self.kept.trials.acquire().await;
        Ok(token.log_in(token.hash, &mut self.dial(target).await?).await.map(drop)?)
    }

    async fn dial(&self, target: &Target) -> Result<Stream, TokenError> {
        Ok(self.dialer.dial_as(Caller::default(), target.real(), target.dialled(), &[]).await?)
    }
}
