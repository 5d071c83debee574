//! SIGTERM: each session closes at a quiet point, and nothing that was sent is lost.

use std::time::{Duration, Instant};

use kafka_protocol::messages::{FetchRequest, FetchResponse, MetadataRequest, ProduceRequest, ProduceResponse};

use crate::data_path::DataPath;
use crate::held::Rebalance;
use crate::support::samples::records;
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Reply, Setup, Signal, eventually, produce, raw_request, request_frame,
};

/// No test is saved by the deadline, which is longer than its patience.
pub const PROMPT: &str = "[drain]\nspread = '0s'\ndeadline = '1h'";

on_both_paths!(
    no_request_that_reached_a_broker_loses_its_response_though_the_client_never_pauses,
    no_acks_0_record_that_a_client_wrote_is_lost,
    of_the_requests_that_race_the_close_only_acks_0_produces_are_forwarded,
    a_half_written_request_and_a_half_read_response_are_finished,
);

pub fn begin_drain(kafgate: &Kafgate) {
    kafgate.signal(Signal::TERM);
    kafgate.await_log("draining");
}

fn no_request_that_reached_a_broker_loses_its_response_though_the_client_never_pauses(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    // The broker is the slower side, so some response is always owed.
    cluster.on(|_, _| {
        std::thread::sleep(Duration::from_millis(2));
        Reply::Usual
    });
    let mut kafgate = path.setup(&cluster).with(PROMPT).start();
    let producers = [100, 300_000, 100, 300_000].map(|size| {
        let (mut client, request) = (kafgate.connect(1), request_frame(9, 1, None, &produce(-1, records(size))));
        std::thread::spawn(move || {
            client.write(&request.repeat(5));
            let answered = std::iter::from_fn(|| client.try_read_frame().ok().map(|_| client.write(&request)));
            answered.count()
        })
    });
    eventually("all are under way", || cluster.sessions().iter().filter(|s| s.requests.len() > 10).count() == 4);
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
    let answered: usize = producers.into_iter().map(|producer| producer.join().unwrap()).sum();
    eventually("the broker's connections end", || cluster.sessions().iter().all(|session| !session.open));
    assert_eq!(answered, cluster.broker(1).requests().len());
}

fn no_acks_0_record_that_a_client_wrote_is_lost(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = path.setup(&cluster).with(PROMPT).start();
    let producers = [100, 200_000].map(|size| {
        let (mut client, request) = (kafgate.connect(1), request_frame(9, 1, None, &produce(0, records(size))));
        let mut watcher = Client::over(client.socket().try_clone().unwrap()).unwrap();
        std::thread::spawn(move || {
            let closed = std::thread::spawn(move || watcher.await_close());
            let mut written = 0;
            while !closed.is_finished() {
                client.write(&request);
                written += 1;
                std::thread::sleep(Duration::from_micros(200));
            }
            written
        })
    });
    eventually("both are under way", || cluster.sessions().iter().filter(|s| s.requests.len() > 10).count() == 2);
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
    let written: usize = producers.into_iter().map(|producer| producer.join().unwrap()).sum();
    eventually("the broker's connections end", || cluster.sessions().iter().all(|session| !session.open));
    assert_eq!(cluster.broker(1).requests().len(), written);
}

fn of_the_requests_that_race_the_close_only_acks_0_produces_are_forwarded(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = path.setup(&cluster).with(PROMPT).start();
    let mut client = kafgate.connect(1);
    assert_eq!(client.broker_id(), 1);
    kafgate.signal(Signal::TERM);
    assert!(!client.await_close().reset);
    let mut kept = Vec::new();
    for size in [10, 3 << 20] {
        client.send(9, &produce(1, records(size)));
        client.send(12, &MetadataRequest::default());
        client.send(9, &produce(0, records(size)));
        kept.push(produce(0, records(size)));
    }
    drop(client);
    assert!(kafgate.await_exit().success());
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
    let forwarded = cluster.broker(1).requests().split_off(1);
    assert_eq!(forwarded.len(), 2);
    assert!(Vec::from_iter(forwarded.iter().map(|request| request.body::<ProduceRequest>())) == kept);
}

