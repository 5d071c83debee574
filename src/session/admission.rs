//! Applies the cluster's client entries to one session: when it arrives, as it logs in, and whenever they change.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::ending::Ending;
use super::entry::{Details, Entry};
use super::quotas::{Charge, Quotas};
use crate::cluster::{ClusterHandle, Settings};
use crate::config::{ClientEntry, ClientTls, EntryUpstream};
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::net::tls::{certified, valid_until};
use crate::policy::{Client, Refusal, allows};
use crate::relay::{Basis, Purpose};
use crate::wire::api::DELEGATION_TOKENS;

/// A client that nothing known so far rules out.
pub struct Admission {
    /// Those that it was last judged under.
    pub(super) settings: Arc<Settings>,
    /// The entry that says how its broker is dialled, and with which login.
    pub(super) dial_for: Option<Arc<ClientEntry>>,
    /// The CA and CRL files under which its certificate was last verified.
    trust_id: Option<u64>,
    lent: Lent,
    admitted: Option<Admitted>,
    _in_cluster: Charge,
}

/// What the brokers have been shown of kafgate's own identity, or may have been.
#[derive(Clone, Copy)]
struct Lent {
    login: bool,
    certificate: bool,
}

struct Admitted {
    /// Also in the session's details, but each request reads it, and takes no lock.
    entry: Option<Arc<ClientEntry>>,
    _in_entry: Charge,
}

impl Admission {
    pub fn new(
        client: &Stream,
        settings: Arc<Settings>,
        session: &Entry,
        in_cluster: Charge,
        trust_id: Option<u64>,
    ) -> Result<Self, Ending> {
        session.set_valid_until(valid_until(client.peer_chain()));
        let certificate = client.peer_chain().first().and_then(certified).map(Arc::new);
        let mut details = session.details();
        details.identity.certificate = certificate;
        let dial_for = judge(client, &settings, &details)?.cloned();
        let lent = Lent::under(&settings, dial_for.as_deref());
        Ok(Self { settings, dial_for, trust_id, lent, admitted: None, _in_cluster: in_cluster })
    }

    pub(super) fn purpose(&self) -> Purpose {
        match self.settings.config.tls {
            ClientTls::Passthrough => Purpose::Passthrough,
            _ if self.lent.login => Purpose::ProxyLoggedIn,
            _ => Purpose::Proxy,
        }
    }

    /// A claimed name is enough to refuse a client.
    pub(super) fn claim(&self, user: Option<String>, session: &Entry) -> Result<(), Refusal> {
        let mut details = session.details();
        let mut claim = details.claim.take().unwrap_or_default();
        claim.login.user = user.map(Into::into);
        let verdict = self.settings.rules.decide(&Client { login: Some(&claim.login), ..details.facts() });
        claim.entry = verdict.as_ref().ok().and_then(|entry| entry.cloned());
        details.claim = Some(claim);
        verdict.map(drop)
    }

    /// Says whether that is news: a client that logs in again as the same user is not admitted twice.
    pub(super) fn admit(
        &mut self,
        basis: Basis,
        cluster: &ClusterHandle,
        session: &Entry,
        quotas: &Quotas,
        now: Instant,
    ) -> Result<bool, Refusal> {
        let (rules, mut details) = (&self.settings.rules, session.details());
        let login = match basis {
            Basis::Login => details.claim.as_ref().map(|claim| Arc::new(claim.login.clone())),
            Basis::NoLogin => None,
            // With no entries, nothing is decided here, and the broker deals with it.
            Basis::UnfinishedLogin if rules.is_empty() => details.identity.login.clone(),
            Basis::UnfinishedLogin => return Err(Refusal::LoginUnfinished),
        };
        let entry = rules.decide(&Client { login: login.as_deref(), ..details.facts() })?.cloned();
        self.check_dialled_as(entry.as_deref())?;
        let is_news = self.admitted.is_none() || login != details.identity.login;
        self.charge(entry, cluster, &mut details, quotas, Some(now))?;
        details.identity.login = login;
        if basis != Basis::UnfinishedLogin {
            details.claim = None;
        }
        Ok(is_news)
    }

