//! When either side ends, so does the other, and what was already sent arrives.

use std::net::Shutdown;

use kafka_protocol::messages::{ApiKey, FetchRequest, ProduceRequest};

use crate::data_path::DataPath;
use crate::held::Rebalance;
use crate::support::samples::{self, records};
use crate::support::{
    Client, Cluster, ECHO, Kafgate, PATIENCE, Reply, Setup, eventually, produce, raw_request, request_frame, sized,
    tcp_state,
};

on_both_paths!(
    a_thousand_idle_sessions_that_the_broker_closes_end_at_once_and_free_their_descriptors,
    a_response_sent_just_before_the_broker_closes_arrives_whole,
    a_client_that_half_closes_still_gets_its_responses,
    requests_that_were_received_reach_the_broker_though_the_client_cannot_be_written_to,
    a_client_that_resets_leaves_the_rest_of_a_large_response_unread,
    a_client_that_aborts_at_any_stage_leaves_nothing_behind,
    a_broker_that_dies_mid_response_ends_the_session_with_no_redial,
);

/// Waits until `kafgate` holds no more than `baseline` sockets, besides those of its own polls.
pub fn await_baseline(kafgate: &Kafgate, cluster: &Cluster, baseline: usize) {
    eventually("sockets return to their baseline", || session_sockets(kafgate, cluster) <= baseline);
}

pub fn session_sockets(kafgate: &Kafgate, cluster: &Cluster) -> usize {
    let connections = cluster.brokers().into_iter().flat_map(|broker| broker.connections());
    let polls = connections.filter(|connection| connection.open && !connection.requests.is_empty());
    let polls = polls.filter(|connection| !connection.is_session()).count();
    kafgate.sockets() - polls
}

fn a_thousand_idle_sessions_that_the_broker_closes_end_at_once_and_free_their_descriptors(path: DataPath) {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = path.setup(&cluster).with("log.level = 'info'\ncluster.close_timeout = '1h'").start();
    let baseline = session_sockets(&kafgate, &cluster);
    let mut clients: Vec<Client> = (0..1000).map(|number| kafgate.connect(1 + number % 2)).collect();
    clients.iter_mut().for_each(|client| client.write(&raw_request(ECHO, 0, 1, b"")));
    assert!(clients.iter_mut().all(|client| client.read_frame().len() == 8));
    cluster.broker(1).close_sessions();
    cluster.broker(2).reset_sessions();
    for mut client in clients {
        assert_eq!(client.await_close().unread, b"");
    }
    await_baseline(&kafgate, &cluster, baseline);
}

fn a_response_sent_just_before_the_broker_closes_arrives_whole(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let kafgate = path.setup(&cluster).start();
    // A reset discards what the broker's own kernel has not sent, so only a short response can precede one.
    for (size, reset) in [(100, false), (100, true), (6 << 20, false)] {
        cluster.on(move |request, link| {
            link.write(&sized(&[&request.correlation_id.to_be_bytes()[..], &records(size)].concat())).unwrap();
            if reset { Reply::Reset } else { Reply::Close }
        });
        let mut client = kafgate.connect(1);
        client.write(&raw_request(ECHO, 0, 1, b""));
        client.socket().peek(&mut [0]).unwrap();
        if size == 100 {
            eventually("the broker has closed", || cluster.sessions().iter().all(|session| !session.open));
            // Bytes that kafgate left unread would turn its close into a reset.
            client.write(&raw_request(ECHO, 0, 2, &records(100_000)));
        }
        let ending = client.await_close();
        assert!(ending.unread[8..] == records(size) && !ending.reset, "{size} bytes, reset {reset}");
    }
}

fn a_client_that_half_closes_still_gets_its_responses(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let kafgate = path.setup(&cluster).start();
    let mut member = rebalance.join(kafgate.connect(1));
    member.0.write(&raw_request(ECHO, 0, 2, b"second"));
    member.0.socket().shutdown(Shutdown::Write).unwrap();
    member.0.await_being_read();
    rebalance.end();
    assert!(member.await_response().await_close().unread.ends_with(b"second"));
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
}

