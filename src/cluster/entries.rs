//! The certificates and logins of a cluster's client entries, loaded.
//!
//! They are found by their settings and not by name, so a session keeps its own through a reload that renames its
//! entry, and never gets another's.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::client::Authenticator;
use crate::config::{Clients, Credentials, EntryLogin, EntryUpstream, Identity};
use crate::net::dial::{Caller, EntryCertificate};
use crate::net::tls::TlsFileError;

#[derive(Default)]
pub struct Entries {
    /// With the `leg` of logs and metrics, which names the first entry that has the certificate.
    certificates: HashMap<Identity, (String, EntryCertificate)>,
    logins: HashMap<Credentials, Authenticator>,
}

impl Entries {
    pub(super) fn load(clients: &Clients) -> Result<Self, TlsFileError> {
        let mut loaded = Self::default();
        for entry in &clients.entries {
            if let Some(identity) = &entry.upstream.certificate
                && let Entry::Vacant(place) = loaded.certificates.entry(identity.clone())
            {
                place.insert((format!("entry:{}", entry.name), EntryCertificate::load(identity)?));
            }
            if let Some(EntryLogin::Own(credentials)) = &entry.upstream.login {
                loaded.logins.entry(credentials.clone()).or_insert_with_key(Authenticator::new);
            }
        }
        Ok(loaded)
    }

    /// `None` if no entry has that certificate any more.
    pub fn caller(&self, upstream: &EntryUpstream) -> Option<Caller<'_>> {
        let certificate = match &upstream.certificate {
            Some(identity) => Some(&self.certificates.get(identity)?.1),
            None => None,
        };
        Some(Caller { source: upstream.source, certificate })
    }

    pub fn login(&self, credentials: &Credentials) -> Option<&Authenticator> {
        self.logins.get(credentials)
    }

    /// Each after its `leg`.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = (&str, &EntryCertificate)> {
        self.certificates.values().map(|(leg, certificate)| (leg.as_str(), certificate))
    }
}
