//! Where a SASL exchange ends, which nothing on the wire marks.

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
