//! The client's side of SCRAM (RFC 5802). Like Kafka, it has no channel binding and does not normalise names or
//! passwords.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::SystemRandom;
use ring::{digest, hmac, pbkdf2};
use tokio::sync::Mutex;

use super::messages::{Reply, authenticate, begin};
use crate::client::error::{ClientError, one_line};
use crate::config::ScramHash;
use crate::net::Stream;

/// Kafka allows 4,096 to 16,384. Fewer would weaken the proof, and far more would hold a thread for minutes.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;
/// Kafka's messages have about a hundred bytes.
const MAX_MESSAGE: usize = 4096;

pub(super) struct Variant {
    pub name: &'static str,
    hmac: &'static hmac::Algorithm,
    pbkdf2: &'static pbkdf2::Algorithm,
}

static SHA_256: Variant =
    Variant { name: ScramHash::Sha256.mechanism(), hmac: &hmac::HMAC_SHA256, pbkdf2: &pbkdf2::PBKDF2_HMAC_SHA256 };
static SHA_512: Variant =
    Variant { name: ScramHash::Sha512.mechanism(), hmac: &hmac::HMAC_SHA512, pbkdf2: &pbkdf2::PBKDF2_HMAC_SHA512 };

pub(super) struct Scram {
    pub variant: &'static Variant,
    pub username: String,
    /// Follows the nonce in the first message.
    extensions: &'static str,
    /// Every broker has the same salt for a user, so these serve until the password is changed.
    last_keys: Arc<Mutex<Option<(KeyInputs, Keys)>>>,
}

impl Scram {
    pub fn new(hash: ScramHash, username: String) -> Self {
        let variant = match hash {
            ScramHash::Sha256 => &SHA_256,
            ScramHash::Sha512 => &SHA_512,
        };
        Self { variant, username, extensions: "", last_keys: Arc::default() }
    }

    /// A delegation token's id stands for the name, and its HMAC for the password.
    pub fn for_token(hash: ScramHash, id: String) -> Self {
        Self { extensions: ",tokenauth=true", ..Self::new(hash, id) }
    }

    /// Proves the password to the broker, and has the broker prove that it knows it too.
    pub async fn prove(&self, stream: &mut Stream, password: &str) -> Result<Reply, ClientError> {
        let nonce = ring::rand::generate::<[u8; 24]>(&SystemRandom::new())
            .map_err(|_| ClientError::NoCredentials("the system gave no random bytes".to_owned()))?;
        let first = ClientFirst::new(&self.username, BASE64_STANDARD.encode(nonce.expose()), self.extensions);
        let reply = begin(stream, self.variant.name, first.message()).await?;
        let (inputs, challenge) = first.read_challenge(&reply.message, password)?;
        let keys = self.keys(inputs).await?;
        let reply = authenticate(stream, challenge.answer(&keys)).await?;
        challenge.verify(&keys, &reply.message)?;
        Ok(reply)
    }

    async fn keys(&self, wanted: KeyInputs) -> Result<Keys, ClientError> {
        let mut last = Arc::clone(&self.last_keys).lock_owned().await;
        if let Some((_, keys)) = last.as_ref().filter(|(inputs, _)| *inputs == wanted) {
            return Ok(keys.clone());
        }
        // It takes milliseconds. The lock goes with it, so sessions that give up cannot start many at once.
        let variant = self.variant;
        let derived = tokio::task::spawn_blocking(move || {
            let keys = Keys::derive(variant, &wanted);
            *last = Some((wanted, keys.clone()));
            keys
        });
        derived.await.map_err(|error| ClientError::NoCredentials(error.to_string()))
    }
}

struct ClientFirst {
    bare: String,
    nonce: String,
}

impl ClientFirst {
    fn new(username: &str, nonce: String, extensions: &str) -> Self {
        Self { bare: format!("n={},r={nonce}{extensions}", username.replace('=', "=3D").replace(',', "=2C")), nonce }
    }

    fn message(&self) -> String {
        format!("n,,{}", self.bare)
    }

    fn read_challenge(&self, message: &[u8], password: &str) -> Result<(KeyInputs, Challenge), ClientError> {
        let (text, [nonce, salt, iterations]) = attributes(message, ["r=", "s=", "i="])?;
        if nonce.strip_prefix(&self.nonce).is_none_or(str::is_empty) {
            return Err(failed("its nonce does not extend kafgate's"));
        }
        let salt = BASE64_STANDARD.decode(salt).map_err(|_| failed("its salt is not Base64"))?;
        let iterations = iterations.parse().ok().filter(|count: &NonZeroU32| ITERATIONS.contains(&count.get()));
        let iterations = iterations.ok_or_else(|| {
            failed(&format!("its iteration count is outside {} to {}", ITERATIONS.start(), ITERATIONS.end()))
        })?;
        // "biws" is the first message's "n,," in Base64.
        let without_proof = format!("c=biws,r={nonce}");
        let transcript = format!("{},{text},{without_proof}", self.bare);
        Ok((KeyInputs { password: password.to_owned(), salt, iterations }, Challenge { without_proof, transcript }))
    }
}

