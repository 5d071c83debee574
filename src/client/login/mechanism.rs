//! What each mechanism sends.

use std::time::Duration;

use super::messages::{Reply, authenticate, handshake};
#[cfg(feature = "aws-msk-iam")]
use super::msk::MskIam;
use super::oauth::TokenCache;
use super::scram::{Hash, Scram};
use super::token_endpoint::TokenEndpoint;
use crate::addr::RealAddr;
use crate::client::error::{ClientError, printable};
use crate::config::{Credentials, Secret};
use crate::net::Stream;
use crate::net::dial::read_secret;

type Extensions = Vec<(String, String)>;

pub(super) enum Mechanism {
    Plain { username: String, password: Secret },
    Scram { scram: Scram, password: Secret },
    Token { token: Secret, extensions: Extensions },
    OauthClient { tokens: TokenCache, client_secret: Secret, extensions: Extensions },
    AwsMskIam(MskIam),
}

impl Mechanism {
    pub fn new(credentials: &Credentials) -> Self {
        match credentials.clone() {
            Credentials::Plain { username, password } => Self::Plain { username, password },
            Credentials::ScramSha256 { username, password } => {
                Self::Scram { scram: Scram::new(Hash::Sha256, username), password }
            }
            Credentials::ScramSha512 { username, password } => {
                Self::Scram { scram: Scram::new(Hash::Sha512, username), password }
            }
            Credentials::Token { token, extensions } => Self::Token { token, extensions },
            Credentials::OauthClient { token_url, client_id, client_secret, scope, extensions } => {
                let tokens = TokenCache::new(TokenEndpoint { url: token_url, client_id, scope });
                Self::OauthClient { tokens, client_secret, extensions }
            }
            Credentials::AwsMskIam { region } => Self::AwsMskIam(MskIam::new(region)),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram { scram, .. } => scram.name(),
            Self::Token { .. } | Self::OauthClient { .. } => "OAUTHBEARER",
            Self::AwsMskIam(_) => "AWS_MSK_IAM",
        }
    }

    /// The secret as it is now. When it changes, what was learned about the old one is dropped.
    pub async fn secret(&self) -> Result<String, ClientError> {
        match self {
            Self::Plain { password: secret, .. }
            | Self::Scram { password: secret, .. }
            | Self::Token { token: secret, .. }
            | Self::OauthClient { client_secret: secret, .. } => {
                read_secret(secret).await.map_err(|error| ClientError::NoCredentials(error.to_string()))
            }
            Self::AwsMskIam(iam) => iam.access_key_id().await,
        }
    }

    pub async fn log_in(
        &self,
        stream: &mut Stream,
        secret: &str,
        broker: &RealAddr,
    ) -> Result<Option<Duration>, ClientError> {
        let last_reply = match self {
            Self::Plain { username, .. } => self.begin(stream, format!("\0{username}\0{secret}")).await?,
            Self::Scram { scram, .. } => {
                handshake(stream, self.name()).await?;
                scram.prove(stream, secret).await?
            }
            Self::Token { extensions, .. } => self.show_token(stream, secret, extensions).await?,
            Self::OauthClient { tokens, extensions, .. } => {
                let token = tokens.token(secret).await.map_err(ClientError::NoCredentials)?;
                let outcome = self.show_token(stream, &token, extensions).await;
                if matches!(outcome, Err(ClientError::LoginRejected { .. })) {
                    tokens.forget(&token);
                }
                outcome?
            }
            Self::AwsMskIam(iam) => self.begin(stream, iam.signed_request(broker).await?).await?,
        };
        Ok(last_reply.lifetime)
    }

    /// RFC 7628.
    async fn show_token(
        &self,
        stream: &mut Stream,
        token: &str,
        extensions: &Extensions,
    ) -> Result<Reply, ClientError> {
        let extensions: String = extensions.iter().map(|(key, value)| format!("{key}={value}\x01")).collect();
        let reply = self.begin(stream, format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", token.trim())).await?;
        if reply.message.is_empty() {
            return Ok(reply);
        }
        // A refusal comes as a challenge that holds the reason. Once that is acknowledged the broker fails the login.
        let _ = authenticate(stream, "\x01").await;
        Err(ClientError::LoginRejected { reason: printable(&String::from_utf8_lossy(&reply.message)) })
    }

    async fn begin(&self, stream: &mut Stream, first_message: String) -> Result<Reply, ClientError> {
        handshake(stream, self.name()).await?;
        authenticate(stream, first_message).await
    }
}

/// In a build without the feature, every login says how to get it.
#[cfg(not(feature = "aws-msk-iam"))]
pub(super) struct MskIam;

#[cfg(not(feature = "aws-msk-iam"))]
impl MskIam {
    fn new(_region: Option<String>) -> Self {
        Self
    }

    async fn access_key_id(&self) -> Result<String, ClientError> {
        Err(ClientError::NoCredentials("AWS_MSK_IAM needs a kafgate built with --features aws-msk-iam".to_owned()))
    }

    async fn signed_request(&self, _broker: &RealAddr) -> Result<String, ClientError> {
        self.access_key_id().await
    }
}
