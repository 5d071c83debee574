//! A cluster's config, with its files loaded.

use std::sync::Arc;
use std::time::SystemTime;

use super::entries::Entries;
use super::tokens::Tokens;
use crate::addr::ListenAddr;
use crate::client::Authenticator;
use crate::config::{ClientTls, Cluster};
use crate::net::Stream;
use crate::net::dial::{Caller, DialError, Dialer};
use crate::net::tls::{ServerContext, TlsFileError};
use crate::policy::Rules;
use crate::routing::{Endpoint, Target, endpoints};

pub struct Settings {
    pub config: Arc<Cluster>,
    pub listeners: Vec<(ListenAddr, Endpoint)>,
    pub tls: Option<ServerContext>,
    pub rules: Rules,
    pub dialer: Arc<Dialer>,
    pub entries: Entries,
    /// `None` without a login that could create them.
    pub tokens: Option<Tokens>,
    pub(super) authenticator: Option<Authenticator>,
}

impl Settings {
    pub fn load(config: Cluster) -> Result<Self, TlsFileError> {
        let tls = match &config.tls {
            ClientTls::Terminate(tls) => Some(ServerContext::load(tls)?),
            ClientTls::Off | ClientTls::Passthrough => None,
        };
        let dialer = Arc::new(Dialer::new(&config.upstream, config.dead_peer_timeout)?);
        let credentials = config.upstream.sasl.as_ref().map(|login| &login.credentials);
        let authenticator = credentials.map(Authenticator::new);
        let tokens = credentials.zip(authenticator.clone());
        Ok(Self {
            listeners: endpoints::listeners(&config),
            tls,
            rules: Rules::new(&config.clients),
            entries: Entries::load(&config.clients)?,
            tokens: tokens.map(|(credentials, login)| Tokens::new(dialer.clone(), login, credentials.clone())),
            dialer,
            authenticator,
            config: Arc::new(config),
        })
    }

    pub async fn dial(&self, caller: Caller<'_>, target: &Target) -> Result<Stream, DialError> {
        self.dialer.dial_as(caller, target.real(), target.dialled(), &[]).await
    }

    /// kafgate's own login, if it is lent to clients.
    pub fn lent_login(&self) -> Option<&Authenticator> {
        let is_lent = self.config.upstream.lent_login().is_some();
        self.authenticator.as_ref().filter(|_| is_lent)
    }

    /// When kafgate's own certificate expires, on each leg and for each entry that has one.
    pub fn certificate_expiries(&self) -> impl Iterator<Item = (&str, SystemTime)> {
        let client = self.tls.as_ref().and_then(|tls| tls.expires_at()).map(|at| ("client", at));
        let broker = self.dialer.tls().and_then(|tls| tls.expires_at()).map(|at| ("broker", at));
        let entries = self.entries.certificates().filter_map(|(leg, it)| Some((leg, it.expires_at()?)));
        client.into_iter().chain(broker).chain(entries)
    }
}
