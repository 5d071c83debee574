//! The order of sessions.

use std::cmp::Reverse;

use serde::Serialize;

use crate::admin::selection::Who;
use crate::session::SessionStatus;

/// Quantities come largest first, and names in ascending order.
#[derive(Clone, Copy, Debug, Serialize, clap::ValueEnum, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    Age,
    Client,
    ClientId,
    User,
    Entry,
    Broker,
    BytesToBroker,
    BytesToClient,
    OldestRequest,
}

impl Order {
    /// Takes sessions oldest first, and leaves equal ones so.
    pub(super) fn sort(self, sessions: &mut [&SessionStatus]) {
        let by_name = |name: Option<&str>| (name.is_none(), name.map(str::to_lowercase));
        match self {
            Self::Age => {}
            Self::Client => sessions.sort_by_cached_key(|session| session.client),
            Self::ClientId => sessions.sort_by_cached_key(|session| by_name(session.client_id.as_deref())),
            Self::User => sessions.sort_by_cached_key(|session| {
                let who = Who::of(session);
                by_name(who.user.or(who.subject))
            }),
            Self::Entry => sessions.sort_by_cached_key(|session| by_name(session.identity.entry_name())),
            Self::Broker => sessions.sort_by_cached_key(|&session| (&session.cluster, session.broker)),
            Self::BytesToBroker => sessions.sort_by_cached_key(|session| Reverse(session.bytes_to_broker)),
            Self::BytesToClient => sessions.sort_by_cached_key(|session| Reverse(session.bytes_to_client)),
            Self::OldestRequest => {
                sessions.sort_by_cached_key(|session| Reverse(session.oldest_request.map(|(_, age)| age)));
            }
        }
    }
}
