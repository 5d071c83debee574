//! What counts as idle, and what does not.

use std::time::Duration;

use kafka_protocol::messages::FetchRequest;

use crate::data_path::DataPath;
use crate::held::Rebalance;
use crate::support::samples::records;
use crate::support::{Cluster, ECHO, Kafgate, Setup, eventually, produce, raw_request, tcp_state, wait_for};

on_both_paths!(a_consumer_that_stops_reading_outlives_every_timeout);

/// Returns when a whole idle timeout has passed, as shown by a session that it closes.
fn await_idle_timeout(kafgate: &Kafgate) {
    let mut witness = kafgate.connect(1);
    witness.try_broker_id();
    witness.await_close();
}

#[test]
fn an_idle_session_is_closed_on_both_legs() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.idle_timeout = '300ms'").start();
    await_idle_timeout(&kafgate);
    kafgate.await_close_reason("idle");
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
}

#[test]
fn a_join_group_held_longer_than_the_idle_timeout_keeps_its_session() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let settings = "[cluster]\nidle_timeout = '400ms'\nclose_timeout = '300ms'";
    let kafgate = Setup::new(&cluster).with(settings).start();
    let member = rebalance.join(kafgate.connect(1));
    await_idle_timeout(&kafgate);
    await_idle_timeout(&kafgate);
    rebalance.end();
    member.await_response().await_close();
}

#[test]
fn a_producer_that_only_sends_acks_0_is_not_idle() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.idle_timeout = '1s'").start();
    let mut producer = kafgate.connect(1);
    producer.send(9, &produce(0, "first"));
    std::thread::scope(|scope| {
        let witness = scope.spawn(|| await_idle_timeout(&kafgate));
        eventually("the idle timeout passes", || producer.send(9, &produce(0, "more")) > 0 && witness.is_finished());
    });
    assert_eq!(producer.broker_id(), 1);
}

fn a_consumer_that_stops_reading_outlives_every_timeout(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let settings = "[cluster]\nidle_timeout = '300ms'\nclose_timeout = '300ms'\ndead_peer_timeout = '2s'";
    pause_a_reader(&cluster, &path.setup(&cluster).with(settings).start(), Duration::from_secs(3));
}

#[test]
#[ignore = "takes five minutes"]
fn a_consumer_that_stops_reading_for_five_minutes_keeps_its_session_under_default_settings() {
    let cluster = Cluster::start(&[1]);
    pause_a_reader(&cluster, &Setup::new(&cluster).start(), Duration::from_secs(300));
}

/// Beside the reader, a broker stops reading too, as one that throttles does.
fn pause_a_reader(cluster: &Cluster, kafgate: &Kafgate, pause: Duration) {
    let records = records(32 << 20);
    let rebalance = Rebalance::begin(cluster);
    let mut throttled = rebalance.join(kafgate.connect(1));
    cluster.serve_samples(records.clone());
    let mut consumer = kafgate.connect(1);
    consumer.send(17, &FetchRequest::default());
    consumer.await_back_pressure();
    throttled.0.socket().set_write_timeout(None).unwrap();
    let request = raw_request(ECHO, 0, 1, &records);
    let writer = std::thread::spawn(move || {
        throttled.0.write(&request);
        throttled.await_response().read_frame()
    });
    // The pause is the fault itself.
    std::thread::sleep(pause);
    rebalance.end();
    let response: kafka_protocol::messages::FetchResponse = consumer.receive(17);
    assert!(response.responses[0].partitions[0].records == Some(records.clone()));
    assert!(writer.join().unwrap().ends_with(&records));
}

#[test]
fn both_legs_send_keepalives_sooner_than_a_load_balancer_forgets_a_flow() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let mut client = kafgate.connect(1);
    assert_eq!(client.broker_id(), 1);
    let legs = [(kafgate.endpoint(1), client.addr()), (cluster.sessions()[0].peer, cluster.broker(1).addr)];
    for (local, peer) in legs {
        assert!(wait_for("a keepalive is set", || tcp_state(local, peer).keepalive_in) < Duration::from_secs(120));
    }
}
