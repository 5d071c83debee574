//! kafgate accepts the certificates that Java and OpenSSL both accept, refuses those that both refuse, and can give
//! either one's verdict.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use kafgate::config::{Rules, Secret, UpstreamTls};
use kafgate::net::tls::{ClientContext, Leg, explain, in_words, is_own_limit};
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig, ServerConnection, SupportedProtocolVersion};

use crate::certificate_kinds::{ALL, Kind, issued};
use crate::folder::Folder;
use crate::pki::{Ca, Leaf, chain, client_builder, handshake, handshake_with, provider};
use crate::support::assert_says;

fn trusting(pem: &str, rules: Rules) -> Arc<ClientConfig> {
    let inline = vec![("ca".into(), Secret::Given(pem.to_owned()))];
    ClientContext::load(&UpstreamTls { ca: Some("ca".into()), inline, rules, ..UpstreamTls::default() })
        .unwrap()
        .config()
}

fn serving(leaf: &Leaf, version: &'static SupportedProtocolVersion) -> Arc<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[version]).unwrap();
    Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(leaf.pair(&provider())))))
}

/// Lists every kind on which `verdicts` differs from the table.
#[track_caller]
fn assert_verdicts(who: char, verdicts: impl IntoIterator<Item = bool>) {
    let verdicts: Vec<bool> = verdicts.into_iter().collect();
    assert_eq!(verdicts.len(), ALL.len());
    let differing = ALL.iter().zip(verdicts).filter(|(kind, accepted)| kind.accepted_by.contains(who) != *accepted);
    let differing: Vec<_> = differing.map(|(kind, accepted)| format!("{accepted}: {}", kind.script)).collect();
    assert!(differing.is_empty(), "{who} differs on {differing:#?}");
}

/// Answers one handshake.
fn port_of(kind: &Kind) -> u16 {
    let (listener, config) = (TcpListener::bind("127.0.0.1:0").unwrap(), serving(&kind.leaf, &TLS13));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (mut socket, mut tls) = (listener.accept().unwrap().0, ServerConnection::new(config).unwrap());
        while tls.complete_io(&mut socket).is_ok_and(|moved| moved != (0, 0)) {}
    });
    port
}

#[test]
fn the_table_has_real_version_1_certificates() {
    let is_v1 =
        |kind: &&Kind| x509_parser::parse_x509_certificate(&chain(&kind.leaf.pem)[0]).unwrap().1.version().0 == 0;
    assert!(ALL.iter().filter(is_v1).count() > 10);
}

#[test]
fn the_table_is_javas_own_verdict() {
    let folder = Folder::new();
    let lines = ALL.iter().enumerate().map(|(number, kind)| {
        folder.write(&number.to_string(), &kind.trusted);
        format!("{number} {} {}\n", kind.host, port_of(kind))
    });
    folder.write("handshakes", lines.collect::<String>());
    assert_verdicts('J', folder.java("handshakes").lines().map(|line| line == "true"));
}

/// Level 2 is the default of OpenSSL since 3.2, and of Debian before that.
#[test]
fn the_table_is_openssls_own_verdict() {
    let folder = Folder::new();
    let accepts = |kind: &Kind| {
        folder.write("ca", &kind.trusted);
        folder.write("chain", &kind.leaf.pem);
        let name = if kind.host.parse::<std::net::IpAddr>().is_ok() { "-verify_ip" } else { "-verify_hostname" };
        let options = format!("-trusted ca -untrusted chain -purpose sslserver -auth_level 2 {name} {}", kind.host);
        folder.run(&format!("openssl verify {options} chain || true")).contains("chain: OK")
    };
    assert_verdicts('O', ALL.iter().map(accepts));
}

#[test]
fn a_broker_is_judged_by_the_rules_that_were_asked_for() {
    for kind in ALL.iter() {
        let by_both = ['J', 'O'].map(|who| kind.accepted_by.contains(who));
        assert!(by_both.contains(&kind.accepted_by.contains('K')), "{}", kind.script);
    }
    for (who, rules, version) in [
        ('K', Rules::Kafgate, &TLS13),
        ('K', Rules::Kafgate, &TLS12),
        ('J', Rules::Java, &TLS13),
        ('O', Rules::Librdkafka, &TLS13),
    ] {
        let shake =
            |kind: &Kind| handshake_with(kind.host, trusting(&kind.trusted, rules), serving(&kind.leaf, version));
        assert_verdicts(who, ALL.iter().map(|kind| shake(kind).is_ok()));
    }
}

