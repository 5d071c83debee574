//! The server's side of SCRAM (RFC 5802), made without the library that kafgate uses.

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{digest, hmac, pbkdf2};

use super::sasl::{Exchange, Sasl, Step};

#[derive(Clone, Copy)]
pub enum Hash {
    Sha256,
    Sha512,
}

/// One user's credentials, as a broker holds them.
#[derive(Clone, Copy)]
pub struct Scram {
    pub hash: Hash,
    pub username: &'static str,
    pub password: &'static str,
    pub salt: &'static str,
    pub iterations: u32,
    /// If false, any proof is accepted.
    pub checks_proof: bool,
}

struct Keys {
    client: hmac::Tag,
    server: hmac::Tag,
}

impl Scram {
    pub fn sasl(self) -> Sasl {
        Sasl::new(self.algorithms().0, self.logins())
    }

    /// Each call begins a login, and what it returns answers that login's messages.
    pub fn logins(self) -> impl Fn() -> Exchange + Send + Sync {
        // Derived at the first proof, so that a count which no client accepts costs nothing.
        let keys = Arc::new(LazyLock::new(move || self.keys()));
        let opening = format!("n,,n={},r=", self.username.replace('=', "=3D").replace(',', "=2C"));
        move || {
            let (keys, opening, mut transcript) = (keys.clone(), opening.clone(), String::new());
            Box::new(move |token: &[u8]| {
                let message = String::from_utf8_lossy(token);
                if let Some(nonce) = message.strip_prefix(&opening).and_then(|rest| rest.split(',').next()) {
                    let challenge =
                        format!("r={nonce}more,s={},i={}", BASE64_STANDARD.encode(self.salt), self.iterations);
                    transcript = format!("{},{challenge},", &message["n,,".len()..]);
                    return Step::Challenge(challenge.into());
                }
                let verdict = message.rsplit_once(",p=").and_then(|(unproven, proof)| {
                    self.server_signature(&keys, &format!("{transcript}{unproven}"), proof)
                });
                verdict.map_or_else(|| Step::Reject("invalid credentials".into()), |last| Step::Accept(last.into()))
            })
        }
    }

    /// The last message, or `None` if the proof is wrong.
    fn server_signature(self, keys: &Keys, transcript: &str, proof: &str) -> Option<String> {
        if self.checks_proof {
            let stored_key = digest::digest(self.algorithms().1.digest_algorithm(), keys.client.as_ref());
            let signature = self.sign(stored_key.as_ref(), transcript);
            let right: Vec<u8> = keys.client.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
            if proof != BASE64_STANDARD.encode(right) {
                return None;
            }
        }
        Some(format!("v={}", BASE64_STANDARD.encode(self.sign(keys.server.as_ref(), transcript))))
    }

    fn keys(self) -> Keys {
        let (_, mac, derivation) = self.algorithms();
        let mut salted = vec![0; mac.digest_algorithm().output_len()];
        let iterations = self.iterations.try_into().unwrap();
        pbkdf2::derive(derivation, iterations, self.salt.as_bytes(), self.password.as_bytes(), &mut salted);
        Keys { client: self.sign(&salted, "Client Key"), server: self.sign(&salted, "Server Key") }
    }

    fn sign(self, key: &[u8], text: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(self.algorithms().1, key), text.as_bytes())
    }

    fn algorithms(self) -> (&'static str, hmac::Algorithm, pbkdf2::Algorithm) {
        match self.hash {
            Hash::Sha256 => ("SCRAM-SHA-256", hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
            Hash::Sha512 => ("SCRAM-SHA-512", hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
        }
    }
}
