use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use kafgate::client::Authenticator;
use kafgate::config::{Credentials, Secret};
use serde_json::json;

use crate::fixtures::*;
use crate::support::{Cluster, PATIENCE, Sasl, Step};

type Record = Arc<Mutex<Vec<String>>>;

/// A cluster that takes any token without "revoked" in it, and the first message of each login.
fn bearer_cluster(lifetime: Option<Duration>) -> (Cluster, Record) {
    let (cluster, messages) = (Cluster::start(&[1]), Record::default());
    let record = messages.clone();
    let sasl = Sasl::new("OAUTHBEARER", move || {
        let record = record.clone();
        move |token: &[u8]| {
            let message = String::from_utf8_lossy(token).into_owned();
            if message == "\x01" {
                return Step::Reject("failed".into());
            }
            record.lock().unwrap().push(message.clone());
            match message.contains("revoked") {
                true => Step::Challenge(br#"{"status":"invalid_token"}"#.to_vec()),
                false => Step::Accept(Vec::new()),
            }
        }
    });
    cluster.require_sasl(lifetime.into_iter().fold(sasl, Sasl::expiring_after));
    (cluster, messages)
}

fn client_of(endpoint: SocketAddr, id: &str, client_secret: Secret) -> Authenticator {
    Authenticator::new(&Credentials::OauthClient {
        request: Box::default(),
        token_url: format!("http://{endpoint}/token"),
        client_id: id.into(),
        client_secret,
        scope: Some("read&write all".into()),
        extensions: Vec::new(),
    })
}

struct Provider {
    cluster: Cluster,
    messages: Record,
    fetches: Record,
    authenticator: Authenticator,
}

impl Provider {
    /// `answer` is given the number of the fetch, from 1.
    fn new(client_secret: Secret, answer: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        let ((cluster, messages), fetches) = (bearer_cluster(None), Record::default());
        let record = fetches.clone();
        let addr = serve(move |mut socket| {
            record.lock().unwrap().push(read_http(&socket));
            let number = record.lock().unwrap().len();
            let _ = socket.write_all(answer(number).as_bytes());
        });
        Self { cluster, messages, fetches, authenticator: client_of(addr, "app", client_secret) }
    }

    fn answering(answer: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        Self::new(Secret::Given("s3cret".into()), answer)
    }

    async fn log_in(&self) -> Result<(), String> {
        log_in(&self.cluster, &self.authenticator).await
    }

    fn fetches(&self) -> usize {
        self.fetches.lock().unwrap().len()
    }

    fn last_message(&self) -> String {
        self.messages.lock().unwrap().last().unwrap().clone()
    }

    /// Logs in again and again, until `done` likes the outcome.
    async fn log_in_until(&self, done: impl Fn(Result<(), String>) -> bool) {
        let start = Instant::now();
        while !done(self.log_in().await) {
            assert!(start.elapsed() < PATIENCE);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

fn token(value: impl ToString, seconds: u64) -> String {
    http(200, json!({"access_token": value.to_string(), "expires_in": seconds}))
}

#[tokio::test]
async fn a_token_file_is_sent_with_its_extensions_and_read_again() {
    let ((cluster, messages), file) = (bearer_cluster(None), file_with("revoked"));
    let extensions = vec![("logicalCluster".into(), "lkc-1".into())];
    let authenticator = Authenticator::new(&Credentials::Token { token: secret_in(&file), extensions });
    assert_says(log_in(&cluster, &authenticator).await.unwrap_err(), &["rejected", "invalid_token"]);

    std::fs::write(&file, " new \r\n").unwrap();

    assert_eq!(log_in(&cluster, &authenticator).await, Ok(()));
    assert_eq!(messages.lock().unwrap()[1], "n,,\x01auth=Bearer new\x01logicalCluster=lkc-1\x01\x01");
}

#[tokio::test]
async fn many_logins_share_one_fetch() {
    let provider = Provider::answering(|number| token(number, 3600));
    assert!(join_all((0..20).map(|_| provider.log_in())).await.iter().all(Result::is_ok));
    assert_eq!(provider.fetches(), 1);
    let form = "\r\n\r\ngrant_type=client_credentials&scope=read%26write+all";
    let basic = format!("Basic {}", BASE64_STANDARD.encode("app:s3cret"));
    assert_says(&provider.fetches.lock().unwrap()[0], &["POST /token ", &basic, form]);
}

#[tokio::test]
async fn a_token_is_replaced_however_its_lifetime_is_stated() {
    fn jwt(number: usize) -> String {
        let claims = json!({"exp": SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 2});
        http(200, json!({"access_token": format!("t{number}.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))}))
    }
    let answers: [fn(usize) -> String; 3] = [
        |number| token(format!("t{number}"), 2),
        |number| http(200, json!({"access_token": format!("t{number}"), "expires_in": "2"})),
        jwt,
    ];
    join_all(answers.map(async |answer| {
        let provider = Provider::answering(answer);
        provider
            .log_in_until(|outcome| outcome.map(|()| !provider.last_message().contains("Bearer t1")).unwrap())
            .await;
    }))
    .await;
}

#[tokio::test]
async fn a_valid_token_serves_while_the_endpoint_is_down_or_hangs() {
    let answers: [fn() -> String; 2] = [
        || http(503, "down"),
        || {
            std::thread::sleep(Duration::from_millis(1500));
            String::new()
        },
    ];
    for answer in answers {
        // A changed client secret asks for a new token at once.
        let file = file_with("old");
        let provider =
            Provider::new(secret_in(&file), move |number| if number == 1 { token("t1", 3600) } else { answer() });
        provider.log_in().await.unwrap();
        std::fs::write(&file, "new").unwrap();

        assert_eq!(provider.log_in().await, Ok(()));

        assert_says(provider.last_message(), &["Bearer t1"]);
        crate::support::eventually("the second fetch", || provider.fetches() == 2);
    }
}

#[tokio::test]
async fn a_session_keeps_its_oauth_client_when_another_takes_over_the_secret_file() {
    let (cluster, messages) = bearer_cluster(Some(Duration::from_secs(3600)));
    let (file, addr) = (file_with("first"), cluster.broker(1).addr);
    let endpoint = serve(|mut socket| {
        let request = read_http(&socket);
        let is_sent = |pair: &&str| request.contains(&BASE64_STANDARD.encode(pair));
        let answer = ["ann:first", "bob:second"].into_iter().find(is_sent).map(|pair| token(pair, 2));
        let _ = socket.write_all(answer.unwrap_or_else(|| http(401, "")).as_bytes());
    });
    let [ann, bob] = ["ann", "bob"].map(|id| client_of(endpoint, id, secret_in(&file)));
    let (mut stream, mut previous) = (stream_to(addr).await, None);
    let mut log_in_under = async |configured: &Authenticator| {
        configured.log_in_session(&mut previous, &mut stream, &real(addr)).await.unwrap();
    };
    log_in_under(&ann).await;
    std::fs::write(&file, "second").unwrap();
    log_in_under(&ann).await;
    log_in(&cluster, &bob).await.unwrap();

    // Nothing shows that the first token has expired.
    tokio::time::sleep(Duration::from_secs(2)).await;
    log_in_under(&bob).await;

    assert_says(messages.lock().unwrap().last().unwrap(), &["Bearer ann:first"]);
}

#[tokio::test]
async fn a_token_that_a_broker_refuses_is_replaced() {
    let provider = Provider::answering(|number| token(if number == 1 { "revoked" } else { "good" }, 3600));
    assert_says(provider.log_in().await.unwrap_err(), &["invalid_token"]);
    provider.log_in_until(|outcome| outcome.is_ok()).await;
    assert_eq!(provider.fetches(), 2);
}

#[tokio::test]
async fn a_refusing_endpoint_is_quoted_and_not_asked_again_until_the_secret_changes() {
    let refusal = json!({"error": "invalid_client", "error_description": "Wrong\nsecret", "id_token": "private"});
    let file = file_with("mistaken");
    let answer = move |number| if number == 1 { http(401, &refusal) } else { token("good", 60) };
    let provider = Provider::new(secret_in(&file), answer);

    for outcome in join_all((0..5).map(|_| provider.log_in())).await {
        let message = outcome.unwrap_err();
        assert_says(&message, &["token_url", "401", "invalid_client: Wrong secret"]);
        assert!(!message.contains("private") && !message.contains("mistaken"));
    }
    assert_eq!((provider.fetches(), logins(&provider.cluster)), (1, 0));

    std::fs::write(&file, "right").unwrap();
    assert_eq!(provider.log_in().await, Ok(()));
}

#[tokio::test]
async fn a_redirect_a_page_or_a_huge_answer_is_no_token() {
    let cases = [(http(307, ""), "307"), (http(200, "<html>"), "no token"), (token("x".repeat(300_000), 60), "limit")];
    for (answer, words) in cases {
        let provider = Provider::answering(move |_| answer.clone());
        assert_says(provider.log_in().await.unwrap_err(), &[words]);
        assert_eq!(provider.fetches(), 1);
    }
}
