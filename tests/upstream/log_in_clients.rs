//! `log_in_clients` in a running kafgate, at moments that real clients meet only by chance.

use std::time::{Duration, Instant};

use kafgate::client::renewal_delay;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tempfile::NamedTempFile;

use crate::fixtures::*;
use crate::support::{Cluster, Kafgate, Reply, Sasl, Setup, produce};

const LIMIT: Duration = Duration::from_secs(2);
const VERSION: i16 = 9;

fn start(sasl: Sasl) -> (Cluster, Kafgate, NamedTempFile) {
    let (cluster, password) = (Cluster::start(&[1]), file_with("pw"));
    cluster.require_sasl(sasl);
    let setup = Setup::new(&cluster)
        .with("cluster.upstream.sasl = { mechanism = 'PLAIN', username = 'ann', log_in_clients = true }")
        .with(format!("cluster.upstream.sasl.password_file = {:?}", password.path()));
    let kafgate = setup.start();
    (cluster, kafgate, password)
}

#[test]
fn a_request_behind_a_response_that_is_held_past_the_limit_is_served() {
    let (cluster, kafgate, _password) = start(Sasl::plain("ann", "pw").expiring_after(LIMIT));
    cluster.on(|request, _| {
        if request.is::<ProduceRequest>() && request.body::<ProduceRequest>().acks == -1 {
            std::thread::sleep(LIMIT);
        }
        Reply::Usual
    });
    let mut client = kafgate.connect(1);
    client.broker_id();

    // The second is sent long before the limit, but a broker would read it only after.
    client.send(VERSION, &produce(-1, "held"));
    client.send(VERSION, &produce(1, "behind"));

    client.receive::<ProduceResponse>(VERSION);
    client.receive::<ProduceResponse>(VERSION);
    assert_eq!((cluster.broker(1).produces(), cluster.sessions().len()), (2, 1));
}

#[test]
fn no_record_without_acks_is_lost_across_the_limit() {
    let (cluster, kafgate, _password) = start(Sasl::plain("ann", "pw").expiring_after(LIMIT));
    let (mut client, start, mut sent) = (kafgate.connect(1), Instant::now(), 0);
    while start.elapsed() < LIMIT + LIMIT / 4 {
        client.send(VERSION, &produce(0, vec![7; if sent % 10 == 0 { 300_000 } else { 100 }]));
        sent += 1;
        std::thread::sleep(Duration::from_millis(5));
    }
    // The first bytes that the client gets are its own answer, and no part of a login.
    assert_eq!(client.broker_id(), 1);
    assert_eq!((cluster.broker(1).produces(), cluster.sessions().len()), (sent, 1));
}

#[test]
fn a_session_keeps_its_login_while_no_new_one_can_be_tried() {
    let limit = LIMIT * 2;
    let (cluster, kafgate, password) = start(Sasl::plain("ann", "pw").expiring_after(limit));
    let mut client = kafgate.connect(1);
    client.broker_id();

    std::fs::write(&password, "").unwrap();
    std::thread::sleep(renewal_delay(limit));
    assert_eq!(client.broker_id(), 1);

    std::fs::write(&password, "pw").unwrap();
    std::thread::sleep(limit - renewal_delay(limit));
    assert_eq!((client.broker_id(), cluster.sessions().len()), (1, 1));
}

#[test]
fn a_reload_that_stops_lending_the_login_closes_the_sessions_that_have_it() {
    let (cluster, kafgate, _password) = start(Sasl::plain("ann", "pw"));
    let lend = |lends: bool| {
        let setup = Setup::clone(&kafgate).with(format!("cluster.upstream.sasl.log_in_clients = {lends}"));
        kafgate.apply(&setup.toml());
    };
    let mut lent = kafgate.connect(1);
    lent.broker_id();
    lend(true);
    lent.broker_id();

    lend(false);
    assert_eq!(lent.try_broker_id(), None);
    drop(lent);
    assert_says(kafgate.await_close_reason("reconfigured"), &["login or certificate"]);

    let mut own = kafgate.connect(1);
    assert!(matches!(own.try_log_in("ann", "pw"), Ok(0)));
    for lends in [true, false] {
        lend(lends);
        own.broker_id();
    }
    assert_eq!(cluster.sessions().iter().filter(|session| session.open).count(), 1);
}

#[test]
fn a_clients_own_login_reaches_no_broker() {
    let (cluster, kafgate, _password) = start(Sasl::plain("ann", "pw"));
    assert!(!matches!(kafgate.connect(1).try_log_in("ann", "pw"), Ok(0)));
    assert!(cluster.broker(1).requests().is_empty());
}

#[test]
fn a_rejected_login_ends_the_session_with_the_brokers_reason() {
    let (cluster, kafgate, _password) = start(Sasl::plain("ann", "pw"));
    cluster.require_sasl(Sasl::plain("ann", "changed"));
    assert_eq!(kafgate.connect(1).try_broker_id(), None);
    kafgate.await_close_reason("login_failed");
    kafgate.await_words(&["login rejected", "Invalid username or password"]);
    assert!(cluster.broker(1).requests().is_empty() && logins(&cluster) > 1);
}

#[test]
fn a_first_seed_that_rejects_the_login_leaves_the_bootstrap_port_open() {
    let (cluster, password) = (Cluster::start(&[1, 2]), file_with("pw"));
    cluster.require_sasl(Sasl::plain("ann", "pw"));
    let lagging = Cluster::start(&[3]);
    lagging.require_sasl(Sasl::plain("ann", "old"));
    let kafgate = Setup::with_seeds([lagging.broker(3).addr, cluster.broker(1).addr].map(|addr| addr.to_string()))
        .with("cluster.upstream.sasl = { mechanism = 'PLAIN', username = 'ann', log_in_clients = true }")
        .with(format!("cluster.upstream.sasl.password_file = {:?}", password.path()))
        .start();
    kafgate.await_words(&["login rejected"]);
    assert!([Some(1), Some(2)].contains(&kafgate.connect_bootstrap().try_broker_id()));
}
