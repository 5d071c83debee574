//! The two requests that carry every mechanism.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::{Request, StrBytes};

use crate::client::error::{Api, ClientError, error_name, one_line};
use crate::client::exchange::{Bounds, exchange};
use crate::net::Stream;

pub(super) const USER_AGENT: &str = concat!("kafgate/", env!("CARGO_PKG_VERSION"));
/// Of both requests. Brokers since Kafka 2.2 take it, and it is the first to give the session's lifetime.
const VERSION: i16 = 1;
const MAX_LISTED_MECHANISMS: usize = 16;

pub(super) struct Reply {
    pub message: Bytes,
    pub lifetime: Option<Duration>,
}

/// Starts a login, with the first message of its mechanism.
pub(super) async fn begin(
    stream: &mut Stream,
    mechanism: &'static str,
    first_message: impl Into<Bytes>,
) -> Result<Reply, ClientError> {
    handshake(stream, mechanism).await?;
    authenticate(stream, first_message).await
}

pub(in crate::client) async fn handshake(stream: &mut Stream, mechanism: &'static str) -> Result<(), ClientError> {
    let request = SaslHandshakeRequest::default().with_mechanism(StrBytes::from_static_str(mechanism));
    let response = exchange(stream, VERSION, &request, Bounds::SMALL).await?;
    match ResponseError::try_from_code(response.error_code) {
        None => Ok(()),
        Some(ResponseError::IllegalSaslState) => Err(ClientError::SaslNotExpected),
        Some(ResponseError::UnsupportedSaslMechanism) => {
            let enabled = response.mechanisms.iter().take(MAX_LISTED_MECHANISMS).map(|name| one_line(name)).collect();
            Err(ClientError::MechanismNotEnabled { mechanism, enabled })
        }
        Some(error) => Err(ClientError::Broker { api: Api(SaslHandshakeRequest::KEY), error }),
    }
}

pub(super) async fn authenticate(stream: &mut Stream, message: impl Into<Bytes>) -> Result<Reply, ClientError> {
    let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
    let response = exchange(stream, VERSION, &request, Bounds::SMALL).await?;
    if let Some(error) = ResponseError::try_from_code(response.error_code) {
        let reason = response.error_message.filter(|text| !text.is_empty());
        return Err(ClientError::LoginRejected { reason: reason.map_or(error_name(error), |text| one_line(&text)) });
    }
    // Cut to 49 days, so that adding it to an instant cannot overflow.
    let millis = response.session_lifetime_ms.clamp(0, u32::MAX.into()) as u64;
    Ok(Reply { message: response.auth_bytes, lifetime: (millis > 0).then(|| Duration::from_millis(millis)) })
}