fn requests_that_were_received_reach_the_broker_though_the_client_cannot_be_written_to(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let kafgate = path.setup(&cluster).start();
    let mut client = kafgate.connect(1);
    cluster.on(|request, link| match request.is::<FetchRequest>() {
        true => Reply::Send(samples::response(request, "", &link.broker.map().nodes, &records(16 << 20))),
        false => Reply::Usual,
    });
    // The broker is stuck in this response, so the records queue up behind it.
    client.send(17, &FetchRequest::default());
    client.await_back_pressure();
    client.write(&request_frame(9, 2, None, &produce(0, records(1000))).repeat(1000));
    eventually("kafgate has every record", || tcp_state(client.addr(), kafgate.endpoint(1)).unsent == 0);
    client.reset();
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
    assert_eq!(cluster.broker(1).requests().iter().filter(|request| request.is::<ProduceRequest>()).count(), 1000);
}

fn a_client_that_resets_leaves_the_rest_of_a_large_response_unread(path: DataPath) {
    const MEBIBYTES: u32 = 500;
    let (cluster, (tell, sent)) = (Cluster::start(&[1]), std::sync::mpsc::channel());
    cluster.on(move |request, link| {
        if request.correlation_id != 77 {
            return Reply::Usual;
        }
        link.write(&[(4 + (MEBIBYTES << 20)).to_be_bytes(), 77_u32.to_be_bytes()].concat()).unwrap();
        let piece = records(1 << 20);
        tell.send((0..MEBIBYTES).take_while(|_| link.write(&piece).is_ok()).count()).unwrap();
        Reply::Close
    });
    let kafgate = path.setup(&cluster).start();
    let read = |id| raw_request(ApiKey::OffsetFetch as i16, 1, id, b"");
    let acks_0 = request_frame(9, 1, None, &produce(0, "record"));
    // A read; a write; a read with another behind it; a read that shows that the record before it has arrived.
    for requests in
        [read(77), raw_request(ECHO, 0, 77, b""), [read(77), read(78)].concat(), [acks_0, read(77)].concat()]
    {
        let mut client = kafgate.connect(1);
        client.write(&requests);
        client.await_back_pressure();
        client.reset();
        assert!(sent.recv_timeout(PATIENCE).unwrap() < 100);
    }
}

#[test]
fn a_client_that_resets_does_not_wait_for_its_join_group() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let kafgate = Setup::new(&cluster).with("cluster.close_timeout = '1h'").start();
    rebalance.join(kafgate.connect(1)).0.reset();
    kafgate.await_close_reason("client_reset");
}

fn a_client_that_aborts_at_any_stage_leaves_nothing_behind(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(records(8 << 20));
    let kafgate = path
        .setup(&cluster)
        .with("limits = { sessions = 20, sessions_per_client = 20 }\ncluster.close_timeout = '1h'")
        .with_admin()
        .start();
    let baseline = session_sockets(&kafgate, &cluster);
    let (large, fetch) =
        (raw_request(ECHO, 0, 1, &records(2 << 20)), request_frame(17, 1, None, &FetchRequest::default()));
    // Before a byte, in the length, in the header, while dialling, in the body, and in the response.
    for sent in [&[][..], &large[..2], &large[..9], &large[..30], &large[..500_000], &fetch] {
        for (port, reset) in [(kafgate.endpoint(1), false), (kafgate.endpoint(1), true), (kafgate.bootstrap(), true)] {
            let mut client = Client::connect(port);
            client.write(sent);
            if reset {
                client.reset();
            }
        }
    }
    eventually("a session is served", || kafgate.connect(1).try_broker_id().is_some());
    await_baseline(&kafgate, &cluster, baseline);
    eventually("every gauge of sessions is zero", || {
        let mut scraper = Client::connect(kafgate.admin());
        scraper.write(format!("GET /metrics HTTP/1.0\r\nHost: {}\r\n\r\n", kafgate.admin()).as_bytes());
        let page = String::from_utf8(scraper.await_close().unread).unwrap();
        let gauges = Vec::from_iter(page.lines().filter(|line| line.starts_with("kafgate_sessions{")));
        !gauges.is_empty() && gauges.iter().all(|gauge| gauge.ends_with(" 0"))
    });
    // Every place under the limit is free again.
    let mut clients: Vec<Client> = (0..20).map(|_| kafgate.connect(1)).collect();
    assert!(clients.iter_mut().all(|client| client.try_broker_id() == Some(1)));
}

