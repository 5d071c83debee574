use std::time::Duration;

use futures_util::future::join_all;
use kafgate::client::{Authenticator, ClientError, Connection};
use kafgate::config::{Credentials, Secret};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use tokio::io::AsyncReadExt;

use crate::fixtures::*;
use crate::support::{Cluster, Reply, Sasl, Step};

fn cluster_with(sasl: Sasl) -> Cluster {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(sasl);
    cluster
}

fn plain(password: Secret) -> Authenticator {
    Authenticator::new(&Credentials::Plain { username: "ann".into(), password })
}

fn given(password: &str) -> Authenticator {
    plain(Secret::Given(password.into()))
}

#[tokio::test]
async fn a_password_file_works_however_it_was_saved() {
    let cluster = cluster_with(Sasl::plain("ann", "p w"));
    for saved in ["p w", "p w\n", "p w\r\n", "\u{feff}p w\r\n\r\n"] {
        assert_eq!(log_in(&cluster, &plain(secret_in(&file_with(saved)))).await, Ok(()), "{saved:?}");
    }
}

#[tokio::test]
async fn a_missing_or_empty_file_reaches_no_broker() {
    let (cluster, file) = (cluster_with(Sasl::plain("ann", "pw")), file_with(""));
    let (authenticator, path) = (plain(secret_in(&file)), file.path().display().to_string());
    assert_says(log_in(&cluster, &authenticator).await.unwrap_err(), &[&path, "is empty"]);
    drop(file);
    assert_says(log_in(&cluster, &authenticator).await.unwrap_err(), &["`password_file`", "cannot read"]);
    assert_eq!(logins(&cluster), 0);
}

#[tokio::test]
async fn many_sessions_with_a_wrong_password_make_one_attempt_until_the_file_changes() {
    let (cluster, file) = (cluster_with(Sasl::plain("ann", "right")), file_with("mistaken"));
    let (authenticator, addr) = (plain(secret_in(&file)), cluster.broker(1).addr);
    let mut streams = join_all((0..20).map(|_| stream_to(addr))).await;

    let broker = real(addr);
    for outcome in join_all(streams.iter_mut().map(|stream| authenticator.log_in(stream, &broker))).await {
        let message = outcome.unwrap_err().to_string();
        assert_says(&message, &["Invalid username or password"]);
        assert!(!message.contains("mistaken"));
    }
    assert_eq!(logins(&cluster), 1);

    std::fs::write(&file, "right").unwrap();
    authenticator.ready(&[&broker]).await.unwrap();
    assert_eq!(log_in(&cluster, &authenticator).await, Ok(()));
}

#[tokio::test]
async fn a_brokers_reason_stays_one_line_of_text() {
    let reason = format!("no\n\x1b[2J{}", "x".repeat(9000));
    let reject = move || {
        let reason = reason.clone();
        move |_: &[u8]| Step::Reject(reason.clone())
    };
    let message = log_in(&cluster_with(Sasl::new("PLAIN", reject)), &given("pw")).await.unwrap_err();
    assert!(message.len() < 600 && !message.contains(char::is_control), "{message:?}");
}

#[tokio::test]
async fn the_wrong_mechanism_or_listener_names_the_fix() {
    let scram_only = cluster_with(Sasl::new("SCRAM-SHA-512", || |_: &[u8]| Step::Accept(Vec::new())));
    assert_says(log_in(&scram_only, &given("pw")).await.unwrap_err(), &["mechanism to SCRAM-SHA-512"]);

    let open_to_all = Cluster::start(&[1]);
    assert_says(log_in(&open_to_all, &given("pw")).await.unwrap_err(), &["remove [cluster.upstream.sasl]"]);
    assert!(!open_to_all.broker(1).polls().iter().any(|request| request.is::<SaslAuthenticateRequest>()));
}

#[tokio::test]
async fn a_connection_outlives_the_session_limit() {
    let limit = Duration::from_millis(1500);
    let cluster = cluster_with(Sasl::plain("ann", "pw").expiring_after(limit));
    let mut connection = open(cluster.broker(1).addr, Some(&given("pw"))).await.unwrap();

    tokio::time::sleep(limit).await;

    connection.cluster_map().await.unwrap();
    assert_eq!((logins(&cluster), cluster.broker(1).connections().len()), (2, 1));
}

#[tokio::test]
async fn a_login_leaves_what_follows_it_in_the_stream() {
    let cluster = cluster_with(Sasl::plain("ann", "pw"));
    cluster.on_any(|request, _| match request.is::<SaslAuthenticateRequest>() {
        true => {
            let success = SaslAuthenticateResponse::default().with_session_lifetime_ms(i64::MAX);
            Reply::Send([request.response_frame(&success), vec![7]].concat())
        }
        false => Reply::Usual,
    });
    let addr = cluster.broker(1).addr;
    let mut stream = stream_to(addr).await;

    let lifetime = given("pw").log_in(&mut stream, &real(addr)).await.unwrap();

    assert_eq!(lifetime, Some(Duration::from_millis(u32::MAX.into())));
    assert_eq!(stream.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn a_stream_that_is_logged_in_can_be_adopted() -> Result<(), ClientError> {
    let cluster = cluster_with(Sasl::plain("ann", "pw"));
    let stream = open(cluster.broker(1).addr, Some(&given("pw"))).await?.into_stream();
    assert_eq!(Connection::adopt(stream).await?.cluster_map().await?.brokers.len(), 1);
    assert_eq!(logins(&cluster), 1);
    Ok(())
}
