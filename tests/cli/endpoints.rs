//! What is bound, what is advertised, and what may not clash.

use kafgate::addr::{NodeId, PortRange};
use kafgate::config::{BrokerPorts, ClientTls};

use crate::{assert_fault, assert_file_fault, cluster, config, file_with};

const SNI: &str = "listen = '0.0.0.0:8443'\ntls.cert = 'c.pem'\n";

fn pin(settings: &str) -> String {
    format!("\n[[cluster.broker]]\n{}\n", settings.replace(", ", "\n"))
}

fn two_clusters(first: &str, second: &str) -> String {
    format!("{}\n{}", file_with(&format!("name = 'a'\n{first}")), file_with(&format!("name = 'b'\n{second}")))
}

#[test]
fn a_wildcard_is_never_advertised() {
    for listen in ["0.0.0.0:9092", "[::]:9092", ":9092", "[::ffff:0.0.0.0]:9092"] {
        assert_fault(&format!("listen = '{listen}'"), &["wildcard", "set `advertise`"]);
    }
    for host in ["0.0.0.0", "[::]:9092", "*", "[::ffff:0.0.0.0]"] {
        assert_fault(&format!("advertise = '{host}'"), &["wildcard"]);
        assert_fault(&format!("advertise_bootstrap = '{host}'"), &["wildcard"]);
        assert_fault(&pin(&format!("id = 1, advertise = '{host}'")), &["wildcard"]);
    }
    assert_fault("advertise = '0'", &["neither a name nor an IP"]);
    assert_fault(&pin("id = 0, advertise = '0.0.0.{id}'"), &["wildcard"]);
    assert_fault("advertise = '0.0.0.{id}'\nadvertise_bootstrap = 'k.test'", &["wildcard"]);
}

#[test]
fn the_bootstrap_endpoint_follows_advertise() {
    for (settings, endpoint) in [
        ("advertise = 'k.test'", "k.test:9092"),
        ("advertise = 'k.test:443'", "k.test:443"),
        ("advertise = 'k-{ID}.test'", "k-bootstrap.test:9092"),
        ("advertise = 'k-{id}.test:443'\nadvertise_bootstrap = 'k.test'", "k.test:443"),
        ("advertise = '10.0.1.{id}'\nadvertise_bootstrap = '10.0.0.9:1'", "10.0.0.9:1"),
    ] {
        assert_eq!(cluster(settings).bootstrap_endpoint.to_string(), endpoint);
    }
    assert_fault("advertise = '10.0.1.{id}'", &["`advertise_bootstrap` is missing"]);
}

#[test]
fn tls_with_a_name_for_each_broker_routes_by_sni() {
    let named = format!("{SNI}advertise = 'k-{{id}}.test'\n");
    for ports in ["", "broker_ports = 'none'", "broker_ports = 'SNI'"] {
        assert_eq!(cluster(&format!("{named}{ports}")).broker_ports, BrokerPorts::Sni);
    }
    assert!(matches!(cluster(&format!("{named}broker_ports = '1-9'")).broker_ports, BrokerPorts::Range { .. }));
    assert!(matches!(cluster("advertise = 'k-{id}.test'").broker_ports, BrokerPorts::Range { .. }));
    assert_fault("broker_ports = 'sni'", &["needs TLS"]);
    assert_fault(&format!("{named}advertise_ports = '1-100'"), &["no effect"]);
    assert_fault(&format!("{named}advertise_bootstrap = '10.0.0.5'"), &["no SNI"]);
}

#[test]
fn ranges_behind_nat_are_of_one_size() {
    let (bound, advertised) = (PortRange { first: 30000, last: 30099 }, PortRange { first: 31000, last: 31099 });
    assert_eq!(cluster("advertise_ports = '31000-31099'").broker_ports, BrokerPorts::Range { bound, advertised });
    assert_fault("advertise_ports = '31000-31009'", &["10 ports", "has 100", "\"31000-31099\""]);
}

#[test]
fn a_pin_fills_in_what_it_leaves_out() {
    for (settings, endpoint) in [
        ("listen = '10.0.0.7:9093'", "10.0.0.7:9093"),
        ("listen = '10.0.0.7'", "10.0.0.7:9092"),
        ("listen = '0.0.0.0:9097'", "k-7.test:9097"),
        ("listen = 9097", "k-7.test:9097"),
        ("listen = '10.0.0.7:9093', advertise = 'seven.test'", "seven.test:9093"),
        ("advertise = 'seven.test'", "seven.test:30007"),
    ] {
        let text = format!("listen = '10.0.0.5'\nadvertise = 'k-{{id}}.test'{}", pin(&format!("id = 7, {settings}")));
        assert_eq!(cluster(&text).pin(NodeId(7)).unwrap().advertise.as_ref().unwrap().to_string(), endpoint);
    }
}

#[test]
fn a_pin_may_take_a_port_of_its_own_range() {
    assert_eq!(cluster(&pin("id = 1013, listen = '127.0.0.1:30003'")).pins.len(), 1);
    let foreign = format!("listen = '10.0.0.5'{}", pin("id = 3, listen = '127.0.0.1:30003'"));
    assert_file_fault(&two_clusters("", &foreign), &["overlaps the range"]);
}

#[test]
fn with_no_range_each_broker_needs_a_listener() {
    assert_fault("broker_ports = 'none'", &["no broker has an endpoint"]);
    assert_fault(&format!("broker_ports = 'none'{}", pin("id = 1, upstream = 'k1.test'")), &["`listen` is missing"]);
}

