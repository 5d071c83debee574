use std::time::Duration;

use kafgate::addr::NodeId;
use kafgate::client::{BrokerIdentity, ClientError, Connection};
use kafka_protocol::messages::{ApiKey, MetadataRequest};
use rdkafka::mocking::MockCluster;

use crate::fixtures::*;
use crate::support::{Cluster, Reply, Request, Sasl, sized};

async fn connection_to(cluster: &Cluster) -> Connection {
    open(cluster.broker(1).addr, None).await.unwrap()
}

async fn error_when_metadata_gets(reply: fn(&Request) -> Reply) -> ClientError {
    let cluster = Cluster::start(&[1]);
    cluster.on_any(move |request, _| if request.is::<MetadataRequest>() { reply(request) } else { Reply::Usual });
    connection_to(&cluster).await.cluster_map().await.unwrap_err()
}

#[tokio::test]
async fn the_map_is_read_at_every_version() {
    let cluster = Cluster::start(&[1, 1002]);
    let brokers = [1, 1002].map(|id| (NodeId(id), real(cluster.broker(id).addr)));
    for newest in (2..=13).chain([99]) {
        cluster.broker(1).offer(ApiKey::Metadata as i16, 0, newest);
        let map = connection_to(&cluster).await.cluster_map().await.unwrap();
        assert_eq!((map.cluster_id, &map.brokers[..]), (Some(cluster.map().cluster_id), &brokers[..]));
        let asked = cluster.broker(1).polls().pop().unwrap();
        assert_eq!((asked.version, asked.body::<MetadataRequest>().topics), (newest.min(13), Some(Vec::new())));
    }
}

#[tokio::test]
async fn librdkafkas_embedded_cluster_gives_its_map() {
    let embedded = MockCluster::new(3).unwrap();
    let first = embedded.bootstrap_servers().split(',').next().unwrap().parse().unwrap();
    let mut connection = open(first, None).await.unwrap();

    let map = connection.cluster_map().await.unwrap();

    assert_eq!((map.brokers.len(), &map.brokers[0]), (3, &(NodeId(1), real(first))));
    assert_eq!(connection.check_identity("any", NodeId(1)).await.unwrap(), BrokerIdentity::Unchecked);
}

#[tokio::test]
async fn asking_about_a_topic_never_creates_it() {
    let cluster = Cluster::start(&[1]);
    connection_to(&cluster).await.metadata(Some(&["orders"])).await.unwrap();
    assert!(!cluster.broker(1).polls().pop().unwrap().body::<MetadataRequest>().allow_auto_topic_creation);

    cluster.broker(1).offer(ApiKey::Metadata as i16, 0, 3);
    let refusal = connection_to(&cluster).await.metadata(Some(&["orders"])).await;
    assert!(matches!(refusal, Err(ClientError::Unsupported(_))));
}

#[tokio::test]
async fn identity_is_checked_where_the_broker_can_say() {
    let cluster = Cluster::start(&[1]);
    let check = async |cluster_id: &str, node| {
        connection_to(&cluster).await.check_identity(cluster_id, NodeId(node)).await.unwrap()
    };
    let id = cluster.map().cluster_id;
    assert_eq!(check(&id, 1).await, BrokerIdentity::Right);
    assert_eq!(check(&id, 2).await, BrokerIdentity::Wrong);
    assert_eq!(check("another", 1).await, BrokerIdentity::Wrong);
    cluster.broker(1).offer(ApiKey::ApiVersions as i16, 0, 3);
    assert_eq!(check(&id, 2).await, BrokerIdentity::Unchecked);
}

#[tokio::test]
async fn a_broker_that_wants_a_login_is_told_from_one_that_dies() {
    assert!(matches!(error_when_metadata_gets(|_| Reply::Close).await, ClientError::Closed));
    assert!(matches!(error_when_metadata_gets(|_| Reply::Reset).await, ClientError::Closed));
    assert!(matches!(open(serve(drop), None).await, Err(ClientError::ClosedAtOnce)));

    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("ann", "pw"));
    let Err(ClientError::SaslRequired { mechanisms }) = open(cluster.broker(1).addr, None).await else { panic!() };
    assert_eq!(mechanisms, ["PLAIN"]);
}

#[tokio::test]
async fn answers_that_are_not_kafkas_are_refused_without_waiting_for_more() {
    let http = error_when_metadata_gets(|_| Reply::Send(b"HTTP/1.1 400".to_vec())).await;
    assert_says(http, &["speaks HTTP"]);
    let huge = error_when_metadata_gets(|_| Reply::Send(vec![0, 0x20, 0, 0])).await;
    assert!(matches!(huge, ClientError::TooLarge { .. }), "{huge}");
    let negative = error_when_metadata_gets(|_| Reply::Send(vec![0xff; 4])).await;
    assert!(matches!(negative, ClientError::TooLarge { .. }), "{negative}");

    let malformed: [fn(&Request) -> Reply; 3] = [
        |_| Reply::Send(sized(&[])),
        |_| Reply::Send(sized(&[0xff, 0xff, 0xff, 0xff, 0])),
        |request| request.raw_reply(&[0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07]),
    ];
    for reply in malformed {
        assert_says(error_when_metadata_gets(reply).await, &["Metadata is malformed"]);
    }
}

#[tokio::test]
async fn a_late_answer_is_never_taken_for_the_next() {
    let cluster = Cluster::start(&[1]);
    let mut connection = connection_to(&cluster).await;
    connection.set_timeout(Duration::from_millis(50));
    cluster.broker(1).freeze();
    assert_says(connection.cluster_map().await.unwrap_err(), &["Metadata within 50ms"]);
    cluster.broker(1).thaw();
    assert!(matches!(connection.cluster_map().await, Err(ClientError::OutOfStep)));
}
