//! Each key arrives where it should.

use std::time::Duration;

use kafgate::addr::{HostPort, ListenAddr, RealAddr};
use kafgate::config::*;

use crate::{assert_fault, cluster, config, file_with};

pub const EVERYTHING: &str = "threads = 3
splice = false
admin = { listen = '10.0.0.5:9999', token_env = 'TOKEN' }
log = { format = 'json', level = 'debug' }
drain = { delay = '1s', spread = '2s', deadline = '3s' }
[limits]
sessions = 1_000
sessions_per_client = 2
request_size = '1MiB'
requests_in_flight = 4
held_response_size = 5000
first_request_timeout = '6s'
handshake_timeout = '7s'
[[cluster]]
name = 'Aufträge'
bootstrap = 'k1.test'
cluster_id = 'AbC'
mode = 'shared-vip'
vip_landing = 'floating'
idle_timeout = 'off'
dead_peer_timeout = '11s'
close_timeout = '12s'
discovery_interval = '13s'
port_reuse_after = '14s'
allow = '10.0.0.0/8'
proxy_protocol_from = '10.0.0.2'
deny_apis = ['DeleteTopics', 10001]
dial = ['*.Svc:*=*.test', '[::1]:1=k:2']
[cluster.tls]
cert = 'server.pem'
key = 'server.key'
key_password_file = 'server.pass'
client_ca = 'clients.pem'
client_auth = 'optional'
[cluster.upstream]
connect_timeout = '15s'
proxy = 'socks5h://Bastion.test'
proxy_username = 'Me'
proxy_password_env = 'PROXY'
[cluster.upstream.tls]
ca = 'ca.p12'
ca_password_env = 'CA'
cert = 'me.p12'
[cluster.upstream.sasl]
mechanism = 'oauthbearer'
token_url = 'https://login.test/Token'
client_id = 'Id'
client_secret_file = 'oauth'
scope = 'Kafka'
extensions = { logicalCluster = 'lkc-1' }
log_in_clients = true
";

fn seconds<const N: usize>(counts: [u64; N]) -> [Duration; N] {
    counts.map(Duration::from_secs)
}

fn variable(setting: &'static str, name: &str) -> Secret {
    Secret::Variable { setting, name: name.to_owned() }
}

#[test]
fn one_seed_is_enough_and_stays_on_loopback() {
    let seeds = vec![RealAddr(HostPort::new("k1.test", 9092))];
    let expected = Config {
        clusters: vec![Cluster::new("default", seeds, ListenAddr("127.0.0.1:9092".parse().unwrap()))],
        admin: Some(Admin { listen: "127.0.0.1:9180".parse().unwrap(), token: None }),
        log: Log { format: LogFormat::Text, level: tracing::Level::INFO },
        audit: None,
        limits: Limits::default(),
        drain: Drain::default(),
        threads: None,
        splice: true,
    };
    assert_eq!(config(&file_with("")), expected);
}

#[test]
fn the_process_takes_its_keys() {
    let Config { admin, log, limits, drain, threads, splice, .. } = config(EVERYTHING);
    assert_eq!((threads, splice), (Some(3), false));
    assert_eq!(
        admin,
        Some(Admin { listen: "10.0.0.5:9999".parse().unwrap(), token: Some(variable("token_env", "TOKEN")) })
    );
    assert_eq!(log, Log { format: LogFormat::Json, level: tracing::Level::DEBUG });
    assert_eq!([drain.delay, drain.spread, drain.deadline], seconds([1, 2, 3]));
    assert_eq!((limits.sessions, limits.sessions_per_client, limits.requests_in_flight), (Some(1000), Some(2), 4));
    assert_eq!((limits.request_size, limits.held_response_size), (1 << 20, 5000));
    assert_eq!([limits.first_request_timeout, limits.handshake_timeout], seconds([6, 7]));
    assert_eq!(config(&file_with("[admin]\nlisten = 'Off'")).admin, None);
    assert_eq!(config(&file_with("[drain]\ndeadline = '4s'")).drain.spread, Duration::from_secs(2));
}

