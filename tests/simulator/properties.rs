//! Plays one history, and then checks what must hold once faults have stopped. `proxy` checks each command.

use std::time::{Duration, Instant};

use kafgate::addr::NodeId;
use kafgate::routing::{Snapshot, State, Target};

use crate::history::{Client, History, Setup, Step};
use crate::kafka::{Kafka, OTHER_KAFGATE, at};
use crate::proxy::{Checked, INTERVAL, PORT_REUSE_AFTER, Proxy, ensure};

pub fn check(History { setup, steps }: &History) -> Checked {
    let mut proxy = Proxy::new(*setup, Kafka::of(*setup), Instant::now());
    for &(pause, step) in steps {
        proxy.pass(Duration::from_millis(pause))?;
        play(&mut proxy, step)?;
    }
    proxy.suffer(None);
    if proxy.is_pinned() {
        proxy.reload(None)?;
    }
    // A connection that was dropped without a word fails only when a probe on it times out.
    let timeout = proxy.routes().config.upstream.connect_timeout;
    proxy.pass(if proxy.kafka.vanished.is_empty() { INTERVAL } else { INTERVAL + timeout })?;
    progress(&mut proxy, setup)?;
    borrows_are_spaced(&proxy)?;

    let mut replica = Proxy::new(*setup, proxy.kafka.clone(), proxy.now);
    for proxy in [&mut proxy, &mut replica] {
        live_quietly(proxy, setup)?;
        size(proxy)?;
        no_loops(&proxy.routes())?;
        readiness(proxy, setup)?;
    }
    agreement(&proxy, &replica)
}

fn play(proxy: &mut Proxy, step: Step) -> Checked {
    match step {
        Step::Kafka(fault) => proxy.suffer(Some(fault)),
        Step::Reload => proxy.reload(None)?,
        Step::PinToOtherCluster(id) => proxy.reload(Some(id))?,
        Step::Upgrade => proxy.upgrade()?,
        Step::Connect(id, client, asks_for_map) => _ = proxy.connect(id, client, asks_for_map)?,
        Step::Retry(id, client) => {
            for _ in 0..20 {
                proxy.connect(Some(id), client, true)?;
                proxy.pass(Duration::from_millis(20))?;
            }
        }
        Step::Refresh(index) => proxy.refresh(index)?,
    }
    Ok(())
}

/// One client, which uses one broker's endpoint, is served within three reconnects.
fn progress(proxy: &mut Proxy, setup: &Setup) -> Checked {
    let ids = Vec::from_iter(proxy.kafka.registered.keys().copied().filter(|&id| proxy.kafka.has_own_address(id)));
    let Some(&id) = ids.get(setup.seed as usize % ids.len().max(1)) else { return Ok(()) };
    if setup.no_login {
        pass_fresh_map(proxy)?;
    }
    let routes = proxy.routes();
    if routes.ports.rival(&routes.config, NodeId(id)).is_some() {
        return Ok(());
    }
    for _ in 0..4 {
        if proxy.try_session(Some(id), setup.client)? == Some(id) {
            return Ok(());
        }
        if setup.client == Client::Unborrowable {
            (0..4).try_for_each(|_| proxy.try_session(None, setup.client).map(drop))?;
        }
    }
    Err(format!("progress: broker {id} is not reached, and is {:?}", proxy.routes().brokers.get(&NodeId(id))))
}

/// A client bootstraps until a broker has given it the map.
fn pass_fresh_map(proxy: &mut Proxy) -> Checked {
    for _ in 0..8 {
        if proxy.kafka.registered.is_empty() || proxy.try_session(None, Client::Usual)?.is_some() {
            return Ok(());
        }
    }
    Err("progress: no bootstrap session reaches a broker".to_owned())
}

fn borrows_are_spaced(proxy: &Proxy) -> Checked {
    let in_turn = Vec::from_iter(proxy.borrows.iter().filter(|(at, arrived)| *at < *arrived + Duration::from_secs(2)));
    // An upgrade starts afresh.
    let is_crowd = |three: &[&(Instant, Instant)]| three[3].0 < three[0].0 + Duration::from_millis(250);
    ensure!(!in_turn.windows(4).any(is_crowd), "load: sessions are borrowed without a pause");
    Ok(())
}

