//! Enough of a SCRAM-SHA-512 server to satisfy a client whose name and password are "bench". It checks no proof.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{hmac, pbkdf2};

const SALT: &[u8] = b"sixteen bytes...";
/// Kafka's default.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const SERVER_NONCE: &str = "broker";

static SERVER_KEY: LazyLock<hmac::Key> = LazyLock::new(|| {
    let mut salted = [0; 64];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, ITERATIONS, SALT, b"bench", &mut salted);
    let key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, &salted), b"Server Key");
    hmac::Key::new(hmac::HMAC_SHA512, key.as_ref())
});

/// `None` if the token is not SCRAM's. The client's nonce is in both of its messages, so no state is needed.
pub fn reply(token: &str) -> Option<String> {
    let nonce = token.split(',').find_map(|field| field.strip_prefix("r="))?;
    let challenge =
        |client: &str| format!("r={client}{SERVER_NONCE},s={},i={ITERATIONS}", BASE64_STANDARD.encode(SALT));
    let Some((without_proof, _)) = token.split_once(",p=") else { return Some(challenge(nonce)) };
    let client = nonce.strip_suffix(SERVER_NONCE)?;
    let transcript = format!("n=bench,r={client},{},{without_proof}", challenge(client));
    Some(format!("v={}", BASE64_STANDARD.encode(hmac::sign(&SERVER_KEY, transcript.as_bytes()))))
}
