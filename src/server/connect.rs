//! Finds and dials the broker behind a door. A broker's door leads to that broker or to nothing, except in a
//! borrowed session, which passes no more than a login.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::probe::Target;
use super::{Gateway, Settings};
use crate::addr::{NodeId, RealAddr};
use crate::config::{Mode, VipLanding};
use crate::metrics::CloseReason;
use crate::net::Stream;
use crate::net::dial::DialError;
use crate::routes::{Broker, Door, Route, endpoints};
use crate::session::Ending;

/// How long one broker may hold up a bootstrap session while there are others to try.
const BOOTSTRAP_ATTEMPT: Duration = Duration::from_secs(2);
const BOOTSTRAP_ATTEMPTS: usize = 5;
/// How long a session that may not be borrowed waits for what another one learns.
const BLIND_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Connected {
    pub stream: Stream,
    /// `None` for a seed, which may be any broker.
    pub node: Option<NodeId>,
    pub real: RealAddr,
    pub borrowed: bool,
}

enum Plan {
    Dial(NodeId, RealAddr),
    /// At the address that is in doubt, or anywhere.
    Borrow(Option<(NodeId, RealAddr)>),
}

pub(super) async fn connect(
    gateway: &Gateway,
    settings: &Settings,
    door: Door,
    may_borrow: bool,
) -> Result<Connected, Ending> {
    if door == Door::Bootstrap {
        return any_broker(gateway, settings).await;
    }
    match plan(gateway, settings, door, may_borrow).await? {
        Plan::Dial(node, real) => dial(gateway, settings, Some(node), real).await,
        Plan::Borrow(None) => Ok(Connected { borrowed: true, ..any_broker(gateway, settings).await? }),
        Plan::Borrow(Some((node, real))) => {
            let dialled = dial(gateway, settings, Some(node), real).await;
            if dialled.is_err() {
                gateway.update(|table, _| {
                    table.brokers.get_mut(&node).into_iter().for_each(|broker| broker.dismiss_doubt())
                });
            }
            Ok(Connected { borrowed: true, ..dialled? })
        }
    }
}

async fn plan(gateway: &Gateway, settings: &Settings, door: Door, may_borrow: bool) -> Result<Plan, Ending> {
    let mut changes = gateway.health.subscribe();
    let fresh_round = changes.borrow().rounds_begun + 1;
    let deadline = Instant::now() + settings.cluster.upstream.connect_timeout;
    loop {
        let (blind, refreshed, polled) = {
            let health = changes.borrow_and_update();
            (health.blind && may_borrow, health.rounds_ended >= fresh_round, health.reachable && !health.blind)
        };
        let table = gateway.table();
        let route = table.route(door);
        let (wants_borrowing, doubt) = match &route {
            Route::Known(_, broker) => (broker.dial_failed, None),
            Route::Doubtful(node, broker) => (broker.doubt.is_some(), broker.doubt.clone().map(|doubt| (*node, doubt))),
            Route::Barred(..) | Route::Unknown => (true, None),
        };
        if blind && wants_borrowing && gateway.may_borrow() {
            return Ok(Plan::Borrow(doubt));
        }
        let gives_up = Instant::now() >= deadline;
        let no_route = |detail: String| Err(Ending::new(CloseReason::NoRoute, detail));
        match route {
            Route::Known(node, broker) => return Ok(Plan::Dial(node, broker.real.clone())),
            // A stale broker raises its doubt again with each response, but the brokers have just been asked.
            Route::Doubtful(node, broker) if refreshed && polled && broker.vetted && broker.bar.is_none() => {
                return Ok(Plan::Dial(node, broker.real.clone()));
            }
            Route::Barred(node, bar) if refreshed || gives_up => {
                return no_route(format!("broker {node} cannot be routed: {bar}"));
            }
            Route::Unknown if (refreshed && !blind) || gives_up => {
                return no_route("no broker is known for this endpoint".into());
            }
            Route::Doubtful(node, _) if gives_up => {
                return no_route(format!("the address of broker {node} could not be confirmed"));
            }
            _ if !refreshed => gateway.refresh.notify_one(),
            _ => {}
        }
        let _ = timeout_at(if blind { deadline.min(Instant::now() + BLIND_WAIT) } else { deadline }, changes.changed())
            .await;
    }
}

