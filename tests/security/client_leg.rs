//! TLS between clients and kafgate.

use std::sync::Arc;

use rustls::{CipherSuite, ClientConfig, HandshakeKind};

use crate::folder::Folder;
use crate::pki::{Ca, Leaf, client_hello, handshake};
use crate::refusal::{assert_no_broker_reached, assert_refused};
use crate::support::{Client, Cluster, Kafgate, Node, Setup};

/// Two brokers behind a kafgate that serves TLS as `kafka.test`.
pub struct Terminating {
    pub cluster: Cluster,
    pub ca: Ca,
    pub folder: Folder,
    pub kafgate: Kafgate,
}

impl Terminating {
    pub fn start(settings: impl FnOnce(&Folder, &Ca) -> String) -> Self {
        let (cluster, ca, folder) = (Cluster::start(&[1, 2]), Ca::new(), Folder::new());
        let setup = Setup::new(&cluster).with("cluster.advertise = 'kafka.test'");
        let kafgate = setup.with(folder.serve(&ca.issue(&["kafka.test"]))).with(settings(&folder, &ca)).start();
        Self { cluster, ca, folder, kafgate }
    }

    pub fn connect(&self, config: Arc<ClientConfig>) -> Client {
        self.kafgate.connect(1).with_tls(config, "kafka.test")
    }
}

#[test]
fn tls_12_and_13_clients_reach_their_brokers() {
    let rig = Terminating::start(|_, _| String::new());
    let large: Vec<u8> = (0..1_000_000_u32).map(|n| (n % 251) as u8).collect();
    for version in rustls::ALL_VERSIONS {
        let builder = crate::pki::client_builder(&[version]);
        let config = Arc::new(builder.with_root_certificates(rig.ca.roots()).with_no_client_auth());
        let endpoints = rig.kafgate.connect_bootstrap().with_tls(config.clone(), "kafka.test").endpoints();
        for id in [1, 2] {
            assert_eq!(endpoints[&id], Node::new("kafka.test", rig.kafgate.endpoint(id).port()));
            assert_eq!(rig.kafgate.connect(id).with_tls(config.clone(), "kafka.test").try_echo(&large).unwrap(), id);
        }
    }
}

#[test]
fn the_cheapest_cipher_is_chosen_and_no_session_is_resumed() {
    let ca = Ca::new();
    let context = Folder::with_pair(&ca).load("cert.pem", "key.pem", None).unwrap();
    for (version, cheapest) in [
        (&rustls::version::TLS13, CipherSuite::TLS13_AES_128_GCM_SHA256),
        (&rustls::version::TLS12, CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
    ] {
        // This client prefers AES-256, and resumes when it can.
        let builder = crate::pki::client_builder(&[version]);
        let config = Arc::new(builder.with_root_certificates(ca.roots()).with_no_client_auth());
        for _ in 0..2 {
            let client = handshake(config.clone(), context.config()).unwrap();
            assert_eq!(client.negotiated_cipher_suite().unwrap().suite(), cheapest);
            assert_eq!(client.handshake_kind(), Some(HandshakeKind::Full));
        }
    }
}

#[test]
fn a_required_certificate_keeps_out_every_other_client() {
    let rig = Terminating::start(Folder::trust_clients);
    let ca = &rig.ca;
    let for_servers =
        ca.issue_with(&["app"], |params| params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth]);
    for (config, words) in [
        (ca.client(), ["showed no certificate", "client_auth"]),
        (ca.client_as(&Ca::new().issue(&["app"])), ["not signed by a trusted CA", "client_ca"]),
        (ca.client_as(&ca.issue_expired(&["app"])), ["client's certificate expired", "2020-01-02"]),
        (ca.client_as(&for_servers), ["client's certificate", "clientAuth"]),
        (ca.client_as(&Leaf::v1()), ["not signed by a trusted CA", "its subject is CN=kafka.test"]),
    ] {
        assert_refused(rig.connect(config));
        rig.kafgate.await_words(&words);
    }
    assert_refused(rig.kafgate.connect_bootstrap().with_tls(ca.client(), "kafka.test"));
    assert_no_broker_reached(&rig.cluster);
    assert_eq!(rig.connect(ca.client_as(&ca.issue(&["app"]))).broker_id(), 1);
}

