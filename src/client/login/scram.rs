//! SCRAM, with the key derived once for each password and salt.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use ring::pbkdf2;
use rsasl::callback::{Context, Request, SessionCallback, SessionData};
use rsasl::mechanisms::scram::properties::{Iterations, Salt, SaltedPassword};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig, Session, SessionError};
use rsasl::property::AuthId;

use super::messages::{Reply, authenticate, begin};
use crate::client::error::{ClientError, one_line};
use crate::net::Stream;

/// Kafka allows 4,096 to 16,384. Fewer would weaken the proof, and far more would hold a thread for minutes.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;

#[derive(Clone, Copy)]
pub(super) enum Hash {
    Sha256,
    Sha512,
}

#[derive(Clone)]
pub(super) struct Scram {
    hash: Hash,
    username: String,
    last_key: Arc<Mutex<Option<Key>>>,
}

struct Key {
    derived_from: Derivation,
    salted_password: Vec<u8>,
}

#[derive(PartialEq)]
struct Derivation {
    password: String,
    salt: Vec<u8>,
    iterations: NonZeroU32,
}

impl Scram {
    pub fn new(hash: Hash, username: String) -> Self {
        Self { hash, username, last_key: Arc::default() }
    }

    pub fn name(&self) -> &'static str {
        match self.hash {
            Hash::Sha256 => "SCRAM-SHA-256",
            Hash::Sha512 => "SCRAM-SHA-512",
        }
    }

    /// Proves the password to the broker, and has the broker prove that it knows it too.
    pub async fn prove(&self, stream: &mut Stream, password: &str) -> Result<Reply, ClientError> {
        let session = self.start(password).map_err(|error| ClientError::NoCredentials(error.to_string()))?;
        let (session, client_first) = step(session, None).await?;
        let server_first = begin(stream, self.name(), client_first).await?;
        let (session, client_final) = step(session, Some(&server_first)).await?;
        let server_final = authenticate(stream, client_final).await?;
        step(session, Some(&server_final)).await?;
        Ok(server_final)
    }

    fn start(&self, password: &str) -> Result<Session, Box<dyn std::error::Error>> {
        let answers = Answers { scram: self.clone(), password: password.to_owned() };
        let config = SASLConfig::builder().with_defaults().with_callback(answers)?;
        Ok(SASLClient::new(config).start_suggested(&[Mechname::parse(self.name().as_bytes())?])?)
    }

    /// Every broker has the same salt for a user, so the last key serves until the password is changed.
    fn salted_password(&self, wanted: Derivation) -> Vec<u8> {
        let mut last_key = self.last_key.lock().unwrap_or_else(PoisonError::into_inner);
        last_key.take_if(|key| key.derived_from != wanted);
        let key = last_key.get_or_insert_with(|| {
            let (algorithm, mut output) = match self.hash {
                Hash::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, vec![0; 32]),
                Hash::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, vec![0; 64]),
            };
            pbkdf2::derive(algorithm, wanted.iterations, &wanted.salt, wanted.password.as_bytes(), &mut output);
            Key { derived_from: wanted, salted_password: output }
        });
        key.salted_password.clone()
    }
}

/// On the blocking pool: deriving a key takes milliseconds, and a panic in rsasl's parser ends there.
async fn step(mut session: Session, reply: Option<&Reply>) -> Result<(Session, Vec<u8>), ClientError> {
    let input = reply.map(|reply| reply.message.clone());
    let stepped = tokio::task::spawn_blocking(move || {
        let mut output = Vec::new();
        match session.step(input.as_deref(), &mut output) {
            Ok(_) => Ok((session, output)),
            Err(SessionError::MutualAuthenticationFailed) => {
                Err("it could not prove that it knows the password".into())
            }
            Err(error) if error.is_missing_prop() => Err(format!("its iteration count is outside {ITERATIONS:?}")),
            Err(error) => Err(one_line(&error.to_string())),
        }
    });
    let outcome = stepped.await.unwrap_or_else(|_| Err("its message is malformed".to_owned()));
    outcome.map_err(|fault| ClientError::LoginRejected { reason: format!("SCRAM failed: {fault}") })
}

struct Answers {
    scram: Scram,
    password: String,
}

impl SessionCallback for Answers {
    fn callback(&self, _: &SessionData, context: &Context, request: &mut Request) -> Result<(), SessionError> {
        request.satisfy::<AuthId>(&self.scram.username)?;
        if request.is::<SaltedPassword>()
            && let Some(salt) = context.get_ref::<Salt>()
            && let Some(&count) = context.get_ref::<Iterations>().filter(|count| ITERATIONS.contains(count))
            && let Some(iterations) = NonZeroU32::new(count)
        {
            let wanted = Derivation { password: self.password.clone(), salt: salt.to_vec(), iterations };
            request.satisfy::<SaltedPassword>(&self.scram.salted_password(wanted))?;
        }
        Ok(())
    }
}
