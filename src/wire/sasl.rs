//! A SASL exchange: whose it is, and where it ends, which nothing on the wire marks.

use super::cursor::put_varint;
use super::request::RequestHead;
use super::user_name;

pub const ILLEGAL_SASL_STATE: i16 = 34;
const SASL_AUTHENTICATION_FAILED: i16 = 58;

/// No broker has this mechanism. kafgate's own client names it to learn whether a listener wants a login.
pub const PROBE_MECHANISM: &str = "KAFGATE-PROBE";

/// Whether this is no request but a Kerberos ticket with no handshake before it. Every such token starts with this
/// tag, and no API's key does. Its length follows, which Java reads in several forms.
pub fn is_bare_ticket(head: &RequestHead<'_>) -> bool {
    head.api.key >> 8 == 0x60
}

/// The ApiVersions request that a broker gets in place of a probe, so that responses stay in order.
pub fn probe_stand_in(correlation_id: i32) -> Vec<u8> {
    [&[0, 0, 0, 10, 0, 18, 0, 0][..], &correlation_id.to_be_bytes(), &[0xff; 2]].concat()
}

/// What a listener without SASL says to a handshake: ILLEGAL_SASL_STATE, and no mechanisms.
pub fn no_login_wanted(correlation_id: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 10], correlation_id, &[0, 34, 0, 0, 0, 0]].concat()
}

/// The answer to a SaslAuthenticate request with which a broker would reject it.
pub fn refusal(request: &RequestHead<'_>, message: &str) -> Vec<u8> {
    let (api, error) = (request.api, SASL_AUTHENTICATION_FAILED.to_be_bytes());
    let lifetime: &[u8] = if api.version >= 1 { &[0; 8] } else { &[] };
    let body = if api.is_flexible() {
        let mut length = Vec::new();
        put_varint(&mut length, message.len() + 1);
        let (no_tags, no_token) = (&[0][..], &[1]);
        [no_tags, &error, &length, message.as_bytes(), no_token, lifetime, no_tags].concat()
    } else {
        [&error[..], &(message.len() as i16).to_be_bytes(), message.as_bytes(), &[0; 4], lifetime].concat()
    };
    [&(4 + body.len() as i32).to_be_bytes()[..], &request.correlation_id.to_be_bytes(), &body].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    AwsMskIam,
    Scram,
    /// One token. A reply that is not empty is a refusal, which the client must acknowledge.
    OauthBearer,
    /// The ticket, perhaps an empty token, and then the Wrap token.
    Gssapi,
    /// kafgate cannot tell where it ends.
    Unknown,
}

impl Mechanism {
    pub fn named(name: &[u8]) -> Self {
        match name {
            b"PLAIN" => Self::Plain,
            b"AWS_MSK_IAM" => Self::AwsMskIam,
            b"SCRAM-SHA-256" | b"SCRAM-SHA-512" => Self::Scram,
            b"OAUTHBEARER" => Self::OauthBearer,
            b"GSSAPI" => Self::Gssapi,
            _ => Self::Unknown,
        }
    }

    pub fn user_in(self, first_token: &[u8], oauth_claim: &str) -> Option<String> {
        match self {
            Self::Plain => user_name::in_plain(first_token),
            Self::Scram => user_name::in_scram(first_token),
            Self::OauthBearer => user_name::in_oauth(first_token, oauth_claim),
            Self::AwsMskIam | Self::Gssapi | Self::Unknown => None,
        }
    }

    /// Whether a token after the first leaves the claimed name as it is.
    pub fn continues_with(self, token: &[u8]) -> bool {
        match self {
            Self::Scram => token.starts_with(b"c="),
            Self::OauthBearer => token == b"\x01",
            _ => true,
        }
    }

    /// Kafka takes another OAuth token in place of the acknowledgement of a refusal.
    pub fn may_start_again(self) -> bool {
        self == Self::OauthBearer
    }

    /// Whether a client token of `size` bytes, after `earlier` others, is the last of a login that succeeds.
    pub fn is_last_token(self, earlier: u8, size: usize) -> bool {
        match self {
            Self::Plain | Self::AwsMskIam | Self::OauthBearer => true,
            Self::Unknown => false,
            Self::Scram => earlier >= 1,
            Self::Gssapi => earlier >= 1 && size > 0,
        }
    }

    /// Whether a reply of `size` bytes to the last token means that the client is logged in.
    pub fn is_success(self, size: usize) -> bool {
        self != Self::OauthBearer || size == 0
    }
}
