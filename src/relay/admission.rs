//! No request passes before its client is admitted, and no token before the name that it claims has been judged.

use super::login::{self, Login, Reply};
use super::{Basis, Context, Event, Fault, LoginFailure, Purpose, Relay, Step, Stop};
use crate::wire::api::{self, Api};
use crate::wire::request::RequestHead;
use crate::wire::{Cursor, sasl};

/// A longer token streams, and its name counts as unreadable. A JWT with hundreds of groups has a quarter of this.
const LONGEST_READ_TOKEN: usize = 60 << 10;

impl Relay {
    /// Every request comes here before any of it passes.
    #[inline]
    pub(super) fn admit_request(&mut self, api: Api, context: &mut impl Context) -> Result<(), Fault> {
        if self.purpose == Purpose::Borrowed && !login::is_part(api) {
            return Err(Fault::NotLogin(api));
        }
        if self.login.unjudged().is_some() && (self.purpose == Purpose::ProxyLoggedIn || self.login.is_ended_by(api)) {
            self.admit_client(context)?;
        }
        if context.denies(api.key) {
            return Err(Fault::Denied(api.key));
        }
        if !api.is_understood() && api.key != api::API_VERSIONS {
            return Err(Fault::VersionNotOffered(api));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn admit_client(&mut self, context: &mut impl Context) -> Result<(), Fault> {
        let Some(basis) = self.login.unjudged() else { return Ok(()) };
        context.admit(basis)?;
        if !self.login.awaits_reply() {
            self.login = Login::ADMITTED;
        }
        Ok(())
    }

    pub(super) fn judge_sasl(&mut self, head: &RequestHead<'_>, context: &mut impl Context) -> Result<(), Stop> {
        if self.purpose == Purpose::ProxyLoggedIn {
            return Err(Fault::LoginNotWanted.into());
        }
        let mut body = head.body()?;
        if head.api.key == api::SASL_HANDSHAKE {
            let mechanism = body.text()?;
            context.note(Event::Mechanism(mechanism));
            self.login.on_handshake(head.api.version, mechanism);
            return Ok(());
        }
        let size = body.count()?;
        self.judge_token(body, size, Some(head), context).map(drop)
    }

    /// `token` stands at the token's `size` bytes, and `head` is `None` for a bare one. Says whether a reply is due.
    pub(super) fn judge_token(
        &mut self,
        mut token: Cursor<'_>,
        size: usize,
        head: Option<&RequestHead<'_>>,
        context: &mut impl Context,
    ) -> Result<bool, Stop> {
        let token = if size <= LONGEST_READ_TOKEN { token.take(size)? } else { &[] };
        let claimed = match self.login.awaited_token() {
            Some(exchange) if exchange.earlier > 0 && exchange.mechanism.continues_with(token) => Ok(()),
            Some(exchange) => {
                let user = exchange.mechanism.user_in(token, context.oauth_user_claim());
                context.claim(user.filter(|_| exchange.earlier == 0 || exchange.mechanism.may_start_again()))
            }
            // No broker should take it, but nobody can say as whose login one would.
            None => {
                context.note(Event::Mechanism(b""));
                context.claim(None)
            }
        };
        if let Err(refusal) = claimed {
            self.login.on_refusal();
            let head = head.filter(|_| self.login.awaited_token().is_some() && !self.owes_response());
            return Err(match head {
                Some(head) => Fault::LoginRefused { answer: sasl::refusal(head, refusal.for_client()), refusal },
                None => refusal.into(),
            }
            .into());
        }
        Ok(self.login.on_token(size)?)
    }

    pub(super) fn judge_handshake_reply(&mut self, error: i16) -> Result<(), Fault> {
        self.failed_login = match error {
            0 => self.failed_login,
            sasl::ILLEGAL_SASL_STATE => Some(LoginFailure::NoSasl),
            _ => Some(LoginFailure::Mechanism),
        };
        self.login.on_handshake_reply(error == 0, self.purpose)
    }

    /// The reply is `size` bytes long, and its token `token_size`.
    pub(super) fn judge_token_reply(
        &mut self,
        has_error: bool,
        token_size: usize,
        size: usize,
        context: &mut impl Context,
    ) -> Result<Step, Fault> {
        match self.login.on_token_reply(has_error, token_size) {
            Reply::Continues => {}
            Reply::Rejected => self.failed_login = Some(LoginFailure::Credentials),
            Reply::Accepted => {
                self.failed_login = None;
                context.admit(Basis::Login)?;
                self.login = Login::ADMITTED;
                if self.purpose == Purpose::Borrowed {
                    return Ok(Step::LoggedIn(size));
                }
            }
        }
        Ok(Step::Pass(size))
    }

    /// Why the client's last login failed. After SaslHandshake v0 a broker rejects one by closing.
    pub fn failed_login(&self, broker_has_closed: bool) -> Option<LoginFailure> {
        let is_unanswered = self.login.unanswered_token().is_some_and(|exchange| exchange.bare);
        self.failed_login.or((broker_has_closed && is_unanswered).then_some(LoginFailure::Credentials))
    }
}
