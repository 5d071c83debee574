//! A TLS key may seal only so many records. These sessions run in the test, with cipher suites whose limit is low.

use std::net::TcpListener;
use std::ops::ControlFlow::Break;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use kafgate::addr::ListenAddr;
use kafgate::config;
use kafgate::metrics::CloseReason;
use kafgate::net::tls::{Leg, TlsStream};
use kafgate::net::{Arrival, Buffer, Stream};
use kafgate::relay::{Purpose, Relay};
use kafgate::session::{CloseOrder, Ending, Host, Parts, Pump};
use rustls::crypto::{CipherSuiteCommon, CryptoProvider, ring};
use rustls::{ClientConfig, ServerConfig, SupportedCipherSuite, Tls12CipherSuite, Tls13CipherSuite};

use crate::context::FakeContext;
use crate::pki::Ca;
use crate::support::samples::records;
use crate::support::{Client, Cluster, eventually};

const LIMIT: u64 = 320;
const TLS_12: SupportedCipherSuite = ring::cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256;
const TLS_13: SupportedCipherSuite = ring::cipher_suite::TLS13_AES_128_GCM_SHA256;

#[test]
fn under_tls_12_a_session_closes_before_the_limit_with_every_request_answered() {
    for (leg, peer) in [(Leg::Client, "the client"), (Leg::Broker, "the broker")] {
        for size in [10, 40_000] {
            let (answered, forwarded, ending) = echo_until_closed(leg, TLS_12, size);
            assert_eq!(ending.reason, CloseReason::TlsRecordLimit);
            assert!(ending.detail.unwrap().starts_with(peer));
            assert_eq!(answered, forwarded);
            assert!(answered >= 75, "{answered}");
        }
    }
}

#[test]
fn a_message_that_outlasts_the_key_is_cut_for_the_same_reason() {
    for leg in [Leg::Client, Leg::Broker] {
        let (answered, _, ending) = echo_until_closed(leg, TLS_12, 6 << 20);
        assert_eq!((answered, ending.reason), (0, CloseReason::TlsRecordLimit));
    }
}

#[test]
fn under_tls_13_the_key_is_renewed_and_the_session_goes_on() {
    for leg in [Leg::Client, Leg::Broker] {
        let (answered, _, ending) = echo_until_closed(leg, TLS_13, 10);
        assert_eq!((answered, ending.reason), (3 * LIMIT as usize, CloseReason::ClientClosed));
    }
}

/// How many requests were answered, how many the broker got, and how the session ended.
fn echo_until_closed(leg: Leg, suite: SupportedCipherSuite, size: usize) -> (usize, usize, Ending) {
    let (cluster, ca) = (Cluster::start(&[1]), Ca::new());
    let (server, listener) = (ca.issue(&["kafka.test"]).server(), TcpListener::bind("127.0.0.1:0").unwrap());
    let addr = listener.local_addr().unwrap();
    let mut client = Client::connect(addr);
    match leg {
        Leg::Client => client = client.with_tls(ca.client(), "kafka.test"),
        Leg::Broker => cluster.require_tls(server.clone()),
    }
    let echoes =
        std::thread::spawn(move || (0..3 * LIMIT).take_while(|_| client.try_echo(&records(size)).is_ok()).count());

    let provider = Arc::new(CryptoProvider { cipher_suites: vec![lowered(suite)], ..ring::default_provider() });
    let session = async {
        let arrival = Arrival::new(listener.accept().unwrap().0).unwrap();
        let tcp = tokio::net::TcpStream::connect(cluster.broker(1).addr).await.unwrap();
        let (client, broker) = if leg == Leg::Client {
            let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
            let config = builder.with_no_client_auth().with_cert_resolver(server.cert_resolver.clone());
            (Stream::Tls(TlsStream::accept(arrival, config.into()).await.unwrap()), Stream::Plain(tcp))
        } else {
            let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
            let config = builder.with_root_certificates(ca.roots()).with_no_client_auth();
            let tls = TlsStream::connect(tcp, config.into(), "kafka.test".try_into().unwrap()).await.unwrap();
            (Stream::Plain(arrival.tcp), Stream::Tls(tls))
        };
        let mut pump = Pump::new(client, Buffer::default(), Purpose::Proxy, Instant::now());
        pump.broker = Some(broker);
        pump.run(&mut FakeContext::default()).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let Break(ending) = runtime.block_on(session) else { panic!("the session paused") };
    eventually("the broker's connection ends", || cluster.sessions().iter().all(|session| !session.open));
    (echoes.join().unwrap(), cluster.broker(1).requests().len(), ending)
}

fn lowered(suite: SupportedCipherSuite) -> SupportedCipherSuite {
    let lower = |common: &CipherSuiteCommon| CipherSuiteCommon { confidentiality_limit: LIMIT, ..*common };
    match suite {
        SupportedCipherSuite::Tls12(usual) => {
            (&*Box::leak(Box::new(Tls12CipherSuite { common: lower(&usual.common), ..*usual }))).into()
        }
        SupportedCipherSuite::Tls13(usual) => {
            (&*Box::leak(Box::new(Tls13CipherSuite { common: lower(&usual.common), ..*usual }))).into()
        }
    }
}

/// A server with default settings and no news.
impl Host for FakeContext {
    fn cluster(&self) -> &config::Cluster {
        static CLUSTER: LazyLock<config::Cluster> =
            LazyLock::new(|| config::Cluster::new("main", Vec::new(), ListenAddr(([127, 0, 0, 1], 0).into())));
        &CLUSTER
    }

    fn may_splice(&self) -> bool {
        false
    }

    fn set_now(&mut self, _: Instant) {}

    fn record(&mut self, _: usize, _: usize, _: &Relay) {}

    fn settle(&mut self, _: &Parts<'_>) -> Result<(), Ending> {
        Ok(())
    }

    fn count_unsent(&self, _: &tokio::net::TcpStream) {}

    fn news(&mut self, _: &Stream) -> Option<Option<CloseOrder>> {
        None
    }
}
