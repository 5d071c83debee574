//! Health and readiness, through a process's life.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kafka_protocol::messages::ApiKey;
use serde_json::Value;

use crate::http::{await_metric, column, command, connect, exchange, get, start, status};
use crate::support::{Cluster, ECHO, Reply, Sasl, Setup, Signal, eventually, raw_request};

#[test]
fn it_is_healthy_at_once_and_ready_only_while_a_broker_answers() {
    let cluster = Cluster::start(&[1]);
    cluster.broker(1).stop();
    let kafgate = Setup::new(&cluster).with_admin().with("cluster.discovery_interval = '100ms'").listen();
    let readiness = || get(kafgate.admin(), "/readyz");
    assert_eq!(get(kafgate.admin(), "/healthz").code, 200);
    assert_eq!((readiness().code, readiness().body), (503, "no broker answers\n".into()));

    cluster.broker(1).resume();
    eventually("it is ready", || readiness().code == 200);
    cluster.broker(1).stop();
    eventually("it is not ready", || readiness().code == 503);
    assert_eq!(get(kafgate.admin(), "/healthz").code, 200);
}

#[test]
fn it_is_ready_only_if_a_client_can_be_served_beyond_bootstrap() {
    let cluster = Cluster::start(&[1]);
    let shared = cluster.broker(1);
    // Before Kafka 4.4 a broker does not say who it is.
    shared.offer(ApiKey::ApiVersions as i16, 0, 4);
    cluster.edit_map(|map| map.nodes.extend([2, 3].map(|id| (id, shared.addr.into()))));
    let setup = Setup::new(&cluster).with_admin().with("cluster.discovery_interval = '100ms'");
    let kafgate = setup.listen();
    let readiness = || get(kafgate.admin(), "/readyz");
    eventually("no broker can be routed", || {
        column(&status(&kafgate, "")["clusters"][0]["brokers"], "state") == ["barred"; 3]
    });
    let answer = readiness();
    assert!(answer.code == 503 && answer.body.starts_with("no broker"), "{answer:?}");
    assert_eq!(status(&kafgate, "")["ready"], false);

    cluster.add(4);
    eventually("one broker with an address of its own is enough", || readiness().code == 200);
    cluster.remove(4);
    eventually("it is not ready", || readiness().code == 503);
    assert_eq!(kafgate.reload(&setup.with("cluster.leaderless = true").toml())["message"], "reloaded");
    eventually("a leaderless cluster is ready", || readiness().code == 200);
}

#[test]
fn one_dead_cluster_of_two_does_not_fail_readiness() {
    let (live, dead) = (Cluster::start(&[1]), Cluster::start(&[1]));
    dead.broker(1).stop();
    let kafgate = Setup::new(&dead).and_cluster("live", &Setup::new(&live)).with_admin().start();
    kafgate.await_log("cluster is unreachable");
    assert_eq!(get(kafgate.admin(), "/readyz").code, 200);
    await_metric(&kafgate, r#"kafgate_cluster_up{cluster="main"}"#, 0.0);
    await_metric(&kafgate, r#"kafgate_cluster_up{cluster="live"}"#, 1.0);
}

#[test]
fn during_a_drain_it_is_unready_and_goes_on_answering() {
    let (cluster, kafgate) = start(&[1]);
    cluster.on(|_, _| Reply::Nothing);
    let mut waiting = kafgate.connect(1);
    waiting.write(&raw_request(ECHO, 0, 1, b""));
    eventually("the request is in flight", || !cluster.sessions().is_empty());

    kafgate.signal(Signal::TERM);
    await_metric(&kafgate, "kafgate_draining", 1.0);
    let readiness = get(kafgate.admin(), "/readyz");
    assert_eq!((readiness.code, readiness.body.as_str()), (503, "draining\n"));
    assert_eq!(get(kafgate.admin(), "/healthz").code, 200);
    assert_eq!(status(&kafgate, "")["open_sessions"], 1);
}

#[test]
fn after_an_upgrade_only_the_new_process_accepts_and_readiness_has_no_gap() {
    let (cluster, kafgate) = start(&[1]);
    // The old process lives on for this request, and the new one hears from no broker.
    cluster.on_any(|_, _| Reply::Nothing);
    let mut waiting = kafgate.connect(1);
    waiting.write(&raw_request(ECHO, 0, 1, b""));
    eventually("the request is in flight", || !cluster.sessions().is_empty());

    let (admin, upgraded) = (kafgate.admin(), AtomicBool::new(false));
    let begun_before = connect(admin);
    let successor = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !upgraded.load(Relaxed) {
                assert_eq!(get(admin, "/readyz").code, 200);
            }
        });
        let outcome = kafgate.upgrade();
        upgraded.store(true, Relaxed);
        outcome["pid"].clone()
    });
    kafgate.await_log("draining");
    assert_eq!(exchange(&begun_before, "GET /readyz HTTP/1.0\r\n\r\n").code, 200);
    for _ in 0..20 {
        let status = status(&kafgate, "");
        assert_eq!((&status["pid"], &status["ready"]), (&successor, &true.into()));
    }
    assert!(kafgate.logged("stopped").is_empty(), "the old server ended, so nothing was shown");
}

