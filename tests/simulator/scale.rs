//! Load on clusters that are too large for the seeded histories.

use std::time::{Duration, Instant};

use crate::history::{Client, Fault, History, Setup};
use crate::kafka::Kafka;
use crate::proxy::{INTERVAL, Proxy};

fn running(brokers: i32) -> Proxy {
    let setup = Setup { brokers, no_login: false, other_kafgate: false, ..History::of(0).setup };
    let mut proxy = Proxy::new(setup, Kafka::of(setup), Instant::now());
    proxy.pass(INTERVAL + INTERVAL / 2).unwrap();
    proxy.probes.clear();
    proxy
}

fn maps_fetched(proxy: &Proxy) -> usize {
    proxy.probes.iter().filter(|(.., for_map)| *for_map).count()
}

#[test]
fn an_unchanged_cluster_gets_one_poll_of_three_brokers_in_each_interval() {
    let mut proxy = running(100);
    proxy.pass(3 * INTERVAL).unwrap();
    assert_eq!((maps_fetched(&proxy), proxy.probes.len()), (3 * 3, 3 * 101));
}

#[test]
fn a_client_that_retries_a_dead_broker_adds_almost_no_load_on_the_others() {
    let mut proxy = running(100);
    proxy.suffer(Some(Fault::Crash(7)));
    for _ in 0..400 {
        proxy.connect(Some(7), Client::Usual, false).unwrap();
        proxy.pass(Duration::from_millis(50)).unwrap();
    }
    // Three maps a second, and a few more while the pause between polls grows.
    assert!(maps_fetched(&proxy) <= 3 * 28, "{} maps", maps_fetched(&proxy));
    for (target, ..) in proxy.probes.iter().filter(|(target, ..)| target.real().host != "h7") {
        assert!(proxy.probes.iter().filter(|(other, ..)| other == target).count() <= 3, "{target:?}");
    }
}

#[test]
fn clients_that_never_log_in_do_not_keep_another_from_being_borrowed() {
    let setup = Setup { brokers: 3, no_login: true, other_kafgate: false, ..History::of(0).setup };
    let mut proxy = Proxy::new(setup, Kafka::of(setup), Instant::now());
    for _ in 0..200 {
        proxy.connect(Some(2), Client::NeverLogsIn, false).unwrap();
    }
    assert_eq!([(); 2].map(|()| proxy.try_session(Some(2), Client::Usual).unwrap()), [None, Some(2)]);
}
