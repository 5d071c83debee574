//! What someone on call pastes or types into `/status`, and what they learn from the answer.

use std::net::SocketAddr;

use crate::http::{column, command, session, start, status};
use crate::support::{Client, Cluster, Setup, eventually};

#[test]
fn a_brokers_name_for_a_connection_finds_that_session_by_both_addresses() {
    let (cluster, kafgate) = start(&[1, 2]);
    let _open = [(1, "one"), (2, "two")].map(|(broker, id)| session("127.0.0.7", kafgate.endpoint(broker), id, "java"));
    let (own, other, source) = (cluster.broker(2).addr, cluster.broker(1).addr, cluster.broker(2).sessions()[0].peer);
    let found = |query: String| column(&status(&kafgate, &query)["sessions"], "client_id");
    for name in ["", "-12", "-0-12"].map(|end| format!("{own}-{source}{end}")) {
        assert_eq!(found(format!("connection={name}")), ["two"]);
        assert_eq!(found(format!("search=Closing+socket+for+{name}+because+of+error")), ["two"]);
    }
    assert!(found(format!("search={other}-{source}-0-12")).is_empty(), "the same port, towards another broker");
    assert!(found(format!("search={own}-{}-0-12", SocketAddr::from(([127, 9, 9, 9], source.port())))).is_empty());

    let text = command(kafgate.admin(), &["--connection", &format!("{own}-{source}-0-12")], &[]).stdout;
    assert!(text.contains("1 of 2 match") && text.contains("two"), "{text}");
    let slip = command(kafgate.admin(), &["--connection", "57818"], &[]);
    assert!(slip.code == 2 && slip.stderr.contains("from a broker's log"), "{}", slip.stderr);
}

#[test]
fn quotes_and_backslashes_are_found_and_shown_as_they_are_spelt() {
    let (_cluster, kafgate) = start(&[1]);
    let ids = ["o'brien-etl", r"CORP\svc-kafka", "\"Zoë\""];
    let _open = ids.map(|id| session("127.0.0.7", kafgate.endpoint(1), id, "java"));
    assert_eq!(column(&status(&kafgate, "")["sessions"], "client_id"), ids);
    for (id, flag) in ids.into_iter().flat_map(|id| [(id, "--search"), (id, "--client-id")]) {
        let text = command(kafgate.admin(), &[flag, &id.to_uppercase()], &[]).stdout;
        assert!(text.contains("1 of 3 match") && text.contains(id), "{text}");
    }
}

#[test]
fn any_order_can_be_turned_round() {
    let (_cluster, kafgate) = start(&[1]);
    let _open = ["b", "c", "a"].map(|id| session("127.0.0.7", kafgate.endpoint(1), id, "java"));
    for (query, ids) in [("reverse=true", ["a", "c"]), ("sort=client_id&reverse=true", ["c", "b"])] {
        assert_eq!(column(&status(&kafgate, &format!("{query}&limit=2"))["sessions"], "client_id"), ids);
    }
    let json = command(kafgate.admin(), &["--reverse", "--limit", "1", "--json"], &[]).stdout;
    assert!(json.contains(r#""client_id": "a""#), "{json}");
}

#[test]
fn an_address_that_never_came_is_told_from_one_that_was_refused() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with_admin().with("cluster.allow = '127.0.0.7'").start();
    let _open = session("127.0.0.7", kafgate.bootstrap(), "a", "java");
    Client::connect_from([127, 0, 0, 8].into(), kafgate.bootstrap()).await_close();
    eventually("it is listed", || status(&kafgate, "")["refusals"][0]["reason"] == "not_allowed");
    for (client, seen, words) in [
        ("127.0.0.7", true, "firewall"),
        ("127.0.0.8", true, "not_allowed"),
        ("127.0.0.9", false, "not seen since kafgate started"),
    ] {
        assert_eq!(status(&kafgate, &format!("client={client}"))["client_seen"], seen);
        let text = command(kafgate.admin(), &["--client", client], &[]).stdout;
        assert!(text.contains(words) && text.contains("firewall") == (words == "firewall"), "{text}");
    }
}

#[test]
fn the_instance_changes_with_the_process_and_not_with_a_reload() {
    let (_cluster, kafgate) = start(&[1]);
    let instance = || status(&kafgate, "")["instance"].clone();
    let first = instance();
    assert_eq!(first, kafgate.await_log("listening")["instance"]);
    kafgate.reload(&kafgate.toml());
    assert_eq!(instance(), first);
    kafgate.upgrade();
    kafgate.await_stopped(1);
    assert_ne!(instance(), first);
}
