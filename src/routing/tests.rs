//! Set-ups that the simulator does not model.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::*;
use crate::addr::{HostPort, ListenAddr, NodeId, RealAddr};
use crate::config::{ClientTls, Cluster, Pin};

fn at(host: &str) -> RealAddr {
    RealAddr(HostPort::new(host, 9092))
}

fn cluster() -> Cluster {
    Cluster::new("orders", vec![at("a")], ListenAddr("127.0.0.1:9092".parse().unwrap()))
}

/// Answers each probe for a little over one interval, with an outcome and a number of kafgates on the way.
fn run(router: &mut Router, now: &mut Instant, answer: impl Fn(&str) -> (Outcome, Option<usize>)) {
    let mut events = Vec::new();
    for _ in 0..120 {
        *now += Duration::from_millis(100);
        for command in router.handle(std::mem::take(&mut events), *now) {
            let Command::Probe(Probe { source, .. }) = command else { continue };
            let (outcome, hops) = answer(&source.target.real().host);
            events.push(Event::Probed(source, Report { outcome, resolved: Vec::new(), hops }));
        }
    }
}

fn down() -> (Outcome, Option<usize>) {
    (Outcome::Failed(Failure::new(FailureKind::Unreachable, "refused")), None)
}

fn state_of_1(router: &Router) -> &State {
    &router.snapshot().brokers[&NodeId(1)].state
}

#[test]
fn a_kafgate_that_is_put_in_front_of_the_brokers_is_used_though_one_of_them_is_down() {
    let map = ClusterMap { cluster_id: Some("id".into()), brokers: vec![(NodeId(1), at("a")), (NodeId(2), at("b"))] };
    let mut now = Instant::now();
    let mut router = Router::new(Arc::new(cluster()), None, now);
    run(&mut router, &mut now, |_| (Outcome::Map(map.clone()), Some(0)));
    run(&mut router, &mut now, |host| if host == "a" { (Outcome::Map(map.clone()), Some(1)) } else { down() });
    assert_eq!(state_of_1(&router), &State::Confirmed);
}

#[test]
fn under_passthrough_a_broker_that_was_down_during_an_upgrade_is_served_when_it_returns() {
    let pin = Pin { id: NodeId(1), listen: None, advertise: None, upstream: Some(at("a")) };
    let config = Arc::new(Cluster { tls: ClientTls::Passthrough, pins: vec![pin], ..cluster() });
    let mut now = Instant::now();
    let mut old = Router::new(config.clone(), None, now);
    run(&mut old, &mut now, |_| down());
    let mut new = Router::new(config, Some(&Layout::of(old.snapshot(), now)), now);
    run(&mut new, &mut now, |_| (Outcome::Alive, None));
    assert_eq!(state_of_1(&new), &State::Confirmed);
}

#[test]
fn two_new_ids_on_one_port_are_never_both_told_that_port() {
    let map = ClusterMap { cluster_id: None, brokers: vec![(NodeId(101), at("b")), (NodeId(1), at("a"))] };
    let told = Router::new(Arc::new(cluster()), None, Instant::now()).snapshot().clone().advertise(&map);
    assert_eq!((told(NodeId(1)).port, told(NodeId(101)).host.ends_with(".invalid")), (30001, true));
}

#[test]
fn clusters_with_one_seed_name_keep_their_own_layouts() {
    let (clusters, now) = ([cluster(), Cluster { name: "billing".into(), ..cluster() }], Instant::now());
    let layouts = clusters.clone().map(|it| Layout::of(Router::new(Arc::new(it), None, now).snapshot(), now));
    assert_eq!(Layout::find(&layouts, &clusters[1], &clusters).unwrap().name, "billing");
}
