//! A session from admission to close: the dial, kafgate's own logins, and the pump's runs between them.

use std::net::SocketAddr;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::close_log::log_close;
use super::connect::{Connected, connect};
use super::ending::Ending;
use super::host::SessionHost;
use super::pump::{Pause, Pump};
use super::shared::Shared;
use super::table::SessionPermit;
use crate::addr::RealAddr;
use crate::client::{ClientError, Connection, renewal_delay};
use crate::cluster::{ClusterHandle, Settings};
use crate::config::ClientTls;
use crate::metrics::CloseReason;
use crate::net::{Buffer, Stream};
use crate::relay::Purpose;
use crate::routing::{Endpoint, Event, Extent};

/// Half of it is the 30 s that clients allow a request.
const SHORT_LOGIN: Duration = Duration::from_secs(60);
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

/// A connection that has been let in.
pub struct Admitted {
    pub stream: Stream,
    /// The first of the stream's bytes, if they have been read already.
    pub peeked: Buffer,
    pub cluster: Arc<ClusterHandle>,
    pub endpoint: Endpoint,
}

pub struct Session {
    /// First, so that its sockets have closed by the time that its permit is free.
    pump: Pump,
    host: SessionHost,
}

impl Session {
    pub fn new(shared: Arc<Shared>, listener: SocketAddr, admitted: Admitted, permit: SessionPermit) -> Self {
        let Admitted { stream, peeked, cluster, endpoint } = admitted;
        let pump = Pump::new(stream, peeked, purpose(&cluster.settings()), permit.entry.opened);
        let mut host = SessionHost::new(shared, listener, cluster, endpoint, permit);
        host.note_reached();
        Self { pump, host }
    }

    /// All that is not the pump's run is boxed, so that an idle session's task has no room set aside for it.
    pub async fn run(&mut self) {
        loop {
            let step = match self.pump.run(&mut self.host).await {
                Continue(pause) => Box::pin(self.attend(pause)),
                Break(ending) => return self.close(&ending),
            };
            step.await;
        }
    }

    async fn attend(&mut self, pause: Pause) {
        let step = match pause {
            Pause::NeedsBroker => self.attach_broker().await,
            Pause::LoginDue => self.log_in().await,
            Pause::LoggedIn => Err(self.learn_routes().await),
        };
        if let Err(ending) = step {
            self.pump.refuse(ending);
        }
    }

    fn close(&mut self, ending: &Ending) {
        use CloseReason::{BrokerClosed, BrokerReset, BrokerUnreachable, LoginFailed};
        let Self { host, pump } = self;
        // Brokers also close on clients that do not log in, and those must change nothing.
        let broker_left =
            matches!(ending.reason, BrokerClosed | BrokerReset | BrokerUnreachable) && pump.relay.has_served();
        if let Some(source) = host.source.take().filter(|_| broker_left || ending.reason == LoginFailed) {
            host.cluster.tell(Event::Closed(source));
        }
        if ending.reason == CloseReason::DrainDeadline {
            host.shared.cut_at_deadline.fetch_add(1, Relaxed);
        }
        host.series.count_close(ending.reason);
        let client = host.permit.entry.details().client;
        log_close(Some(host.cluster.name()), client, Some(&host.permit.entry), ending);
    }

    async fn attach_broker(&mut self) -> Result<(), Ending> {
        self.check_login().await?;
        let (host, purpose) = (&mut self.host, self.pump.relay.purpose());
        let Connected { stream, node, source, borrowed } =
            connect(&host.cluster, host.endpoint, purpose == Purpose::Proxy).await?;
        {
            let mut details = host.permit.entry.details();
            (details.broker, details.upstream_source) = (node, stream.tcp().local_addr().ok());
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

    async fn log_in(&mut self) -> Result<(), Ending> {
        let Self { host, pump } = self;
        let (Some(login), Some(broker), Some(source)) = (host.settings.lent_login(), &mut pump.broker, &host.source)
        else {
            return Err(Ending::new(CloseReason::Reconfigured, "log_in_clients has been turned off"));
        };
        let delay = match login.log_in(broker, source.target.real()).await {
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
    async fn learn_routes(&mut self) -> Ending {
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

fn purpose(settings: &Settings) -> Purpose {
    match (&settings.config.tls, settings.lent_login()) {
        (ClientTls::Passthrough, _) => Purpose::Passthrough,
        (_, Some(_)) => Purpose::ProxyLoggedIn,
        (_, None) => Purpose::Proxy,
    }
}
