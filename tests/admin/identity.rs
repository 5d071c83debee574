//! Who is connected and who was refused, in `/status`, `kafgate status` and `/metrics`.

use serde_json::{Value, json};

use crate::http::{await_metric, column, series};
use crate::support::{Setup, eventually, wait_for};
use crate::teams::{PASSWORD, TOKEN, Teams, assert_has, await_events};

fn row(rows: &Value, key: &str, name: &str) -> Value {
    rows.as_array().unwrap().iter().find(|row| row[key] == name).expect(name).clone()
}

#[test]
fn a_session_shows_who_it_is_and_is_found_by_that() {
    let teams = Teams::start();
    let _open = [
        teams.admitted("127.0.0.7", "billing", None),
        teams.admitted("127.0.0.7", "billing-eu", None),
        teams.admitted("127.0.0.8", "app", Some("svc-a")),
    ];
    let identity = json!({
        "user": "app", "mechanism": "PLAIN", "subject": "CN=svc-a,O=Example", "sans": ["svc-a.example.com"],
        "admitted": true, "entry": "services", "acts_as": null,
    });
    assert_has(&teams.status("")["sessions"][2], identity);
    for (query, users) in [
        ("user=billing", &["billing"][..]),
        ("user=User:billing", &["billing"]),
        ("user=Billing", &[]),
        ("entry=billing", &["billing", "billing-eu"]),
        ("entry=billing&client=127.0.0.8", &[]),
        ("subject=cn%3Dsvc-a,+o%3DExample", &["app"]),
        ("subject=CN%3Dsvc-a", &[]),
        ("search=-EU+plain", &["billing-eu"]),
        ("search=svc-a.example", &["app"]),
        ("search=services+o%3Dexample", &["app"]),
        ("sort=user", &["app", "billing", "billing-eu"]),
        ("sort=entry&reverse=true", &["app", "billing-eu", "billing"]),
    ] {
        assert_eq!(column(&teams.status(query)["sessions"], "user"), users, "{query}");
    }
    for (query, words) in [("entry=biling", "no client entry is named"), ("subject=svc-a", "CN="), ("user=", "empty")] {
        let answer = teams.get(&format!("/status?{query}"));
        assert!(answer.code == 400 && answer.body.contains(words), "{answer:?}");
    }

    let text = teams.command(&["status", "--subject", "CN=svc-a, O=Example"]).stdout;
    for words in ["1 of 3 match", "services  app   CN=svc-a,O=Example", "PLAIN", "svc-a.example.com"] {
        assert!(text.contains(words), "{text}");
    }
    let text = teams.command(&["status"]).stdout;
    assert!(["2 of 3", "leaked (denied)", "Users of main: 3"].iter().all(|words| text.contains(words)), "{text}");
}

#[test]
fn totals_neither_fall_nor_leap_when_a_session_closes_or_changes_its_entry() {
    let teams = Teams::start();
    let (_staying, mut leaving) = (teams.admitted("127.0.0.7", "ana", None), teams.admitted("127.0.0.7", "ana", None));
    let totals = |list, key, name| row(&teams.status("")["clusters"][0][list], key, name);
    let before = totals("users", "user", "ana")["bytes_to_broker"].as_u64().unwrap();
    leaving.try_echo(&[0; 100_000]).unwrap();
    drop(leaving);
    let left = await_events(&teams.trail(), "left", 1).remove(0);
    let status = wait_for("it leaves the table", || Some(teams.status("")).filter(|it| it["open_sessions"] == 1));
    let [to_broker, to_client] = ["bytes_to_broker", "bytes_to_client"]
        .map(|way| left[way].as_u64().unwrap() + status["sessions"][0][way].as_u64().unwrap());
    assert!(to_broker > before + 100_000);
    let expected = json!({ "sessions": 1, "bytes_to_broker": to_broker, "bytes_to_client": to_client });
    assert_has(&totals("users", "user", "ana"), expected.clone());
    assert_has(&totals("entries", "name", "analysts"), expected);

    teams.kafgate.reload(&teams.kafgate.toml().replace("analysts", "renamed"));
    eventually("the session moves", || totals("entries", "name", "renamed")["sessions"] == 1);
    assert_has(&totals("entries", "name", "renamed"), json!({ "bytes_to_broker": 0 }));
    assert!(!series(&teams.kafgate).keys().any(|name| name.contains("analysts")));
}

#[test]
fn of_many_entries_the_busy_and_the_named_are_listed() {
    let teams = Teams::start();
    let entries: String = (0..1000).map(|n| format!("{{ name = 'team-{n}', user = 'user-{n}' }},")).collect();
    teams.kafgate.reload(&Setup::clone(&teams.kafgate).with(format!("cluster.client = [{entries}]")).toml());
    let _open = teams.admitted("127.0.0.7", "user-900", None);
    let cluster = teams.status("entry=team-999")["clusters"][0].clone();
    let names = column(&cluster["entries"], "name");
    assert_eq!((&cluster["entry_count"], names.len()), (&1001.into(), 200));
    assert_eq!(names[..3], ["team-999", "team-900", "team-0"]);
}