const LOGIN_REJECTED: &str = r#"kafgate_login_rejected{cluster="main"}"#;

#[test]
fn a_rejected_login_of_kafgate_is_reported_until_its_password_is_fixed() {
    let (cluster, password) = (Cluster::start(&[1]), tempfile::NamedTempFile::new().unwrap());
    cluster.require_sasl(Sasl::plain("gate", "first-7f3a"));
    fs::write(&password, "first-7f3a").unwrap();
    let settings = format!(
        "[cluster]
         discovery_interval = '100ms'
         upstream.sasl = {{ mechanism = 'PLAIN', username = 'gate', password_file = {:?} }}",
        password.path()
    );
    let kafgate = Setup::new(&cluster).with_admin().with(settings).start();
    let problem = || status(&kafgate, "")["clusters"][0].get("login_problem").cloned();
    let printed = || {
        let printed = command(kafgate.admin(), &[], &[]).stdout;
        // Lines are wrapped.
        printed.split_whitespace().collect::<Vec<_>>().join(" ")
    };

    cluster.require_sasl(Sasl::plain("gate", "second-7f3a"));
    // The change applies to new connections.
    cluster.broker(1).stop();
    cluster.broker(1).resume();
    kafgate.await_words(&["rejected"]);
    eventually("the status tells of the login", || printed().contains("login"));
    let text = printed();
    assert!(text.contains("rejected") && !text.contains("lacks") && !text.contains("7f3a"), "{text}");
    assert!(problem().is_some_and(|problem| problem.as_str().unwrap().contains("rejected")), "{:?}", problem());
    await_metric(&kafgate, LOGIN_REJECTED, 1.0);

    fs::write(&password, "second-7f3a").unwrap();
    await_metric(&kafgate, LOGIN_REJECTED, 0.0);
    eventually("the status has no problem", || problem() == Some(Value::Null));
    assert!(!printed().contains("rejected"));
}

#[test]
fn readiness_names_a_rejected_login_that_clients_depend_on() {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("gate", "right"));
    let login = "{ mechanism = 'PLAIN', username = 'gate', password_env = 'PASSWORD', log_in_clients = true }";
    let setup = Setup::new(&cluster).with_admin().with(format!("cluster.upstream.sasl = {login}"));
    let kafgate = setup.with_variable("PASSWORD", "wrong").listen();
    await_metric(&kafgate, LOGIN_REJECTED, 1.0);
    let answer = get(kafgate.admin(), "/readyz");
    assert_eq!((answer.code, &*answer.body), (503, "kafgate's own login fails\n"));
}

#[test]
fn having_no_login_is_not_reported_as_a_rejected_one() {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("ann", "secret"));
    let kafgate = Setup::new(&cluster).with_admin().start();
    eventually("kafgate cannot poll", || status(&kafgate, "")["clusters"][0]["blind"] == true);
    assert_eq!(status(&kafgate, "")["clusters"][0].get("login_problem"), Some(&Value::Null));
    await_metric(&kafgate, LOGIN_REJECTED, 0.0);
}