#[test]
fn each_refusal_is_put_in_words() {
    for kind in ALL.iter().filter(|kind| !kind.accepted_by.contains('K')) {
        let refusal =
            handshake_with(kind.host, trusting(&kind.trusted, Rules::Kafgate), kind.leaf.server()).unwrap_err();
        assert!(!is_own_limit(&refusal), "{}", kind.script);
        for text in [in_words(&refusal), explain(&std::io::Error::other(refusal), Leg::Broker)] {
            assert_says(&text, &[kind.refusal]);
            assert!(!text.contains(['(', '{', '"']), "{text}");
        }
    }
}

#[test]
fn a_client_is_judged_like_a_broker_but_for_its_name() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    for kind in ALL.iter() {
        folder.write("clients.pem", &kind.trusted);
        let server = folder.load_for_clients("clients.pem", None).unwrap();
        let is_good = kind.accepted_by.contains('K')
            || ["is for", "names no", "an address"].iter().any(|name| kind.refusal.starts_with(name));
        assert_eq!(server.verify_client(&chain(&kind.leaf.pem), SystemTime::now()).is_ok(), is_good, "{}", kind.script);
        for version in [&TLS12, &TLS13] {
            let own = Arc::new(SingleCertAndKey::from(kind.leaf.pair(&provider())));
            let client = client_builder(&[version]).with_root_certificates(ca.roots()).with_client_cert_resolver(own);
            assert_eq!(handshake(Arc::new(client), server.config()).is_ok(), is_good, "{}", kind.script);
        }
    }
}

#[test]
fn kafgate_serves_every_certificate_that_it_would_accept() {
    let folder = Folder::new();
    for kind in ALL.iter().filter(|kind| kind.accepted_by.contains('K')) {
        folder.write("own.pem", kind.leaf.with_key());
        let server = folder.load("own.pem", "own.pem", None).unwrap();
        assert!(server.covers(kind.host), "{}", kind.script);
        handshake_with(kind.host, trusting(&kind.trusted, Rules::Kafgate), server.config()).unwrap();
    }
}

#[test]
fn a_certificate_is_worth_nothing_without_its_key() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    let other_key = ca.issue(&["kafka.test"]).key;
    for kind in ALL.iter().filter(|kind| kind.accepted_by == "KJO") {
        let copied = Leaf { pem: kind.leaf.pem.clone(), key: other_key.clone() };
        for version in [&TLS12, &TLS13] {
            let shaken = handshake_with(kind.host, trusting(&kind.trusted, Rules::Kafgate), serving(&copied, version));
            assert!(shaken.is_err(), "{}", kind.script);
        }
        folder.write("clients.pem", &kind.trusted);
        let server = folder.load_for_clients("clients.pem", None).unwrap();
        assert!(handshake(ca.client_as(&copied), server.config()).is_err(), "{}", kind.script);
    }
}

#[test]
fn what_kafgate_cannot_verify_is_called_its_own_limit() {
    let folder = issued(
        "KEY=rsa:1024 issue short root /CN=kafka.test; KEY=ed448 issue ca ca /CN=ca $CA; issue odd ca /CN=kafka.test",
    );
    // The chain is refused before the key is used.
    let shake = |leaf: &str, ca: &str, rules| {
        let leaf = Leaf { pem: folder.read(leaf), key: folder.read("odd.key") };
        handshake(trusting(&folder.read(ca), rules), leaf.server()).unwrap_err()
    };
    assert!(is_own_limit(&shake("odd.pem", "ca.pem", Rules::Librdkafka)));
    assert!(is_own_limit(&shake("short.pem", "root.pem", Rules::Java)));
    assert_says(in_words(&shake("short.pem", "root.pem", Rules::Kafgate)), &["1024 bits", "too weak"]);
}

#[test]
fn a_peer_that_has_only_p_521_for_key_exchange_is_served() {
    let folder = Folder::with_pair(&Ca::new());
    let (listener, config) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), folder.load("cert.pem", "key.pem", None).unwrap().config());
    let dial = format!("openssl s_client -groups secp521r1 -connect {}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut socket, mut tls) = (listener.accept().unwrap().0, ServerConnection::new(config).unwrap());
        tls.complete_io(&mut socket).unwrap();
        (tls.negotiated_key_exchange_group().unwrap().name(), socket)
    });
    folder.run(&dial);
    assert_eq!(server.join().unwrap().0, rustls::NamedGroup::secp521r1);
}
