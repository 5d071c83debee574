//! A session's connection to its broker: the dial, and kafgate's own logins on it.

use std::time::{Duration, Instant};

use super::connect::{Connected, connect};
use super::ending::Ending;
use super::lifecycle::Session;
use crate::addr::RealAddr;
use crate::client::{ClientError, Connection, renewal_delay};
use crate::metrics::CloseReason;
use crate::relay::Purpose;
use crate::routing::{Endpoint, Extent};

/// Half of it is the 30 s that clients allow a request.
const SHORT_LOGIN: Duration = Duration::from_secs(60);
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

impl Session {
    pub(super) async fn attach_broker(&mut self) -> Result<(), Ending> {
        self.check_login().await?;
        let (host, purpose) = (&mut self.host, self.pump.relay.purpose());
        let Connected { stream, node, source, borrowed } =
            connect(&host.cluster, host.endpoint, purpose == Purpose::Proxy).await?;
        {
            let mut details = host.permit.entry.details();
            (details.broker, details.upstream_source) = (node, stream.tcp().local_addr().ok());
        }
        (self.pump.broker, host.source) = (Some(stream), Some(source));
        host.report_admission();
        if borrowed {
            return Ok(self.pump.relay.borrow()?);
        }
        if host.endpoint != Endpoint::Bootstrap {
            host.routed_to = node;
            host.move_series();
            host.note_reached();
        }
        if purpose == Purpose::ProxyLoggedIn { self.log_in().await } else { Ok(()) }
    }

    /// While logins are paused after a rejection, at each broker that the endpoint may lead to, a dial would be wasted.
    async fn check_login(&self) -> Result<(), Ending> {
        let Some(login) = self.host.settings.lent_login() else { return Ok(()) };
        let routes = self.host.cluster.routes();
        let brokers: Vec<&RealAddr> = match routes.broker_behind(self.host.endpoint) {
            Some((_, broker)) => vec![broker.address.target.real()],
            None => routes.addresses().map(|address| address.target.real()).collect(),
        };
        login.ready(&brokers).await.map_err(|error| Ending::new(CloseReason::LoginFailed, error))
    }

    pub(super) async fn log_in(&mut self) -> Result<(), Ending> {
        let Self { host, pump, logged_in_with } = self;
        let (Some(login), Some(broker), Some(source)) = (host.settings.lent_login(), &mut pump.broker, &host.source)
        else {
            return Err(Ending::new(CloseReason::Reconfigured, "log_in_clients has been turned off"));
        };
        let delay = match login.log_in_session(logged_in_with, broker, source.target.real()).await {
            Ok(lifetime) => {
                pump.one_at_a_time = lifetime.is_some_and(|lifetime| lifetime < SHORT_LOGIN);
                lifetime.map(renewal_delay)
            }
            // Nothing was sent, and the login that the session has is good for a while yet.
            Err(ClientError::LoginPaused { .. } | ClientError::NoCredentials(_)) if pump.login_due.is_some() => {
                Some(RENEWAL_RETRY)
            }
            Err(error) => return Err(Ending::new(CloseReason::LoginFailed, error)),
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
                return Ending::new(CloseReason::NoRoute, format_args!("a borrowed session got no map: {error}"));
            }
        };
        let checked = cluster.routes().check_cluster(&map);
        cluster.observe(&source, map, Extent::Whole);
        if let Err(other) = checked {
            return Ending::new(CloseReason::WrongCluster, other);
        }
        Ending::new(CloseReason::Borrowed, "its login served to learn the routes, and the client will reconnect")
    }
}
