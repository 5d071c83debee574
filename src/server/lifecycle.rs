//! A session from accept to its line in the log.

use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use tracing::Level;

use super::admission::{Admitted, admit};
use super::connect::{Connected, connect};
use super::host::SessionHost;
use super::registry::{Details, Entry, Seat};
use super::{Gateway, Settings, Shared, lock};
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

/// Each step before and between the pump's runs is boxed, so that a session's task is no larger than its pump.
pub(super) async fn serve(shared: Arc<Shared>, listener: SocketAddr, tcp: TcpStream, seat: Seat, _load: Arc<()>) {
    seat.entry.wake_this_task().await;
    let (mut host, mut pump) = match Box::pin(admit(&shared, listener, tcp, &seat)).await {
        Ok(Admitted { stream, gateway, door }) => {
            let pump = Pump::new(stream, purpose(&gateway.settings()), seat.entry.opened);
            (SessionHost::new(shared, listener, gateway, door, seat), pump)
        }
        Err(ending) => {
            let Details { client, through, .. } = lock(&seat.entry.details).clone();
            return turn_away(&shared, listener, through, client, &ending);
        }
    };
    note_reached(&host);
    let mut real = None;
    let ending = loop {
        let step = match pump.run(&mut host).await {
            Pause::Ended(ending) => break ending,
            Pause::NeedsBroker => Box::pin(attach_broker(&mut host, &mut pump, &mut real)).await,
            Pause::LoginDue => Box::pin(log_in(&host.settings, &mut pump, real.as_ref())).await,
            Pause::LoggedIn => Err(Box::pin(learn_routes(&host.gateway, &mut pump, real.take())).await),
        };
        if let Err(ending) = step {
            pump.refuse(ending);
        }
    };
    if pump.relay.purpose() == Purpose::Borrowed && ending.reason == CloseReason::ClientSasl {
        host.gateway.update(|table, _| table.settle_unborrowed());
        host.gateway.refresh.notify_one();
    }
    drop(pump);
    use CloseReason::{BrokerClosed, BrokerClosedAtOnce, BrokerReset, BrokerUnreachable};
    if matches!(ending.reason, BrokerClosed | BrokerClosedAtOnce | BrokerReset | BrokerUnreachable) {
        // The broker may be going down, and its address to another.
        host.gateway.refresh.notify_one();
    }
    if ending.reason == CloseReason::DrainDeadline {
        host.shared.cut_at_deadline.fetch_add(1, Relaxed);
    }
    host.series.count_close(ending.reason);
    let client = lock(&host.seat.entry.details).client;
    log_close(Some(host.gateway.name()), client, Some(&host.seat.entry), &ending);
}

/// Counts and logs a connection that was not let in. Until its door is known, it goes to the listener's first cluster.
pub(super) fn turn_away(
    shared: &Shared,
    listener: SocketAddr,
    through: Option<(Arc<Gateway>, Door)>,
    client: SocketAddr,
    ending: &Ending,
) {
    let state = shared.state.load();
    let through = through.as_ref().or_else(|| state.doors.get(&listener)?.first());
    if let Some((gateway, door)) = through {
        gateway.series(*door).count_close(ending.reason);
    }
    log_close(through.map(|(gateway, _)| gateway.name()), client, None, ending);
}

fn purpose(settings: &Settings) -> Purpose {
    match (&settings.cluster.tls, lent_login(settings)) {
        (ClientTls::Passthrough, _) => Purpose::Passthrough,
        (_, Some(_)) => Purpose::ProxyLoggedIn,
        (_, None) => Purpose::Proxy,
    }
}

fn lent_login(settings: &Settings) -> Option<&Authenticator> {
    let is_lent = settings.cluster.upstream.sasl.as_ref().is_some_and(|login| login.log_in_clients);
    settings.authenticator.as_ref().filter(|_| is_lent)
}

fn note_reached(host: &SessionHost) {
    let client = lock(&host.seat.entry.details).client.ip();
    let table = host.gateway.table();
    let node = table.node_behind(host.door).filter(|node| table.brokers.contains_key(node));
    if node.is_some() || host.door == Door::Bootstrap {
        host.shared.sessions.note_reached(client, host.gateway.name(), node);
    }
}

