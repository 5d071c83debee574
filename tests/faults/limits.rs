//! Past a limit the refusal is quick and names it, and other sessions go on.

use std::time::Duration;

use kafka_protocol::messages::{ApiKey, MetadataRequest};

use crate::held::Rebalance;
use crate::routes::{await_polls, quick};
use crate::support::samples::{self, records};
use crate::support::{
    Client, Cluster, ECHO, Node, Reply, Setup, eventually, own_ip, produce, raw_request, request_frame, sized,
};

#[test]
fn a_session_past_the_limit_is_refused_until_another_ends() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("limits.sessions = 3").start();
    let mut admitted = vec![kafgate.connect(1), kafgate.connect_bootstrap(), kafgate.connect(1)];
    assert!(admitted.iter_mut().all(|client| client.broker_id() == 1));
    kafgate.connect(1).await_close();
    kafgate.await_words(&["limits.sessions"]);
    assert!(admitted.iter_mut().all(|client| client.broker_id() == 1));
    admitted.pop();
    eventually("a place is free", || kafgate.connect(1).try_broker_id().is_some());
}

#[test]
fn one_client_address_at_its_limit_does_not_shut_out_another() {
    let (cluster, greedy) = (Cluster::start(&[1]), own_ip());
    let kafgate = Setup::new(&cluster).with("limits.sessions_per_client = 2").start();
    let connect = |source| Client::connect_from(source, kafgate.endpoint(1));
    let mut admitted = vec![connect(greedy), connect(greedy)];
    assert!(admitted.iter_mut().all(|client| client.broker_id() == 1));
    connect(greedy).await_close();
    kafgate.await_words(&["limits.sessions_per_client", &greedy.to_string()]);
    assert_eq!(connect(own_ip()).broker_id(), 1);
    admitted.pop();
    eventually("a place is free", || connect(greedy).try_broker_id().is_some());
}

#[test]
fn a_request_past_the_size_limit_is_refused_from_its_length_alone() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("limits.request_size = '1MiB'").start();
    let header = raw_request(ECHO, 0, 1, b"").len() - 4;
    let mut client = kafgate.connect(1);
    assert_eq!(client.try_echo(&records((1 << 20) - header)).unwrap(), 1);
    client.write(&((1_u32 << 20) + 1).to_be_bytes());
    client.await_close();
    drop(client);
    kafgate.await_words(&["limits.request_size"]);
}

#[test]
fn requests_before_one_that_is_refused_still_reach_the_broker() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("limits.request_size = '1MiB'").start();
    let mut client = kafgate.connect(1);
    let record = request_frame(9, 1, None, &produce(0, "record"));
    client.write(&[&record[..], &record, &(2_u32 << 20).to_be_bytes()].concat());
    client.await_close();
    eventually("the broker has both records", || cluster.broker(1).requests().len() == 2);
}

#[test]
fn at_the_limit_of_requests_in_flight_kafgate_stops_reading_and_loses_none() {
    let cluster = Cluster::start(&[1]);
    let (sender, taken) = std::sync::mpsc::channel();
    // The broker takes ten requests at a time, and looks for an eleventh before it answers.
    cluster.on(move |first, link| {
        let mut ids = vec![first.frame.slice(4..8)];
        ids.extend((1..10).map(|_| link.read_frame().unwrap().slice(4..8)));
        link.socket().set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        sender.send(link.read_frame().is_ok()).unwrap();
        link.socket().set_read_timeout(None).unwrap();
        Reply::Send(ids.iter().flat_map(|id| sized(id)).collect())
    });
    let kafgate = Setup::new(&cluster).with("limits.requests_in_flight = 10").start();
    let mut client = kafgate.connect(1);
    client.write(&Vec::from_iter((0..30).flat_map(|id| raw_request(ECHO, 0, id, b""))));
    assert!(!taken.recv().unwrap(), "an eleventh request was forwarded");
    assert!((0..30_i32).all(|id| client.read_frame() == id.to_be_bytes()[..]));
    kafgate.await_words(&["limits.requests_in_flight"]);
}

