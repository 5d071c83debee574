//! What each mechanism sends.

use std::time::Duration;

use super::lease::Lease;
use super::messages::begin;
#[cfg(feature = "aws-msk-iam")]
use super::msk::MskIam;
use super::oauth::{self, TokenEndpoint, show_token};
use super::scram::{Hash, Scram};
use crate::addr::RealAddr;
use crate::client::ClientError;
use crate::config::{Credentials, Secret};
use crate::net::Stream;
use crate::net::dial::read_secret;

type Extensions = Vec<(String, String)>;

pub(super) enum Mechanism {
    Plain { username: String, password: Secret },
    Scram { scram: Scram, password: Secret },
    Token { token: Secret, extensions: Extensions },
    OauthClient { tokens: Lease<TokenEndpoint>, client_secret: Secret, extensions: Extensions },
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
                let tokens = Lease::new(TokenEndpoint { url: token_url, client_id, scope });
                Self::OauthClient { tokens, client_secret, extensions }
            }
            Credentials::AwsMskIam { region } => Self::AwsMskIam(MskIam::new(region)),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain { .. } => "PLAIN",
            Self::Scram { scram, .. } => scram.name(),
            Self::Token { .. } | Self::OauthClient { .. } => oauth::MECHANISM,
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
            // The AWS SDK finds its own.
            Self::AwsMskIam(_) => Ok(String::new()),
        }
    }

    pub async fn log_in(
        &self,
        stream: &mut Stream,
        secret: &str,
        broker: &RealAddr,
    ) -> Result<Option<Duration>, ClientError> {
        let last_reply = match self {
            Self::Plain { username, .. } => begin(stream, self.name(), format!("\0{username}\0{secret}")).await,
            Self::Scram { scram, .. } => scram.prove(stream, secret).await,
            Self::Token { extensions, .. } => show_token(stream, secret, extensions).await,
            Self::OauthClient { tokens, extensions, .. } => {
                let token = tokens.get(secret).await?;
                tokens.judged(&token, show_token(stream, &token, extensions).await)
            }
            Self::AwsMskIam(iam) => iam.log_in(stream, self.name(), broker).await,
        };
        Ok(last_reply?.lifetime)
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

    async fn log_in(&self, _: &mut Stream, name: &str, _: &RealAddr) -> Result<super::messages::Reply, ClientError> {
        Err(ClientError::NoCredentials(format!("{name} needs a kafgate built with --features aws-msk-iam")))
    }
}
