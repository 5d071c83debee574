//! Where a SASL exchange ends, which nothing on the wire marks.

use super::request::RequestHead;

/// No broker has this mechanism. kafgate's own client names it to learn whether a listener wants a login.
pub const PROBE_MECHANISM: &str = "KAFGATE-PROBE";

/// Whether this is no request but a Kerberos ticket with no handshake before it. Such a token starts with a DER tag,
/// a length of two bytes and the mechanism's OID, which falls where the correlation id would be.
pub fn is_bare_ticket(head: &RequestHead<'_>) -> bool {
    (head.api.key, head.correlation_id) == (0x6082, 0x0609_2a86)
}

/// The ApiVersions request that a broker gets in place of a probe, so that responses stay in order.
pub fn probe_stand_in(correlation_id: i32) -> Vec<u8> {
    [&[0, 0, 0, 10, 0, 18, 0, 0][..], &correlation_id.to_be_bytes(), &[0xff; 2]].concat()
}

/// What a listener without SASL says to a handshake: ILLEGAL_SASL_STATE, and no mechanisms.
pub fn no_login_wanted(correlation_id: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 10], correlation_id, &[0, 34, 0, 0, 0, 0]].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// PLAIN and AWS_MSK_IAM.
    OneToken,
    Scram,
    /// One token. A reply that is not empty is a refusal, which the client must acknowledge.
    OauthBearer,
    /// The ticket, perhaps an empty token, and then the Wrap token.
    Gssapi,
}

impl Mechanism {
    /// `None` if kafgate cannot tell where the mechanism ends.
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"PLAIN" | b"AWS_MSK_IAM" => Self::OneToken,
            b"SCRAM-SHA-256" | b"SCRAM-SHA-512" => Self::Scram,
            b"OAUTHBEARER" => Self::OauthBearer,
            b"GSSAPI" => Self::Gssapi,
            _ => return None,
        })
    }

    /// Whether a client token of `size` bytes, after `earlier` others, is the last of a login that succeeds.
    pub fn is_last_token(self, earlier: u8, size: usize) -> bool {
        match self {
            Self::OneToken | Self::OauthBearer => true,
            Self::Scram => earlier >= 1,
            Self::Gssapi => earlier >= 1 && size > 0,
        }
    }

    /// Whether a reply of `size` bytes to the last token means that the client is logged in.
    pub fn is_success(self, size: usize) -> bool {
        self != Self::OauthBearer || size == 0
    }
}
