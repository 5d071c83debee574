//! `[[cluster.client]]`: who may connect, and whom the brokers then see.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::{Credentials, Identity, Pattern};
use crate::certified::Certified;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clients {
    /// The first whose selectors all match decides.
    pub entries: Vec<Arc<ClientEntry>>,
    pub unlisted: Access,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    Allow,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClientEntry {
    pub name: Arc<str>,
    pub selectors: Selectors,
    pub access: Access,
    /// For all of its clients together.
    pub sessions: Option<usize>,
    pub new_sessions_per_second: Option<usize>,
    pub deny_apis: BTreeSet<i16>,
    pub upstream: EntryUpstream,
}

/// An empty list matches every client. Otherwise one of its items must match.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selectors {
    pub from: Vec<IpNet>,
    pub subject: Vec<Pattern>,
    pub san: Vec<Pattern>,
    /// In upper case.
    pub mechanism: Vec<Pattern>,
    pub user: Vec<Pattern>,
}

/// How an entry's connections to brokers differ from the cluster's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntryUpstream {
    pub source: Option<IpAddr>,
    pub certificate: Option<Identity>,
    pub login: Option<EntryLogin>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntryLogin {
    Own(Credentials),
    /// With a delegation token, which the cluster's login creates.
    ActAs(ActAs),
}

/// Which part of a client's certificate names its principal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActAs {
    Subject,
    CommonName,
}

impl Selectors {
    /// Whether they ask for what is known only after a broker has been dialled.
    pub fn need_login(&self) -> bool {
        !(self.user.is_empty() && self.mechanism.is_empty())
    }

    pub fn need_certificate(&self) -> bool {
        !(self.subject.is_empty() && self.san.is_empty())
    }

    /// Whether some client may match both, before its login is known. One certificate can have many names.
    pub(super) fn overlap_before_login(&self, other: &Self) -> bool {
        any_pair(&self.from, &other.from, |one, other| one.contains(other) || other.contains(one))
            && any_pair(&self.subject, &other.subject, Pattern::overlaps)
    }

    /// Whether every client that matches `other` matches these too.
    pub(super) fn cover(&self, other: &Self) -> bool {
        let names = [
            (&self.user, &other.user),
            (&self.subject, &other.subject),
            (&self.san, &other.san),
            (&self.mechanism, &other.mechanism),
        ];
        covers_each(&self.from, &other.from, |wide, narrow| wide.contains(narrow))
            && names.iter().all(|(wide, narrow)| covers_each(wide, narrow, Pattern::covers))
    }

    /// Whether `other` singles out some of the names that these select, in a network that both have.
    pub(super) fn include_names_of(&self, other: &Self) -> bool {
        let covers = |wide: &[Pattern], narrow: &[Pattern]| covers_each(wide, narrow, Pattern::covers);
        let names = [(&self.user, &other.user), (&self.subject, &other.subject), (&self.san, &other.san)];
        names.iter().any(|(wide, narrow)| !wide.is_empty() && covers(wide, narrow) && !covers(narrow, wide))
            && self.overlap_before_login(other)
    }
}

impl EntryUpstream {
    pub fn is_clusters(&self) -> bool {
        *self == Self::default()
    }
}

impl ActAs {
    /// The principal's name, without `User:`. An empty one would mean kafgate's own user to a broker.
    pub fn name_in(self, certificate: &Certified) -> Option<&str> {
        let name = match self {
            Self::Subject => Some(&*certificate.subject),
            Self::CommonName => certificate.common_name.as_deref(),
        };
        name.filter(|name| !name.is_empty())
    }
}

fn any_pair<T>(one: &[T], other: &[T], holds: impl Fn(&T, &T) -> bool) -> bool {
    one.is_empty() || other.is_empty() || one.iter().any(|one| other.iter().any(|other| holds(one, other)))
}

fn covers_each<T>(wide: &[T], narrow: &[T], covers: impl Fn(&T, &T) -> bool) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|narrow| wide.iter().any(|wide| covers(wide, narrow))))
}
