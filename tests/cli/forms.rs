//! What people really type or save means the clean form.

use crate::{assert_fault, cluster, config};

const CLEAN: &str = r#"[[cluster]]
bootstrap = ["k1.test:9092", "k2.test:9092"]
listen = "10.0.0.5:9092"
advertise = "kafka.example.com"
broker_ports = "30000-30009"
idle_timeout = "15m"
allow = ["10.20.0.0/16", "10.9.9.9/32"]
deny_apis = ["DeleteTopics"]
mode = "per-broker"
leaderless = "true"
"#;

#[test]
fn a_bom_and_line_ends_change_nothing() {
    assert_eq!(config(&CLEAN.replace('\n', "\r")), config(CLEAN));
    assert_eq!(config(&format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))), config(CLEAN));
}

#[test]
fn a_file_in_capitals_is_the_same_file() {
    assert_eq!(config(&CLEAN.to_uppercase()), config(CLEAN));
}

#[test]
fn loose_spellings_mean_the_clean_form() {
    let seeds = r#"["k1.test:9092", "k2.test:9092"]"#;
    for (clean, loose) in [
        (seeds, r#""k1.test:9092,k2.test:9092""#),
        (seeds, r#"" K1.Test:9092 , k2.test : 9092, ""#),
        (seeds, r#"["PLAINTEXT://k1.test:9092", "SASL_PLAINTEXT://k2.test:9092/"]"#),
        (seeds, r#"["INTERNAL://k1.test, k2.test", "k1.test"]"#),
        (seeds, "'''\n  k1.test:9092\n  k2.test:9092\n'''"),
        ("[[cluster]]", "[cluster]"),
        ("10.0.0.5:9092", " PLAINTEXT://10.0.0.5 "),
        ("kafka.example.com", "SSL://Kafka.Example.COM:9092"),
        ("broker_ports", "broker-ports"),
        ("30000-30009", "30000 – 30009"),
        ("15m", "15 Minutes"),
        ("10.20.0.0/16", "10.20.3.4/16"),
        ("10.20.0.0/16", "::ffff:10.20.0.0/112"),
        ("10.9.9.9/32", "10.9.9.9"),
        ("DeleteTopics", "DELETE_TOPICS"),
        ("\"DeleteTopics\"", "20"),
        ("per-broker", "Per_Broker"),
        ("\"true\"", "true"),
        ("\"true\"", "\"Yes\""),
    ] {
        assert!(CLEAN.contains(clean));
        assert_eq!(config(&CLEAN.replace(clean, loose)), config(CLEAN), "{loose}");
    }
}

#[test]
fn ipv6_has_brackets_in_the_file_and_none_in_the_host() {
    let cluster = config("[[cluster]]\nbootstrap = '[FD00:0::1]:9093'\nlisten = '[::1]:9092'").clusters.remove(0);
    assert_eq!((cluster.bootstrap[0].host.as_str(), cluster.bootstrap[0].port), ("fd00::1", 9093));
    assert_eq!(cluster.advertise.0, "::1");
    assert_eq!(cluster.bootstrap_endpoint.to_string(), "[::1]:9092");
}

#[test]
fn ipv6_without_brackets_is_ambiguous() {
    assert_fault("listen = '::1:9092'", &["in brackets"]);
}

#[test]
fn short_listen_addresses_take_the_defaults() {
    for (typed, meant) in [("19092", "127.0.0.1:19092"), ("'localhost:1'", "127.0.0.1:1"), ("':1'", "0.0.0.0:1")] {
        assert_eq!(cluster(&format!("listen = {typed}\nadvertise = 'k.test'")).listen.to_string(), meant);
    }
}

#[test]
fn a_prefix_that_contradicts_the_tls_settings_is_refused() {
    let file = |seed, more| format!("[[cluster]]\nbootstrap = '{seed}://k1.test:9093'\n{more}");
    crate::assert_file_fault(&file("SASL_SSL", ""), &["says TLS", "[cluster.upstream.tls]"]);
    crate::assert_file_fault(&file("PLAINTEXT", "upstream.tls = true"), &["says plaintext"]);
    assert_eq!(config(&file("SSL", "[cluster.upstream.tls]")).clusters[0].bootstrap[0].to_string(), "k1.test:9093");
    assert_fault("listen = 'SSL://127.0.0.1:9093'", &["says TLS", "`cert` in [cluster.tls]"]);
}
