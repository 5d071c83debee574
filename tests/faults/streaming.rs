//! Large messages are streamed: the same bytes, and memory that does not depend on their size.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
use kafka_protocol::messages::{
    ApiKey, FetchRequest, FetchResponse, MetadataRequest, ProduceRequest, ShareFetchRequest, fetch_response,
};
use kafka_protocol::protocol::Encodable;

use crate::data_path::DataPath;
use crate::support::samples::{self, VENDOR_TAG, records};
use crate::support::{
    Client, Cluster, ECHO, Node, Reply, await_back_pressure, decode_response, eventually, produce, raw_request, sized,
    text, wait_for,
};

const MIB: usize = 1 << 20;

on_both_paths!(
    a_150_mib_fetch_with_a_hint_at_its_end_reaches_a_slow_reader_in_flat_memory,
    a_100_mib_produce_reaches_a_slow_broker_in_flat_memory,
    large_fetches_lose_their_hints_and_nothing_else_whatever_the_length_of_the_hosts,
    records_that_look_like_a_hint_are_left_alone,
    fetches_of_any_mix_of_partitions_lose_their_hints_and_nothing_else,
    metadata_for_200_000_partitions_is_streamed,
    messages_of_every_size_pass_unchanged_both_ways,
    bytes_left_by_an_aborted_reader_never_reach_another_client,
    stalled_readers_do_not_hold_up_a_busy_session,
    pipes_are_used_only_with_splice,
    a_broker_that_pauses_within_a_response_has_all_that_it_sent_passed_on,
);

fn a_150_mib_fetch_with_a_hint_at_its_end_reaches_a_slow_reader_in_flat_memory(path: DataPath) {
    let (cluster, records) = (Cluster::start(&[1, 2]), records(150 * MIB));
    cluster.serve_samples(records.clone());
    let kafgate = path.setup(&cluster).start();
    let (mut client, before) = (kafgate.connect(1), kafgate.peak_memory());
    client.send(17, &FetchRequest::default());
    client.await_back_pressure();
    let frame = client.read_frame();
    cluster.assert_no_address_in(&frame[frame.len() - 4096..]);
    let response: FetchResponse = decode_response(frame, 17);
    assert!(response.responses[0].partitions[0].records == Some(records));
    assert_eq!(response.node_endpoints, []);
    assert!(kafgate.peak_memory() - before < 16 * MIB);
    assert_eq!(client.broker_id(), 1);
}

fn a_broker_that_pauses_within_a_response_has_all_that_it_sent_passed_on(path: DataPath) {
    const PIECE: usize = 100_000;
    let cluster = Cluster::start(&[1]);
    let (go_on, told) = std::sync::mpsc::channel::<()>();
    let told = std::sync::Mutex::new(told);
    let frame = sized(&[&7i32.to_be_bytes()[..], &records(20 * PIECE - 8)].concat());
    let sent = frame.clone();
    cluster.on(move |_, link| {
        for piece in sent.chunks(PIECE) {
            link.write(piece).unwrap();
            told.lock().unwrap().recv().unwrap();
        }
        Reply::Nothing
    });
    let kafgate = path.setup(&cluster).start();
    let mut client = kafgate.connect(1);
    client.write(&raw_request(ECHO, 0, 7, b""));
    for piece in frame.chunks(PIECE) {
        let mut got = vec![0; PIECE];
        std::io::Read::read_exact(&mut client.socket(), &mut got).unwrap();
        assert!(got == piece);
        go_on.send(()).unwrap();
    }
}

fn a_100_mib_produce_reaches_a_slow_broker_in_flat_memory(path: DataPath) {
    let (cluster, request) = (Cluster::start(&[1]), produce(1, records(100 * MIB)));
    let kafgate = path.setup(&cluster).start();
    let (mut client, before) = (kafgate.connect(1), kafgate.peak_memory());
    cluster.broker(1).freeze();
    client.write(&raw_request(ECHO, 0, 0, b"the frozen broker stops at this one"));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| client.send(9, &request));
        let broker = cluster.broker(1);
        await_back_pressure(
            wait_for("the dial", || broker.connections().into_iter().find(|it| it.requests.is_empty())).peer,
            broker.addr,
        );
        cluster.broker(1).thaw();
        writer.join().unwrap();
    });
    let _responses = (client.read_frame(), client.read_frame());
    assert!(cluster.broker(1).requests()[1].body::<ProduceRequest>() == request);
    assert!(kafgate.peak_memory() - before < 16 * MIB);
}

