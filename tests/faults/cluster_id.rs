//! A new Redpanda cluster gives a placeholder as its id until it has a real one.

use kafka_protocol::messages::MetadataRequest;
use serde_json::Value;

use crate::borrowed::{guarded, served};
use crate::endpoints::assert_each_endpoint_reaches_its_broker;
use crate::http::status;
use crate::routes::{await_polls, broker_column, quick};
use crate::support::{Cluster, Kafgate, eventually};
use crate::wrong_broker::without_identity_check;

const PLACEHOLDER: &str = "redpanda.initializing";
const REAL: &str = "redpanda.5e6f7a8b";

fn give_id(cluster: &Cluster, id: &str) {
    without_identity_check(cluster);
    cluster.edit_map(|map| map.cluster_id = id.to_owned());
}

fn held_id(kafgate: &Kafgate) -> Value {
    status(kafgate, "")["clusters"][0]["cluster_id"].take()
}

#[test]
fn the_placeholder_gives_way_to_the_real_id() {
    let cluster = Cluster::start(&[1, 2]);
    give_id(&cluster, PLACEHOLDER);
    let kafgate = quick(&cluster).with_admin().start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
    give_id(&cluster, REAL);
    eventually("the real id is held", || held_id(&kafgate) == REAL);
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
}

#[test]
fn the_placeholder_gives_way_when_only_clients_can_fetch_the_map() {
    let cluster = guarded(&[1, 2]);
    give_id(&cluster, PLACEHOLDER);
    let kafgate = quick(&cluster).with_admin().start();
    let told = || served(kafgate.bootstrap()).try_call(12, &MetadataRequest::default()).ok()?.cluster_id;
    assert_eq!(told().as_deref(), Some(PLACEHOLDER));
    give_id(&cluster, REAL);
    eventually("a client is told the real id", || told().as_deref() == Some(REAL));
    eventually("the real id is held", || held_id(&kafgate) == REAL);
    assert_eq!([1, 2].map(|id| served(kafgate.endpoint(id)).broker_id()), [1, 2]);
}

#[test]
fn once_a_real_id_is_held_the_placeholder_of_another_cluster_changes_nothing() {
    let (cluster, other) = (Cluster::start(&[1, 2, 3]), Cluster::start(&[2, 4]));
    give_id(&cluster, REAL);
    let kafgate = quick(&cluster).with_admin().start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 3);
    let routes = broker_column(&kafgate, "real");

    give_id(&other, PLACEHOLDER);
    cluster.broker(1).stop();
    other.add_at(1, cluster.broker(1).addr);
    without_identity_check(&other);
    await_polls(&other);
    await_polls(&cluster);
    assert_eq!((held_id(&kafgate), broker_column(&kafgate, "real")), (REAL.into(), routes));
    assert_eq!([1, 2, 3, 4].map(|id| kafgate.connect(id).try_broker_id()), [None, Some(2), Some(3), None]);
    assert!((0..8).all(|_| kafgate.connect_bootstrap().broker_id() != 1));
    assert!(other.sessions().is_empty());
}