async fn attach_broker(host: &mut SessionHost, pump: &mut Pump, dialled: &mut Option<RealAddr>) -> Result<(), Ending> {
    let purpose = pump.relay.purpose();
    if let Some(login) = lent_login(&host.settings) {
        // While logins are paused after a rejection, a dial would be wasted.
        let known = host
            .gateway
            .table()
            .node_behind(host.door)
            .and_then(|node| Some(host.gateway.table().brokers.get(&node)?.real.clone()));
        if let Some(real) = known.as_ref().or(host.settings.cluster.bootstrap.first()) {
            login.ready(real).await.map_err(|error| Ending::new(CloseReason::LoginFailed, error))?;
        }
    }
    let Connected { stream, node, real, borrowed } =
        connect(&host.gateway, &host.settings, host.door, purpose == Purpose::Proxy).await?;
    {
        let mut details = lock(&host.seat.entry.details);
        (details.broker, details.upstream_source) = (node, stream.tcp().local_addr().ok());
    }
    pump.broker = Some(stream);
    *dialled = Some(real);
    if borrowed {
        return Ok(pump.relay.borrow()?);
    }
    if host.door != Door::Bootstrap {
        host.routed_to = node;
        host.move_series();
        note_reached(host);
    }
    if purpose == Purpose::ProxyLoggedIn { log_in(&host.settings, pump, dialled.as_ref()).await } else { Ok(()) }
}

async fn log_in(settings: &Settings, pump: &mut Pump, real: Option<&RealAddr>) -> Result<(), Ending> {
    let (Some(login), Some(broker), Some(real)) = (lent_login(settings), &mut pump.broker, real) else {
        return Err(Ending::new(CloseReason::Reconfigured, "log_in_clients has been turned off"));
    };
    let delay = match login.log_in(broker, real).await {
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
async fn learn_routes(gateway: &Gateway, pump: &mut Pump, real: Option<RealAddr>) -> Ending {
    let (Some(broker), Some(from)) = (pump.broker.take(), real) else { return CloseReason::Borrowed.into() };
    let map = match async { Connection::adopt(broker).await?.cluster_map().await }.await {
        Ok(map) => map,
        Err(error) => return Ending::new(CloseReason::NoRoute, format_args!("a borrowed session got no map: {error}")),
    };
    if let Err(other) = gateway.table().check_cluster(&map) {
        return Ending::new(CloseReason::WrongCluster, other);
    }
    gateway.update(|table, cluster| table.settle_borrowed(cluster, &View { from, map }, SystemTime::now()));
    gateway.refresh.notify_one();
    Ending::new(CloseReason::Borrowed, "its login served to learn the routes, and the client will reconnect")
}

fn log_close(cluster: Option<&str>, client: SocketAddr, entry: Option<&Entry>, ending: &Ending) {
    let details = entry.map(|entry| lock(&entry.details).clone());
    let details = details.as_ref();
    macro_rules! log_at {
        ($level:expr) => {
            tracing::event!(
                $level,
                cluster,
                %client,
                client_id = details.and_then(|details| details.client_id.as_deref()),
                broker = details.and_then(|details| details.broker).map(|node| node.0),
                upstream_port = details.and_then(|details| details.upstream_source).map(|addr| addr.port()),
                reason = ending.reason.label(),
                detail = ending.detail.as_deref(),
                age_ms = entry.map(|entry| entry.opened.elapsed().as_millis() as u64),
                bytes_to_broker = entry.map(|entry| entry.bytes_to_broker.load(Relaxed)),
                bytes_to_client = entry.map(|entry| entry.bytes_to_client.load(Relaxed)),
                "session closed"
            )
        };
    }
    match ending.reason {
        CloseReason::Probe => log_at!(Level::DEBUG),
        reason if reason.is_fault() => log_at!(Level::WARN),
        _ => log_at!(Level::INFO),
    }
}
