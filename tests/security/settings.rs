//! Settings that would be unsafe or could not work are refused before anything listens.

use crate::folder::Folder;
use crate::pki::Ca;
use crate::refusal::{assert_no_broker_reached, check};
use crate::sni::by_name;
use crate::support::{Cluster, Setup, assert_says};

/// An address for documentation. `check` binds nothing, and `run` refuses before it binds.
const EXPOSED: &str = "cluster.listen = '192.0.2.1:9092'\ncluster.advertise = 'kafka.test'\n";

#[track_caller]
fn assert_check_passes(setup: &Setup) {
    let (passed, shown) = check(setup, &[]);
    assert!(passed, "{shown}");
}

#[track_caller]
fn assert_check_fails(setup: &Setup, words: &[&str]) {
    let (passed, shown) = check(setup, &[]);
    assert!(!passed, "{shown}");
    assert_says(shown, words);
}

#[track_caller]
fn assert_never_runs(cluster: &Cluster, setup: &Setup, words: &[&str]) {
    assert_check_fails(setup, words);
    let mut kafgate = setup.spawn();
    assert!(!kafgate.await_exit().success());
    words.iter().for_each(|word| drop(kafgate.await_words(&[word])));
    assert_no_broker_reached(cluster);
    assert!(cluster.broker(1).polls().is_empty());
}

#[test]
fn a_certificate_towards_brokers_is_not_lent_to_everyone() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    let lending = Setup::new(&cluster).with(folder.trust_brokers(&ca) + &folder.show_brokers(&ca.issue(&["kafgate"])));
    assert_check_passes(&lending);

    let exposed = lending.with(EXPOSED).with(folder.serve(&ca.issue(&["kafka.test"])));
    let guarded = exposed.clone().with(folder.trust_clients(&ca));
    assert_never_runs(&cluster, &exposed, &["allow", "client_ca"]);
    assert_check_fails(&guarded.clone().with("cluster.tls.client_auth = 'optional'"), &["allow"]);
    assert_check_passes(&guarded);
    assert_check_passes(&exposed.with("cluster.allow = ['10.0.0.0/8']"));
}

#[test]
fn one_exposed_pin_is_enough_to_be_refused() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    let pin = "cluster.broker = [{ id = 1, listen = '192.0.2.1:9092' }]";
    let setup = Setup::new(&cluster).with(folder.trust_brokers(&ca)).with(pin);
    assert_check_fails(&setup, &["plaintext_clients"]);
    let lending = setup.with("cluster.plaintext_clients = true").with(folder.show_brokers(&ca.issue(&["kafgate"])));
    assert_check_fails(&lending, &["allow"]);
}

#[test]
fn plaintext_before_tls_brokers_must_be_asked_for() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::new());
    let exposed = Setup::new(&cluster).with(EXPOSED).with(folder.trust_brokers(&Ca::new()));
    assert_never_runs(&cluster, &exposed, &["plaintext_clients"]);
    assert_check_fails(&exposed.clone().with("cluster.allow = ['10.0.0.0/8']"), &["plaintext_clients"]);
    assert_check_passes(&exposed.with("cluster.plaintext_clients = true"));
}

#[test]
fn check_fails_on_a_certificate_that_is_out_of_date_or_for_other_hosts() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    let serving = |leaf| Setup::new(&cluster).with("cluster.advertise = 'kafka.test'").with(folder.serve(&leaf));
    assert_check_passes(&serving(ca.issue(&["kafka.test"])));
    assert_check_fails(&serving(ca.issue_expired(&["kafka.test"])), &["expired", "2020-01-02"]);
    let early = ca.issue_with(&["kafka.test"], |params| params.not_before = rcgen::date_time_ymd(2999, 1, 2));
    assert_check_fails(&serving(early), &["2999-01-02"]);
    assert_check_fails(&serving(ca.issue(&["other.test"])), &["kafka.test", "other.test"]);
    let pin = "cluster.broker = [{ id = 1, advertise = 'pinned.test:9092' }]";
    assert_check_fails(&serving(ca.issue(&["kafka.test"])).with(pin), &["pinned.test"]);

    let named = |hosts: &[&str]| by_name(&cluster, "a.test").with(folder.serve(&ca.issue(hosts)));
    assert_check_passes(&named(&["*.a.test"]));
    assert_check_passes(&named(&["kafka.a.test", "kafka-7.a.test", "kafka-8.a.test"]));
    assert_check_fails(&named(&["kafka.a.test"]), &["kafka-"]);

    let expired = folder.trust_brokers(&ca) + &folder.show_brokers(&ca.issue_expired(&["kafgate"]));
    assert_check_fails(&Setup::new(&cluster).with(expired), &["expired"]);
}

#[test]
fn a_file_that_cannot_be_loaded_stops_check_and_run() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::new());
    for setting in ["cluster.tls.cert", "cluster.upstream.tls.ca"] {
        let setup = Setup::new(&cluster).with(folder.setting(setting, [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2]));
        assert_never_runs(&cluster, &setup, &[setting, "JKS", "keytool -list"]);
    }
}

#[test]
fn a_deny_list_that_could_not_hold_is_refused() {
    let cluster = Cluster::start(&[1]);
    assert_check_fails(&Setup::new(&cluster).with("cluster.deny_apis = ['DeleteTopic']"), &["DeleteTopics"]);
    let pin = format!("cluster.broker = [{{ id = 1, upstream = '{}' }}]", cluster.broker(1).addr);
    let passthrough = Setup::new(&cluster).with("cluster.tls.passthrough = true").with(pin);
    assert_check_passes(&passthrough);
    assert_check_fails(&passthrough.with("cluster.deny_apis = ['DeleteTopics']"), &["deny_apis", "passthrough"]);
}
