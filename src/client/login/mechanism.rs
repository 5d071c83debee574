//! What each mechanism sends.

use std::time::Duration;

use super::cache::Cache;
use super::history::Accepted;
use super::messages::begin;
#[cfg(feature = "aws-msk-iam")]
use super::msk::MskIam;
use super::oauth::{self, TokenEndpoint, send_token};
use super::scram::Scram;
use crate::addr::RealAddr;
use crate::client::error::ClientError;
use crate::config::{Credentials, Secret};
use crate::net::Stream;
use crate::net::dial::read_secret;

type Extensions = Vec<(String, String)>;

pub(super) enum Mechanism {
    Plain { username: String, password: Secret },
    Scram { scram: Scram, password: Secret },
    Token { token: Secret, extensions: Extensions },
    OauthClient { tokens: Cache<TokenEndpoint>, client_secret: Secret, extensions: Extensions },
    AwsMskIam(MskIam),
}

impl Mechanism {
    pub fn new(credentials: &Credentials) -> Self {
        match credentials.clone() {
            Credentials::Plain { username, password } => Self::Plain { username, password },
            Credentials::Scram { hash, username, password } => {
                Self::Scram { scram: Scram::new(hash, username), password }
            }
            Credentials::DelegationToken { hash, id, hmac } => {
                Self::Scram { scram: Scram::for_token(hash, id), password: hmac }
            }
            Credentials::Token { token, extensions } => Self::Token { token, extensions },
            Credentials::OauthClient { token_url, client_id, client_secret, scope, extensions, request } => {
                let tokens = Cache::new(TokenEndpoint { url: token_url, client_id, scope, request });
                Self::OauthClient { tokens, client_secret, extensions }
            }
            Credentials::AwsMskIam { region } => Self::AwsMskIam(MskIam::new(region)),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram { scram, .. } => scram.variant.name,
            Self::Token { .. } | Self::OauthClient { .. } => oauth::MECHANISM,
            Self::AwsMskIam(_) => "AWS_MSK_IAM",
        }
    }

    /// Where the secret is. The AWS SDK finds its own.
    pub fn source(&self) -> Option<&Secret> {
        match self {
            Self::Plain { password: secret, .. }
            | Self::Scram { password: secret, .. }
            | Self::Token { token: secret, .. }
            | Self::OauthClient { client_secret: secret, .. } => Some(secret),
            Self::AwsMskIam(_) => None,
        }
    }

    /// The secret as it is now.
    pub async fn secret(&self) -> Result<String, ClientError> {
        let Some(source) = self.source() else { return Ok(String::new()) };
        read_secret(source).await.map_err(|error| ClientError::NoCredentials(error.to_string()))
    }

    pub async fn log_in(
        &self,
        stream: &mut Stream,
        secret: &str,
        broker: &RealAddr,
    ) -> Result<(Option<Duration>, Accepted), ClientError> {
        let mut secret = secret.to_owned();
        let (last_reply, user) = match self {
            Self::Plain { username, .. } => {
                (begin(stream, self.name(), format!("\0{username}\0{secret}")).await?, username.clone())
            }
            Self::Scram { scram, .. } => (scram.prove(stream, &secret).await?, scram.username.clone()),
            Self::Token { extensions, .. } => {
                (send_token(stream, &secret, extensions).await?, oauth::subject(&secret).unwrap_or_default())
            }
            Self::OauthClient { tokens, extensions, .. } => {
                let token = tokens.get(&secret).await?;
                // If the endpoint refuses a new client secret, the token is still the old secret's.
                secret = token.input;
                let user = oauth::subject(&token.credential).unwrap_or_else(|| tokens.issuer().client_id.clone());
                (send_token(stream, &token.credential, extensions).await?, user)
            }
            Self::AwsMskIam(iam) => (iam.log_in(stream, self.name(), broker).await?, String::new()),
        };
        Ok((last_reply.lifetime, Accepted { user, secret }))
    }

    /// Has the next login fetch a new token or new AWS credentials.
    pub fn refresh_soon(&self) {
        match self {
            Self::OauthClient { tokens, .. } => tokens.refresh_soon(),
            Self::AwsMskIam(iam) => iam.refresh_soon(),
            Self::Plain { .. } | Self::Scram { .. } | Self::Token { .. } => {}
        }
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

    fn refresh_soon(&self) {}

    async fn log_in(&self, _: &mut Stream, name: &str, _: &RealAddr) -> Result<super::messages::Reply, ClientError> {
        Err(ClientError::NoCredentials(format!("{name} needs a kafgate built with --features aws-msk-iam")))
    }
}
