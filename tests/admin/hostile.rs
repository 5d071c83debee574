//! What a client or a broker calls itself stays text. The page is tested in a browser, in tests/kafka/admin/.

use crate::http::{command, get, session, start, status};
use crate::support::{Cluster, Setup};

pub const HOSTILE: &str = "begin\u{1b}[2J\u{9b}31m\u{7}\u{7f}\r\nforged\u{2028}\u{202e}\u{2066}<b>é</b>end";

#[track_caller]
pub fn assert_harmless(text: &str) {
    let raw: String =
        text.chars().filter(|&c| c != '\n' && HOSTILE.contains(c) && (c.is_control() || c > 'é')).collect();
    assert!(raw.is_empty(), "{raw:?} in {text:?}");
    let lines: Vec<&str> = text.lines().filter(|line| line.contains("forged")).collect();
    assert!(!lines.is_empty() && lines.iter().all(|line| line.contains("begin")), "{text:?}");
}

#[test]
fn a_hostile_name_stays_text_in_status() {
    let cluster = Cluster::start(&[1]);
    cluster.edit_map(|map| map.cluster_id = HOSTILE.into());
    let kafgate = Setup::new(&cluster).with_admin().start();
    let _open = session("127.0.0.7", kafgate.endpoint(1), HOSTILE, HOSTILE);
    assert_harmless(&get(kafgate.admin(), "/status").body);
    assert_harmless(&command(kafgate.admin(), &[], &[]).stdout);
    assert_harmless(&command(kafgate.admin(), &["--json"], &[]).stdout);
    assert_harmless(&command(kafgate.admin(), &["--client", HOSTILE], &[]).stderr);
    let shown = status(&kafgate, "client_id=forged")["sessions"][0]["client_id"].clone();
    assert_harmless(shown.as_str().unwrap());
    assert!(shown.as_str().unwrap().ends_with("<b>é</b>end"), "{shown}");
}

#[test]
fn a_long_name_is_cut() {
    let (_cluster, kafgate) = start(&[1]);
    let _open = session("127.0.0.7", kafgate.endpoint(1), &"x".repeat(30_000), "java");
    assert_eq!(status(&kafgate, "")["sessions"][0]["client_id"], "x".repeat(200));
}

fn log_of_hostile_session(format: &str) -> String {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with(format!("log.format = '{format}'")).spawn();
    kafgate.await_words(&["cluster is reachable"]);
    session("127.0.0.7", kafgate.endpoint(1), HOSTILE, HOSTILE);
    kafgate.await_words(&["session closed"]);
    kafgate.stderr()
}

#[test]
fn a_hostile_name_stays_text_in_the_text_log() {
    assert_harmless(&log_of_hostile_session("text"));
}

#[test]
fn a_hostile_name_stays_text_in_the_json_log() {
    let log = log_of_hostile_session("json");
    assert_harmless(&log);
    let closed = log.lines().find(|line| line.contains("session closed")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(closed).unwrap()["client_id"], HOSTILE);
}
