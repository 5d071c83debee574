//! A session from accept to close: admission, the dial, kafgate's own logins, and the pump's runs between them.

use std::net::{SocketAddr, TcpStream};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use super::admission::{Admitted, admit};
use super::close_log::{log_close, turn_away};
use super::connect::{Connected, connect};
use super::host::SessionHost;
use super::registry::{Details, Seat};
use super::workers::Load;
use super::{Settings, Shared, lock};
use crate::addr::RealAddr;
use crate::client::{Authenticator, ClientError, Connection, renewal_delay};
use crate::config::ClientTls;
use crate::metrics::CloseReason;
use crate::relay::Purpose;
use crate::routes::{Door, View};
use crate::session::{Ending, Pause, Pump};

/// Half of it is the 30 s that clients allow a request.
const SHORT_LOGIN: Duration = Duration::from_secs(60);
const RENEWAL_RETRY: Duration = Duration::from_secs(1);

pub(super) struct Accepted {
    pub shared: Arc<Shared>,
    pub listener: SocketAddr,
    pub tcp: TcpStream,
    pub seat: Seat,
    pub load: Load,
}

struct Session {
    /// First, so that its sockets have closed by the time that its seat is free.
    pump: Pump,
    host: SessionHost,
    /// Where the broker was dialled, if kafgate will speak to it itself.
    dialled: Option<Box<RealAddr>>,
    logged_in_with: Option<Authenticator>,
    _load: Load,
}

/// All that is not the pump's run is boxed, so that an idle session's task has no room set aside for it.
pub(super) async fn serve(accepted: Box<Accepted>) {
    let Some(mut session) = Box::pin(Session::open(*accepted)).await else { return };
    loop {
        let step = match session.pump.run(&mut session.host).await {
            Continue(pause) => Box::pin(session.attend(pause)),
            Break(ending) => return session.close(&ending),
        };
        step.await;
    }
}

impl Session {
    async fn open(Accepted { shared, listener, tcp, seat, load }: Accepted) -> Option<Self> {
        seat.entry.wake_this_task().await;
        match admit(&shared, listener, tcp, &seat).await {
            Ok(Admitted { stream, peeked, gateway, door }) => {
                let pump = Pump::new(stream, peeked, purpose(&gateway.settings()), seat.entry.opened);
                let mut host = SessionHost::new(shared, listener, gateway, door, seat);
                host.note_reached();
                Some(Self { pump, host, dialled: None, logged_in_with: None, _load: load })
            }
            Err(ending) => {
                let Details { client, through, .. } = lock(&seat.entry.details).clone();
                turn_away(&shared, listener, through, client, &ending);
                None
            }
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
        use CloseReason::{BrokerClosed, BrokerClosedAtOnce, BrokerReset, BrokerUnreachable};
        let Self { host, pump, .. } = self;
        if pump.relay.purpose() == Purpose::Borrowed && ending.reason == CloseReason::ClientSasl {
            host.gateway.update(|table, _| table.settle_unborrowed());
            host.gateway.refresh.notify_one();
        }
        if matches!(ending.reason, BrokerClosed | BrokerClosedAtOnce | BrokerReset | BrokerUnreachable) {
            // The broker may be going down, and its address to another.
            host.gateway.refresh.notify_one();
        }
        if ending.reason == CloseReason::DrainDeadline {
            host.shared.cut_at_deadline.fetch_add(1, Relaxed);
        }
        host.series.count_close(ending.reason);
        let client = lock(&host.seat.entry.details).client;
        log_close(Some(host.gateway.name()), client, Some(&host.seat.entry), ending);
    }

    async fn attach_broker(&mut self) -> Result<(), Ending> {
        self.check_login().await?;
        let (host, purpose) = (&mut self.host, self.pump.relay.purpose());
        let Connected { stream, node, real, borrowed } =
            connect(&host.gateway, &host.settings, host.door, purpose == Purpose::Proxy).await?;
        {
            let mut details = lock(&host.seat.entry.details);
            (details.broker, details.upstream_source) = (node, stream.tcp().local_addr().ok());
        }
        self.pump.broker = Some(stream);
        self.dialled = (borrowed || purpose == Purpose::ProxyLoggedIn).then(|| Box::new(real));
        if borrowed {
            return Ok(self.pump.relay.borrow()?);
        }
        if host.door != Door::Bootstrap {
            host.routed_to = node;
            host.move_series();
            host.note_reached();
        }
        if purpose == Purpose::ProxyLoggedIn { self.log_in().await } else { Ok(()) }
    }

    /// While logins are paused after a rejection, at each broker that the door may lead to, a dial would be wasted.
    async fn check_login(&self) -> Result<(), Ending> {
        let Some(login) = self.host.settings.lent_login() else { return Ok(()) };
        let table = self.host.gateway.table();
        let brokers: Vec<&RealAddr> = match table.node_behind(self.host.door).and_then(|node| table.brokers.get(&node))
        {
            Some(broker) => vec![&broker.real],
            None => {
                table.brokers.values().map(|broker| &broker.real).chain(&self.host.settings.cluster.bootstrap).collect()
            }
        };
        login.ready(&brokers).await.map_err(|error| Ending::new(CloseReason::LoginFailed, error))
    }

    async fn log_in(&mut self) -> Result<(), Ending> {
        let Self { host, pump, dialled, logged_in_with, .. } = self;
        let (Some(login), Some(broker), Some(real)) = (host.settings.lent_login(), &mut pump.broker, dialled) else {
            return Err(Ending::new(CloseReason::Reconfigured, "log_in_clients has been turned off"));
        };
        let delay = match login.log_in_session(logged_in_with, broker, real).await {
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
        let gateway = &self.host.gateway;
        let (Some(broker), Some(from)) = (self.pump.broker.take(), self.dialled.take()) else {
            return CloseReason::Borrowed.into();
        };
        let map = match async { Connection::adopt(broker).await?.cluster_map().await }.await {
            Ok(map) => map,
            Err(error) => {
                return Ending::new(CloseReason::NoRoute, format_args!("a borrowed session got no map: {error}"));
            }
        };
        if let Err(other) = gateway.table().check_cluster(&map) {
            return Ending::new(CloseReason::WrongCluster, other);
        }
        gateway.update(|table, cluster| table.settle_borrowed(cluster, &View { from: *from, map }, SystemTime::now()));
        gateway.refresh.notify_one();
        Ending::new(CloseReason::Borrowed, "its login served to learn the routes, and the client will reconnect")
    }
}

fn purpose(settings: &Settings) -> Purpose {
    match (&settings.cluster.tls, settings.lent_login()) {
        (ClientTls::Passthrough, _) => Purpose::Passthrough,
        (_, Some(_)) => Purpose::ProxyLoggedIn,
        (_, None) => Purpose::Proxy,
    }
}
