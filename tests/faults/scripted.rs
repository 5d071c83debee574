//! The scripted cluster itself, without kafgate: the checks that other tests rest on can fail.

use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};

use crate::support::{Client, Cluster, Sasl};

#[test]
#[should_panic(expected = "reached a client")]
fn the_leak_check_catches_metadata_that_was_not_rewritten() {
    let cluster = Cluster::start(&[1]);
    let mut client = Client::connect(cluster.broker(1).addr);
    client.send(12, &MetadataRequest::default());
    cluster.assert_no_address_in(&client.read_frame());
}

#[test]
fn a_scripted_broker_accepts_only_sasl_before_a_login() {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("ann", "secret"));
    let connect = || Client::connect(cluster.broker(1).addr);
    assert_eq!(connect().try_broker_id(), None);
    assert_eq!(connect().try_log_in("ann", "wrong").unwrap(), 58);

    let mut client = connect();
    assert_eq!(client.call(5, &ApiVersionsRequest::default()).error_code, 0);
    assert_eq!(client.try_log_in("ann", "secret").unwrap(), 0);
    assert_eq!(client.endpoints(), cluster.map().nodes);
}

#[test]
fn a_stopped_broker_refuses_until_it_resumes() {
    let cluster = Cluster::start(&[1]);
    let broker = cluster.broker(1);
    let mut client = Client::connect(broker.addr);
    assert_eq!(client.broker_id(), 1);
    broker.stop();
    assert!(!client.await_close().reset);
    assert!(Client::try_connect(broker.addr).is_err());

    broker.resume();
    let mut client = Client::connect(broker.addr);
    assert_eq!(client.broker_id(), 1);
    broker.reset_sessions();
    assert!(client.await_close().reset);
}
