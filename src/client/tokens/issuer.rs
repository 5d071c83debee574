//! The requests that create a token, on a connection with kafgate's own login.

use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_delegation_token_request::CreatableRenewers;
use kafka_protocol::messages::{
    CreateDelegationTokenRequest, CreateDelegationTokenResponse, DescribeDelegationTokenRequest,
};
use kafka_protocol::protocol::{Request, StrBytes};

use super::error::TokenError;
use super::owner::Issued;
use crate::addr::RealAddr;
use crate::client::connection::Connection;
use crate::client::error::{Api, ClientError, one_line};
use crate::client::login::Token;
use crate::config::ScramHash;
use crate::net::Stream;

/// The first that names an owner.
const VERSION: i16 = 3;
/// Tokens are replaced and not renewed, so the brokers say every half hour whether kafgate may still have one.
const LIFE: Duration = Duration::from_secs(3600);
/// A broker takes one login a second on a connection, and each must come before the token ends.
const SHORTEST_LIFE: Duration = Duration::from_secs(2);
const USER: StrBytes = StrBytes::from_static_str("User");

/// What kafgate learns once, before its first token.
pub struct Issuer {
    hash: ScramHash,
    /// kafgate's principal as the brokers name it. With OAuth or a principal builder, only they know.
    own: Principal,
}

struct Principal {
    kind: String,
    name: String,
}

/// The strongest SCRAM of a listener. Asking leaves a failed login in the broker's log.
pub async fn token_hash(stream: Stream, broker: &RealAddr) -> Result<ScramHash, TokenError> {
    let enabled = match Connection::open(stream, broker, None).await {
        Err(ClientError::SaslRequired { mechanisms }) => mechanisms,
        other => return Err(other.map_or_else(TokenError::from, |_| TokenError::WrongListener)),
    };
    let known = [ScramHash::Sha512, ScramHash::Sha256];
    known
        .into_iter()
        .find(|hash| enabled.iter().any(|name| name == hash.mechanism()))
        .ok_or(TokenError::NoScram(enabled))
}

impl Issuer {
    /// Creates no token.
    pub async fn meet(connection: &mut Connection, hash: ScramHash) -> Result<Self, TokenError> {
        let own = Principal::requester_in(&rehearse(connection, None).await?);
        let of_nobody = DescribeDelegationTokenRequest::default().with_owners(Some(Vec::new()));
        match ResponseError::try_from_code(connection.call(&of_nobody).await?.error_code) {
            Some(ResponseError::DelegationTokenAuthDisabled) => Err(TokenError::Disabled),
            _ => Ok(Self { hash, own }),
        }
    }

    /// kafgate's principal and the mechanism of its tokens, for people.
    pub fn describe(&self) -> (String, &'static str) {
        (self.own.to_string(), self.hash.mechanism())
    }

    /// Whether [`Self::create`] would be allowed. Creates no token.
    pub async fn may_create(&self, connection: &mut Connection, owner: &str) -> Result<(), TokenError> {
        self.own.refuse_as(owner)?;
        rehearse(connection, Some(owner)).await.map(drop)
    }

    pub async fn create(&self, connection: &mut Connection, owner: &str) -> Result<Issued<Token>, TokenError> {
        self.own.refuse_as(owner)?;
        // A renewer may also expire the token. Brokers take only users.
        let renewers = (self.own.kind == *USER).then(|| renewer(USER, &self.own.name));
        let asked_at = Instant::now();
        let response = ask(connection, Some(owner), renewers, LIFE).await?;
        error_in(&response).map_or(Ok(()), Err)?;
        // A new OAuth token may have made kafgate another user.
        Principal::requester_in(&response).refuse_as(owner)?;
        if (&response.principal_type, &*response.principal_name) != (&USER, owner) {
            return Err(TokenError::OtherOwner(Principal::owner_in(&response).to_string()));
        }
        // Both times are the controller's, so this machine's clock does not matter.
        let millis = response.expiry_timestamp_ms.saturating_sub(response.issue_timestamp_ms);
        let life = Duration::from_millis(millis.try_into().unwrap_or(0)).min(LIFE);
        if life < SHORTEST_LIFE {
            return Err(TokenError::ShortLived(life));
        }
        Ok(Issued { token: Token::new(self.hash, &response.token_id, &response.hmac), asked_at, life })
    }
}

/// A broker checks the listener, then the ACL, then that each renewer is a user. So with another kind of renewer it
/// creates nothing, and says whether it would have and who has asked.
async fn rehearse(
    connection: &mut Connection,
    owner: Option<&str>,
) -> Result<CreateDelegationTokenResponse, TokenError> {
    let no_user = renewer(StrBytes::from_static_str("Nobody"), "kafgate");
    let response = ask(connection, owner, Some(no_user), Duration::from_millis(1)).await?;
    match error_in(&response) {
        Some(error) if response.error_code != ResponseError::InvalidPrincipalType.code() => Err(error),
        _ => Ok(response),
    }
}

async fn ask(
    connection: &mut Connection,
    owner: Option<&str>,
    renewer: Option<CreatableRenewers>,
    life: Duration,
) -> Result<CreateDelegationTokenResponse, TokenError> {
    if connection.version_of::<CreateDelegationTokenRequest>() < Some(VERSION) {
        return Err(TokenError::Unsupported);
    }
    let request = CreateDelegationTokenRequest::default()
        .with_owner_principal_type(owner.map(|_| USER))
        .with_owner_principal_name(owner.map(|name| name.to_owned().into()))
        .with_renewers(Vec::from_iter(renewer))
        .with_max_lifetime_ms(life.as_millis() as i64);
    Ok(connection.call_at(VERSION, &request).await?)
}

fn renewer(kind: StrBytes, name: &str) -> CreatableRenewers {
    CreatableRenewers::default().with_principal_type(kind).with_principal_name(name.to_owned().into())
}

fn error_in(response: &CreateDelegationTokenResponse) -> Option<TokenError> {
    Some(match ResponseError::try_from_code(response.error_code)? {
        ResponseError::DelegationTokenAuthorizationFailed => TokenError::NotAuthorized {
            requester: Principal::requester_in(response).to_string(),
            owner: Principal::owner_in(response).to_string(),
        },
        ResponseError::DelegationTokenAuthDisabled => TokenError::Disabled,
        ResponseError::DelegationTokenRequestNotAllowed => TokenError::WrongListener,
        ResponseError::UnsupportedVersion => TokenError::Unsupported,
        error => ClientError::Broker { api: Api(CreateDelegationTokenRequest::KEY), error }.into(),
    })
}

impl Principal {
    fn owner_in(response: &CreateDelegationTokenResponse) -> Self {
        Self { kind: response.principal_type.to_string(), name: response.principal_name.to_string() }
    }

    fn requester_in(response: &CreateDelegationTokenResponse) -> Self {
        let (kind, name) = (&response.token_requester_principal_type, &response.token_requester_principal_name);
        Self { kind: kind.to_string(), name: name.to_string() }
    }

    /// Anyone may create a token for itself, with no ACL. An empty owner means the requester.
    fn refuse_as(&self, owner: &str) -> Result<(), TokenError> {
        if owner.is_empty() || owner == self.name { Err(TokenError::OwnName(self.to_string())) } else { Ok(()) }
    }
}

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&one_line(&format!("{}:{}", self.kind, self.name)))
    }
}
