//! A delegation token that kafgate has created, and the login with it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scram::Scram;
use crate::client::error::ClientError;
use crate::config::ScramHash;
use crate::net::Stream;

/// It has no `Debug`, so that no log can show it.
pub struct Token {
    /// What a new connection logs in with. A broker lets none change its mechanism later.
    pub hash: ScramHash,
    sha_256: Scram,
    sha_512: Scram,
    hmac: String,
}

impl Token {
    pub(in crate::client) fn new(hash: ScramHash, id: &str, hmac: &[u8]) -> Self {
        let [sha_256, sha_512] = [ScramHash::Sha256, ScramHash::Sha512].map(|hash| Scram::for_token(hash, id.into()));
        Self { hash, sha_256, sha_512, hmac: BASE64_STANDARD.encode(hmac) }
    }

    /// Returns the login's lifetime, which ends no later than the token.
    pub async fn log_in(&self, hash: ScramHash, stream: &mut Stream) -> Result<Duration, ClientError> {
        let scram = match hash {
            ScramHash::Sha256 => &self.sha_256,
            ScramHash::Sha512 => &self.sha_512,
        };
        let reason = match scram.prove(stream, &self.hmac).await.map(|reply| reply.lifetime) {
            Ok(Some(lifetime)) => return Ok(lifetime),
            // Until its hourly sweep a broker accepts an expired token, and closes at the next request.
            Ok(None) => "by the broker's clock the token has expired".to_owned(),
            Err(ClientError::LoginRejected { reason }) => reason.replace(&scram.username, "[the token's id]"),
            Err(other) => return Err(other),
        };
        Err(ClientError::LoginRejected { reason })
    }
}
