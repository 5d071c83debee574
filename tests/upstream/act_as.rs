//! `act_as` in a running kafgate.

use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;

use crate::fixtures::*;
use crate::support::{Client, ECHO, Kafgate, Setup, eventually, raw_request};
use crate::token_brokers::{OWN_NAME, State, TokenBrokers};

const BY_NAME: &str = "{ name = 'services', subject = 'CN=*', act_as = 'User:{cn}' }";

struct Rig {
    kafgate: Kafgate,
    brokers: TokenBrokers,
    pki: Pki,
}

impl Rig {
    fn start(prepare: impl FnOnce(&mut State)) -> Self {
        Self::with(BY_NAME, prepare)
    }

    fn with(entry: &str, prepare: impl FnOnce(&mut State)) -> Self {
        let (brokers, pki) = (TokenBrokers::start(&[1, 2]), Pki::new());
        prepare(&mut brokers.state());
        let setup = pki.serve(with_entries(&brokers.cluster, entry)).with("limits.first_request_timeout = '2m'");
        Self { kafgate: setup.start(), brokers, pki }
    }

    fn connect(&self, name: &str, id: i32) -> Client {
        self.pki.client(name)(&self.kafgate, id)
    }

    fn tokens(&self) -> usize {
        self.brokers.state().tokens.len()
    }

    #[track_caller]
    fn assert_refuses(&self, name: &str, words: &[&str]) {
        assert_eq!(self.connect(name, 1).try_broker_id(), None);
        assert_says(self.kafgate.await_close_reason("no_token"), words);
        assert!(self.brokers.cluster.sessions().is_empty());
    }

    /// Keeps a session busy until `is_done`, and fails if it drops.
    fn keep_busy(&self, client: &mut Client, mut is_done: impl FnMut() -> bool) {
        eventually("the session has lasted", || client.broker_id() == 1 && is_done());
    }

    fn reload(&self, toml: &str) {
        self.kafgate.apply(&Setup::clone(&self.kafgate).with(toml).toml());
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let log = self.kafgate.stderr();
        let is_shown = self.brokers.state().tokens.iter().any(|it| log.contains(it.id) || log.contains(it.hmac));
        assert!(!is_shown || std::thread::panicking(), "a token is in the log");
    }
}

#[test]
fn brokers_see_each_clients_own_principal() {
    let rig = Rig::with("{ name = 'all', san = '*', act_as = 'User:{subject}' }", |_| {});
    for (name, id) in [("ann", 1), ("bob", 1), ("ann", 2)] {
        assert_eq!(rig.connect(name, id).broker_id(), id);
    }
    assert_eq!(rig.brokers.principals(), ["CN=ann,O=Example", "CN=bob,O=Example", "CN=ann,O=Example"]);
    let requests = rig.brokers.state().requests.clone();
    assert_eq!((requests.len(), requests[0].max_lifetime_ms), (2, 3_600_000));
    assert_eq!(Vec::from_iter(requests[0].renewers.iter().map(|it| &*it.principal_name)), [OWN_NAME]);
}

#[test]
fn a_thousand_sessions_that_arrive_at_once_create_one_token() {
    let rig = Rig::start(|state| state.spreads_in = Duration::from_millis(300));
    let (connect, request) = (rig.pki.client("ann"), raw_request(ECHO, 0, 1, b""));
    // The first byte brings the handshake, and the others the dial.
    let begin = |count| {
        let mut client = connect(&rig.kafgate, 1 + count % 2);
        client.write(&request[..1]);
        client
    };
    let mut clients: Vec<_> = (0..1000).map(begin).collect();
    clients.iter_mut().for_each(|client| client.write(&request[1..]));
    clients.iter_mut().for_each(|client| drop(client.read_frame()));
    let state = rig.brokers.state();
    assert_eq!((state.seen.len(), state.requests.len(), state.tokens.len()), (1000, 1, 1));
}

#[test]
fn a_session_outlives_its_tokens() {
    let rig = Rig::start(|state| (state.life, state.spreads_in) = (Duration::from_secs(4), Duration::from_millis(300)));
    rig.keep_busy(&mut rig.connect("ann", 1), || rig.tokens() > 3);
    assert_eq!((rig.brokers.principals(), rig.brokers.cluster.sessions().len()), (vec!["ann".to_owned()], 1));
}

#[test]
fn a_session_that_was_idle_past_its_token_goes_on() {
    let rig = Rig::start(|state| state.life = Duration::from_secs(4));
    let mut client = rig.connect("ann", 1);
    client.broker_id();
    eventually("the token has ended", || rig.brokers.state().tokens.iter().all(|it| it.ends_at < Instant::now()));
    assert_eq!(client.broker_id(), 1);
}

#[test]
fn a_token_that_an_admin_has_removed_is_replaced_under_an_open_session() {
    let rig = Rig::start(|state| state.max_reauth = Duration::from_secs(3));
    let mut client = rig.connect("ann", 1);
    client.broker_id();
    rig.brokers.state().tokens[0].is_removed = true;
    rig.keep_busy(&mut client, || rig.tokens() == 2);
}

