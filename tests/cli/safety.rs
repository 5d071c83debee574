//! Arrangements that would lend an identity or expose traffic.

use crate::{assert_fault, cluster};

const OPEN: &str = "listen = '10.0.0.5:9092'\nplaintext_clients = true\n";
const REMOTE_PIN: &str = "\n[[cluster.broker]]\nid = 1\nlisten = '10.0.0.7:9092'";
const LENDERS: [&str; 2] = [
    "upstream.tls.cert = 'c.pem'\n",
    "upstream.sasl = { mechanism = 'PLAIN', username = 'u', password_env = 'P', log_in_clients = true }\n",
];

#[test]
fn an_identity_is_not_lent_on_an_open_listener() {
    for lender in LENDERS {
        for opening in [
            OPEN.to_owned(),
            format!("{OPEN}allow = ['10.0.0.0/8', '::/0']"),
            format!("{OPEN}allow = ['0.0.0.0/1', '128.0.0.0/1']"),
            format!("{OPEN}tls = {{ cert = 'c', client_ca = 'ca', client_auth = 'optional' }}"),
            format!("plaintext_clients = true{REMOTE_PIN}"),
            "proxy_protocol_from = '127.0.0.1'".to_owned(),
        ] {
            assert_fault(&format!("{lender}{opening}"), &["kafgate.toml:3", "would act as kafgate", "`allow`"]);
        }
    }
}

#[test]
fn an_identity_is_lent_behind_any_one_guard() {
    for lender in LENDERS {
        cluster(lender);
        cluster(&format!("{lender}listen = '[::1]:9092'"));
        cluster(&format!("{lender}{OPEN}allow = '10.20.0.0/16'"));
        cluster(&format!("{lender}{OPEN}tls = {{ cert = 'c', client_ca = 'ca' }}"));
    }
}

#[test]
fn a_login_for_discovery_alone_needs_no_guard() {
    assert!(!cluster(&format!("{OPEN}{}", LENDERS[1].replace("true", "false"))).upstream.sasl.unwrap().log_in_clients);
}

#[test]
fn remote_plaintext_before_tls_brokers_is_asked_for_by_name() {
    for listener in ["listen = '10.0.0.5:9092'", "listen = '10.0.0.5'\nallow = '10.0.0.0/8'", REMOTE_PIN] {
        assert_fault(&format!("upstream.tls = true\n{listener}"), &["in the clear", "plaintext_clients = true"]);
        cluster(&format!("upstream.tls = true\nplaintext_clients = true\n{listener}"));
        cluster(&format!("upstream.tls = true\ntls.cert = 'c'\n{listener}"));
    }
    cluster("upstream.tls = true");
}

#[test]
fn a_client_secret_is_not_sent_in_the_clear() {
    let login = |url| {
        format!(
            "upstream.sasl = {{ mechanism = 'OAUTHBEARER', token_url = '{url}', client_id = 'i', client_secret_env = 'S' }}"
        )
    };
    assert_fault(&login("http://login.test/token"), &["https://"]);
    cluster(&login("http://[::1]:8080/token"));
}
