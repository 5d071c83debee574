//! What is known of a client, and why one is refused.

use std::net::IpAddr;
use std::sync::Arc;

use crate::certified::Certified;
use crate::config::{Pattern, Selectors};
use crate::metrics::CloseReason;

#[derive(Clone, Copy, Debug)]
pub struct Client<'a> {
    pub address: IpAddr,
    pub certificate: Option<&'a Certified>,
    pub login: Option<&'a SaslLogin>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SaslLogin {
    /// In upper case.
    pub mechanism: Box<str>,
    /// `None` if kafgate cannot read the name with certainty.
    pub user: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Selector {
    From,
    Subject,
    San,
    Mechanism,
    User,
}

/// Each `Arc<str>` is an entry's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the client entry `{0}` denies it")]
    Denied(Arc<str>),
    #[error("no client entry matches it, and unlisted_clients is \"deny\"")]
    Unlisted,
    #[error(
        "the client entry `{0}` selects by user, and the name in this login cannot be read; to admit such logins, put \
         an entry with `mechanism` before it"
    )]
    UnreadableUser(Arc<str>),
    #[error("client entries select by certificate, and the names in this one cannot be read")]
    UnreadableCertificate,
    #[error("act_as of the client entry `{0}` needs a certificate with a subject, and {{cn}} needs exactly one CN")]
    NoPrincipal(Arc<str>),
    #[error("it sent a request before its login had succeeded")]
    LoginUnfinished,
    #[error("the client entries have changed since its broker was dialled")]
    DialledForOther,
    #[error("the cluster is at its limit of {0} sessions")]
    ClusterFull(usize),
    #[error("the client entry `{0}` is at its limit of {1} sessions")]
    EntryFull(Arc<str>, usize),
    #[error("the client entry `{0}` is over its new_sessions_per_second of {1}")]
    TooFast(Arc<str>, usize),
}

impl Client<'_> {
    /// The first of `selectors` that rules this client out. A name that cannot be read rules nothing out.
    pub fn mismatch(&self, selectors: &Selectors) -> Option<Selector> {
        let Selectors { from, subject, san, mechanism, user } = selectors;
        let any = |patterns: &[Pattern], name: &str| patterns.iter().any(|pattern| pattern.matches(name));
        let Self { address, certificate, login } = *self;
        let matches = [
            (Selector::From, from.is_empty() || from.iter().any(|network| network.contains(&address))),
            (Selector::Subject, subject.is_empty() || certificate.is_some_and(|it| any(subject, &it.subject))),
            (Selector::San, san.is_empty() || certificate.is_some_and(|it| it.sans.iter().any(|it| any(san, it)))),
            (Selector::Mechanism, mechanism.is_empty() || login.is_some_and(|it| any(mechanism, &it.mechanism))),
            (
                Selector::User,
                user.is_empty() || login.is_some_and(|it| it.user.as_ref().is_none_or(|it| any(user, it))),
            ),
        ];
        matches.into_iter().find(|(_, matches)| !matches).map(|(selector, _)| selector)
    }
}

impl Refusal {
    pub fn reason(&self) -> CloseReason {
        match self {
            Self::Denied(_)
            | Self::Unlisted
            | Self::UnreadableUser(_)
            | Self::UnreadableCertificate
            | Self::NoPrincipal(_) => CloseReason::ClientDenied,
            Self::LoginUnfinished => CloseReason::ClientSasl,
            Self::DialledForOther => CloseReason::Reconfigured,
            Self::ClusterFull(_) => CloseReason::TooManySessionsInCluster,
            Self::EntryFull(..) => CloseReason::TooManySessionsInEntry,
            Self::TooFast(..) => CloseReason::TooManyNewSessions,
        }
    }

    pub fn entry(&self) -> Option<&Arc<str>> {
        match self {
            Self::Denied(entry)
            | Self::UnreadableUser(entry)
            | Self::NoPrincipal(entry)
            | Self::EntryFull(entry, _)
            | Self::TooFast(entry, _) => Some(entry),
            _ => None,
        }
    }

    /// For a client whose login is refused. It learns nothing of the entries.
    pub fn for_client(&self) -> &'static str {
        match self {
            Self::UnreadableUser(_) => {
                "kafgate refused this client: it admits clients by user name, and cannot read the name in this login. \
                 The credentials were not checked."
            }
            _ => {
                "kafgate refused this client: this user may not connect from this address or with this certificate \
                 or mechanism. The credentials were not checked."
            }
        }
    }
}
