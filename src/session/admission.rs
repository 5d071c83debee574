//! Applies the cluster's client entries to one session: when it arrives, as it logs in, and whenever they change.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::ending::Ending;
use super::entry::{ClientIdentity, Details, Entry, client_text};
use super::quotas::{Charge, Quotas};
use super::table::SessionPermit;
use crate::cluster::{ClusterHandle, Settings};
use crate::config::{ClientEntry, ClientTls, EntryUpstream};
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::net::tls::{certified, valid_until};
use crate::policy::{Client, Refusal, SaslLogin, allows};
use crate::relay::{Basis, Purpose};
use crate::wire::api::DELEGATION_TOKENS;
use crate::wire::sasl::PROBE_MECHANISM;

/// A client that its address and its certificate do not rule out.
pub struct Entered {
    /// The entry that says how its broker is dialled.
    dial_for: Option<Arc<ClientEntry>>,
    /// The CA and CRL files under which its certificate was last verified.
    trust_id: Option<u64>,
    _in_cluster: Charge,
}

pub(super) struct Admission {
    entered: Entered,
    pub purpose: Purpose,
    /// The brokers have been shown a certificate of kafgate's, or may have been.
    lends_certificate: bool,
    /// A login that the broker has yet to accept.
    claim: Option<Box<Claim>>,
    admitted: Option<Admitted>,
}

#[derive(Default)]
struct Claim {
    login: SaslLogin,
    entry: Option<Arc<str>>,
}

struct Admitted {
    entry: Option<Arc<ClientEntry>>,
    _in_entry: Charge,
}

impl Entered {
    pub fn check(
        stream: &Stream,
        settings: &Settings,
        permit: &SessionPermit,
        in_cluster: Charge,
        trust_id: Option<u64>,
    ) -> Result<Self, Refusal> {
        let chain = stream.peer_chain();
        let certificate = chain.first().and_then(certified);
        if certificate.is_none() && !chain.is_empty() && settings.rules.select_by_certificate() {
            return Err(Refusal::UnreadableCertificate);
        }
        permit.entry.set_valid_until(valid_until(chain));
        let mut details = permit.entry.details();
        details.identity.certificate = certificate.map(Arc::new);
        let dial_for = settings.rules.before_login(&details.facts())?.cloned();
        Ok(Self { dial_for, trust_id, _in_cluster: in_cluster })
    }

    /// Whether the brokers see the client as `entry` would have them.
    fn is_dialled_as(&self, entry: Option<&Arc<ClientEntry>>) -> bool {
        let of_cluster = EntryUpstream::default();
        let [dialled, wanted] = [self.dial_for.as_ref(), entry].map(|it| it.map_or(&of_cluster, |it| &it.upstream));
        dialled == wanted
    }
}

impl Admission {
    pub fn new(entered: Entered, settings: &Settings) -> Self {
        let upstream = entered.dial_for.as_ref().map(|entry| &entry.upstream);
        let is_lent_login = settings.lent_login().is_some() || upstream.is_some_and(|it| it.login.is_some());
        let purpose = match settings.config.tls {
            ClientTls::Passthrough => Purpose::Passthrough,
            _ if is_lent_login => Purpose::ProxyLoggedIn,
            _ => Purpose::Proxy,
        };
        let lends_certificate = has_certificate(settings) || upstream.is_some_and(|it| it.certificate.is_some());
        Self { entered, purpose, lends_certificate, claim: None, admitted: None }
    }

    /// The entry that says how the broker is dialled, and with which login.
    pub fn dial_for(&self) -> Option<&Arc<ClientEntry>> {
        self.entered.dial_for.as_ref()
    }

    pub fn start_login(&mut self, mechanism: &[u8]) {
        let login = SaslLogin { mechanism: client_text(mechanism).to_ascii_uppercase().into(), user: None };
        self.claim = Some(Box::new(Claim { login, entry: None }));
    }

    /// A claimed name is enough to refuse a client.
    pub fn claim(&mut self, user: Option<String>, settings: &Settings, session: &Entry) -> Result<(), Refusal> {
        let claim = self.claim.get_or_insert_default();
        claim.login.user = user.map(Into::into);
        let mut details = session.details();
        let entry = settings.rules.decide(&Client { login: Some(&claim.login), ..details.facts() })?;
        claim.entry = entry.map(|entry| entry.name.clone());
        let (login, entry) = (Some(Arc::new(claim.login.clone())), entry.cloned());
        details.claimed = Some(Box::new(ClientIdentity { login, entry, ..details.identity.clone() }));
        Ok(())
    }

