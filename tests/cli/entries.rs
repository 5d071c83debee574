//! `[[cluster.client]]` in the config.

use crate::{assert_fault, cluster};

const TLS: &str = "tls = { cert = 'c', client_ca = 'ca', client_auth = 'optional' }\n";
const LOGIN: &str = "upstream.sasl = { mechanism = 'PLAIN', username = 'u', password_env = 'P' }\n";

fn with(entries: &str) -> String {
    format!("{TLS}{LOGIN}unlisted_clients = 'deny'\nclient = [{entries}]")
}

#[test]
fn an_entry_that_would_not_do_what_it_says_is_refused_with_the_fix() {
    let faults: [(&str, &[&str]); 13] = [
        ("{ user = 'a' }", &["`name` is missing"]),
        ("{ name = 'a', user = 'a' }, { name = 'A', user = 'b' }", &["another entry has this name"]),
        ("{ name = 'a', user = [] }", &["nobody or everybody"]),
        ("{ name = 'a', user = 'a, b' }", &["one name or two"]),
        ("{ name = 'a', user = 'User:a' }", &["starts with User:"]),
        ("{ name = 'a', mechanism = 'SCRAM' }", &["SCRAM-*"]),
        ("{ name = 'a', subject = '/O=Example/CN=a' }", &["OpenSSL's form", "CN=billing,OU=pay,O=Example"]),
        ("{ name = 'a', san = '10.0.0.1' }", &["`from`"]),
        ("{ name = 'a', user = 'a', source = '10.0.0.1' }", &["`source` applies when a broker is dialled"]),
        ("{ name = 'a', from = '10.0.0.0/8', act_as = 'User:{cn}' }", &["`act_as` needs a certificate"]),
        ("{ name = 'a', subject = '*', act_as = 'User:admin' }", &["User:{subject}"]),
        (
            "{ name = 'a', user = 'a*' }, { name = 'b', user = 'a-old', deny = true }",
            &["can never apply", "before `a`"],
        ),
        ("{ name = 'a', user = 'a' }, { name = 'b', subject = '*', act_as = 'User:{cn}' }", &["`a` may take the same"]),
    ];
    for (entries, words) in faults {
        assert_fault(&with(entries), words);
    }
    assert_fault("[[cluster.client]]\nname = 'a'", &["`unlisted_clients` is missing"]);
    assert_fault(&with("{ name = 'a', subject = '*' }").replace(TLS, ""), &["no certificate", "`client_ca`"]);
    assert_fault(&with("{ name = 'a', san = '*', act_as = 'User:{cn}' }").replace(LOGIN, ""), &["a login of its own"]);
    assert_fault(&with("{ name = 'a', user = 'a' }").replace("'P'", "'P', log_in_clients = true"), &["send no login"]);
}

#[test]
fn an_entry_may_stand_before_one_that_dials_otherwise_if_it_denies_or_is_for_other_clients() {
    let later = "{ name = 'b', from = '10.2.0.0/16', source = '10.0.0.1' }";
    cluster(&with(&format!("{{ name = 'a', user = 'a', deny = true }}, {later}")));
    cluster(&with(&format!("{{ name = 'a', user = 'a', from = '10.1.0.0/16' }}, {later}")));
    assert_fault(&with(&format!("{{ name = 'a', user = 'a', from = '10.0.0.0/8' }}, {later}")), &["may take the same"]);
    cluster(&with("{ name = 'a', user = 'a', from = '10.1.0.0/16' }, { name = 'b', san = '*', act_as = 'User:{cn}' }"));
}

#[test]
fn a_client_is_cut_off_by_adding_a_line_or_an_entry_and_removing_nothing() {
    let entry = "{ name = 'a', subject = 'CN=a', sessions = 5, act_as = 'User:{cn}' }";
    cluster(&with(&entry.replace("sessions", "deny = true, sessions")));
    cluster(&with(&format!("{{ name = 'cut', subject = 'CN=a', deny = true }}, {entry}")));
}

#[test]
fn a_name_cannot_be_denied_after_an_entry_that_admits_it_from_some_network() {
    for (team, one) in [("user = ['a', 'a-*']", "user = 'a'"), ("subject = 'CN=a-*'", "subject = 'CN=a-1'")] {
        let after_team = |selectors: &str| {
            with(&format!("{{ name = 'a', from = '10.1.0.0/16', {team} }}, {{ name = 'b', deny = true, {selectors} }}"))
        };
        assert_fault(&after_team(one), &["`a` has already admitted", "before `a`"]);
        cluster(&after_team(team));
        cluster(&after_team(&format!("{one}, from = '10.2.0.0/16'")));
    }
}

#[test]
fn names_may_hold_commas_in_an_array() {
    let selectors = &cluster(&with("{ name = 'a', user = ['a,b', ' c '] }")).clients.entries[0].selectors;
    assert_eq!(Vec::from_iter(selectors.user.iter().map(ToString::to_string)), ["a,b", "c"]);
}

#[test]
fn an_identity_is_lent_on_an_open_listener_only_to_clients_that_entries_select() {
    let open = |settings: String| format!("listen = '10.0.0.5:9092'\n{settings}");
    let lent = "upstream.sasl = { mechanism = 'PLAIN', username = 'a', password_env = 'A' }";
    assert_fault(&open(with(&format!("{{ name = 'a', {lent} }}"))), &["would act as this entry's"]);
    cluster(&open(with(&format!("{{ name = 'a', from = '10.1.0.0/16', {lent} }}"))));
    let to_all = |entries| open(with(entries).replace("'P'", "'P', log_in_clients = true"));
    cluster(&to_all("{ name = 'a', from = '10.1.0.0/16' }"));
    assert_fault(&to_all("{ name = 'a', from = '10.1.0.0/16' }, { name = 'rest' }"), &["would act as kafgate"]);
}
