//! Requests and responses stay paired, however they are cut, mixed or numbered.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use bytes::Buf;
use kafka_protocol::messages::{ApiKey, MetadataRequest, MetadataResponse, ProduceResponse};

use crate::data_path::DataPath;
use crate::support::samples::{self, WITH_ADDRESSES, records};
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Reply, Request, Setup, await_being_read, eventually, produce, raw_request,
    request_frame, sized, text,
};

on_both_paths!(
    an_unknown_api_passes_between_two_metadata_calls,
    a_million_acks_0_produces_and_an_immediate_close_all_arrive_in_flat_memory,
    null_and_empty_ids_stay_paired_when_split_at_every_byte,
    responses_that_come_a_byte_at_a_time_are_rewritten,
    pipelined_requests_of_all_sizes_are_answered_in_order,
);

fn an_unknown_api_passes_between_two_metadata_calls(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let kafgate = path.setup(&cluster).start();
    let mut client = kafgate.connect(1);
    let metadata = request_frame(12, 1, None, &MetadataRequest::default());
    let unknown = raw_request(10001, 77, 2, cluster.broker(1).addr.to_string().as_bytes());
    client.write(&[&metadata[..], &unknown, &metadata].concat());
    assert_rewritten_metadata(&kafgate, &mut client);
    assert!(client.read_frame().ends_with(cluster.broker(1).addr.to_string().as_bytes()));
    assert_rewritten_metadata(&kafgate, &mut client);
    assert_eq!(cluster.broker(1).requests()[1].frame, unknown[4..]);
}

fn a_million_acks_0_produces_and_an_immediate_close_all_arrive_in_flat_memory(path: DataPath) {
    const BATCH: u32 = 10_000;
    let cluster = Cluster::start(&[1]);
    let one = request_frame(9, 0, Some("test"), &produce(0, "record"));
    let (arrived, expected) = (Arc::new(AtomicU32::new(0)), one.clone());
    let counter = arrived.clone();
    // The first request hands the connection to this loop, which is quicker than parsing each.
    cluster.on(move |_, link| {
        while let Ok(frame) = link.read_frame() {
            if frame == expected[4..] {
                counter.fetch_add(1, SeqCst);
            } else {
                let metadata = Request::parse(frame).unwrap().response_frame(&link.broker.map().metadata());
                link.write(&metadata).unwrap();
            }
        }
        Reply::Close
    });
    let kafgate = path.setup(&cluster).start();
    let (mut client, before, batch) = (kafgate.connect(1), kafgate.peak_memory(), one.repeat(BATCH as usize));
    client.write(&one);
    for _ in 0..100 {
        assert_eq!(client.endpoints(), kafgate.endpoints(&[1]));
        client.write(&batch);
    }
    drop(client);
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
    assert_eq!(arrived.load(SeqCst), 100 * BATCH);
    assert!(kafgate.peak_memory() - before < 8 << 20);
}

fn null_and_empty_ids_stay_paired_when_split_at_every_byte(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let kafgate = path.setup(&cluster).start();
    let mut client = kafgate.connect(1);
    let mut sent = Vec::new();
    for (version, id) in [3, 9].into_iter().flat_map(|version| [None, Some(""), Some("id")].map(|id| (version, id))) {
        let frame = |acks| {
            let request = produce(acks, "r").with_transactional_id(id.map(|id| text(id).into()));
            request_frame(version, 5, id, &request)
        };
        let frames = [frame(0), frame(1), request_frame(12, 5, id, &MetadataRequest::default())];
        for &byte in frames.iter().flatten() {
            client.write(&[byte]);
            client.await_being_read();
        }
        client.receive::<ProduceResponse>(version);
        assert_rewritten_metadata(&kafgate, &mut client);
        sent.extend(frames);
    }
    assert_eq!(Vec::from_iter(cluster.broker(1).requests().iter().map(|request| sized(&request.frame))), sent);
}

