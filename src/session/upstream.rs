//! A session's connection to its broker: the dial, and kafgate's own logins on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::connect::{Connected, connect};
use super::ending::Ending;
use super::lifecycle::Session;
use crate::addr::RealAddr;
use crate::client::tokens::{Need, TokenError};
use crate::client::{Authenticator, ClientError, Connection, renewal_delay};
use crate::cluster::{Settings, Tokens};
use crate::config::{ClientEntry, EntryLogin};
use crate::metrics::CloseReason::{self, LoginFailed};
use crate::relay::Purpose;
use crate::routing::{Endpoint, Extent};

/// Half of it is the 30 s that clients allow a request.
const SHORT_LOGIN: Duration = Duration::from_secs(60);
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

/// Whom kafgate logs a session in as.
enum Lent<'a> {
    Login(&'a Authenticator),
    Token { tokens: &'a Tokens, owner: Box<str> },
}

impl Session {
    pub(super) async fn attach_broker(&mut self) -> Result<(), Ending> {
        // A closing session still forwards acks=0 records, but no broker is dialled for a client that is cut off.
        if let Some(reason) = self.host.cut_off {
            return Err(reason.into());
        }
        let settings = self.host.admission.settings.clone();
        let lent = self.lent(&settings)?;
        let mut outcome = self.dial_and_log_in(&settings, lent.as_ref()).await;
        // The broker has closed that connection, before any byte of the client's. The next gets a token that works.
        if matches!(lent, Some(Lent::Token { .. })) && outcome.as_ref().is_err_and(|it| it.reason == LoginFailed) {
            self.pump.broker = None;
            outcome = self.dial_and_log_in(&settings, lent.as_ref()).await;
        }
        self.host.report_admission();
        outcome
    }

    pub(super) async fn renew_login(&mut self) -> Result<(), Ending> {
        let settings = self.host.admission.settings.clone();
        self.log_in(&self.lent(&settings)?.ok_or_else(Ending::no_longer_lent)?).await
    }

    /// An entry's login is its own or nothing, and never the cluster's.
    fn lent<'a>(&self, settings: &'a Settings) -> Result<Option<Lent<'a>>, Ending> {
        if self.pump.relay.purpose() != Purpose::ProxyLoggedIn {
            return Ok(None);
        }
        let lent = match self.host.admission.dial_for.as_ref().and_then(|entry| entry.upstream.login.as_ref()) {
            None => settings.lent_login().map(Lent::Login),
            Some(EntryLogin::Own(credentials)) => settings.entries.login(credentials).map(Lent::Login),
            Some(EntryLogin::ActAs(part)) => {
                let details = self.host.permit.entry.details();
                let owner = details.facts().certificate.and_then(|certificate| part.name_in(certificate));
                settings.tokens.as_ref().zip(owner).map(|(tokens, owner)| Lent::Token { tokens, owner: owner.into() })
            }
        };
        lent.map(Some).ok_or_else(Ending::no_longer_lent)
    }

    async fn dial_and_log_in(&mut self, settings: &Settings, lent: Option<&Lent<'_>>) -> Result<(), Ending> {
        let Some(lent) = lent else { return self.dial(settings).await };
        self.check_login(lent).await?;
        self.dial(settings).await?;
        self.log_in(lent).await
    }

    async fn dial(&mut self, settings: &Settings) -> Result<(), Ending> {
        let (host, may_borrow) = (&mut self.host, self.pump.relay.purpose() == Purpose::Proxy);
        let of_entry =
            |entry: &Arc<ClientEntry>| settings.entries.caller(&entry.upstream).ok_or_else(Ending::no_longer_lent);
        let caller = host.admission.dial_for.as_ref().map(of_entry).transpose()?.unwrap_or_default();
        host.permit.entry.details().broker = host.cluster.routes().ports.node_behind(host.endpoint);
        let Connected { stream, node, source, borrowed } =
            connect(&host.cluster, host.endpoint, caller, may_borrow).await?;
        {
            let mut details = host.permit.entry.details();
            (details.broker, details.upstream_source) = (node, stream.tcp().local_addr().ok());
            details.upstream_peer = stream.tcp().peer_addr().ok();
        }
        (self.pump.broker, host.source) = (Some(stream), Some(source));
        if borrowed {
            return Ok(self.pump.relay.borrow()?);
        }
        if host.endpoint != Endpoint::Bootstrap {
            host.routed_to = node;
            host.move_series();
            host.note_reached();
        }
        Ok(())
    }

    /// Saves the dial if there is no token, or if logins are paused at each broker that the endpoint may lead to.
    async fn check_login(&self, lent: &Lent<'_>) -> Result<(), Ending> {
        let routes = self.host.cluster.routes();
        match lent {
            Lent::Login(login) => {
                let brokers: Vec<&RealAddr> = match routes.broker_behind(self.host.endpoint) {
                    Some((_, broker)) => vec![broker.address.target.real()],
                    None => routes.addresses().map(|address| address.target.real()).collect(),
                };
                login.ready(&brokers).await.map_err(|error| Ending::new(LoginFailed, error))
            }
            // The router waits for a broker, or says why there is none.
            Lent::Token { .. } if routes.routes(Endpoint::Bootstrap, 0).is_empty() => Ok(()),
            Lent::Token { tokens, owner } => tokens.get(owner, Need::Dial, &routes).await.map(drop).map_err(no_token),
        }
    }

    async fn log_in(&mut self, lent: &Lent<'_>) -> Result<(), Ending> {
        let Self { host, pump, logged_in_with, token_hash } = self;
        let (broker, source) = pump.broker.as_mut().zip(host.source.as_ref()).ok_or(CloseReason::BrokerClosed)?;
        let (target, is_renewal) = (&source.target, pump.login_due.is_some());
        let outcome = match lent {
            Lent::Login(login) => login.log_in_session(logged_in_with, broker, target.real()).await,
            Lent::Token { tokens, owner } => {
                let need = if is_renewal { Need::Renewal(target) } else { Need::FirstLogin(target) };
                let token = tokens.get(owner, need, &host.cluster.routes()).await.map_err(no_token)?;
                let outcome = token.log_in(*token_hash.get_or_insert(token.hash), broker).await;
                if matches!(outcome, Err(ClientError::LoginRejected { .. })) {
                    tokens.doubt(owner, &token, target);
                }
                outcome.map(Some)
            }
        };
        let delay = match outcome {
            Ok(lifetime) => {
                pump.one_at_a_time = lifetime.is_some_and(|lifetime| lifetime < SHORT_LOGIN);
                lifetime.map(renewal_delay)
            }
            // Nothing was sent, and the login that the session has is good for a while yet.
            Err(ClientError::LoginPaused { .. } | ClientError::NoCredentials(_)) if is_renewal => Some(RENEWAL_RETRY),
            Err(error) => return Err(Ending::new(LoginFailed, error)),
        };
        pump.login_due = delay.and_then(|delay| Instant::now().checked_add(delay));
        Ok(())
    }

    /// The client never hears that its login succeeded, so it has written no record, and its reconnect is routed.
    pub(super) async fn learn_routes(&mut self) -> Ending {
        let cluster = &self.host.cluster;
        let (Some(broker), Some(source)) = (self.pump.broker.take(), self.host.source.take()) else {
            return CloseReason::Borrowed.into();
        };
        let map = match async { Connection::adopt(broker).await?.cluster_map().await }.await {
            Ok(map) => map,
            Err(error) => {
                return Ending::new(
                    CloseReason::NoRoute,
                    format_args!("Metadata failed on a borrowed session: {error}"),
                );
            }
        };
        let checked = cluster.routes().check_cluster(&map);
        cluster.observe(&source, map, Extent::Whole);
        if let Err(other) = checked {
            return Ending::new(CloseReason::WrongCluster, other);
        }
        Ending::new(CloseReason::Borrowed, "kafgate used its login to learn the routes; the client reconnects")
    }
}

fn no_token(error: TokenError) -> Ending {
    Ending::new(CloseReason::NoToken, error)
}