fn a_broker_that_dies_mid_response_ends_the_session_with_no_redial(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, link| {
        let whole = samples::response(request, "", &link.broker.map().nodes, &records(4 << 20));
        link.write(&whole[..if request.correlation_id == 1 { 2 << 20 } else { whole.len() - 20 }]).unwrap();
        Reply::Close
    });
    let kafgate = path.setup(&cluster).start();
    for id in [1, 2] {
        let mut client = kafgate.connect(1);
        client.write(&request_frame(17, id, None, &FetchRequest::default()));
        let unread = client.await_close().unread;
        assert!(unread.len() < 4 + i32::from_be_bytes(unread[..4].try_into().unwrap()) as usize);
        cluster.assert_no_address_in(&unread[unread.len() - 1000..]);
    }
    assert_eq!(cluster.sessions().len(), 2);
}

#[test]
fn sessions_abandoned_on_a_frozen_broker_end_and_other_brokers_are_served() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).with("cluster.close_timeout = '300ms'").start();
    let baseline = session_sockets(&kafgate, &cluster);
    cluster.broker(2).freeze();
    for _ in 0..50 {
        kafgate.connect(2).write(&raw_request(ECHO, 0, 1, b"never answered"));
        assert_eq!(kafgate.connect(1).broker_id(), 1);
    }
    await_baseline(&kafgate, &cluster, baseline + 1);
}

#[test]
fn a_session_abandoned_with_more_than_a_frozen_broker_takes_ends_too() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.close_timeout = '300ms'").start();
    cluster.broker(1).freeze();
    let mut client = kafgate.connect(1);
    client.socket().set_write_timeout(Some(std::time::Duration::from_millis(200))).unwrap();
    while client.try_send(9, &produce(1, records(1 << 20))).is_ok() {}
    client.reset();
    kafgate.await_log("session closed");
}

#[test]
fn a_client_that_never_closes_after_the_broker_did_is_cut() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.close_timeout = '300ms'").start();
    let (baseline, mut client) = (session_sockets(&kafgate, &cluster), kafgate.connect(1));
    assert_eq!(client.broker_id(), 1);
    cluster.broker(1).close_sessions();
    client.await_close();
    // Bytes that go nowhere are not progress.
    eventually("the session is cut", || client.try_write(&raw_request(ECHO, 0, 1, b"")).is_err());
    await_baseline(&kafgate, &cluster, baseline);
}

#[test]
fn a_first_request_with_acks_0_and_an_immediate_close_is_delivered() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    // Its session must wait for a route, and the client has gone by then.
    let added = cluster.add(2);
    kafgate.connect(2).send(9, &produce(0, "record"));
    eventually("the record arrives", || added.requests().len() == 1);
}

#[test]
fn a_refused_client_that_reads_slowly_still_gets_the_response_that_it_was_owed() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with("limits.request_size = '1MiB'");
    let (kafgate, body) = (setup.start(), records(400_000));
    let mut client = kafgate.connect(1);
    client.write(&[raw_request(ECHO, 0, 1, &body), (2_u32 << 20).to_be_bytes().to_vec()].concat());
    eventually("the broker's connection ends", || cluster.sessions().iter().any(|session| !session.open));
    // The slowness itself: longer than kafgate lingers for a client that has everything.
    std::thread::sleep(std::time::Duration::from_millis(1200));
    kafgate.reload(&setup.toml());
    eventually("more of the refused request is read", || {
        client.write(b"more");
        tcp_state(kafgate.endpoint(1), client.addr()).unread == 0
    });
    assert!(client.await_close().unread.ends_with(&body));
}
