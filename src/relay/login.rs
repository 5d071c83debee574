//! Follows a client's SASL exchange, so that only the broker's acceptance admits it. Bare tokens have no header, and a
//! borrowed session must stop just short of success.

use super::{Basis, Fault, Purpose};
use crate::wire::api::{self, Api};
use crate::wire::sasl::Mechanism;

/// GSSAPI, the longest, has three.
const MOST_TOKENS: u8 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Login {
    /// `None` once the client has been admitted.
    unjudged: Option<Basis>,
    awaiting: Awaiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Awaiting {
    Nothing,
    HandshakeReply(Exchange),
    Token(Exchange),
    TokenReply { exchange: Exchange, last: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exchange {
    pub mechanism: Mechanism,
    pub bare: bool,
    /// How many tokens have been answered.
    pub earlier: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Continues,
    Accepted,
    Rejected,
}

pub(super) fn is_part(api: Api) -> bool {
    matches!(api.key, api::API_VERSIONS | api::SASL_HANDSHAKE | api::SASL_AUTHENTICATE)
}

impl Login {
    pub(super) const NEW: Self = Self { unjudged: Some(Basis::NoLogin), awaiting: Awaiting::Nothing };
    pub(super) const ADMITTED: Self = Self { unjudged: None, awaiting: Awaiting::Nothing };

    /// What the client must be judged on before a request of its passes. A closing session holds none back, so a reply
    /// may be outstanding.
    pub(super) fn unjudged(self) -> Option<Basis> {
        if self.awaits_reply() { Some(Basis::UnfinishedLogin) } else { self.unjudged }
    }

    pub(super) fn on_refusal(&mut self) {
        self.unjudged = Some(Basis::UnfinishedLogin);
    }

    /// How the client's next bytes are framed and judged depends on the reply.
    pub(super) fn awaits_reply(self) -> bool {
        matches!(self.awaiting, Awaiting::HandshakeReply(_) | Awaiting::TokenReply { .. })
    }

    /// Whether the client is to be judged ahead of this request. A login whose success cannot be seen is judged before
    /// another can start, or a handshake that the broker turns down would give it another mechanism.
    pub(super) fn is_ended_by(self, api: Api) -> bool {
        let continues = api.key == api::SASL_AUTHENTICATE && self.awaited_token().is_some();
        !is_part(api) || (self.unjudged == Some(Basis::Login) && !continues)
    }

    pub(super) fn awaited_token(self) -> Option<Exchange> {
        if let Awaiting::Token(exchange) = self.awaiting { Some(exchange) } else { None }
    }

    pub(super) fn unanswered_token(self) -> Option<Exchange> {
        if let Awaiting::TokenReply { exchange, .. } = self.awaiting { Some(exchange) } else { None }
    }

    pub(super) fn on_handshake(&mut self, version: i16, mechanism: &[u8]) {
        let exchange = Exchange { mechanism: Mechanism::named(mechanism), bare: version == 0, earlier: 0 };
        self.awaiting = Awaiting::HandshakeReply(exchange);
    }

    /// A handshake that is turned down leaves the client as it was.
    pub(super) fn on_handshake_reply(&mut self, accepted: bool, purpose: Purpose) -> Result<(), Fault> {
        let awaited = std::mem::replace(&mut self.awaiting, Awaiting::Nothing);
        let (Awaiting::HandshakeReply(exchange), true) = (awaited, accepted) else { return Ok(()) };
        self.unjudged = Some(Basis::UnfinishedLogin);
        match (exchange.mechanism, exchange.bare, purpose == Purpose::Borrowed) {
            (Mechanism::Unknown, true, _) => Err(Fault::LoginEndUnknown("use a client that sends SaslHandshake v1")),
            // The last bare token of GSSAPI gets no reply, so there would be no success to withhold.
            (Mechanism::Unknown, _, true) | (Mechanism::Gssapi, true, true) => Err(Fault::LoginEndUnknown(GIVE_LOGIN)),
            _ => {
                self.awaiting = Awaiting::Token(exchange);
                Ok(())
            }
        }
    }

    /// Says whether the broker will reply to this token.
    pub(super) fn on_token(&mut self, size: usize) -> Result<bool, Fault> {
        let Awaiting::Token(exchange @ Exchange { mechanism, bare, earlier }) = self.awaiting else { return Ok(true) };
        if earlier == MOST_TOKENS && mechanism != Mechanism::Unknown {
            return Err(Fault::LoginEndUnknown("the client sent more tokens than it has"));
        }
        let last = mechanism.is_last_token(earlier, size);
        let unanswered = bare && last && mechanism == Mechanism::Gssapi;
        (self.unjudged, self.awaiting) = match unanswered {
            true => (Some(Basis::Login), Awaiting::Nothing),
            false => (Some(Basis::UnfinishedLogin), Awaiting::TokenReply { exchange, last }),
        };
        Ok(!unanswered)
    }

    /// The reply has a token of `size` bytes. After `Accepted` the client has yet to be judged.
    pub(super) fn on_token_reply(&mut self, has_error: bool, size: usize) -> Reply {
        let Awaiting::TokenReply { exchange, last } = self.awaiting else { return Reply::Continues };
        let next = Awaiting::Token(Exchange { earlier: exchange.earlier.saturating_add(1), ..exchange });
        let reply;
        (reply, self.awaiting) = match last {
            _ if has_error => (Reply::Rejected, Awaiting::Nothing),
            true if exchange.mechanism.is_success(size) => (Reply::Accepted, Awaiting::Nothing),
            true => (Reply::Rejected, next),
            false => (Reply::Continues, next),
        };
        // Where success cannot be seen, the client's next request claims it. If it lies, the broker closes.
        if exchange.mechanism == Mechanism::Unknown && !has_error {
            self.unjudged = Some(Basis::Login);
        }
        reply
    }
}

const GIVE_LOGIN: &str = "the client must bootstrap again, or give kafgate its own login in [cluster.upstream.sasl]";
