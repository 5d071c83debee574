//! The table that `run` prints at start.

use std::net::SocketAddr;

use crate::assert_holds;
use crate::support::{Cluster, Sasl, Setup, eventually, own_ip, wait_for};

fn start_table(setup: &Setup, last_words: &str) -> String {
    let kafgate = setup.listen();
    wait_for(last_words, || Some(kafgate.stdout()).filter(|text| text.contains(last_words)))
}

#[test]
fn it_prints_each_broker_with_its_endpoint() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.broker(2).stop();
    let setup = Setup::new(&cluster);
    assert_holds(
        &start_table(&setup, "dial = "),
        &[
            &format!("1 {} {} up", setup.endpoint(1), cluster.broker(1).addr),
            &format!("2 {} {} down", setup.endpoint(2), cluster.broker(2).addr),
            "17092, 17100-17109 on",
            &format!("bootstrap.servers={}", setup.bootstrap()),
            &format!("--dial {}=HOST:PORT", cluster.broker(2).addr),
        ],
    );
}

#[test]
fn with_kafka_down_it_says_that_it_stays_up() {
    let setup = Setup::with_seeds([SocketAddr::new(own_ip(), 17999)]);
    assert_holds(&start_table(&setup, "kafgate stays up"), &["Kafka is down", "bootstrap.servers="]);
}

#[test]
fn brokers_that_want_a_login_are_not_called_down() {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("u", "p"));
    assert!(!start_table(&Setup::new(&cluster), "learns them from clients that log in").contains("is down"));
}

#[test]
fn the_table_follows_once_kafka_is_up() {
    let cluster = Cluster::start(&[1]);
    cluster.broker(1).stop();
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '100ms'").listen();
    eventually("it says that Kafka is down", || kafgate.stdout().contains("Kafka is down"));
    cluster.broker(1).resume();
    eventually("it lists the broker", || kafgate.stdout().contains(&kafgate.endpoint(1).to_string()));
}
