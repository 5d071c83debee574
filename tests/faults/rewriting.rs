//! No real address reaches a client, and nothing else changes.

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{
    ApiKey, DescribeClusterRequest, FetchRequest, FetchResponse, FindCoordinatorRequest, FindCoordinatorResponse,
    MetadataRequest, MetadataResponse, ProduceRequest, fetch_response,
};

use crate::data_path::DataPath;
use crate::support::samples::{self, WITH_ADDRESSES, records};
use crate::support::{Cluster, ECHO, Node, Reply, Request, Setup, decode_response, produce, raw_request, sized, text};

on_both_paths!(
    all_seven_responses_are_rewritten_at_every_version_and_nothing_else_changes,
    a_response_that_cannot_be_rewritten_closes_the_session,
);

fn all_seven_responses_are_rewritten_at_every_version_and_nothing_else_changes(path: DataPath) {
    let cluster = Cluster::start(&[1, 2, 3]);
    cluster.serve_samples(records(300));
    let kafgate = path.setup(&cluster).start();
    let (cluster_id, told) = (cluster.map().cluster_id, kafgate.endpoints(&[1, 2, 3]));
    for mut client in [kafgate.connect(2), kafgate.connect_bootstrap()] {
        for key in WITH_ADDRESSES {
            for version in key.valid_versions().min..=key.valid_versions().max {
                let request = samples::request(key, version);
                client.write(&request);
                let expected = samples::response(&samples::parse(&request), &cluster_id, &told, &records(300));
                assert_eq!(client.read_frame(), expected[4..], "{key:?} v{version}");
            }
        }
    }
}

fn a_response_that_cannot_be_rewritten_closes_the_session(path: DataPath) {
    let cluster = Cluster::start(&[1, 2]);
    cluster.on(|request, link| {
        let map = link.broker.map();
        let whole = samples::response(request, &map.cluster_id, &map.nodes, &records(300));
        // The frame ends straight after the last host.
        let host = map.nodes[&2].host.as_bytes();
        let start = whole.windows(host.len()).position(|window| window == host).unwrap();
        Reply::Send(sized(&whole[4..start + host.len()]))
    });
    let kafgate = path.setup(&cluster).start();
    for key in WITH_ADDRESSES {
        let mut client = kafgate.connect(1);
        client.write(&samples::latest_request(key));
        cluster.assert_no_address_in(&client.await_close().unread);
    }
}

#[test]
fn a_leader_never_seen_before_is_hinted_at_an_endpoint_that_reaches_it() {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(records(10));
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    let mut client = kafgate.connect(1);
    for (id, key) in (2..).zip([ApiKey::Produce, ApiKey::Fetch, ApiKey::ShareFetch, ApiKey::ShareAcknowledge]) {
        cluster.add(id);
        let request = samples::latest_request(key);
        client.write(&request);
        let told = kafgate.endpoints(&Vec::from_iter(1..=id));
        assert_eq!(client.read_frame(), samples::response(&samples::parse(&request), "", &told, &records(10))[4..]);
        assert_eq!(kafgate.connect(id).broker_id(), id);
    }
}

#[test]
fn a_throttled_fetch_with_no_partitions_has_its_endpoints_rewritten() {
    let throttled = |node: Node| {
        let hint = fetch_response::NodeEndpoint::default().with_node_id(2.into()).with_host(text(&node.host));
        FetchResponse::default().with_throttle_time_ms(900).with_node_endpoints(vec![hint.with_port(node.port.into())])
    };
    let cluster = Cluster::start(&[1, 2]);
    let real = throttled(cluster.broker(2).addr.into());
    cluster.on(move |request, _| request.reply(&real));
    let kafgate = Setup::new(&cluster).start();
    assert_eq!(kafgate.connect(1).call(17, &FetchRequest::default()), throttled(kafgate.endpoint(2).into()));
}