struct Challenge {
    without_proof: String,
    /// What both sides sign.
    transcript: String,
}

impl Challenge {
    fn answer(&self, keys: &Keys) -> String {
        let signature = hmac::sign(&keys.stored, self.transcript.as_bytes());
        let proof: Vec<u8> = keys.client.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        format!("{},p={}", self.without_proof, BASE64_STANDARD.encode(proof))
    }

    fn verify(&self, keys: &Keys, message: &[u8]) -> Result<(), ClientError> {
        let (_, [signature]) = attributes(message, ["v="])?;
        // ring compares in constant time.
        hmac::verify(&keys.server, self.transcript.as_bytes(), &BASE64_STANDARD.decode(signature).unwrap_or_default())
            .map_err(|_| failed("it could not prove that it knows the password"))
    }
}

/// A broker's message as text, and the values of its first attributes. Any that follow are optional extensions.
fn attributes<'a, const N: usize>(message: &'a [u8], names: [&str; N]) -> Result<(&'a str, [&'a str; N]), ClientError> {
    let malformed = || failed("its message is malformed");
    let text = Some(message).filter(|bytes| bytes.len() <= MAX_MESSAGE).and_then(|bytes| str::from_utf8(bytes).ok());
    let text = text.ok_or_else(malformed)?;
    if let Some(reason) = text.strip_prefix("e=") {
        return Err(failed(&one_line(reason)));
    }
    let values: Vec<_> =
        text.split(',').zip(names).map_while(|(attribute, name)| attribute.strip_prefix(name)).collect();
    Ok((text, values.try_into().map_err(|_| malformed())?))
}

fn failed(reason: &str) -> ClientError {
    ClientError::LoginRejected { reason: format!("SCRAM failed: {reason}") }
}

#[derive(PartialEq)]
struct KeyInputs {
    password: String,
    salt: Vec<u8>,
    iterations: NonZeroU32,
}

#[derive(Clone)]
struct Keys {
    client: hmac::Tag,
    stored: hmac::Key,
    server: hmac::Key,
}

impl Keys {
    fn derive(variant: &Variant, KeyInputs { password, salt, iterations }: &KeyInputs) -> Self {
        let (key, hash) = (|bytes: &[u8]| hmac::Key::new(*variant.hmac, bytes), variant.hmac.digest_algorithm());
        let mut salted = vec![0; hash.output_len()];
        pbkdf2::derive(*variant.pbkdf2, *iterations, salt, password.as_bytes(), &mut salted);
        let [client, server] = [b"Client Key", b"Server Key"].map(|label| hmac::sign(&key(&salted), label));
        Self { client, stored: key(digest::digest(hash, client.as_ref()).as_ref()), server: key(server.as_ref()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const SIGNATURE: &str = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

    fn rfc_7677() -> (ClientFirst, Challenge, Keys) {
        let first = ClientFirst::new("user", "rOprNGfwEbeRWgbNEkqO".to_owned(), "");
        let message = format!("r={NONCE},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");
        let (inputs, challenge) = first.read_challenge(message.as_bytes(), "pencil").unwrap();
        (first, challenge, Keys::derive(&SHA_256, &inputs))
    }

    #[test]
    fn the_messages_are_those_of_rfc_7677() {
        let (first, challenge, keys) = rfc_7677();
        assert_eq!(first.message(), "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
        assert_eq!(challenge.answer(&keys), format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        challenge.verify(&keys, SIGNATURE.as_bytes()).unwrap();
        challenge.verify(&keys, format!("{SIGNATURE},x=extension").as_bytes()).unwrap();
    }

    #[test]
    fn only_the_whole_right_signature_is_a_success() {
        let (_, challenge, keys) = rfc_7677();
        for message in ["", "v=", "v=!", &SIGNATURE[..42], &SIGNATURE.replace('6', "7"), &format!("e=no,{SIGNATURE}")] {
            assert!(challenge.verify(&keys, message.as_bytes()).is_err(), "{message}");
        }
    }

    #[test]
    fn each_fault_in_a_challenge_is_named() {
        let first = ClientFirst::new("user", "ours".to_owned(), "");
        let long = format!("r=ours+,s={},i=4096", "A".repeat(MAX_MESSAGE));
        for (message, words) in [
            (&b"r=ours,s=YQ==,i=4096"[..], "nonce"),
            (b"r=theirs,s=YQ==,i=4096", "nonce"),
            (b"r=ours+,s=!,i=4096", "salt"),
            (b"r=ours+,s=YQ==,i=0", "iteration count"),
            (b"r=ours+,s=YQ==,i=99999999999", "iteration count"),
            (b"r=ours+,s=YQ==", "malformed"),
            (b"m=required,r=ours+,s=YQ==,i=4096", "malformed"),
            (b"r=ours\xff,s=YQ==,i=4096", "malformed"),
            (long.as_bytes(), "malformed"),
            (b"e=unknown-user", "unknown-user"),
        ] {
            let error = first.read_challenge(message, "pw").err().unwrap().to_string();
            assert!(error.contains(words), "{error:?} lacks {words:?}");
        }
    }
}