/// Until departed brokers must be forgotten. Without a login, clients go on fetching maps meanwhile.
fn live_quietly(proxy: &mut Proxy, setup: &Setup) -> Checked {
    for _ in 0..2 {
        proxy.pass(Duration::from_millis(100))?;
        if setup.no_login {
            pass_fresh_map(proxy)?;
            for id in Vec::from_iter(proxy.kafka.registered.keys().copied()) {
                (0..3).try_for_each(|_| proxy.try_session(Some(id), Client::Usual).map(drop))?;
            }
            pass_fresh_map(proxy)?;
        }
        proxy.pass(PORT_REUSE_AFTER / 2 + Duration::from_secs(1))?;
    }
    proxy.probes.clear();
    proxy.pass(INTERVAL)?;
    let routes = proxy.routes();
    for address in routes.addresses().filter(|_| routes.health.reachable && !proxy.kafka.is_misconfigured()) {
        let count = proxy.probes.iter().filter(|(target, ..)| *target == address.target).count();
        ensure!(count <= 2, "load: {} is probed {count} times in a quiet interval", address.target.real());
    }
    Ok(())
}

fn size(proxy: &Proxy) -> Checked {
    let (routes, registered) = (proxy.routes(), &proxy.kafka.registered);
    if registered.is_empty() {
        return Ok(());
    }
    let known = Vec::from_iter(routes.brokers.keys().map(|node| node.0));
    ensure!(known.iter().eq(registered.keys()), "size: it knows {known:?}, and the cluster is {registered:?}");
    let hosts = (1..=4).map(|n| format!("h{n}")).chain((0..20).map(|n| format!("n{n}")));
    for host in hosts.filter(|host| !proxy.kafka.is_misconfigured() && registered.values().all(|it| it != host)) {
        let target = Target::of_seed(&routes.config, &at(&host));
        let is_used = routes.addresses().any(|address| address.target == target);
        ensure!(is_used || routes.health.cannot_poll || !proxy.router.tracks(&target), "size: {host} is not forgotten");
    }
    Ok(())
}

fn no_loops(routes: &Snapshot) -> Checked {
    for (node, broker) in routes.brokers.iter().filter(|(_, broker)| broker.state == State::Confirmed) {
        let host = &broker.address.target.dialled().host;
        ensure!(!host.starts_with(OTHER_KAFGATE), "no loops: broker {node} is routed through another kafgate");
    }
    Ok(())
}

fn readiness(proxy: &Proxy, setup: &Setup) -> Checked {
    let (routes, kafka) = (proxy.routes(), &proxy.kafka);
    let has_port = |id: i32| kafka.registered.keys().all(|other| other % 10 != id % 10 || *other >= id);
    let can_serve = kafka.registered.keys().any(|&id| kafka.has_own_address(id) && has_port(id));
    // Without a login, kafgate must let clients in to find out.
    let may_differ =
        (setup.no_login && !can_serve) || (kafka.is_misconfigured() && kafka.registered.keys().any(|&id| id > 10));
    ensure!(
        routes.health.ready == can_serve || may_differ,
        "readiness: ready is {} with {routes:?}",
        routes.health.ready
    );
    Ok(())
}

fn agreement(proxy: &Proxy, replica: &Proxy) -> Checked {
    let told = |proxy: &Proxy| {
        let routes = proxy.routes();
        let brokers = routes.brokers.iter().filter(|(node, _)| proxy.kafka.has_own_address(node.0));
        Vec::from_iter(
            brokers.map(|(node, it)| (node.0, it.endpoint.as_ref().map(|_| it.address.target.real().to_string()))),
        )
    };
    ensure!(told(proxy) == told(replica), "agreement: {:?} and {:?}", told(proxy), told(replica));
    Ok(())
}