#[test]
fn a_cluster_takes_its_keys() {
    let c = config(EVERYTHING).clusters.remove(0);
    assert_eq!((c.name.as_str(), c.cluster_id.as_deref()), ("Aufträge", Some("AbC")));
    assert_eq!(
        (c.mode, c.broker_ports, c.idle_timeout),
        (Mode::SharedVip(VipLanding::Floating), BrokerPorts::None, None)
    );
    assert_eq!(
        [c.dead_peer_timeout, c.close_timeout, c.discovery_interval, c.port_reuse_after],
        seconds([11, 12, 13, 14])
    );
    assert_eq!(
        format!("{:?} {:?} {:?}", c.allow, c.proxy_protocol_from, c.deny_apis),
        "[10.0.0.0/8] [10.0.0.2/32] {20, 10001}"
    );
    let identity = Identity {
        cert: "server.pem".into(),
        key: "server.key".into(),
        password: Some(Secret::File { setting: "key_password_file", path: "server.pass".into() }),
    };
    assert_eq!(
        c.tls,
        ClientTls::Terminate(ServerTls {
            identity,
            client_auth: ClientAuth::Optional("clients.pem".into()),
            crl: None
        })
    );
}

#[test]
fn a_leaderless_cluster_needs_no_broker_ports() {
    assert!(cluster("leaderless = true").leaderless);
    assert!(!cluster("leaderless = false\nmode = 'shared-vip'").leaderless);
    assert_eq!(cluster("leaderless = true\nbroker_ports = 'none'").broker_ports, BrokerPorts::None);
    assert_fault("leaderless = false\nbroker_ports = 'none'", &["no broker has an endpoint"]);
}

#[test]
fn the_way_to_the_brokers_takes_its_keys() {
    let upstream = config(EVERYTHING).clusters.remove(0).upstream;
    assert_eq!(upstream.target(&HostPort::new("k1.svc", 7)), HostPort::new("k1.test", 7));
    assert_eq!(upstream.target(&HostPort::new("::1", 1)), HostPort::new("k", 2));
    assert_eq!(upstream.connect_timeout, Duration::from_secs(15));
    let (addr, credentials) =
        (HostPort::new("bastion.test", 1080), Some(("Me".to_owned(), variable("proxy_password_env", "PROXY"))));
    assert_eq!(upstream.tunnel, Some(Tunnel { kind: TunnelKind::Socks5, addr, credentials }));
    let tls = UpstreamTls {
        ca: Some("ca.p12".into()),
        ca_password: Some(variable("ca_password_env", "CA")),
        identity: Some(Identity { cert: "me.p12".into(), key: "me.p12".into(), password: None }),
        ..UpstreamTls::default()
    };
    assert_eq!(upstream.tls, Some(tls));
    let credentials = Credentials::OauthClient {
        request: Box::default(),
        token_url: "https://login.test/Token".to_owned(),
        client_id: "Id".to_owned(),
        client_secret: Secret::File { setting: "client_secret_file", path: "oauth".into() },
        scope: Some("Kafka".to_owned()),
        extensions: vec![("logicalCluster".to_owned(), "lkc-1".to_owned())],
    };
    assert_eq!(upstream.sasl, Some(Login { credentials, log_in_clients: true }));
}

#[test]
fn each_mechanism_takes_its_credentials() {
    let login = |keys: &str| format!("upstream.sasl = {{ mechanism = {keys} }}");
    let credentials = |keys: &str| cluster(&login(keys)).upstream.sasl.unwrap().credentials;
    let user = |mechanism| credentials(&format!("'{mechanism}', username = 'u', password_env = 'P'"));
    assert_eq!(user("plain"), Credentials::Plain { username: "u".to_owned(), password: variable("password_env", "P") });
    assert!(matches!(user("SCRAM-SHA-256"), Credentials::Scram { hash: ScramHash::Sha256, .. }));
    assert!(matches!(user("scram_sha_512"), Credentials::Scram { hash: ScramHash::Sha512, .. }));
    assert_eq!(
        credentials("'OAUTHBEARER', token_env = 'T'"),
        Credentials::Token { token: variable("token_env", "T"), extensions: vec![] }
    );
    assert_fault(&login("'OAUTHBEARER'"), &["no source of tokens"]);
    assert_fault(&login("'PLAIN', username = 'u'"), &["`password_file` in [cluster.upstream.sasl] is missing"]);
    let iam = "'AWS_MSK_IAM', region = 'eu-west-1'";
    if cfg!(feature = "aws-msk-iam") {
        assert_eq!(credentials(iam), Credentials::AwsMskIam { region: Some("eu-west-1".to_owned()) });
    } else {
        assert_fault(&login(iam), &["--features aws-msk-iam"]);
    }
}
