//! What `/metrics` shows, and that its size is not up to clients.

use std::collections::BTreeSet;

use kafgate::metrics::{CloseReason, Metrics};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use crate::http::{await_metric, get, series, session, start};
use crate::support::certificate::Leaf;
use crate::support::{Cluster, ECHO, Kafgate, Reply, Setup, eventually, produce, raw_request, request_frame};

fn names(kafgate: &Kafgate) -> BTreeSet<String> {
    series(kafgate).into_keys().collect()
}

fn scrape(metrics: &Metrics) -> String {
    prometheus::TextEncoder::new().encode_to_string(&metrics.registry.gather()).unwrap()
}

fn detailed_brokers(scrape: &str) -> usize {
    scrape.matches(r#"kafgate_requests_total{api="Fetch""#).count()
}

/// Answers each Produce with the next error code.
fn fail_produces(cluster: &Cluster) {
    cluster.on(|request, _| {
        if !request.is::<ProduceRequest>() {
            return request.raw_reply(b"");
        }
        let partition = PartitionProduceResponse::default().with_error_code(request.correlation_id as i16);
        let topic = TopicProduceResponse::default().with_partition_responses(vec![partition]);
        request.reply(&ProduceResponse::default().with_responses(vec![topic]))
    });
}

#[test]
fn no_client_can_make_the_number_of_series_grow() {
    let (cluster, kafgate) = start(&[1, 2]);
    let before = names(&kafgate);

    for n in 0..40 {
        session(&format!("127.0.1.{}", n + 1), kafgate.endpoint(1 + n % 2), &format!("id-{n}"), &format!("lib-{n}"));
    }
    fail_produces(&cluster);
    let mut client = kafgate.connect(1);
    for n in 1..130 {
        client.call(9, &produce(1, "record"));
        client.write(&raw_request(200 + n, n, 0, b""));
        client.read_frame();
    }
    for (port, bytes) in [(2, &b"GET / HTTP/1.1\r\n\r\n"[..]), (2, &[0x7f; 16]), (7, &raw_request(ECHO, 0, 1, b""))] {
        let mut client = kafgate.connect(port);
        client.write(bytes);
        client.await_close();
    }
    for n in 0..10 {
        get(kafgate.admin(), &format!("/path-{n}"));
    }
    await_metric(&kafgate, r#"kafgate_sessions_closed_total{broker="none",cluster="main",reason="no_route"}"#, 1.0);
    await_metric(&kafgate, r#"kafgate_requests_total{api="other",broker="1",cluster="main"}"#, 129.0);
    assert_eq!(names(&kafgate), before);
}

#[test]
fn traffic_is_counted_for_the_broker_that_carried_it() {
    let (cluster, kafgate) = start(&[1, 2]);
    fail_produces(&cluster);
    let (mut client, request) = (kafgate.connect(2), request_frame(9, 6, Some("test"), &produce(1, vec![0; 5000])));
    client.write(&request);
    let received = 4 + client.read_frame().len();
    for (name, value) in [
        (r#"sessions{broker="2",cluster="main"}"#, 1),
        (r#"sessions{broker="1",cluster="main"}"#, 0),
        (r#"bytes_total{broker="2",cluster="main",direction="to_broker"}"#, request.len()),
        (r#"bytes_total{broker="2",cluster="main",direction="to_client"}"#, received),
        (r#"requests_total{api="Produce",broker="2",cluster="main"}"#, 1),
        (r#"request_duration_seconds_count{api="Produce",broker="2",cluster="main"}"#, 1),
        (r#"produce_errors_total{broker="2",cluster="main",error="NOT_LEADER_OR_FOLLOWER"}"#, 1),
    ] {
        await_metric(&kafgate, &format!("kafgate_{name}"), value as f64);
    }
    cluster.on(|_, _| Reply::Close);
    assert_eq!(client.try_broker_id(), None);
    drop(client);
    await_metric(&kafgate, r#"kafgate_sessions_closed_total{broker="2",cluster="main",reason="broker_closed"}"#, 1.0);
    await_metric(&kafgate, r#"kafgate_sessions{broker="2",cluster="main"}"#, 0.0);
}

#[test]
fn with_many_brokers_detailed_series_start_at_zero_after_the_first_session() {
    let metrics = Metrics::new().unwrap();
    let [used, refusing] = ["1", "2"].map(|id| metrics.add_broker("main", id));
    (3..=1000).for_each(|id| drop(metrics.add_broker("main", &id.to_string())));
    let idle = scrape(&metrics);
    assert!(idle.len() < 400_000, "{}", idle.len());
    assert!(idle.contains("kafgate_dial_failures_total{broker=\"1000\",cluster=\"main\"} 0\n"));

    used.sessions.inc();
    used.of_this_thread().count_produce_error(90);
    refusing.count_close(CloseReason::NotAllowed);
    for value in [0, 1, 1] {
        let text = scrape(&metrics);
        for name in [
            r#"produce_errors_total{broker="1",cluster="main",error="PRODUCER_FENCED"}"#,
            r#"sessions_closed_total{broker="2",cluster="main",reason="not_allowed"}"#,
        ] {
            assert!(text.contains(&format!("kafgate_{name} {value}\n")), "{name} {value}");
        }
        assert_eq!(detailed_brokers(&text), 2);
    }
}

#[test]
fn unused_brokers_have_detailed_series_while_the_process_has_at_most_128() {
    let metrics = Metrics::new().unwrap();
    let brokers: Vec<_> = (0..128).map(|id| metrics.add_broker(&format!("c{}", id % 4), &id.to_string())).collect();
    assert_eq!(detailed_brokers(&scrape(&metrics)), 128);

    brokers[0].of_this_thread().count_request(0);
    metrics.add_broker("c0", "128");
    let text = scrape(&metrics);
    assert_eq!(detailed_brokers(&text), 1);
    assert!(text.contains("kafgate_requests_total{api=\"Produce\",broker=\"0\",cluster=\"c0\"} 1\n"));

    metrics.remove_broker("c1", "1");
    assert_eq!(detailed_brokers(&scrape(&metrics)), 128);
}

#[test]
fn a_rejected_login_shows_until_the_state_is_forgotten() {
    let metrics = Metrics::new().unwrap();
    metrics.login_rejected.with_label_values(&["main"]).set(1);
    assert!(scrape(&metrics).contains("kafgate_login_rejected{cluster=\"main\"} 1\n"));
    metrics.forget_state();
    assert!(!scrape(&metrics).contains("kafgate_login_rejected"));
}

#[test]
fn gauges_show_dead_brokers_port_conflicts_and_unroutable_brokers() {
    let cluster = Cluster::start(&[1, 2, 3, 11]);
    cluster.broker(2).stop();
    cluster.edit_map(|map| drop(map.nodes.insert(4, map.nodes[&3].clone())));
    let kafgate = Setup::new(&cluster).with_admin().with("limits.sessions = 77").start();
    for (name, value) in [
        (r#"broker_up{broker="1",cluster="main"}"#, 1.0),
        (r#"broker_up{broker="2",cluster="main"}"#, 0.0),
        (r#"port_conflicts{cluster="main"}"#, 1.0),
        (r#"barred_routes{cluster="main"}"#, 2.0),
        (r#"mode{cluster="main",mode="per-broker"}"#, 1.0),
        ("session_limit", 77.0),
        ("draining", 0.0),
    ] {
        await_metric(&kafgate, &format!("kafgate_{name}"), value);
    }
    assert!(series(&kafgate)[r#"kafgate_discovery_age_seconds{cluster="main"}"#] < 60.0);
}

#[test]
fn a_certificate_shows_its_expiry() {
    let (cluster, file) = (Cluster::start(&[1]), tempfile::NamedTempFile::new().unwrap());
    let leaf = Leaf::new(&["gate"], None, |params| params.not_after = rcgen::date_time_ymd(2100, 1, 1));
    std::fs::write(&file, leaf.with_key()).unwrap();
    let kafgate =
        Setup::new(&cluster).with_admin().with(format!("cluster.tls.cert = '{}'", file.path().display())).start();
    await_metric(
        &kafgate,
        r#"kafgate_certificate_expiry_timestamp_seconds{cluster="main",leg="client"}"#,
        4_102_444_800.0,
    );
}

#[test]
fn a_removed_cluster_and_a_broker_that_has_left_leave_no_series() {
    let (cluster, other) = (Cluster::start(&[1, 2]), Cluster::start(&[1]));
    let alone = Setup::new(&cluster).with_admin();
    let alone = alone.with("cluster = { discovery_interval = '100ms', port_reuse_after = '100ms' }");
    let kafgate = alone.clone().and_cluster("other", &Setup::new(&other)).start();
    await_metric(&kafgate, r#"kafgate_broker_up{broker="1",cluster="other"}"#, 1.0);
    await_metric(&kafgate, r#"kafgate_broker_up{broker="2",cluster="main"}"#, 1.0);

    kafgate.reload(&alone.toml());
    cluster.remove(2);
    let is_gone = |name: &String| name.contains(r#"cluster="other""#) || name.contains(r#"broker="2""#);
    eventually("their series end", || !names(&kafgate).iter().any(is_gone));
    kafgate.reload("no TOML");
    await_metric(&kafgate, r#"kafgate_reloads_total{result="applied",what="config"}"#, 1.0);
    await_metric(&kafgate, "kafgate_last_reload_successful", 0.0);
}

#[test]
fn the_manual_names_every_metric() {
    let (_cluster, kafgate) = start(&[1]);
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/monitoring.md")).unwrap();
    let body = get(kafgate.admin(), "/metrics").body;
    let families = body.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let missing: BTreeSet<&str> = families.filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
