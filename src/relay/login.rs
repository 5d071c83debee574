//! Follows a client's SASL exchange, where it matters: bare tokens have no header, and a borrowed session must
//! stop just short of success.

use super::{Fault, Purpose};
use crate::wire::api::{self, Api};
use crate::wire::sasl::Mechanism;

/// GSSAPI, the longest, has three.
const MOST_TOKENS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Login {
    /// None is under way, or it need not be followed.
    None,
    HandshakeReply {
        mechanism: Option<Mechanism>,
        bare: bool,
    },
    Token {
        mechanism: Mechanism,
        bare: bool,
        earlier: u8,
    },
    TokenReply {
        mechanism: Mechanism,
        bare: bool,
        earlier: u8,
        last: bool,
    },
}

pub(super) fn is_part(api: Api) -> bool {
    matches!(api.key, api::API_VERSIONS | api::SASL_HANDSHAKE | api::SASL_AUTHENTICATE)
}

impl Login {
    /// How the client's next bytes are framed depends on the reply.
    pub(super) fn awaits_reply(self) -> bool {
        matches!(self, Self::HandshakeReply { .. } | Self::TokenReply { .. })
    }

    pub(super) fn awaits_bare_token(self) -> bool {
        matches!(self, Self::Token { bare: true, .. })
    }

    pub(super) fn on_handshake(&mut self, version: i16, mechanism: &[u8]) {
        *self = Self::HandshakeReply { mechanism: Mechanism::named(mechanism), bare: version == 0 };
    }

    pub(super) fn on_handshake_reply(&mut self, accepted: bool, purpose: Purpose) -> Result<(), Fault> {
        let Self::HandshakeReply { mechanism, bare } = std::mem::replace(self, Self::None) else { return Ok(()) };
        let borrowed = purpose == Purpose::Borrowed;
        if !accepted || !(bare || borrowed) {
            return Ok(());
        }
        match mechanism {
            // Its last bare token gets no reply, so there would be no success to withhold.
            Some(Mechanism::Gssapi) if bare && borrowed => Err(Fault::LoginEndUnknown(GIVE_LOGIN)),
            Some(mechanism) => {
                *self = Self::Token { mechanism, bare, earlier: 0 };
                Ok(())
            }
            None if bare => Err(Fault::LoginEndUnknown("use a client that sends SaslHandshake v1")),
            None => Err(Fault::LoginEndUnknown(GIVE_LOGIN)),
        }
    }

    /// Says whether the broker will reply to this token.
    pub(super) fn on_token(&mut self, size: usize) -> Result<bool, Fault> {
        let Self::Token { mechanism, bare, earlier } = *self else { return Ok(true) };
        if earlier == MOST_TOKENS {
            return Err(Fault::LoginEndUnknown("the client sent more tokens than it has"));
        }
        let last = mechanism.is_last_token(earlier, size);
        let unanswered = bare && last && mechanism == Mechanism::Gssapi;
        *self = if unanswered { Self::None } else { Self::TokenReply { mechanism, bare, earlier, last } };
        Ok(!unanswered)
    }

    /// Says whether this reply, with a token of `size` bytes, completes the login.
    pub(super) fn on_token_reply(&mut self, accepted: bool, size: usize) -> bool {
        let Self::TokenReply { mechanism, bare, earlier, last } = *self else { return false };
        let done = accepted && last && mechanism.is_success(size);
        *self = if done || !accepted { Self::None } else { Self::Token { mechanism, bare, earlier: earlier + 1 } };
        done
    }
}

const GIVE_LOGIN: &str = "the client must bootstrap again, or give kafgate its own login in [cluster.upstream.sasl]";
