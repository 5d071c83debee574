//! TLS between kafgate and brokers.

use kafgate::config::{Secret, UpstreamTls, Verify};
use kafgate::net::tls::ClientContext;

use crate::folder::Folder;
use crate::pki::{Ca, Leaf, handshake};
use crate::refusal::{assert_no_request_reached, assert_refused};
use crate::support::{Cluster, Node, Setup};

/// kafgate cannot use the cluster, says why, and lets no client through.
#[track_caller]
fn assert_unusable(cluster: &Cluster, setup: Setup, words: &[&str]) {
    let kafgate = setup.with("cluster.upstream.connect_timeout = '1h'").listen();
    kafgate.await_words(words);
    assert_refused(kafgate.connect_bootstrap());
    assert_no_request_reached(cluster);
    assert!(cluster.broker(1).polls().is_empty());
}

#[test]
fn tls_runs_on_the_broker_leg_alone_or_on_both() {
    let (cluster, inner, outer, folder) = (Cluster::start(&[1, 2]), Ca::new(), Ca::new(), Folder::new());
    cluster.require_tls(inner.issue_to_brokers(&cluster).server());
    let large = vec![7; 1_000_000];
    let kafgate = Setup::new(&cluster).with(folder.trust_brokers(&inner)).start();
    assert_eq!(kafgate.connect(2).try_echo(&large).unwrap(), 2);

    let setup = Setup::new(&cluster).with(folder.trust_brokers(&inner)).with("cluster.advertise = 'kafka.test'");
    let kafgate = setup.with(folder.serve(&outer.issue(&["kafka.test"]))).start();
    assert_eq!(kafgate.connect(2).with_tls(outer.client(), "kafka.test").try_echo(&large).unwrap(), 2);
}

#[test]
fn without_a_ca_the_systems_roots_decide() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    cluster.require_tls(ca.issue_to_brokers(&cluster).server());
    let with_roots = |ca: &Ca| {
        let roots = folder.write("roots.pem", &ca.pem);
        Setup::new(&cluster).with("[cluster.upstream.tls]").with_variable("SSL_CERT_FILE", roots.to_str().unwrap())
    };
    assert_unusable(
        &cluster,
        with_roots(&Ca::new()),
        &["broker's certificate", "trusted CA", "[cluster.upstream.tls]"],
    );
    assert_eq!(with_roots(&ca).start().connect(1).broker_id(), 1);
}

#[test]
fn a_broker_with_a_bad_certificate_is_refused() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    let ip = cluster.broker(1).addr.ip().to_string();
    let cases: [(Leaf, &[&str]); 4] = [
        (Ca::new().issue(&[&ip]), &["not signed by a trusted CA", "`ca`"]),
        (ca.issue(&["other.test", "10.9.8.7"]), &["is for other.test, 10.9.8.7, not", &ip]),
        (ca.issue_expired(&[&ip]), &["broker's certificate expired at 2020-01-02"]),
        (ca.issue_with(&[""; 0], |params| params.is_ca = rcgen::IsCa::ExplicitNoCa), &["is for kafka.test, not", &ip]),
    ];
    for (leaf, words) in cases {
        cluster.require_tls(leaf.server());
        assert_unusable(&cluster, Setup::new(&cluster).with(folder.trust_brokers(&ca)), words);
    }
}