fn large_fetches_lose_their_hints_and_nothing_else_whatever_the_length_of_the_hosts(path: DataPath) {
    let (cluster, records) = (Cluster::start(&[1]), records(MIB + 1));
    let kafgate = path.setup(&cluster).with("cluster.dial = ['*.test=127.0.0.1:17000']").start();
    let mut client = kafgate.connect(1);
    // Somewhere in here the padding is 130 bytes long, which no single tag can be.
    for length in 85..125 {
        let (host, served) = (format!("{}.test", "h".repeat(length)), records.clone());
        let nodes = BTreeMap::from([(1, Node::new(&host, 9092))]);
        cluster.on(move |request, _| Reply::Send(samples::response(request, "", &nodes, &served)));

        let fetch = client.call(18, &FetchRequest::default());
        assert!(fetch.node_endpoints.is_empty() && fetch.responses[0].partitions[0].records == Some(records.clone()));
        assert_only_padding_was_added(fetch.unknown_tagged_fields);

        let share = client.call(2, &ShareFetchRequest::default());
        assert!(share.node_endpoints.is_empty() && share.responses[0].partitions[0].records == Some(records.clone()));
        assert_only_padding_was_added(share.unknown_tagged_fields);
    }
}

fn assert_only_padding_was_added(mut tags: BTreeMap<i32, Bytes>) {
    assert_eq!(tags.remove(&VENDOR_TAG.0).as_deref(), Some(VENDOR_TAG.1));
    assert!(tags.values().flatten().all(|&byte| byte == 0), "{tags:?}");
}

fn records_that_look_like_a_hint_are_left_alone(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let kafgate = path.setup(&cluster).start();
    let request = samples::parse(&samples::latest_request(ApiKey::Fetch));
    let lookalike = samples::response(&request, "", &cluster.map().nodes, &records(5));
    for copies in [1, 10_000] {
        let partition = fetch_response::PartitionData::default().with_records(Some(lookalike.repeat(copies).into()));
        let topic = fetch_response::FetchableTopicResponse::default().with_partitions(vec![partition]);
        let response = FetchResponse::default().with_responses(vec![topic]);
        let served = response.clone();
        cluster.on(move |request, _| request.reply(&served));
        assert!(kafgate.connect(1).call(18, &FetchRequest::default()) == response);
    }
}

fn fetches_of_any_mix_of_partitions_lose_their_hints_and_nothing_else(path: DataPath) {
    let (cluster, mut random, all) = (Cluster::start(&[1]), fastrand::Rng::with_seed(1), records(300_000));
    let kafgate = path.setup(&cluster).start();
    let (mut client, real) = (kafgate.connect(1), cluster.broker(1).addr);
    let hint = fetch_response::NodeEndpoint::default().with_node_id(1.into()).with_host(text(&real.ip().to_string()));
    for _ in 0..150 {
        let mut sizes = vec![70_000];
        let (most, kinds): (_, &[usize]) =
            if random.bool() { (25, &[0, 0, 900, 33_000, 40_000, 250_000]) } else { (400, &[0, 200, 8000, 9000]) };
        sizes.extend((0..random.usize(..most)).map(|_| kinds[random.usize(..kinds.len())]));
        random.shuffle(&mut sizes);
        let partition = |size| fetch_response::PartitionData::default().with_records(Some(all.slice(..size)));
        let topic = fetch_response::FetchableTopicResponse::default();
        let responses = vec![topic.with_partitions(sizes.into_iter().map(partition).collect())];
        let hints = vec![hint.clone().with_port(real.port().into()); [0, 0, 1, 80][random.usize(..4)]];
        let served = FetchResponse::default().with_responses(responses.clone()).with_node_endpoints(hints);
        cluster.on(move |request, _| request.reply(&served));
        // The second lies behind the first in kafgate's socket.
        for _ in 0..2 {
            client.send(17, &FetchRequest::default());
        }
        for _ in 0..2 {
            let response: FetchResponse = client.receive(17);
            assert!(response.responses == responses && response.node_endpoints.is_empty());
            assert!(response.unknown_tagged_fields.values().flatten().all(|&byte| byte == 0));
        }
    }
}

