//! ApiVersions: maximums are lowered to what kafgate can rewrite, and nothing else is touched.

use std::collections::BTreeMap;

use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};

use crate::support::samples::WITH_ADDRESSES;
use crate::support::{Client, Cluster, Reply, Setup, raw_request, text};

const API_VERSIONS: i16 = ApiKey::ApiVersions as i16;

fn offered(client: &mut Client, version: i16) -> BTreeMap<i16, (i16, i16)> {
    let response = client.call(version, &ApiVersionsRequest::default());
    assert_eq!(response.error_code, 0);
    response.api_keys.iter().map(|api| (api.api_key, (api.min_version, api.max_version))).collect()
}

#[test]
fn a_broker_of_the_future_is_capped_only_where_kafgate_reads_the_response() {
    let cluster = Cluster::start(&[1]);
    let broker = cluster.broker(1);
    for (key, (min, _)) in broker.versions().into_iter().chain([(10001, (3, 3))]) {
        broker.offer(key, min, 99);
    }
    let mut expected = broker.versions();
    for (key, max) in [(0, 13), (1, 18), (3, 13), (10, 6), (17, 1), (18, 5), (36, 2), (60, 2), (78, 2), (79, 2)] {
        expected.get_mut(&key).unwrap().1 = max;
    }
    let kafgate = Setup::new(&cluster).start();
    for version in 0..=5 {
        assert_eq!(offered(&mut kafgate.connect(1), version), expected, "v{version}");
    }
}

#[test]
fn minimums_never_change_and_produce_v0_passes() {
    let cluster = Cluster::start(&[1]);
    cluster.broker(1).offer(ApiKey::Fetch as i16, 0, 18);
    cluster.on(|request, _| if request.key == API_VERSIONS { Reply::Usual } else { request.raw_reply(&request.rest) });
    let kafgate = Setup::new(&cluster).start();
    let mut client = kafgate.connect(1);
    assert_eq!(offered(&mut client, 3), cluster.broker(1).versions());
    // Before v3 a Produce starts with `acks`.
    let body = b"\x00\x01 and the rest";
    for (key, version) in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 3)] {
        client.write(&raw_request(key, version, 9, body));
        assert_eq!(client.read_frame()[4..], body[..]);
    }
}

#[test]
fn feature_flags_and_unknown_tags_survive_the_cap() {
    let response = |max: i16| {
        let feature = FinalizedFeatureKey::default().with_name(text("transaction.version")).with_max_version_level(2);
        let metadata = ApiVersion::default().with_api_key(3).with_max_version(max);
        ApiVersionsResponse::default()
            .with_api_keys(vec![metadata.with_unknown_tagged_field(9, "inner".into())])
            .with_finalized_features(vec![feature])
            .with_finalized_features_epoch(7)
            .with_unknown_tagged_field(50, "outer".into())
    };
    let cluster = Cluster::start(&[1]);
    cluster.on(move |request, _| request.reply(&response(99)));
    let kafgate = Setup::new(&cluster).start();
    assert_eq!(kafgate.connect(1).call(4, &ApiVersionsRequest::default()), response(13));
}

#[test]
fn a_client_newer_than_kafgate_or_the_broker_gets_error_35_and_retries_on_the_same_socket() {
    for (broker_max, client_version, retry_at) in [(3, 5, 3), (3, 9, 3), (9, 9, 5), (7, 9, 5)] {
        let cluster = Cluster::start(&[1]);
        cluster.broker(1).offer(API_VERSIONS, 0, broker_max);
        let kafgate = Setup::new(&cluster).start();
        let mut client = kafgate.connect(1);
        // Header tags, two empty names, no cluster id, node -1, tags.
        client.write(&raw_request(API_VERSIONS, client_version, 1, b"\0\x01\x01\0\xff\xff\xff\xff\0"));
        let refusal: ApiVersionsResponse = client.receive(0);
        assert_eq!(refusal.error_code, 35);
        let own = refusal.api_keys.iter().find(|api| api.api_key == API_VERSIONS).unwrap();
        // kafgate may answer alone, and then cannot know that the broker is older still.
        assert!((retry_at..=5).contains(&own.max_version), "broker {broker_max}, client {client_version}: {own:?}");
        assert_eq!(offered(&mut client, retry_at)[&API_VERSIONS].1, retry_at);
        assert_eq!(client.endpoints(), kafgate.endpoints(&[1]));
    }
}

#[test]
fn each_session_reflects_its_own_broker_during_a_rolling_upgrade() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.broker(1).offer(ApiKey::Fetch as i16, 4, 12);
    let kafgate = Setup::new(&cluster).start();
    let fetch_max = |id| offered(&mut kafgate.connect(id), 3)[&(ApiKey::Fetch as i16)].1;
    assert_eq!([fetch_max(1), fetch_max(2), fetch_max(1)], [12, 18, 12]);
    cluster.broker(1).offer(ApiKey::Fetch as i16, 4, 17);
    assert_eq!(fetch_max(1), 17);
}

#[test]
fn a_client_that_ignores_the_cap_is_closed_before_the_broker_sees_its_request() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    for key in WITH_ADDRESSES {
        for version in [key.valid_versions().max + 1, i16::MAX, -1] {
            let mut client = kafgate.connect(1);
            client.write(&raw_request(key as i16, version, 1, &[0, 0, 0, 1, 0, 0, 0, 0]));
            assert_eq!(client.await_close().unread, b"", "{key:?} v{version}");
        }
    }
    assert!(cluster.sessions().is_empty());
}

#[test]
fn the_identity_check_of_kafka_4_4_reaches_the_broker() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).start();
    let expecting_1 =
        ApiVersionsRequest::default().with_cluster_id(Some(text(&cluster.map().cluster_id))).with_node_id(1);
    assert_eq!(kafgate.connect(1).call(5, &expecting_1).error_code, 0);
    assert_eq!(kafgate.connect(2).call(5, &expecting_1).error_code, 129);
}