#[test]
fn refusals_are_listed_with_their_repeats_counted() {
    let teams = Teams::start();
    teams.turned_away("127.0.0.7", "billing", "wrong");
    (0..3).for_each(|_| teams.turned_away("127.0.0.8", "billing-old", PASSWORD));
    let refusals = teams.status("")["refusals"].clone();
    assert_has(&refusals[0], json!({ "count": 3, "entry": "leaked", "reason": "client_denied", "user": null }));
    assert_has(&refusals[1], json!({ "count": 1, "entry": "billing", "reason": "client_login_failed", "user": null }));
    assert!(refusals[0]["first_time"].as_str() < refusals[0]["time"].as_str());
    for query in ["client=127.0.0.7", "entry=billing", "search=login_failed"] {
        assert_eq!(column(&teams.status(query)["refusals"], "count"), [1], "{query}");
    }
    let text = teams.command(&["status", "--client", "127.0.0.8"]).stdout;
    assert!(text.contains("3  127.0.0.8  client_denied  leaked") && text.contains("`leaked` denies it"), "{text}");
}

#[test]
fn one_address_cannot_push_out_the_refusals_of_others() {
    let teams = Teams::start();
    let entries: String = (0..15).map(|n| format!("{{ name = 'team-{n}', user = 'user-{n}' }},")).collect();
    let without_trail = format!("audit.path = 'off'\ncluster.client = [{entries}]");
    teams.kafgate.reload(&Setup::clone(&teams.kafgate).with(without_trail).toml());
    teams.turned_away("127.0.0.7", "stranger", "wrong");
    (0..15).for_each(|n| teams.turned_away("127.0.0.8", &format!("user-{n}"), "wrong"));
    let entries = column(&teams.status("")["refusals"], "entry");
    assert_eq!((entries.len(), &entries[0], &entries[10]), (11, &"team-14".into(), &Value::Null));

    (1..=100).for_each(|host| teams.turned_away(&format!("127.0.1.{host}"), "stranger", "wrong"));
    assert_eq!(column(&teams.status("")["refusals"], "count"), [1; 100]);
}

#[test]
fn each_entry_has_its_series_from_the_start_and_no_client_adds_one() {
    let teams = Teams::start();
    let before = series(&teams.kafgate);
    let _open = teams.admitted("127.0.0.7", "billing", None);
    drop(teams.admitted("127.0.0.7", "billing-eu", None));
    teams.turned_away("127.0.0.7", "billing", "wrong");
    teams.turned_away("127.0.0.7", "billing-old", PASSWORD);
    teams.turned_away("127.0.0.7", "stranger", PASSWORD);
    for (name, entry, value) in [
        ("sessions", "billing", 1.0),
        ("session_limit", "billing", 3.0),
        ("admitted_total", "billing", 2.0),
        ("failed_logins_total", "billing", 1.0),
        ("refused_total", "billing", 0.0),
        ("refused_total", "leaked", 1.0),
        ("refused_total", "", 1.0),
    ] {
        await_metric(&teams.kafgate, &format!(r#"kafgate_entry_{name}{{cluster="main",entry="{entry}"}}"#), value);
    }
    assert!(series(&teams.kafgate).keys().eq(before.keys()));
}

#[test]
fn secrets_reach_no_output_and_a_claimed_name_only_the_trail() {
    const WRONG: &str = "wrong-p4ssword";
    let teams = Teams::start();
    let _open = teams.admitted("127.0.0.7", "billing", None);
    teams.turned_away("127.0.0.7", "billing-only-claimed", WRONG);
    teams.turned_away("127.0.0.7", "only-claimed", PASSWORD);
    let mut printed = teams.command(&["status"]).all() + &teams.command(&["status", "--json"]).all();
    printed += &teams.command(&["disconnect", "--user", "billing"]).all();
    await_events(&teams.trail(), "left", 1);
    teams.kafgate.await_close_reason("disconnected");
    let pages = teams.get("/status").body + &teams.get("/metrics").body;
    let shown = [printed, pages, teams.kafgate.stdout(), teams.kafgate.stderr()].concat();
    let trail = std::fs::read_to_string(teams.trail()).unwrap();
    for secret in [PASSWORD, WRONG, TOKEN] {
        assert!(!shown.contains(secret) && !trail.contains(secret), "{secret}");
    }
    assert!(!shown.contains("only-claimed"));
    assert_eq!(trail.matches("only-claimed").count(), 2);
}