#[test]
fn the_advertised_name_is_sent_and_verified_under_an_override_or_a_pin() {
    let (cluster, ca, folder) = (Cluster::start(&[1, 2, 3, 4]), Ca::new(), Folder::new());
    let addr = |id| cluster.broker(id).addr;
    cluster.edit_map(|map| {
        for (id, host) in [(1, "k1.svc."), (2, "k2.svc"), (3, "k3.svc"), (4, "k4.svc")] {
            map.nodes.insert(id, Node::new(host, 9092));
        }
    });
    // Brokers 3 and 4 have a certificate for the address that is dialled, and not for their names.
    let hosts = ["k1.svc".into(), "k2.svc".into(), addr(3).ip().to_string(), addr(4).ip().to_string()];
    let (server, sni) = ca.issue(&hosts).watched_server(None);
    cluster.require_tls(server);
    let routes = format!(
        "[cluster]
         dial = ['k1.svc:9092={}', 'k3.svc:9092={}']
         broker = [{{ id = 2, upstream = '{}' }}, {{ id = 4, upstream = '{}' }}]",
        addr(1),
        addr(3),
        addr(2),
        addr(4)
    );
    let kafgate = Setup::with_seeds(["k1.svc.:9092"]).with(routes).with(folder.trust_brokers(&ca)).start();
    for id in [3, 4] {
        assert_refused(kafgate.connect(id));
        kafgate.await_words(&["broker's certificate is for", &format!("not k{id}.svc")]);
    }
    assert_no_request_reached(&cluster);
    for id in [1, 2] {
        assert_eq!(kafgate.connect(id).broker_id(), id);
        assert!(sni.names().contains(&format!("k{id}.svc")));
    }
    assert!(sni.names().iter().all(|name| name.ends_with(".svc")));
}

#[test]
fn a_broker_that_wants_a_certificate_gets_it_or_is_explained() {
    let (cluster, ca, folder) = (Cluster::start(&[1]), Ca::new(), Folder::new());
    cluster.require_tls(ca.issue_to_brokers(&cluster).watched_server(Some(&ca)).0);
    let setup = || Setup::new(&cluster).with(folder.trust_brokers(&ca));
    let words = ["broker wants a client certificate", "[cluster.upstream.tls]"];
    assert_unusable(&cluster, setup(), &words);
    assert_unusable(&cluster, setup().with(folder.show_brokers(&Ca::new().issue(&["kafgate"]))), &words);
    assert_eq!(setup().with(folder.show_brokers(&ca.issue(&["kafgate"]))).start().connect(1).broker_id(), 1);
}

#[test]
fn tls_to_a_plain_broker_names_the_setting() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::new());
    let setup = Setup::new(&cluster).with(folder.trust_brokers(&Ca::new()));
    assert_unusable(&cluster, setup, &["broker", "PLAINTEXT", "[cluster.upstream.tls]"]);
}

#[test]
fn plaintext_to_a_tls_broker_names_the_setting() {
    let cluster = Cluster::start(&[1]);
    cluster.require_tls(Ca::new().issue_to_brokers(&cluster).server());
    assert_unusable(&cluster, Setup::new(&cluster), &["TLS", "[cluster.upstream.tls]"]);
}

#[test]
fn a_broker_that_turns_to_tls_closes_the_session_and_leaks_no_alert() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    cluster.require_tls(Ca::new().issue_to_brokers(&cluster).server());
    let mut client = kafgate.connect(1);
    client.send(0, &kafka_protocol::messages::ApiVersionsRequest::default());
    assert_eq!(client.await_close().unread, b"");
    kafgate.await_words(&["session closed", "broker", "TLS", "[cluster.upstream.tls]"]);
}

#[test]
fn a_clients_own_settings_may_verify_less() {
    let ca = Ca::new();
    let servers = [ca.issue(&["kafka.test"]), ca.issue(&["other.test"]), Ca::new().issue(&["kafka.test"])];
    for (verify, accepted) in [
        (Verify::Full, [true, false, false]),
        (Verify::ChainOnly, [true, true, false]),
        (Verify::Nothing, [true, true, true]),
    ] {
        let inline = vec![("ssl.ca.pem".into(), Secret::Given(ca.pem.clone()))];
        let settings = UpstreamTls { ca: Some("ssl.ca.pem".into()), inline, verify, ..UpstreamTls::default() };
        let config = ClientContext::load(&settings).unwrap().config();
        assert_eq!(servers.each_ref().map(|leaf| handshake(config.clone(), leaf.server()).is_ok()), accepted);
    }
}