#[test]
fn an_optional_certificate_must_still_be_good() {
    let rig = Terminating::start(|folder, ca| folder.trust_clients(ca) + "cluster.tls.client_auth = 'optional'");
    assert_refused(rig.connect(rig.ca.client_as(&Ca::new().issue(&["app"]))));
    assert_no_broker_reached(&rig.cluster);
    assert_eq!(rig.connect(rig.ca.client()).broker_id(), 1);
    assert_eq!(rig.connect(rig.ca.client_as(&rig.ca.issue(&["app"]))).broker_id(), 1);
}

#[test]
fn a_client_that_does_not_trust_kafgate_is_explained() {
    let rig = Terminating::start(|_, _| String::new());
    assert_refused(rig.connect(Ca::new().client()));
    rig.kafgate.await_words(&["the client", "trust", "`cert` of [cluster.tls]"]);
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn plaintext_on_a_tls_port_closes_at_once() {
    let rig = Terminating::start(|_, _| "limits.handshake_timeout = '1h'".into());
    assert_refused(rig.kafgate.connect(1));
    assert_refused(rig.kafgate.connect_bootstrap());
    rig.kafgate.await_words(&["client", "plaintext", "security.protocol", "[cluster.tls]"]);
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn http_or_a_proxy_header_on_a_tls_port_is_named() {
    let rig = Terminating::start(|_, _| "limits.handshake_timeout = '1h'".into());
    for (bytes, word) in
        [("GET / HTTP/1.1\r\n\r\n", "HTTP"), ("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n", "proxy_protocol_from")]
    {
        let mut client = rig.kafgate.connect(1);
        client.write(bytes.as_bytes());
        client.await_close();
        rig.kafgate.await_words(&["session closed", word]);
    }
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn tls_on_a_plain_port_closes_at_once() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    assert_refused(kafgate.connect(1).with_tls(Ca::new().client(), "kafka.test"));
    kafgate.await_words(&["client", "TLS", "[cluster.tls]"]);
    assert_no_broker_reached(&cluster);
}

#[test]
fn a_handshake_that_drips_is_cut_at_the_time_limit() {
    let rig = Terminating::start(|_, _| "limits.handshake_timeout = '300ms'".into());
    let mut dripping = rig.kafgate.connect(1);
    dripping.socket().set_read_timeout(Some(std::time::Duration::from_millis(100))).unwrap();
    // Each byte comes well within the limit, so only a limit on the whole handshake ends this.
    let cut = client_hello("kafka.test").iter().any(|&byte| {
        dripping.try_write(&[byte]).is_err()
            || dripping
                .try_read(&mut [0])
                .map_or_else(|error| error.kind() != std::io::ErrorKind::WouldBlock, |n| n == 0)
    });
    assert!(cut);
    let mut stalled = rig.kafgate.connect(1);
    stalled.write(&client_hello("kafka.test"));
    stalled.await_close();
    rig.kafgate.connect(1).await_close();
    rig.kafgate.await_words(&["handshake_timeout"]);
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn stalled_handshakes_starve_neither_live_sessions_nor_new_ones() {
    let rig = Terminating::start(|_, _| "threads = 1\nlimits.handshake_timeout = '1h'".into());
    let mut live = rig.connect(rig.ca.client());
    let hello = client_hello("kafka.test");
    let mut stalled = Vec::new();
    for n in 0..300 {
        assert_eq!(live.broker_id(), 1);
        let mut client = rig.kafgate.connect(1);
        client.write(&hello[..[0, 3, hello.len() / 2, hello.len()][n % 4]]);
        stalled.push(client);
    }
    assert_eq!(rig.connect(rig.ca.client()).broker_id(), 1);
    assert_eq!(rig.cluster.sessions().len(), 2);
}