    /// Says whether that is news: a client that logs in again as the same user is not admitted twice.
    pub fn admit(
        &mut self,
        basis: Basis,
        settings: &Settings,
        session: &Entry,
        quotas: &Quotas,
        now: Instant,
    ) -> Result<bool, Refusal> {
        let mut details = session.details();
        let login = match basis {
            Basis::Login => self.claim.as_ref().map(|claim| Arc::new(claim.login.clone())),
            Basis::NoLogin => None,
            // With no entries, nothing is decided here, and the broker deals with it.
            Basis::UnfinishedLogin if settings.rules.is_empty() => details.identity.login.clone(),
            Basis::UnfinishedLogin => return Err(Refusal::LoginUnfinished),
        };
        let entry = settings.rules.decide(&Client { login: login.as_deref(), ..details.facts() })?;
        if !self.entered.is_dialled_as(entry) {
            return Err(Refusal::DialledForOther);
        }
        let is_news = self.admitted.is_none() || login != details.identity.login;
        self.charge(entry, &mut details, quotas, Some(now))?;
        details.identity.login = login;
        if basis != Basis::UnfinishedLogin {
            (self.claim, details.claimed) = (None, None);
        }
        Ok(is_news)
    }

    /// Fails if the client may no longer be here, or if the brokers should now see it as someone else.
    pub fn review(
        &mut self,
        client: &Stream,
        settings: &Settings,
        session: &Entry,
        quotas: &Quotas,
    ) -> Result<(), Ending> {
        if session.is_disconnected() {
            return Err(CloseReason::Disconnected.into());
        }
        let (trust_id, now) = (settings.tls.as_ref().map(|tls| tls.trust_id()), SystemTime::now());
        if trust_id != self.entered.trust_id || session.has_expired(now) {
            session.set_valid_until(
                settings.tls.as_ref().map(|tls| tls.verify_client(client.peer_chain(), now)).transpose()?,
            );
            self.entered.trust_id = trust_id;
        }
        self.lends_certificate |= has_certificate(settings);
        let mut details = session.details();
        let facts = details.facts();
        if !allows(&settings.config, facts.address) {
            return Err(Ending::not_allowed(facts.address));
        }
        if facts.certificate.is_none() && !client.peer_chain().is_empty() && settings.rules.select_by_certificate() {
            return Err(Refusal::UnreadableCertificate.into());
        }
        let entry =
            if self.admitted.is_some() { settings.rules.decide(&facts) } else { settings.rules.before_login(&facts) }?;
        if self.admitted.is_some() {
            self.charge(entry, &mut details, quotas, None)?;
        }
        if self.entered.is_dialled_as(entry) { Ok(()) } else { Err(Refusal::DialledForOther.into()) }
    }

    #[inline]
    pub fn denies(&self, key: i16, cluster: &ClusterHandle, session: &Entry) -> bool {
        // Anyone may create a token for itself, and this client's self would be kafgate's.
        if DELEGATION_TOKENS.contains(&key) {
            let lends_certificate = self.lends_certificate || has_certificate(&cluster.settings());
            if self.purpose == Purpose::ProxyLoggedIn
                || (lends_certificate && session.details().identity.login.is_none())
            {
                return true;
            }
        }
        self.entry().is_some_and(|entry| entry.deny_apis.contains(&key))
    }

    pub fn apis_not_offered(&self, settings: &Settings, session: &Entry) -> Vec<i16> {
        let details = session.details();
        let mut apis = match self.admitted {
            Some(_) => self.entry().iter().flat_map(|entry| &entry.deny_apis).copied().collect(),
            None => settings.rules.denied_before_login(&details.facts()),
        };
        let has_no_login = self.admitted.is_some() && details.identity.login.is_none();
        if self.purpose == Purpose::ProxyLoggedIn || (self.lends_certificate && has_no_login) {
            apis.extend(DELEGATION_TOKENS);
        }
        apis.extend(&settings.config.deny_apis);
        apis
    }

    pub fn claimed(&self) -> Option<&SaslLogin> {
        self.claim.as_ref().map(|claim| &claim.login)
    }

    pub fn claimed_entry(&self) -> Option<Arc<str>> {
        self.claim.as_ref()?.entry.clone()
    }

    /// Whether the client is a kafgate that only asks which mechanisms there are.
    pub fn is_probing(&self) -> bool {
        self.claimed().is_some_and(|login| *login.mechanism == *PROBE_MECHANISM)
    }

    fn entry(&self) -> Option<&Arc<ClientEntry>> {
        self.admitted.as_ref()?.entry.as_ref()
    }

    fn charge(
        &mut self,
        entry: Option<&Arc<ClientEntry>>,
        details: &mut Details,
        quotas: &Quotas,
        at: Option<Instant>,
    ) -> Result<(), Refusal> {
        let name = |entry: Option<&Arc<ClientEntry>>| entry.map(|entry| entry.name.clone());
        match (&mut self.admitted, &details.through) {
            (Some(admitted), _) if name(admitted.entry.as_ref()) == name(entry) => admitted.entry = entry.cloned(),
            (_, Some((cluster, _))) => {
                let charge = quotas.enter_entry(cluster.name(), entry.map(|entry| &**entry), at)?;
                self.admitted = Some(Admitted { entry: entry.cloned(), _in_entry: charge });
            }
            (_, None) => return Err(Refusal::DialledForOther),
        }
        (details.identity.is_admitted, details.identity.entry) = (true, entry.cloned());
        Ok(())
    }
}

fn has_certificate(settings: &Settings) -> bool {
    settings.config.upstream.tls.as_ref().is_some_and(|tls| tls.identity.is_some())
}
