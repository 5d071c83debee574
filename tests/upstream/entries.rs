//! The source, the certificate and the login of a client entry, in a running kafgate.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafgate::net::tls::certified as names_in;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::fixtures::*;
use crate::support::{Client, Cluster, Kafgate, Setup, eventually, own_ip};
use crate::token_brokers::TokenBrokers;

/// From TEST-NET-1. Binding it fails, so no packet is sent.
pub const FOREIGN: &str = "192.0.2.1";

fn from(source: IpAddr, kafgate: &Kafgate) -> Client {
    Client::connect_from(source, kafgate.endpoint(1))
}

fn without_login(cluster: &Cluster, entries: &str) -> Setup {
    Setup::new(cluster).with(format!("cluster.unlisted_clients = 'allow'\ncluster.client = [{entries}]"))
}

pub fn lending(name: &str, from: IpAddr, variable: &str) -> String {
    let login = format!("{{ mechanism = 'PLAIN', username = '{name}', password_env = '{variable}' }}");
    format!("{{ name = '{name}', from = '{from}', upstream.sasl = {login} }},")
}

#[test]
fn brokers_see_the_entrys_source_and_other_clients_do_not_get_it() {
    let (cluster, [team, source]) = (Cluster::start(&[1]), [own_ip(), own_ip()]);
    let kafgate = without_login(&cluster, &format!("{{ name = 'a', from = '{team}', source = '{source}' }}")).start();
    for client in [team, own_ip()] {
        from(client, &kafgate).broker_id();
    }
    assert_eq!(Vec::from_iter(cluster.sessions().iter().map(|it| it.peer.ip() == source)), [true, false]);
}

#[test]
fn a_source_that_cannot_be_used_fails_its_own_clients_alone() {
    for (source, words) in [(FOREIGN, "no address of this machine"), ("::1", "of that family")] {
        let (cluster, team) = (Cluster::start(&[1]), own_ip());
        let entry = format!("{{ name = 'a', from = '{team}', source = '{source}' }}");
        let kafgate = without_login(&cluster, &entry).start();
        from(own_ip(), &kafgate).broker_id();
        let routes = kafgate.logged("route").len();
        assert_eq!(from(team, &kafgate).try_broker_id(), None);
        assert_says(kafgate.await_close_reason("dial_failed"), &[source, words]);
        from(own_ip(), &kafgate).broker_id();
        assert_eq!((cluster.sessions().len(), kafgate.logged("route").len()), (2, routes));
    }
}

#[test]
fn each_entry_has_its_own_login_and_a_wrong_one_falls_back_to_none() {
    let (brokers, [ann, bob, wrong, other]) = (TokenBrokers::start(&[1]), [(); 4].map(|()| own_ip()));
    let entries = [lending("ann", ann, "PW"), lending("bob", bob, "PW"), lending("cy", wrong, "WRONG")].concat();
    let setup = with_entries(&brokers.cluster, &entries).with_variable("WRONG", "x");
    let kafgate = setup.with("cluster = { unlisted_clients = 'allow', upstream.sasl.log_in_clients = true }").start();
    let served = [ann, wrong, bob, other].map(|client| from(client, &kafgate).try_broker_id().is_some());
    assert_eq!(served, [true, false, true, true]);
    assert_eq!(brokers.principals(), ["ann", "bob", "svc-gate"]);
    kafgate.await_close_reason("login_failed");
}

#[test]
fn a_session_renews_its_entrys_login_after_the_entry_is_renamed() {
    let (brokers, team) = (TokenBrokers::start(&[1]), own_ip());
    brokers.state().max_reauth = Duration::from_secs(3);
    let kafgate = with_entries(&brokers.cluster, &lending("ann", team, "PW")).start();
    let mut client = from(team, &kafgate);
    client.broker_id();
    kafgate.apply(&kafgate.toml().replace("\nname = \"ann\"", "\nname = \"anne\""));
    // Each login is two requests.
    let has_renewed = || brokers.cluster.sessions()[0].requests.iter().filter(|it| it.is_poll()).count() > 2;
    eventually("the login is renewed", || client.broker_id() == 1 && has_renewed());
    assert_eq!(brokers.principals(), ["ann"]);
}

/// A broker's view of client certificates. It refuses the one named `refused`.
#[derive(Debug, Default)]
pub struct Shown(Mutex<Vec<String>>);