fn metadata_for_200_000_partitions_is_streamed(path: DataPath) {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = path.setup(&cluster).with("limits.held_response_size = '1MiB'").start();
    // Version 8 ends with a count of topics, the topics and four more bytes, so one encoded topic can be repeated.
    let partition = MetadataResponsePartition::default().with_replica_nodes(vec![1.into(); 20]);
    let mut topic = Vec::new();
    MetadataResponseTopic::default().with_partitions(vec![partition; 100]).encode(&mut topic, 8).unwrap();
    let tail = [&2000_i32.to_be_bytes()[..], &topic.repeat(2000), &[0; 4]].concat();
    let served = tail.clone();
    cluster.on(move |request, link| {
        let empty = request.response_frame(&link.broker.map().metadata());
        Reply::Send(sized(&[&empty[4..empty.len() - 8], &served].concat()))
    });
    let (mut client, before) = (kafgate.connect(1), kafgate.peak_memory());
    client.send(8, &MetadataRequest::default());
    let frame = client.read_frame();
    assert!(frame.ends_with(&tail) && tail.len() > 16 * MIB);
    cluster.assert_no_address_in(&frame[..frame.len() - tail.len()]);
    assert!(kafgate.peak_memory() - before < 8 * MIB);
}

fn messages_of_every_size_pass_unchanged_both_ways(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.stop_recording();
    let kafgate = path.setup(&cluster).start();
    let (mut client, bytes) = (kafgate.connect(1), records(4 * MIB));
    // Buffers and pipes are powers of two, and the headers shift each edge by up to 18 bytes.
    for edge in (5..=21).map(|power| 1_usize << power) {
        for shortfall in [0, 1, 11, 12, 13, 17, 18, 19] {
            assert_eq!(client.try_echo(&bytes[..edge - shortfall]).unwrap(), 1);
        }
    }
}

fn bytes_left_by_an_aborted_reader_never_reach_another_client(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(vec![b's'; 16 * MIB].into());
    let kafgate = path.setup(&cluster).with("threads = 1").start();
    for round in 0..4 {
        let mut first = kafgate.connect(1);
        first.send(17, &FetchRequest::default());
        first.await_back_pressure();
        first.reset();
        eventually("the session ends", || kafgate.logged("session closed").len() > 2 * round);
        assert_eq!(kafgate.connect(1).try_echo(&records(2 * MIB)).unwrap(), 1);
    }
}

fn stalled_readers_do_not_hold_up_a_busy_session(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let body = records(8 * MIB);
    cluster.on(move |request, link| match request.is::<FetchRequest>() {
        true => {
            let head = [(body.len() as i32 + 4).to_be_bytes(), request.correlation_id.to_be_bytes()].concat();
            let _ = link.write(&head).and_then(|()| link.write(&body));
            Reply::Nothing
        }
        false => Reply::Usual,
    });
    let kafgate = path.setup(&cluster).with("threads = 1").start();
    let mut stalled: Vec<Client> = (0..30).map(|_| kafgate.connect(1)).collect();
    for client in &mut stalled {
        client.send(11, &FetchRequest::default());
    }
    for client in &stalled {
        client.await_back_pressure();
    }
    assert_eq!(kafgate.connect(1).try_echo(&records(4 * MIB)).unwrap(), 1);
    let expected = records(8 * MIB);
    assert!(stalled.iter_mut().step_by(7).all(|client| client.read_frame()[4..] == expected));
}

fn pipes_are_used_only_with_splice(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(records(32 * MIB));
    let kafgate = path.setup(&cluster).start();
    let pipes = || kafgate.descriptors().iter().filter(|target| target.starts_with("pipe:")).count();
    let (mut client, before) = (kafgate.connect(1), pipes());
    client.send(17, &FetchRequest::default());
    client.await_back_pressure();
    match path {
        DataPath::Splice => eventually("a pipe is open", || pipes() > before),
        DataPath::Copy => assert_eq!(pipes(), before),
    }
}