#[test]
fn describe_cluster_gives_the_same_endpoints_as_metadata() {
    let cluster = Cluster::start(&[1, 2, 13]);
    cluster.serve_samples(records(0));
    let kafgate = Setup::new(&cluster).with("cluster.advertise = 'kafka-{id}.example.com'").start();
    let mut client = kafgate.connect_bootstrap();
    let brokers = client.call(2, &DescribeClusterRequest::default()).brokers;
    let described = brokers.iter().map(|broker| (broker.broker_id.0, Node::new(&broker.host, broker.port)));
    assert_eq!(described.collect::<samples::Nodes>(), client.endpoints());
    assert_eq!(&*brokers[2].host, "kafka-13.example.com");
}

#[test]
fn find_coordinator_entries_with_an_error_are_left_alone() {
    let answer = |version: i16, node: Node| {
        let response = FindCoordinatorResponse::default();
        let found = Coordinator::default().with_node_id(1.into()).with_host(text(&node.host));
        let missing = Coordinator::default().with_error_code(15).with_node_id((-1).into()).with_port(-1);
        match version {
            4.. => response.with_coordinators(vec![found.with_port(node.port.into()), missing]),
            _ => response.with_error_code(15).with_node_id((-1).into()).with_port(-1),
        }
    };
    let cluster = Cluster::start(&[1]);
    cluster.on(move |request, link| request.reply(&answer(request.version, link.broker.addr.into())));
    let kafgate = Setup::new(&cluster).start();
    for version in [2, 4] {
        let response = kafgate.connect(1).call(version, &FindCoordinatorRequest::default());
        assert_eq!(response, answer(version, kafgate.endpoint(1).into()));
    }
}

#[test]
fn metadata_with_no_brokers_passes_and_the_routes_stay() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '100ms'").start();
    cluster.edit_map(|map| map.nodes.clear());
    crate::routes::await_polls(&cluster);
    assert_eq!(kafgate.connect(1).call(12, &MetadataRequest::default()), cluster.map().metadata());
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn addresses_that_no_client_dials_are_left_alone() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let listeners = format!("advertised.listeners=PLAINTEXT://{}", cluster.broker(1).addr);
    let mut client = kafgate.connect(1);
    for key in [ApiKey::DescribeConfigs, ApiKey::DescribeQuorum, ApiKey::DescribeGroups, ApiKey::DescribeAcls] {
        client.write(&raw_request(key as i16, 1, 5, listeners.as_bytes()));
        assert!(client.read_frame().ends_with(listeners.as_bytes()), "{key:?}");
    }
}

#[test]
fn a_response_to_no_request_is_never_passed_on() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, link| {
        let stray = Request { correlation_id: 999, version: 12, ..request.clone() };
        let stray = stray.response_frame(&link.broker.map().metadata());
        match &request.rest[..] {
            b"instead" => Reply::Send(stray),
            _ => Reply::Send([sized(&request.correlation_id.to_be_bytes()), stray].concat()),
        }
    });
    let kafgate = Setup::new(&cluster).start();
    for when in ["instead", "after"] {
        let mut client = kafgate.connect(1);
        client.write(&raw_request(ECHO, 0, 1, when.as_bytes()));
        cluster.assert_no_address_in(&client.await_close().unread);
    }
}

#[test]
fn a_broker_that_answers_acks_0_leaks_nothing_and_keeps_its_session() {
    let cluster = Cluster::start(&[1]);
    cluster.serve_samples(records(0));
    let kafgate = Setup::new(&cluster).start();
    let mut client = kafgate.connect(1);
    client.send::<ProduceRequest>(11, &produce(0, "record"));
    let asked = client.send(12, &MetadataRequest::default());
    let frames = std::iter::repeat_with(|| client.read_frame()).inspect(|frame| cluster.assert_no_address_in(frame));
    let metadata = frames.take(2).find(|frame| frame.starts_with(&asked.to_be_bytes())).unwrap();
    let metadata: MetadataResponse = decode_response(metadata, 12);
    assert_eq!(metadata.brokers[0].port, i32::from(kafgate.endpoint(1).port()));
}