fn responses_that_come_a_byte_at_a_time_are_rewritten(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, link| {
        let map = link.broker.map();
        for byte in samples::response(request, &map.cluster_id, &map.nodes, &records(9)) {
            link.write(&[byte]).unwrap();
            await_being_read(link.socket());
        }
        Reply::Nothing
    });
    let kafgate = path.setup(&cluster).start();
    let (mut client, told) = (kafgate.connect(1), kafgate.endpoints(&[1]));
    for request in WITH_ADDRESSES.map(samples::latest_request) {
        client.write(&request);
        let expected = samples::response(&samples::parse(&request), &cluster.map().cluster_id, &told, &records(9));
        assert_eq!(client.read_frame(), expected[4..]);
    }
}

fn pipelined_requests_of_all_sizes_are_answered_in_order(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.stop_recording();
    let kafgate = path.setup(&cluster).start();
    let (mut reader, bytes, mut random) = (kafgate.connect(1), records(1 << 20), fastrand::Rng::with_seed(4));
    let mut writer = Client::over(reader.socket().try_clone().unwrap()).unwrap();
    let sizes: Vec<usize> = (0..400).map(|_| random.usize(..=bytes.len()) >> random.u32(..20)).collect();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for (id, &size) in (0..).zip(&sizes) {
                let silent = request_frame(9, id, None, &produce(0, bytes.slice(..size)));
                let metadata = request_frame(12, id, None, &MetadataRequest::default());
                writer.write(&[raw_request(ECHO, 0, id, &bytes[..size]), silent, metadata].concat());
            }
        });
        for (id, &size) in (0..).zip(&sizes) {
            let mut echo = reader.read_frame();
            assert!(echo.get_i32() == id && echo[4..] == bytes[..size], "echo {id}");
            assert_rewritten_metadata(&kafgate, &mut reader);
        }
    });
}

#[test]
fn correlation_ids_may_wrap_go_negative_and_repeat() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let mut client = kafgate.connect(1);
    let ids = [i32::MAX, i32::MIN, -1, 0, 0, 0];
    for id in ids {
        client
            .write(&[raw_request(ECHO, 0, id, b""), request_frame(12, id, None, &MetadataRequest::default())].concat());
    }
    for id in ids {
        for mut frame in [client.read_frame(), client.read_frame()] {
            cluster.assert_no_address_in(&frame);
            assert_eq!(frame.get_i32(), id);
        }
    }
}

#[test]
fn the_longest_client_id_and_transactional_id_pass() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let (mut client, id) = (kafgate.connect(1), "i".repeat(i16::MAX as usize));
    for (version, acks) in [(8, 0), (8, 1), (9, 0), (9, 1)] {
        let request = produce(acks, "r").with_transactional_id(Some(text(&id).into()));
        client.write(&request_frame(version, 1, Some(&id), &request));
        if acks == 1 {
            client.receive::<ProduceResponse>(version);
        }
    }
    assert_eq!(client.endpoints(), kafgate.endpoints(&[1]));
}

#[test]
fn a_frame_that_is_no_request_closes_the_session_and_reaches_no_broker() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let produce_without_acks = raw_request(ApiKey::Produce as i16, 7, 1, b"\xff\xff");
    let client_id_past_the_end = sized(b"\0\0\0\x07\0\0\0\x01\x7f\xff");
    for frame in [vec![0xff; 16], sized(b""), sized(b"\0\x03\0"), produce_without_acks, client_id_past_the_end] {
        let mut client = kafgate.connect(1);
        client.write(&frame);
        assert_eq!(client.await_close().unread, b"", "{frame:?}");
    }
    assert!(cluster.sessions().is_empty());
}

#[test]
fn each_client_connection_has_one_broker_connection_of_its_own() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let mut clients: Vec<Client> = (0..5).map(|_| kafgate.connect(1)).collect();
    for _ in 0..3 {
        for (number, client) in (0..).zip(&mut clients) {
            client.try_echo(&[number]).unwrap();
        }
    }
    let bodies = |requests: Vec<Request>| Vec::from_iter(requests.iter().map(|request| request.rest[0]));
    let seen = Vec::from_iter(cluster.sessions().into_iter().map(|session| bodies(session.requests)));
    assert_eq!(seen, Vec::from_iter((0..5).map(|number| vec![number; 3])));
}

#[track_caller]
fn assert_rewritten_metadata(kafgate: &Kafgate, client: &mut Client) {
    assert_eq!(*client.receive::<MetadataResponse>(12).brokers[0].host, kafgate.ip.to_string());
}
