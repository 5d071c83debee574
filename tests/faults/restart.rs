//! A stop that another start follows: no session keeps the others out, and no write is lost.

use std::net::Shutdown;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kafka_protocol::messages::FetchRequest;

use crate::data_path::DataPath;
use crate::drain::{PROMPT, begin_drain};
use crate::held::Rebalance;
use crate::support::samples::records;
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Reply, Setup, Signal, eventually, produce, raw_request, request_frame, wait_for,
};

/// The default deadline. Only the drain ends a session, and no limit on closing or handshakes.
const USUAL: &str = "cluster.close_timeout = '1h'\nlimits.handshake_timeout = '1h'";

on_both_paths!(reads_and_clients_that_ignore_their_eof_do_not_hold_up_the_exit);

/// The exit came without the deadline, which is when the ports would close on a session that is still awaited.
#[track_caller]
fn assert_early_exit(kafgate: &mut Kafgate) {
    assert!(kafgate.await_exit().success());
    let time = |message| humantime::parse_rfc3339(kafgate.await_log(message)["timestamp"].as_str().unwrap()).unwrap();
    let took = time("stopped").duration_since(time("draining")).unwrap();
    assert!(took.as_secs() < 25, "{took:?}");
}

fn await_served(kafgate: &Kafgate) -> Client {
    wait_for("a new session is served", || {
        let mut client = kafgate.connect(1);
        client.try_broker_id().map(|_| client)
    })
}

fn reads_and_clients_that_ignore_their_eof_do_not_hold_up_the_exit(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = path.setup(&cluster).with(USUAL).start();
    cluster.serve_samples(records(32 << 20));
    let mut stalled = kafgate.connect(1);
    stalled.send(17, &FetchRequest::default());
    stalled.await_back_pressure();
    let rebalance = Rebalance::begin(&cluster);
    let mut member = rebalance.join(await_served(&kafgate));
    let left = rebalance.join(kafgate.connect(1));
    left.0.socket().shutdown(Shutdown::Write).unwrap();
    let (_deaf, _silent, mut half_sent) = (await_served(&kafgate), kafgate.connect(1), kafgate.connect(1));
    half_sent.write(&request_frame(17, 1, None, &FetchRequest::default())[..20]);
    half_sent.await_being_read();

    kafgate.signal(Signal::TERM);
    assert_early_exit(&mut kafgate);
    assert_eq!(member.0.await_close().unread, b"");
    assert!(kafgate.logged("session closed").iter().all(|line| line["reason"] != "drain_deadline"));
    assert_eq!(kafgate.await_log("stopped")["sessions_cut"], 0);
}

#[test]
fn a_write_that_begins_during_the_drain_is_answered_and_others_are_served_meanwhile() {
    let cluster = Cluster::start(&[1]);
    let first = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let (early, mut witness) = (first.commit(kafgate.connect(1)), await_served(&kafgate));
    kafgate.signal(Signal::TERM);
    witness.await_close();
    drop(witness);

    let second = Rebalance::begin(&cluster);
    let (late, mut witness) = (second.commit(kafgate.connect(1)), await_served(&kafgate));
    first.end();
    early.await_response().await_close();
    // kafgate now tries to close every session, and finds that one cannot close yet.
    witness.await_close();
    drop(witness);
    let mut bystander = await_served(&kafgate);
    second.end();
    late.await_response().await_close();
    bystander.await_close();
    assert!(kafgate.await_exit().success());
}

#[test]
fn a_poll_that_begins_during_the_drain_is_cut_however_long_the_deadline() {
    let cluster = Cluster::start(&[1]);
    let first = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).with(USUAL).start();
    let (writer, mut witness) = (first.commit(kafgate.connect(1)), await_served(&kafgate));
    kafgate.signal(Signal::TERM);
    witness.await_close();
    drop(witness);
    let second = Rebalance::begin(&cluster);
    let mut member = second.join(kafgate.connect(1));
    first.end();
    drop(writer.await_response());
    assert_eq!(member.0.await_close().unread, b"");
    assert!(kafgate.await_exit().success());
}

#[test]
fn clients_that_keep_coming_back_lose_no_response_and_do_not_prevent_the_exit() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|_, _| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        Reply::Usual
    });
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let (port, answered) = (kafgate.endpoint(1), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Ok(mut client) = Client::try_connect(port) {
                    while client.try_call(9, &produce(-1, "record")).is_ok() {
                        answered.fetch_add(1, SeqCst);
                    }
                }
            });
        }
        eventually("all are under way", || answered.load(SeqCst) > 20);
        kafgate.signal(Signal::TERM);
        assert!(kafgate.await_exit().success());
    });
    eventually("the broker's connections end", || cluster.sessions().iter().all(|session| !session.open));
    assert_eq!(answered.into_inner(), cluster.broker(1).produces());
}

#[test]
fn an_acks_0_record_behind_a_join_group_that_is_cut_reaches_the_broker() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(USUAL).start();
    let mut member = rebalance.join(kafgate.connect(1));
    kafgate.signal(Signal::TERM);
    member.0.await_close();
    member.0.send(9, &produce(0, "record"));
    member.0.await_being_read();
    drop(member);
    drop(await_served(&kafgate));
    assert!(kafgate.logged("session closed").iter().all(|line| line["reason"] != "drained"));
    rebalance.end();
    assert_early_exit(&mut kafgate);
    assert_eq!(cluster.broker(1).produces(), 1);
}

#[test]
fn an_acks_0_producer_that_never_reads_keeps_nobody_out_and_its_first_lost_write_fails() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with(USUAL).start();
    let (mut producer, mut witness) = (kafgate.connect(1), await_served(&kafgate));
    let mut written = 0;
    let mut write = || {
        producer.send(9, &produce(0, "record"));
        written += 1;
    };
    write();
    eventually("the record arrives", || cluster.broker(1).produces() == 1);
    kafgate.signal(Signal::TERM);
    witness.await_close();
    // The witness never closes, and is given up on when a silent producer would be.
    eventually("the witness is let go", || {
        write();
        !kafgate.logged("session closed").is_empty()
    });
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    assert_early_exit(&mut kafgate);
    assert!(producer.try_send(9, &produce(0, "too late")).is_err());
    assert_eq!(cluster.broker(1).produces(), written);
}

#[test]
fn a_half_sent_write_is_awaited_long_after_reads_are_cut() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(USUAL).start();
    let requests = [request_frame(9, 1, None, &produce(0, records(9000))), raw_request(ECHO, 0, 1, &records(9000))];
    let [mut acks_0, mut answered] = requests.each_ref().map(|request| {
        let mut client = await_served(&kafgate);
        client.write(&request[..5000]);
        client.await_being_read();
        client
    });
    let _member = rebalance.join(kafgate.connect(1));
    kafgate.signal(Signal::TERM);
    kafgate.await_close_reason("drained");
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    acks_0.write(&requests[0][5000..]);
    answered.write(&requests[1][5000..]);
    assert!(answered.read_frame().ends_with(&records(9000)));
    assert_early_exit(&mut kafgate);
    assert_eq!(cluster.broker(1).produces(), 1);
}

#[test]
fn after_an_upgrade_a_join_group_is_awaited_for_longer_than_before_an_exit() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let [upgraded, mut stopped] = [0; 2].map(|_| Setup::new(&cluster).start());
    let [kept, _cut] = [&upgraded, &stopped].map(|kafgate| rebalance.join(kafgate.connect(1)));
    upgraded.upgrade();
    begin_drain(&stopped);
    assert_early_exit(&mut stopped);
    rebalance.end();
    kept.await_response().await_close();
}