#[test]
fn a_session_at_the_limit_of_requests_in_flight_ends_when_its_client_has_gone() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let kafgate = Setup::new(&cluster).with("limits.requests_in_flight = 2\ncluster.close_timeout = '300ms'").start();
    let mut member = rebalance.join(kafgate.connect(1));
    member.0.write(&raw_request(ECHO, 0, 1, b"").repeat(5));
    drop(member);
    kafgate.await_log("session closed");
}

#[test]
fn a_response_too_large_to_hold_closes_the_session() {
    let cluster = Cluster::start(&[1]);
    let many = samples::Nodes::from_iter((1..40_000).map(|id| (id, Node::new("secret.test", 9092))));
    cluster.on(move |request, _| Reply::Send(samples::response(request, "", &many, &records(0))));
    let kafgate = Setup::new(&cluster).with("limits.held_response_size = '1MiB'").start();
    for key in [ApiKey::Metadata, ApiKey::DescribeCluster, ApiKey::Fetch] {
        let mut client = kafgate.connect(1);
        client.write(&samples::latest_request(key));
        assert!(!String::from_utf8_lossy(&client.await_close().unread).contains("secret.test"), "{key:?}");
    }
    kafgate.await_words(&["limits.held_response_size"]);
}

#[test]
fn a_length_that_a_broker_merely_claims_allocates_nothing() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, link| {
        // Two gigabytes, of which the first bytes claim as many brokers.
        let claim = [0x7fff_0000, request.correlation_id, 0x7fff_0000].map(i32::to_be_bytes).concat();
        link.write(&claim).unwrap();
        Reply::Close
    });
    let kafgate = Setup::new(&cluster).with_ulimit("-v 2000000").start();
    let (mut client, before) = (kafgate.connect(1), kafgate.peak_memory());
    assert!(client.try_call(1, &MetadataRequest::default()).is_err());
    assert!(kafgate.peak_memory() - before < 8 << 20);
}

#[test]
fn a_client_that_sends_no_whole_first_request_in_time_is_closed() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("limits.first_request_timeout = '1s'").start();
    let mut prompt = kafgate.connect(1);
    assert_eq!(prompt.broker_id(), 1);
    let (mut silent, mut slow) = (kafgate.connect(1), kafgate.connect_bootstrap());
    slow.write(&raw_request(ECHO, 0, 1, b"")[..7]);
    silent.await_close();
    slow.await_close();
    drop((silent, slow));
    kafgate.await_words(&["limits.first_request_timeout"]);
    assert_eq!(prompt.broker_id(), 1);
}

#[test]
fn the_soft_descriptor_limit_is_raised_at_start() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with_ulimit("-S -n 64").start();
    let mut clients: Vec<Client> = (0..100).map(|_| kafgate.connect(1)).collect();
    assert!(clients.iter_mut().all(|client| client.try_broker_id() == Some(1)));
}

#[test]
fn with_64_descriptors_and_200_connections_live_sessions_and_discovery_go_on() {
    let cluster = Cluster::start(&[1]);
    let kafgate = quick(&cluster).with("log.level = 'info'").with_ulimit("-n 64").start();
    let mut live = kafgate.connect(1);
    assert_eq!(live.broker_id(), 1);
    let lines = kafgate.log().len();
    let mut crowd: Vec<Client> = (0..200).map(|_| kafgate.connect(1)).collect();
    let served = crowd.iter_mut().filter_map(Client::try_broker_id).count();
    assert!(served < 32, "{served} were served");

    let (cpu, start) = (kafgate.cpu_time(), std::time::Instant::now());
    await_polls(&cluster);
    assert!(kafgate.cpu_time() - cpu < start.elapsed() / 2, "kafgate spins");
    let added = cluster.add(2);
    kafgate.await_words(&["route", &added.addr.to_string()]);
    assert_eq!(live.try_echo(&records(4 << 20)).unwrap(), 1);
    kafgate.await_words(&["descriptor"]);
    assert!(kafgate.log().len() - lines < 20);

    drop(crowd);
    eventually("new sessions are served", || kafgate.connect(2).try_broker_id() == Some(2));
}