/// Nothing has been sent yet, so trying the next broker is no replay.
async fn any_broker(gateway: &Gateway, settings: &Settings) -> Result<Connected, Ending> {
    let mut health = gateway.health.subscribe();
    let has_routes = gateway.table().brokers.values().any(|broker| broker.live);
    let _ = timeout(
        settings.cluster.upstream.connect_timeout,
        health.wait_for(|health| has_routes || health.rounds_ended > 0),
    )
    .await;

    let mut failure = Ending::new(CloseReason::NoRoute, gateway.health().trouble());
    let mut candidates = candidates(gateway, settings).into_iter().take(BOOTSTRAP_ATTEMPTS).peekable();
    while let Some((node, real)) = candidates.next() {
        // A floating address stays with its broker for as long as that one answers at all.
        let moves_on = candidates.peek().is_some() && settings.cluster.mode != Mode::SharedVip(VipLanding::Floating);
        let patience = if moves_on { BOOTSTRAP_ATTEMPT } else { Duration::MAX };
        match timeout(patience, dial(gateway, settings, node, real)).await {
            Ok(Ok(connected)) => return Ok(connected),
            Ok(Err(ending)) => failure = ending,
            Err(_) => gateway.refresh.notify_one(),
        }
    }
    Err(failure)
}

/// Live brokers in turn, then live seeds, and only then whatever has not answered lately.
fn candidates(gateway: &Gateway, settings: &Settings) -> Vec<(Option<NodeId>, RealAddr)> {
    let (table, health) = (gateway.table(), gateway.health());
    let routable =
        table.brokers.iter().filter(|(_, broker)| broker.vetted && broker.bar.is_none() && broker.doubt.is_none());
    // A floating address has all the load, and does not move because a poll is answered late.
    let floats = settings.cluster.mode == Mode::SharedVip(VipLanding::Floating);
    let (mut live, silent): (Vec<_>, Vec<_>) =
        routable.partition(|(_, broker)| (broker.live || floats) && broker.is_present() && !broker.dial_failed);
    let seeds = health.reports.iter().filter(|(target, report)| target.node.is_none() && report.findings.bar.is_none());
    let (mut live_seeds, silent_seeds): (Vec<_>, Vec<_>) = seeds.partition(|(_, report)| report.findings.live);
    if !floats {
        let turn = gateway.turn.fetch_add(1, Relaxed);
        rotate(&mut live, turn);
        rotate(&mut live_seeds, turn);
    }
    let brokers = |list: Vec<(&NodeId, &Broker)>| {
        list.into_iter()
            .take(BOOTSTRAP_ATTEMPTS)
            .map(|(node, broker)| (Some(*node), broker.real.clone()))
            .collect::<Vec<_>>()
    };
    let seeds =
        |list: Vec<(&Target, _)>| list.into_iter().map(|(target, _)| (None, target.real.clone())).collect::<Vec<_>>();
    [brokers(live), seeds(live_seeds), seeds(silent_seeds), brokers(silent)].concat()
}

fn rotate<T>(items: &mut [T], turn: usize) {
    items.rotate_left(turn.checked_rem(items.len()).unwrap_or(0));
}

async fn dial(
    gateway: &Gateway,
    settings: &Settings,
    node: Option<NodeId>,
    real: RealAddr,
) -> Result<Connected, Ending> {
    let pinned = node.and_then(|node| endpoints::pinned_upstream(&settings.cluster, node));
    match settings.dialer.dial(&real, pinned).await {
        Ok(stream) => Ok(Connected { stream, node, real, borrowed: false }),
        Err(error) => {
            gateway.series(node.map_or(Door::Bootstrap, Door::Node)).dial_failures.inc();
            let is_first = |node: &NodeId| {
                gateway.table().brokers.get(node).is_some_and(|broker| !broker.dial_failed && broker.real == real)
            };
            if let Some(node) = node.filter(is_first) {
                gateway.update(|table, _| {
                    table.brokers.get_mut(&node).into_iter().for_each(|broker| broker.dial_failed = true)
                });
            }
            gateway.refresh.notify_one();
            let reason =
                if matches!(error, DialError::Tls { .. }) { CloseReason::BrokerTls } else { CloseReason::DialFailed };
            Err(Ending::new(reason, error))
        }
    }
}
