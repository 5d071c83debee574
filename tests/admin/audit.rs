//! What the audit trail says.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde_json::json;

use crate::hostile::{HOSTILE, assert_harmless};
use crate::http::{column, session};
use crate::support::{Client, Cluster, Setup, Signal, eventually};
use crate::teams::{PASSWORD, Teams, assert_has, await_events, lines_of};

#[test]
fn a_client_has_one_line_when_it_is_admitted_and_one_when_it_leaves() {
    let (teams, began) = (Teams::start(), SystemTime::now());
    let mut client = teams.admitted("127.0.0.7", "app", Some("svc-a"));
    client.try_echo(&[0; 5000]).unwrap();
    let status = teams.status("");
    let facts = json!({
        "instance": status["instance"],
        "session": format!("{}-{}", status["instance"].as_str().unwrap(), status["sessions"][0]["id"]),
        "cluster": "main", "client": client.socket().local_addr().unwrap(), "client_id": "test",
        "subject": "CN=svc-a,O=Example", "sans": ["svc-a.example.com"], "mechanism": "PLAIN", "user": "app",
        "entry": "services", "broker": 1, "upstream_source": teams.cluster.sessions().last().unwrap().peer,
    });
    drop(client);
    let [left, admitted] = ["left", "admitted"].map(|event| await_events(&teams.trail(), event, 1));
    assert_eq!((admitted.len(), left.len()), (1, 1));
    assert_has(&admitted[0], facts.clone());
    assert_has(&left[0], facts);
    assert!(left[0]["reason"].as_str().unwrap().starts_with("client_"));
    assert!(["bytes_to_broker", "bytes_to_client"].iter().all(|way| left[0][way].as_u64() > Some(5000)));
    let time = humantime::parse_rfc3339(left[0]["time"].as_str().unwrap()).unwrap();
    assert!((began..SystemTime::now()).contains(&time));
}

#[test]
fn a_refusal_and_a_failed_login_have_the_claimed_name_cut_short() {
    let teams = Teams::start();
    teams.turned_away("127.0.0.7", "billing-old", PASSWORD);
    teams.turned_away("127.0.0.7", &format!("ana{}", "é".repeat(100)), "wrong");
    let refused = json!({ "claimed_user": "billing-old", "user": null, "entry": "leaked", "reason": "client_denied" });
    assert_has(&await_events(&teams.trail(), "refused", 1)[0], refused);
    let failed = json!({ "claimed_user": format!("ana{}", "é".repeat(30)), "mechanism": "PLAIN", "entry": "analysts" });
    assert_has(&await_events(&teams.trail(), "login_failed", 1)[0], failed);
    assert!(await_events(&teams.trail(), "admitted", 0).is_empty());
}

#[test]
fn on_standard_output_there_is_the_whole_trail_unfolded_and_nothing_else() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with("audit.path = '-'\ncluster.allow = '127.0.0.7'").start();
    kafgate.await_words(&["Give clients"]);
    for _ in 0..300 {
        Client::connect_from([127, 0, 0, 8].into(), kafgate.bootstrap()).await_close();
    }
    session("127.0.0.7", kafgate.endpoint(1), HOSTILE, "java").broker_id();
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
    eventually("the last line is read", || kafgate.stdout().contains("\"left\""));
    let lines = json!(lines_of(&kafgate.stdout()));
    assert_eq!(column(&lines, "event").iter().filter(|event| *event == "refused").count(), 300);
    assert!(column(&lines, "client_id").contains(&HOSTILE.into()));
    assert_harmless(&kafgate.stdout());
}

#[test]
fn sessions_that_a_second_signal_cuts_are_counted_in_a_last_line() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("audit.path = '-'\ndrain.delay = '1h'").start();
    let mut client = kafgate.connect(1);
    client.broker_id();
    kafgate.signal(Signal::TERM);
    kafgate.await_log("draining");
    kafgate.signal(Signal::TERM);
    eventually("the last line is read", || lines_of(&kafgate.stdout()).len() == 2);
    assert_has(&lines_of(&kafgate.stdout())[1], json!({ "event": "stopped", "sessions": 1 }));
}

#[test]
fn through_an_upgrade_each_session_has_its_own_id_and_both_of_its_lines() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = Setup::new(&cluster).with("audit.path = 'audit.jsonl'\ndrain.spread = '300ms'").start();
    let trail = kafgate.config_path().with_file_name("audit.jsonl");
    let open = |count| (0..count).map(|_| kafgate.connect(1)).filter_map(|mut it| it.try_broker_id().map(|_| it));
    let old = Vec::from_iter(open(50));
    assert_eq!(kafgate.upgrade()["message"], "upgraded");
    let served = old.len() + old.into_iter().map(|_| open(2).count()).sum::<usize>();
    kafgate.await_stopped(1);
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());

    let ids = |event, key| Vec::from_iter(await_events(&trail, event, 0).iter().map(|line| line[key].to_string()));
    let admitted = BTreeSet::from_iter(ids("admitted", "session"));
    assert!(admitted.len() >= served && admitted.len() == ids("admitted", "session").len());
    assert_eq!(BTreeSet::from_iter(ids("left", "session")), admitted);
    assert_eq!(BTreeSet::from_iter(ids("left", "instance")).len(), 2);
}
