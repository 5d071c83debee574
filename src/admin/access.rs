//! Who may see sessions and real addresses, and who may end sessions.

use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use ring::hmac;
use tracing::warn;

use super::refusal;
use crate::addr::HostPort;
use crate::config::{Admin, Secret};

/// How a request came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Via {
    Direct,
    /// After a PROXY header. Whatever address that names, the balancer may have been asked from anywhere.
    Balancer,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Denial {
    #[error(
        "the admin listener is not on loopback, so sessions and real addresses need a token, and none is set; start \
         kafgate with --admin-token-file, or set admin.token_file and reload"
    )]
    NoTokenSet,
    #[error(
        "without a token, sessions and real addresses are shown only at localhost or an IP address; use one of \
         those, or set admin.token_file (--admin-token-file)"
    )]
    ForeignHost,
    #[error(
        "through a load balancer, sessions and real addresses need a token, and none is set; set admin.token_file \
         (--admin-token-file)"
    )]
    ThroughBalancer,
    #[error(
        "ending sessions always needs the admin token, and none is set; set admin.token_file and reload, or start \
         kafgate with --admin-token-file"
    )]
    NoTokenForChange,
    #[error("this needs the admin token; send it as `Authorization: Bearer TOKEN`")]
    NoTokenGiven,
    #[error("that is not the admin token")]
    WrongToken,
    #[error("kafgate cannot read its admin token, or it is empty; its log says which")]
    Unreadable,
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        match self {
            Self::NoTokenSet | Self::NoTokenForChange | Self::ForeignHost | Self::ThroughBalancer => {
                refusal(StatusCode::FORBIDDEN, self)
            }
            Self::NoTokenGiven | Self::WrongToken => {
                ([(WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, self)).into_response()
            }
            Self::Unreadable => refusal(StatusCode::SERVICE_UNAVAILABLE, self),
        }
    }
}

/// It may block, on the token's file.
pub(super) fn check(admin: Option<&Admin>, via: Via, headers: &HeaderMap) -> Result<(), Denial> {
    match admin {
        Some(Admin { token: Some(token), .. }) => check_token(token, headers),
        _ if via == Via::Balancer => Err(Denial::ThroughBalancer),
        // The peer's address does not count: a sidecar brings remote clients from loopback.
        Some(admin) if admin.listen.ip().to_canonical().is_loopback() => check_host(headers),
        _ => Err(Denial::NoTokenSet),
    }
}

/// Any process on the machine can reach loopback, and any web page can have a browser POST there.
pub(super) fn check_for_change(admin: Option<&Admin>, headers: &HeaderMap) -> Result<(), Denial> {
    check_token(admin.and_then(|admin| admin.token.as_ref()).ok_or(Denial::NoTokenForChange)?, headers)
}

fn check_token(secret: &Secret, headers: &HeaderMap) -> Result<(), Denial> {
    let given = bearer(headers).ok_or(Denial::NoTokenGiven)?;
    let token = secret.read_filled().map_err(|error| {
        warn!(detail = error.to_string(), "cannot read the admin token");
        Denial::Unreadable
    })?;
    // Digests are compared, in constant time, so that not even the length shows.
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"kafgate admin token");
    hmac::verify(&key, given, hmac::sign(&key, token.trim().as_bytes()).as_ref()).map_err(|_| Denial::WrongToken)
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}

/// Any web page can point a name of its own at 127.0.0.1 and read what answers there. That name is then the `Host`.
fn check_host(headers: &HeaderMap) -> Result<(), Denial> {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = HostPort::new(authority.ok_or(Denial::ForeignHost)?.host(), 0);
    if host.ip().is_some() || host.host == "localhost" { Ok(()) } else { Err(Denial::ForeignHost) }
}