fn a_half_written_request_and_a_half_read_response_are_finished(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(records(16 << 20));
    let mut kafgate = path.setup(&cluster).with(PROMPT).start();
    let (mut producer, mut consumer, mut idle) = (kafgate.connect(1), kafgate.connect(1), kafgate.connect(1));
    assert_eq!([producer.broker_id(), idle.broker_id()], [1, 1]);
    let request = request_frame(9, 1, None, &produce(1, records(2 << 20)));
    producer.write(&request[..1 << 20]);
    producer.await_being_read();
    consumer.send(17, &FetchRequest::default());
    consumer.await_back_pressure();
    kafgate.signal(Signal::TERM);
    idle.await_close();

    producer.write(&request[1 << 20..]);
    producer.receive::<ProduceResponse>(9);
    assert!(consumer.receive::<FetchResponse>(17).responses[0].partitions[0].records == Some(records(16 << 20)));
    for mut client in [producer, consumer, idle] {
        assert_eq!(client.await_close().unread, b"");
    }
    assert!(kafgate.await_exit().success());
}

#[test]
fn a_first_request_with_acks_0_that_races_the_close_is_delivered() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let mut silent = kafgate.connect(1);
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    kafgate.signal(Signal::TERM);
    silent.await_close();
    silent.send(9, &produce(0, "record"));
    drop(silent);
    assert!(kafgate.await_exit().success());
    eventually("the record arrives", || cluster.broker(1).requests().iter().any(|r| r.is::<ProduceRequest>()));
}

#[test]
fn new_sessions_are_served_while_an_owed_response_keeps_kafgate_running() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let member = rebalance.join(kafgate.connect(1));
    let mut idle = kafgate.connect(1);
    assert_eq!(idle.broker_id(), 1);
    kafgate.signal(Signal::INT);
    idle.await_close();
    drop(idle);
    for port in [kafgate.bootstrap(), kafgate.endpoint(1)] {
        assert_eq!(Client::connect(port).broker_id(), 1);
    }
    rebalance.end();
    member.await_response().await_close();
    assert!(kafgate.await_exit().success());
}

#[test]
fn closes_are_spread_out() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with("drain.spread = '1s'").start();
    let waiters = [0; 40].map(|_| {
        let mut client = kafgate.connect(1);
        assert_eq!(client.broker_id(), 1);
        std::thread::spawn(move || (client.await_close(), Instant::now()).1)
    });
    let signalled = Instant::now();
    kafgate.signal(Signal::TERM);
    let closed = waiters.map(|waiter| waiter.join().unwrap() - signalled);
    // A loaded machine only makes closes later.
    assert!(closed.iter().filter(|&&after| after > Duration::from_millis(300)).count() >= 10, "{closed:?}");
    assert!(kafgate.await_exit().success());
}

#[test]
fn with_no_sessions_kafgate_exits_without_waiting_for_the_spread() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with("[drain]\nspread = '30m'\ndeadline = '1h'").start();
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
}

#[test]
fn the_deadline_cuts_sessions_that_never_become_quiet() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with("[drain]\nspread = '0s'\ndeadline = '300ms'").start();
    let mut member = rebalance.commit(kafgate.connect(1));
    kafgate.signal(Signal::TERM);
    assert_eq!(member.0.await_close().unread, b"");
    assert!(kafgate.await_exit().success());
    kafgate.await_words(&["deadline"]);
}

#[test]
fn a_second_signal_ends_the_drain() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let mut member = rebalance.join(kafgate.connect(1));
    begin_drain(&kafgate);
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().code().is_some());
    assert_eq!(member.0.await_close().unread, b"");
}

#[test]
fn during_the_delay_new_sessions_are_still_served() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("drain.delay = '10m'").start();
    begin_drain(&kafgate);
    assert_eq!(kafgate.connect(1).broker_id(), 1);
}

#[test]
fn a_hangup_or_an_upgrade_signal_does_not_cut_a_drain_short() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let mut member = rebalance.join(kafgate.connect(1));
    begin_drain(&kafgate);
    kafgate.signal(Signal::HUP);
    kafgate.signal(Signal::USR2);
    member.0.write(&raw_request(ECHO, 0, 1, b""));
    rebalance.end();
    member.await_response().await_close();
    assert!(kafgate.await_exit().success());
    assert_eq!(kafgate.logged("listening").len(), 1);
}