    /// Fails if the client may no longer be here, or if the brokers should now see it as someone else.
    pub(super) fn review(
        &mut self,
        client: &Stream,
        cluster: &ClusterHandle,
        session: &Entry,
        quotas: &Quotas,
    ) -> Result<(), Ending> {
        let before = std::mem::replace(&mut self.settings, cluster.settings());
        if session.is_disconnected() {
            return Err(CloseReason::Disconnected.into());
        }
        self.verify_certificate(client, session)?;
        if Arc::ptr_eq(&before, &self.settings) {
            return Ok(());
        }
        let lent = Lent::under(&self.settings, self.dial_for.as_deref());
        // A session that has yet to dial will show the new certificate. Whether it is lent a login is fixed.
        self.lent.certificate |= lent.certificate;
        let mut details = session.details();
        let entry = judge(client, &self.settings, &details)?.cloned();
        if self.admitted.is_some() {
            self.charge(entry.clone(), cluster, &mut details, quotas, None)?;
        }
        self.check_dialled_as(entry.as_deref())?;
        let is_withdrawn = (self.lent.login && !lent.login) || (self.lent.certificate && !lent.certificate);
        if is_withdrawn { Err(Ending::no_longer_lent()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn denies(&self, key: i16, cluster: &ClusterHandle, session: &Entry) -> bool {
        self.settings.config.deny_apis.contains(&key)
            || self.entry().is_some_and(|entry| entry.deny_apis.contains(&key))
            || (DELEGATION_TOKENS.contains(&key) && self.denies_tokens(cluster, &session.details()))
    }

    pub(super) fn apis_not_offered(&self, cluster: &ClusterHandle, session: &Entry) -> Vec<i16> {
        let details = session.details();
        let mut apis = match self.admitted {
            Some(_) => self.entry().iter().flat_map(|entry| &entry.deny_apis).copied().collect(),
            None => self.settings.rules.denied_before_login(&details.facts()),
        };
        if self.denies_tokens(cluster, &details) {
            apis.extend(DELEGATION_TOKENS);
        }
        apis.extend(&self.settings.config.deny_apis);
        apis
    }

    /// Anyone may create a token for itself, and to the brokers this client is kafgate.
    fn denies_tokens(&self, cluster: &ClusterHandle, details: &Details) -> bool {
        let has_no_login = self.admitted.is_some() && details.identity.login.is_none();
        // A dial goes by the newest settings, of which the session may not have been told yet.
        self.lent.login || (has_no_login && (self.lent.certificate || has_certificate(&cluster.settings())))
    }

    fn verify_certificate(&mut self, client: &Stream, session: &Entry) -> Result<(), Ending> {
        let (tls, now) = (self.settings.tls.as_ref(), SystemTime::now());
        let trust_id = tls.map(|tls| tls.trust_id());
        if trust_id != self.trust_id || session.has_expired(now) {
            session.set_valid_until(tls.map(|tls| tls.verify_client(client.peer_chain(), now)).transpose()?);
            self.trust_id = trust_id;
        }
        Ok(())
    }

    /// Fails unless the brokers see the client as `entry` would have them.
    fn check_dialled_as(&self, entry: Option<&ClientEntry>) -> Result<(), Refusal> {
        let of_cluster = EntryUpstream::default();
        let [dialled, wanted] = [self.dial_for.as_deref(), entry].map(|it| it.map_or(&of_cluster, |it| &it.upstream));
        if dialled == wanted { Ok(()) } else { Err(Refusal::DialledForOther) }
    }

    fn entry(&self) -> Option<&ClientEntry> {
        self.admitted.as_ref()?.entry.as_deref()
    }

    fn charge(
        &mut self,
        entry: Option<Arc<ClientEntry>>,
        cluster: &ClusterHandle,
        details: &mut Details,
        quotas: &Quotas,
        at: Option<Instant>,
    ) -> Result<(), Refusal> {
        let has_same_name = self.entry().map(|it| &it.name) == entry.as_ref().map(|it| &it.name);
        match &mut self.admitted {
            Some(admitted) if has_same_name => admitted.entry = entry.clone(),
            _ => {
                let charge = quotas.enter_entry(cluster.name(), entry.as_deref(), at)?;
                self.admitted = Some(Admitted { entry: entry.clone(), _in_entry: charge });
            }
        }
        (details.identity.is_admitted, details.identity.entry) = (true, entry);
        Ok(())
    }
}

impl Lent {
    fn under(settings: &Settings, dial_for: Option<&ClientEntry>) -> Self {
        Self {
            login: settings.lent_login().is_some() || dial_for.is_some_and(|it| it.upstream.login.is_some()),
            certificate: has_certificate(settings) || dial_for.is_some_and(|it| it.upstream.certificate.is_some()),
        }
    }
}

/// The entry of a client that has been admitted, or else the one for which to dial.
fn judge<'a>(
    client: &Stream,
    settings: &'a Settings,
    details: &Details,
) -> Result<Option<&'a Arc<ClientEntry>>, Ending> {
    let (rules, facts) = (&settings.rules, details.facts());
    if !allows(&settings.config, facts.address) {
        return Err(Ending::not_allowed(facts.address));
    }
    if facts.certificate.is_none() && !client.peer_chain().is_empty() && rules.select_by_certificate() {
        return Err(Refusal::UnreadableCertificate.into());
    }
    Ok(if details.identity.is_admitted { rules.decide(&facts) } else { rules.before_login(&facts) }?)
}

fn has_certificate(settings: &Settings) -> bool {
    settings.config.upstream.tls.as_ref().is_some_and(|tls| tls.identity.is_some())
}