impl Shown {
    /// Has broker 1 speak TLS, and returns kafgate's settings for that.
    pub fn to(cluster: &Cluster, pki: &Pki, entries: &str) -> (Arc<Self>, Setup) {
        let shown = Arc::new(Self::default());
        let (plain, ca) = certified(&cluster.broker(1).addr.ip().to_string());
        let config = rustls::ServerConfig::builder_with_provider(plain.crypto_provider().clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(shown.clone())
            .with_cert_resolver(plain.cert_resolver.clone());
        cluster.require_tls(Arc::new(config));
        let (kept, cert) = (pki.ca().with_file_name("brokers.pem"), pki.issue("gate"));
        std::fs::copy(&ca, &kept).unwrap();
        let tls = format!("cluster.upstream.tls = {{ ca = {kept:?}, cert = {cert:?} }}");
        (shown, without_login(cluster, entries).with(tls))
    }

    fn names(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().filter(|name| *name != "gate").cloned().collect()
    }
}

impl ClientCertVerifier for Shown {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let name = names_in(leaf).unwrap().common_name.unwrap();
        self.0.lock().unwrap().push(name.to_string());
        if &*name == "refused" {
            Err(rustls::CertificateError::UnknownIssuer.into())
        } else {
            Ok(ClientCertVerified::assertion())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}

pub fn showing(name: &str, from: IpAddr, pki: &Pki) -> String {
    format!("{{ name = '{name}', from = '{from}', upstream.tls.cert = {:?} }},", pki.issue(name))
}

#[test]
fn brokers_are_shown_the_entrys_certificate_and_then_its_replacement() {
    let (cluster, pki, [ann, refused]) = (Cluster::start(&[1]), Pki::new(), [own_ip(), own_ip()]);
    let (shown, setup) = Shown::to(&cluster, &pki, &(showing("ann", ann, &pki) + &showing("refused", refused, &pki)));
    let kafgate = setup.with_admin().start();
    let served = [ann, refused, own_ip()].map(|client| from(client, &kafgate).try_broker_id().is_some());
    assert_eq!(served, [true, false, true]);

    std::fs::rename(pki.issue("anne"), pki.ca().with_file_name("ann.pem")).unwrap();
    assert_eq!(kafgate.await_log("certificates reloaded")["leg"], "entry:ann");
    from(ann, &kafgate).broker_id();
    assert_eq!(shown.names(), ["ann", "refused", "anne"]);
    let gauge = r#"kafgate_certificate_expiry_timestamp_seconds{cluster="main",leg="entry:ann"}"#;
    assert_says(crate::support::http::get(kafgate.admin(), "/metrics").body, &[gauge]);
}

#[test]
fn a_reload_that_removes_the_clusters_certificate_closes_only_the_sessions_that_showed_it() {
    let (cluster, pki, ann) = (Cluster::start(&[1]), Pki::new(), own_ip());
    let kafgate = Shown::to(&cluster, &pki, &showing("ann", ann, &pki)).1.start();
    let mut clients = [ann, own_ip()].map(|client| from(client, &kafgate));
    assert_eq!(clients.each_mut().map(Client::try_broker_id), [Some(1); 2]);

    let toml = kafgate.toml();
    let without: Vec<&str> = toml.lines().filter(|line| !line.contains("gate.pem")).collect();
    kafgate.apply(&without.join("\n"));
    assert_eq!(clients.each_mut().map(Client::try_broker_id), [Some(1), None]);
    drop(clients);
    assert_says(kafgate.await_close_reason("reconfigured"), &["login or certificate"]);
}

#[test]
fn a_broker_is_verified_as_ever_under_an_entrys_certificate() {
    let (cluster, pki, ann) = (Cluster::start(&[1]), Pki::new(), own_ip());
    let kafgate = Shown::to(&cluster, &pki, &showing("ann", ann, &pki)).1.start();
    from(ann, &kafgate).broker_id();
    cluster.require_tls(certified(&cluster.broker(1).addr.ip().to_string()).0);
    assert_eq!(from(ann, &kafgate).try_broker_id(), None);
    kafgate.await_close_reason("broker_tls");
}

#[test]
fn a_thousand_entries_have_a_certificate_each() {
    let (cluster, pki, last) = (Cluster::start(&[1]), Pki::new(), own_ip());
    let others =
        (0..999_u32).map(|count| showing(&format!("n{count}"), std::net::Ipv4Addr::from(count + 1).into(), &pki));
    let (shown, setup) = Shown::to(&cluster, &pki, &(others.collect::<String>() + &showing("last", last, &pki)));
    from(last, &setup.start()).broker_id();
    assert_eq!(shown.names(), ["last"]);
}
