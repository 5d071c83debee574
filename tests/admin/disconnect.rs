//! `kafgate disconnect`.

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use serde_json::json;

use crate::http::{connect, exchange, start};
use crate::support::{Outcome, Sasl, Step, eventually, text};
use crate::teams::{TOKEN, Teams, assert_has, await_events};

#[test]
fn it_ends_the_sessions_that_match_every_selector_and_no_others() {
    let teams = Teams::start();
    let mut bystander = teams.admitted("127.0.0.7", "billing-eu", None);
    let cases = [
        (&["--user", "billing"][..], "127.0.0.7", "billing", None),
        (&["--subject", "cn=svc-a, o=Example"], "127.0.0.7", "app", Some("svc-a")),
        (&["--entry", "analysts", "--cluster", "main"], "127.0.0.7", "ana", None),
        (&["--client", "127.0.0.8", "--user", "billing-eu"], "127.0.0.8", "billing-eu", None),
    ];
    for (selectors, from, user, certificate) in cases {
        let mut clients = [(); 2].map(|()| teams.admitted(from, user, certificate));
        let printed = teams.command(&[&["disconnect"], selectors].concat());
        assert!(printed.code == 0 && printed.stdout.starts_with("Ended 2 sessions."), "{}", printed.all());
        assert!(printed.stdout.contains("can connect again, unless"));
        clients.iter_mut().for_each(|client| drop(client.await_close()));
        drop(clients);
        eventually("they leave the table", || teams.status("")["open_sessions"] == 1);
        assert_eq!(bystander.broker_id(), 1);
    }
    assert!(teams.command(&["disconnect", "--user", "billing"]).stdout.starts_with("Ended 0 sessions"));
    teams.admitted("127.0.0.7", "billing", None);

    let calls = await_events(&teams.trail(), "disconnect", 5);
    assert_has(&calls[2], json!({ "selected": { "cluster": "main", "entry": "analysts" }, "sessions": 2 }));
    assert!(calls[2]["caller"].as_str().unwrap().starts_with("127."));
    assert!(await_events(&teams.trail(), "left", 8)[..8].iter().all(|line| line["reason"] == "disconnected"));
}

#[test]
fn it_ends_a_login_that_waits_between_its_two_messages() {
    let teams = Teams::start();
    let mut bystander = teams.admitted("127.0.0.7", "billing-eu", None);
    let answer = |token: &[u8]| match token.starts_with(b"n,") {
        true => Step::Challenge(b"r=ab".to_vec()),
        false => Step::Accept(Vec::new()),
    };
    let own = Sasl::new("PLAIN", || |_: &[u8]| Step::Accept(Vec::new()));
    teams.cluster.require_sasl(Sasl::new("SCRAM-SHA-256", move || answer).or(own));
    for (selector, name) in [("--user", "ana"), ("--entry", "analysts")] {
        let mut client = teams.connect("127.0.0.7", None);
        client.call(1, &SaslHandshakeRequest::default().with_mechanism(text("SCRAM-SHA-256")));
        let first = SaslAuthenticateRequest::default().with_auth_bytes("n,,n=ana,r=a".into());
        assert_eq!(client.call(2, &first).error_code, 0);
        assert!(teams.command(&["disconnect", selector, name]).stdout.starts_with("Ended 1 session"));
        client.await_close();
        drop(client);
        eventually("it leaves the table", || teams.status("")["open_sessions"] == 1);
    }
    assert_eq!(bystander.broker_id(), 1);
}

#[test]
fn a_call_without_the_token_or_a_good_selector_ends_nothing_and_is_audited() {
    let teams = Teams::start();
    let mut client = teams.admitted("127.0.0.7", "billing", None);
    let calls = [
        ("GET", "user=billing", TOKEN, 405),
        ("POST", "user=billing", "", 401),
        ("POST", "user=billing", "guessed-t0ken", 401),
        ("POST", "", TOKEN, 400),
        ("POST", "cluster=main", TOKEN, 400),
        ("POST", "entry=billing&user=", TOKEN, 400),
        ("POST", "entry=billing&client_id=other", TOKEN, 400),
        ("POST", "user=billing&cluster=mian", TOKEN, 400),
    ];
    for (method, query, token, code) in calls {
        let request = format!("{method} /disconnect?{query} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n");
        assert_eq!(exchange(&connect(teams.kafgate.admin()), &request).code, code, "{request}");
    }
    let lines = await_events(&teams.trail(), "disconnect_refused", calls.len() - 1);
    assert!(!format!("{lines:?}{}", teams.kafgate.stderr()).contains("t0ken"));
    for (arguments, words) in [(&["--cluster", "main"][..], "--user"), (&["--subject", "/O=Example/CN=a"], "OpenSSL")] {
        let printed = teams.command(&[&["disconnect"], arguments].concat());
        assert!(printed.code == 2 && printed.stderr.contains(words), "{}", printed.all());
    }
    assert_eq!(client.broker_id(), 1);
}

#[test]
fn even_on_loopback_it_needs_a_token_to_be_set() {
    let (_cluster, kafgate) = start(&[1]);
    let mut client = kafgate.connect(1);
    let (admin, from) = (kafgate.admin().to_string(), client.socket().local_addr().unwrap().to_string());
    let printed = Outcome::of(|run| run.args(["disconnect", "--admin", &admin, "--client", &from]));
    assert!(printed.code == 1 && printed.stderr.contains("set admin.token_file"), "{}", printed.all());
    assert_eq!(client.broker_id(), 1);
}