#[test]
fn a_new_session_gets_past_a_token_that_was_removed_or_has_expired() {
    let rig = Rig::start(|_| {});
    rig.connect("ann", 1).broker_id();
    rig.brokers.state().tokens[0].is_removed = true;
    rig.connect("ann", 1).broker_id();
    rig.brokers.state().tokens[1].ends_at = Instant::now();
    rig.connect("ann", 1).broker_id();
    assert_eq!((rig.tokens(), rig.brokers.cluster.sessions().len()), (3, 3));
}

#[test]
fn a_broker_that_gets_no_tokens_is_named_and_leaves_the_others_alone() {
    let rig = Rig::start(|state| state.behind = Some(1));
    rig.assert_refuses("ann", &[&rig.brokers.cluster.broker(1).addr.to_string(), "delegation.token.secret.key"]);
    assert_eq!((rig.connect("ann", 2).broker_id(), rig.tokens()), (2, 1));
}

#[test]
fn a_refusal_names_the_acl_and_is_backed_off_for_that_principal_alone() {
    let rig = Rig::start(|state| state.granted = "svc-");
    let start = Instant::now();
    for _ in 0..20 {
        rig.assert_refuses("ann", &["CreateTokens", "User:ann", "User:svc-gate"]);
    }
    assert!(rig.brokers.state().requests.len() as u64 <= 1 + start.elapsed().as_secs());
    rig.connect("svc-pay", 1).broker_id();
    rig.brokers.state().granted = "";
    eventually("the grant is noticed", || rig.connect("ann", 1).try_broker_id().is_some());
    assert_eq!(rig.brokers.principals(), ["svc-pay", "ann"]);
}

#[test]
fn a_certificate_with_kafgates_own_name_gets_no_token() {
    let rig = Rig::start(|_| {});
    rig.assert_refuses(OWN_NAME, &["kafgate's own user"]);
    assert_eq!(rig.tokens(), 0);
}

#[test]
fn a_token_for_another_owner_is_not_used() {
    Rig::start(|state| state.other_owner = Some("admin")).assert_refuses("ann", &["User:admin", "not asked for"]);
}

#[test]
fn brokers_that_give_no_tokens_are_told_apart() {
    for (error, words) in [
        (ResponseError::DelegationTokenAuthDisabled, "delegation.token.secret.key"),
        (ResponseError::DelegationTokenRequestNotAllowed, "one-way SSL"),
    ] {
        Rig::start(|state| state.error = Some(error)).assert_refuses("ann", &[words]);
    }
    Rig::start(|state| state.mechanisms = vec!["PLAIN"]).assert_refuses("ann", &["sasl.enabled.mechanisms"]);
    Rig::start(|state| state.life = Duration::from_millis(5)).assert_refuses("ann", &["expiry.time.ms"]);
    let old = Rig::start(|_| {});
    old.brokers.cluster.brokers().iter().for_each(|it| it.offer(ApiKey::CreateDelegationToken as i16, 1, 2));
    old.assert_refuses("ann", &["CreateDelegationToken v3"]);
}

#[test]
fn tokens_outlive_a_reload_unless_kafgates_login_changes() {
    let rig = Rig::start(|_| {});
    let tokens_after = |toml: &str| {
        rig.reload(toml);
        rig.connect("ann", 1).broker_id();
        rig.tokens()
    };
    let changes = ["", "cluster.idle_timeout = '2h'", "cluster.upstream.sasl.username = 'gate2'"];
    assert_eq!(changes.map(tokens_after), [1, 1, 2]);
}

#[test]
fn a_session_keeps_its_mechanism_when_new_ones_get_another() {
    let rig = Rig::start(|state| {
        (state.mechanisms, state.max_reauth) = (vec!["PLAIN", "SCRAM-SHA-256"], Duration::from_secs(3))
    });
    let mut client = rig.connect("ann", 1);
    client.broker_id();
    rig.brokers.state().mechanisms.push("SCRAM-SHA-512");
    rig.reload("cluster.upstream.sasl.username = 'gate2'");
    rig.keep_busy(&mut client, || rig.tokens() == 2);
    client.broker_id();
    rig.connect("ann", 1).broker_id();
    let mut mechanisms: Vec<_> = rig.brokers.state().seen.iter().map(|(_, mechanism)| mechanism.clone()).collect();
    mechanisms.dedup();
    assert_eq!(mechanisms, ["SCRAM-SHA-256", "SCRAM-SHA-512"]);
}

#[test]
fn a_token_is_created_while_a_broker_is_frozen() {
    let rig = Rig::start(|_| {});
    rig.brokers.cluster.broker(2).freeze();
    for name in ["ann", "bob", "cy"] {
        assert_eq!(rig.connect(name, 1).broker_id(), 1);
    }
}
