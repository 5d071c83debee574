//! `kafgate check` on client entries: their files, `--connect` and `--client`.

use kafka_protocol::ResponseError;

use crate::entries::{FOREIGN, Shown, lending, showing};
use crate::fixtures::*;
use crate::support::{Cluster, Setup, own_ip};
use crate::token_brokers::TokenBrokers;

const SERVICES: &str = "{ name = 'services', subject = ['CN=svc-pay,O=Example', 'CN=svc-*'], act_as = 'User:{cn}' }";

#[track_caller]
fn assert_checks(setup: &Setup, arguments: &[&str], code: i32, words: &[&str]) -> String {
    let outcome = check(setup, arguments);
    assert_says(outcome.all(), words);
    assert_eq!(outcome.code, code, "{}", outcome.all());
    outcome.all()
}

#[test]
fn each_entrys_faults_are_named_with_no_broker_asked() {
    let (cluster, pki) = (Cluster::start(&[1]), Pki::new());
    let entries = lending("ann", own_ip(), "UNSET") + &showing("bob", own_ip(), &pki);
    let setup = with_entries(&cluster, &format!("{entries}{{ name = 'cy', source = '{FOREIGN}' }}"));
    std::fs::remove_file(pki.issue("bob")).unwrap();
    let setup = setup.with(format!("cluster.upstream.tls.ca = {:?}", pki.ca()));
    assert_checks(&setup, &[], 1, &["`ann`: the SASL password", "bob.pem", "`cy`: `source` is 192.0.2.1"]);
    assert!(cluster.broker(1).connections().is_empty());
}

#[test]
fn connect_tries_each_login_and_source() {
    let (brokers, source) = (TokenBrokers::start(&[1, 2]), own_ip());
    // `check` is given the right password alone, and PATH is not it.
    let entries = lending("ann", own_ip(), "PW") + &lending("bob", own_ip(), "PATH");
    let setup = with_entries(&brokers.cluster, &format!("{entries}{{ name = 'cy', source = '{source}' }}"));
    let (rule, hint) = (format!("outbound    {source}"), "security.protocol=PLAINTEXT for those");
    assert_checks(&setup, &["--connect"], 1, &["accept 2 of 3", "`bob`: at ", "rejected the login", &rule, hint]);
    assert!(brokers.cluster.brokers().iter().all(|it| it.connections().iter().any(|it| it.peer.ip() == source)));
}

#[test]
fn connect_tries_each_certificate() {
    let (cluster, pki) = (Cluster::start(&[1]), Pki::new());
    let (_, setup) = Shown::to(&cluster, &pki, &(showing("ann", own_ip(), &pki) + &showing("refused", own_ip(), &pki)));
    assert_checks(&setup, &["--connect"], 1, &["accept 1 of 2", "`refused`: "]);
}

#[test]
fn connect_says_whether_tokens_can_be_had_and_creates_none() {
    let (brokers, pki) = (TokenBrokers::start(&[1]), Pki::new());
    let setup = pki.serve(with_entries(&brokers.cluster, SERVICES));
    assert_checks(&setup, &["--connect"], 0, &["User:svc-gate creates them", "SCRAM-SHA-512"]);
    brokers.state().granted = "svc-a";
    assert_checks(&setup, &["--connect"], 1, &["`services`", "CreateTokens", "User:svc-pay"]);
    assert_checks(&setup, &["--connect", "--client", "subject=CN=svc-a1"], 0, &["Tokens work"]);
    assert_checks(&setup, &["--connect", "--client", "subject=CN=svc-b1"], 1, &["Refused", "User:svc-b1"]);
    brokers.state().error = Some(ResponseError::DelegationTokenAuthDisabled);
    assert_checks(&setup, &["--connect"], 1, &["delegation.token.secret.key"]);
    assert!(brokers.state().tokens.is_empty());

    let plaintext = Cluster::start(&[1]);
    assert_checks(&pki.serve(with_entries(&plaintext, SERVICES)), &["--connect"], 1, &["PLAINTEXT and one-way SSL"]);
}

fn teams(pki: &Pki, more: &str) -> Setup {
    let entries = format!(
        "{{ name = 'leaked', user = 'billing-old', deny = true }}, {more}
         {{ name = 'services', subject = 'CN=svc-*', act_as = 'User:{{cn}}', source = '10.1.0.21' }},
         {{ name = 'billing', user = 'billing*', from = '10.20.0.0/16', sessions = 500, deny_apis = 'DeleteTopics' }}"
    );
    let setup = pki.serve(with_entries(&Cluster::start(&[1]), &entries));
    setup.with("cluster = { allow = ['10.0.0.0/8'], tls.client_auth = 'optional' }")
}

#[test]
fn client_says_which_entry_decides_and_why() {
    let pki = Pki::new();
    let setup = teams(&pki, "");
    let cases: [(&str, i32, &[&str]); 9] = [
        ("user=billing,from=10.20.0.2", 0, &["leaked: it needs user billing-old", "500 sessions", "DeleteTopics\n"]),
        ("user=billing,from=10.30.0.2", 1, &["billing: it needs from 10.20.0.0/16", "unlisted_clients"]),
        ("user=billing-old,from=10.20.0.2", 1, &["`leaked` denies it"]),
        ("user=billing,from=11.0.0.1", 1, &["not in `allow`"]),
        ("mechanism=gssapi,from=10.20.0.2", 1, &["cannot be read"]),
        ("subject=CN=svc-a, O=x,from=10.0.0.1", 0, &["User:svc-a, by", "10.1.0.21", "CreateDelegationToken"]),
        ("subject=CN=svc-a,user=billing,from=10.20.0.2", 1, &["no SASL login"]),
        ("user=billing", 2, &["add from="]),
        ("from=10.0.0.1,cluster=other", 2, &["cluster=NAME", "main"]),
    ];
    for (client, code, words) in cases {
        assert_checks(&setup, &["--client", client], code, words);
    }
    let of = |pki: &Pki| format!("from=10.0.0.1,cert={}", pki.issue("svc-a").display());
    assert_checks(&setup, &["--client", &of(&pki)], 0, &["subject CN=svc-a,O=Example", "san svc-a", "`services`"]);
    let other = Pki::new();
    assert_checks(&setup, &["--client", &of(&other)], 1, &["client_ca"]);
}

#[test]
fn client_asks_for_a_fact_only_if_the_answer_depends_on_it() {
    let pki = Pki::new();
    let setup = teams(&pki, "{ name = 'weak', user = 'ann', mechanism = 'PLAIN', deny = true },");
    assert_checks(&setup, &["--client", "user=ann,from=10.20.0.2"], 2, &["`weak`", "add mechanism="]);
    assert_checks(&setup, &["--client", "user=billing,from=10.20.0.2"], 0, &["`billing`"]);
}

#[test]
fn client_shows_the_nearest_of_a_thousand_entries() {
    let entry = |count| format!("{{ name = 'n{count}', user = 'u{count}', from = '10.20.0.0/16', deny = true }},");
    let pki = Pki::new();
    let setup = teams(&pki, &(0..1000).map(entry).collect::<String>());
    let said = assert_checks(&setup, &["--client", "user=u700,from=10.30.0.2"], 1, &["n700: it needs from", " more "]);
    assert!(said.lines().count() < 20, "{said}");
}