#[test]
fn listeners_may_not_overlap() {
    assert_fault("listen = 30005", &["bootstrap port (127.0.0.1:30005)", "30000-30099, the default"]);
    assert_fault("broker_ports = '9100-9199'", &["kafgate.toml:3", "admin listener (127.0.0.1:9180, the default)"]);
    assert_fault(&pin("id = 1, listen = '127.0.0.1:9092'"), &["pin of broker 1", "bootstrap port"]);
    assert_fault(&(pin("id = 1, listen = 1") + &pin("id = 2, listen = 1")), &["pin of broker 2", "pin of broker 1"]);
    assert_file_fault(&two_clusters("", "listen = 9093"), &["of cluster b", "of cluster a", "`broker_ports`"]);
    let wildcard = "listen = '[::]:9092'\nadvertise = 'k.test'\nbroker_ports = '1-9'";
    assert_file_fault(&two_clusters("", wildcard), &["a wildcard takes its ports on every address"]);
    config(&two_clusters("listen = '10.0.0.5'", "listen = '10.0.0.6'"));
    config(&two_clusters("listen = 0", "listen = 0\nbroker_ports = '1-9'"));
}

#[test]
fn clusters_share_an_sni_port_under_distinct_names() {
    let named = |name: &str| format!("{SNI}advertise = '{name}-{{id}}.test'\n");
    config(&two_clusters(&named("a"), &named("b")));
    assert_file_fault(&two_clusters(&named("a"), &named("a")), &["a-bootstrap.test"]);
    let other_bootstrap = named("a") + "advertise_bootstrap = 'b.test'";
    assert_file_fault(&two_clusters(&named("a"), &other_bootstrap), &["the same endpoints"]);
    let stolen_name = named("b") + &pin("id = 1, advertise = 'a-5.test:1'");
    assert_file_fault(&two_clusters(&named("a"), &stolen_name), &["broker 5 of cluster a"]);
    let balanced = named("b") + "proxy_protocol_from = '10.0.0.2'";
    assert_file_fault(&two_clusters(&named("a"), &balanced), &["differ in `proxy_protocol_from`"]);
}

#[test]
fn nothing_is_named_twice() {
    let apart = "listen = '10.0.0.6'";
    assert_file_fault(&two_clusters("", apart).replace("'b'", "'A'"), &["another cluster has this name"]);
    assert_file_fault(&two_clusters("", apart).replace("name = 'b'", ""), &["kafgate.toml:5", "`name` is missing"]);
    assert_fault(&(pin("id = 1, listen = 1") + &pin("id = 1, listen = 2")), &["pinned twice"]);
    let at = |id, endpoint| pin(&format!("id = {id}, listen = {id}, advertise = '{endpoint}'"));
    assert_fault(&(at(1, "k.test:5") + &at(2, "K.test.:5")), &["broker 2", "broker 1"]);
    assert_fault(&at(1, "127.0.0.1:9092"), &["the bootstrap"]);
    assert_fault(&at(1, "127.0.0.1:30002"), &["in the range 30000-30099"]);
    assert_fault(&(pin("id = 1, upstream = 'a'") + &pin("id = 2, upstream = 'a'")), &["another pin has this"]);
    assert_fault(&(pin("id = 1, upstream = 'a'") + &pin("id = 101, upstream = 'b'")), &["broker 101", "broker 1 "]);
    let behind = |ip, port| format!("listen = '{ip}'\nadvertise = 'k.test:{port}'");
    assert_file_fault(&two_clusters(&behind("10.0.0.5", 1), &behind("10.0.0.6", 2)), &["the same endpoints"]);
}

#[test]
fn a_seed_may_not_be_kafgate_itself() {
    let seed = |seed: &str, more: &str| format!("[[cluster]]\nbootstrap = '{seed}'\n{more}");
    assert_file_fault(&seed("localhost:9092", ""), &["kafgate.toml:2", "kafgate itself", "19092"]);
    assert_file_fault(&seed("127.0.0.9:30001", "listen = ':1'\nadvertise = 'k.test'"), &["kafgate itself"]);
    assert_fault("dial = 'k1.test=127.0.0.1'", &["kafgate itself"]);
    assert_fault(&pin("id = 1, upstream = '127.0.0.1:30001'"), &["kafgate itself"]);
    config(&seed("localhost:9092", "upstream.proxy = 'socks5://127.0.0.1:1080'"));
    config(&seed("localhost:9092", "dial = 'localhost=k1.test'"));
}

#[test]
fn passthrough_needs_pins_and_excludes_what_it_cannot_do() {
    let file = |more: &str| format!("[[cluster]]\ntls.passthrough = true\n{more}{}", pin("id = 1, upstream = 'k1:1'"));
    let cluster = config(&file("")).clusters.remove(0);
    assert_eq!((cluster.tls, cluster.bootstrap[0].to_string()), (ClientTls::Passthrough, "k1:1".to_owned()));
    for setting in [
        "deny_apis = 'DeleteTopics'",
        "upstream.tls = true",
        "mode = 'shared-vip'",
        "tls.cert = 'c'",
        "cluster_id = 'x'",
    ] {
        assert_file_fault(&file(setting), &["no effect under passthrough"]);
    }
    assert_fault("tls.passthrough = true", &["none is listed"]);
    assert_file_fault(&(file("") + &pin("id = 2, listen = 2")), &["`upstream` is missing"]);
}
