use std::time::{Duration, SystemTime};

use super::*;
use crate::addr::{HostPort, ListenAddr, NodeId, RealAddr};
use crate::config::Cluster;

const START: SystemTime = SystemTime::UNIX_EPOCH;

fn cluster() -> Cluster {
    Cluster::new("orders", vec![at("seed")], ListenAddr("127.0.0.1:9092".parse().unwrap()))
}

fn at(host: &str) -> RealAddr {
    RealAddr(HostPort::new(host, 9092))
}

fn map(brokers: &[(i32, &str)]) -> ClusterMap {
    ClusterMap {
        cluster_id: Some("id".into()),
        brokers: brokers.iter().map(|&(id, host)| (NodeId(id), at(host))).collect(),
    }
}

fn view(from: &str, brokers: &[(i32, &str)]) -> View {
    View { from: at(from), map: map(brokers) }
}

fn vet(table: &mut Table, now: SystemTime) {
    let healthy = Findings { live: true, ..Findings::default() };
    table.vet(&cluster(), |_, _| Some(&healthy));
    table.arrange(&cluster(), now);
}

fn poll(table: &mut Table, views: &[View], minutes: u64) {
    let now = START + Duration::from_secs(60 * minutes);
    table.settle(&table.clone(), views, now);
    vet(table, now);
}

fn table_of(brokers: &[(i32, &str)]) -> Table {
    let mut table = Table::default();
    poll(&mut table, &[view("seed", brokers)], 0);
    table
}

fn host_behind(table: &Table, port: u16) -> Option<&str> {
    match table.route(Door::Slot(port)) {
        Route::Known(_, broker) => Some(&broker.real.host),
        _ => None,
    }
}

#[test]
fn the_lower_of_two_live_ids_has_the_port_whichever_came_first() {
    let mut table = table_of(&[(101, "b")]);
    poll(&mut table, &[view("seed", &[(1, "a"), (101, "b")])], 1);
    assert_eq!(table, table_of(&[(1, "a"), (101, "b")]));
    assert_eq!(host_behind(&table, 30001), Some("a"));
    assert_eq!(table.endpoint(&cluster(), NodeId(101)), None);
}

#[test]
fn a_port_passes_on_only_after_fifteen_minutes_of_absence() {
    let mut table = table_of(&[(1, "a")]);
    for (minutes, host) in [(1, "a"), (15, "a"), (16, "b")] {
        poll(&mut table, &[view("seed", &[(101, "b")])], minutes);
        assert_eq!(host_behind(&table, 30001), Some(host));
    }
}

#[test]
fn a_brokers_own_word_outweighs_stale_maps() {
    let (old, new) = ([(1, "a"), (2, "b"), (3, "c")], [(1, "a"), (2, "moved"), (3, "c")]);
    let mut table = table_of(&old);
    poll(&mut table, &[view("a", &old), view("c", &old), view("moved", &new)], 1);
    assert_eq!(host_behind(&table, 30002), Some("moved"));
}

#[test]
fn an_overheard_move_only_makes_sessions_wait() {
    let brokers = [(1, "a"), (2, "b")];
    let mut table = table_of(&brokers);
    assert!(!table.is_news(&map(&brokers), Extent::Whole, Trust::Rumour));
    table.overhear(&cluster(), &map(&[(2, "old")]), Extent::Part, Trust::Rumour, START);
    assert!(matches!(table.route(Door::Slot(30002)), Route::Doubtful(..)));
    poll(&mut table, &[view("a", &brokers), view("b", &brokers)], 1);
    assert_eq!(host_behind(&table, 30002), Some("b"));
}

#[test]
fn an_id_that_left_loses_its_route_when_another_takes_its_address() {
    let mut table = table_of(&[(1, "a"), (2, "b")]);
    poll(&mut table, &[view("a", &[(1, "a"), (2, "b")]), view("b", &[(1, "a"), (4, "b")])], 1);
    assert_eq!(table.route(Door::Slot(30002)), Route::Barred(NodeId(2), &Bar::Replaced(NodeId(4))));
    assert_eq!(host_behind(&table, 30004), Some("b"));
}

#[test]
fn without_a_login_swapped_addresses_are_settled_one_borrowed_session_each() {
    let swapped = [(1, "b"), (2, "a")];
    let mut table = table_of(&[(1, "a"), (2, "b")]);
    table.overhear(&cluster(), &map(&swapped), Extent::Whole, Trust::OnlySource, START);
    assert_eq!([30001, 30002].map(|port| host_behind(&table, port)), [None, None]);
    for from in ["b", "a"] {
        table.settle_borrowed(&cluster(), &view(from, &swapped), START);
        vet(&mut table, START);
    }
    assert_eq!([30001, 30002].map(|port| host_behind(&table, port)), [Some("b"), Some("a")]);
}

#[test]
fn clusters_with_one_seed_name_keep_their_own_layouts() {
    let other = Cluster { name: "billing".into(), ..cluster() };
    let layouts = [Layout::of(&cluster(), table_of(&[(1, "a")])), Layout::of(&other, table_of(&[(2, "b")]))];
    let found = Layout::find(&layouts, &other, &[cluster(), other.clone()]);
    assert_eq!(found.map(|layout| layout.name.as_str()), Some("billing"));
}

#[test]
fn a_stale_broker_that_alone_answers_in_time_does_not_move_a_live_one() {
    let mut table = table_of(&[(1, "a"), (2, "moved")]);
    poll(&mut table, &[view("a", &[(1, "a"), (2, "b")])], 1);
    assert_eq!(host_behind(&table, 30002), Some("moved"));
}
