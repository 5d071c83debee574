//! Who gets in: `allow`, the PROXY protocol and the deny list.

use std::io::Write;
use std::net::{IpAddr, SocketAddr};

use kafka_protocol::messages::{ApiKey, DeleteTopicsRequest};
use rustls::ClientConnection;

use crate::balancer::nameless;
use crate::client_leg::Terminating;
use crate::pki::client_hello;
use crate::refusal::{assert_no_broker_reached, assert_refused};
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Setup, assert_says, own_ip, own_ports, produce, raw_request, request_frame,
};

pub fn v1(client: &str) -> Vec<u8> {
    let (family, server) = if client.contains(':') { ("TCP6", "2001:db8::99") } else { ("TCP4", "192.0.2.99") };
    format!("PROXY {family} {client} {server} 40000 9092\r\n").into_bytes()
}

pub fn v2(command: u8, family: u8, body: &[u8]) -> Vec<u8> {
    [b"\r\n\r\n\0\r\nQUIT\n", &[0x20 | command, family][..], &(body.len() as u16).to_be_bytes(), body].concat()
}

/// With a vendor's TLV after the addresses, as cloud balancers send.
pub fn v2_from(client: &str) -> Vec<u8> {
    let (family, ip) = match client.parse().unwrap() {
        IpAddr::V4(ip) => (0x11, ip.octets().to_vec()),
        IpAddr::V6(ip) => (0x21, ip.octets().to_vec()),
    };
    v2(1, family, &[&ip[..], &vec![9; ip.len()], &[0x9c, 0x40, 0x23, 0x84, 0xea, 0x01, 0x2c], &[7; 300]].concat())
}

/// A kafgate behind one load balancer, which itself is not allowed in.
struct Balanced {
    cluster: Cluster,
    balancer: IpAddr,
    kafgate: Kafgate,
}

impl Balanced {
    fn start(more: &str) -> Self {
        let (cluster, balancer) = (Cluster::start(&[1]), own_ip());
        let kafgate = Setup::new(&cluster).with(Self::settings(balancer)).with(more).start();
        Self { cluster, balancer, kafgate }
    }

    fn settings(balancer: IpAddr) -> String {
        format!("cluster.proxy_protocol_from = ['{balancer}/32']\ncluster.allow = ['192.0.2.0/24', '2001:db8::/32']")
    }

    fn connect(&self, header: &[u8]) -> Client {
        let mut client = Client::connect_from(self.balancer, self.kafgate.endpoint(1));
        // A refusal may come before the header is out.
        let _ = client.try_write(header);
        client
    }
}

#[test]
fn allow_holds_on_the_bootstrap_port_the_range_and_a_pin() {
    let (cluster, friend, stranger) = (Cluster::start(&[1, 2]), own_ip(), own_ip());
    let pin = SocketAddr::new(own_ip(), 17500);
    let settings = format!("[cluster]\nallow = ['10.0.0.0/8', '{friend}']\nbroker = [{{ id = 2, listen = '{pin}' }}]");
    let kafgate = Setup::new(&cluster).with(settings).start();
    let ports = [kafgate.bootstrap(), kafgate.endpoint(1), pin];
    for port in ports {
        assert_refused(Client::connect_from(stranger, port));
        assert_eq!(Client::connect_from(stranger, port).await_close().unread, b"");
    }
    kafgate.await_words(&[&stranger.to_string(), "allow"]);
    assert_no_broker_reached(&cluster);
    for port in ports {
        assert!(Client::connect_from(friend, port).try_broker_id().is_some());
    }
}

#[test]
fn a_stranger_is_not_even_shown_the_certificate() {
    let rig = Terminating::start(|_, _| "cluster.allow = ['10.0.0.0/8']".into());
    let mut client = rig.kafgate.connect(1);
    let _ = client.try_write(&client_hello("kafka.test"));
    assert_eq!(client.await_close().unread, b"");
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn an_ipv4_network_matches_on_a_dual_stack_port() {
    let (cluster, friend, port) = (Cluster::start(&[1]), own_ip(), own_ports().start);
    let settings = format!(
        "[cluster]\nlisten = '[::ffff:127.0.0.1]:{port}'\nadvertise = 'kafka.test'\nbroker_ports = '{0}-{0}'\nallow = ['{friend}/32']",
        port + 1
    );
    let _kafgate = Setup::new(&cluster).with(settings).start();
    let addr = SocketAddr::from(([127, 0, 0, 1], port));
    assert_refused(Client::connect_from(own_ip(), addr));
    assert_eq!(Client::connect_from(friend, addr).broker_id(), 1);
}

#[test]
fn a_reload_applies_a_new_allow_list_to_live_sessions_too() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    let mut live = kafgate.connect(1);
    assert_eq!(live.broker_id(), 1);
    let narrowed = Setup::clone(&kafgate).with("cluster.allow = ['10.0.0.0/8']");
    kafgate.apply(&narrowed.toml());
    assert_refused(kafgate.connect(1));
    live.await_close();
    assert_eq!(cluster.sessions().len(), 1);
}

#[test]
fn a_reload_during_the_handshake_keeps_out_the_client_that_it_refuses() {
    let denial = "unlisted_clients = 'allow'\nclient = [{ name = 'local', from = '127.0.0.0/8', deny = true }]";
    for (refusal, reason) in [("allow = ['10.0.0.0/8']", "not_allowed"), (denial, "client_denied")] {
        let rig = Terminating::start(|_, _| String::new());
        let client = rig.kafgate.connect(1);
        let mut socket = client.socket();
        let mut tls = ClientConnection::new(rig.ca.client(), "kafka.test".try_into().unwrap()).unwrap();
        tls.write_tls(&mut socket).unwrap();
        socket.peek(&mut [0]).unwrap();
        rig.kafgate.apply(&Setup::clone(&rig.kafgate).with(format!("[cluster]\n{refusal}")).toml());

        // A closing session still forwards acks=0 records. This one goes out with the end of the handshake.
        tls.writer().write_all(&request_frame(9, 1, None, &produce(0, "late"))).unwrap();
        tls.complete_io(&mut socket).unwrap();
        drop(client);
        assert!(rig.kafgate.await_close_reason(reason)["detail"].is_string());
        assert_no_broker_reached(&rig.cluster);
    }
}

#[test]
fn allow_and_the_log_see_the_client_in_a_proxy_header() {
    let rig = Balanced::start("");
    for (header, stranger) in
        [(v1 as fn(&str) -> _, "198.51.100.1"), (v2_from, "198.51.100.2"), (v1, "fd00::1"), (v2_from, "fd00::2")]
    {
        assert_refused(rig.connect(&header(stranger)));
        rig.kafgate.await_words(&[stranger, "allow"]);
    }
    assert_no_broker_reached(&rig.cluster);
    for (header, friend) in
        [(v1 as fn(&str) -> _, "192.0.2.1"), (v2_from, "192.0.2.2"), (v1, "2001:db8::1"), (v2_from, "2001:db8::2")]
    {
        assert_eq!(rig.connect(&header(friend)).broker_id(), 1);
        assert_says(&rig.kafgate.await_words(&["session closed", friend])["client"], &[friend]);
    }
    assert_eq!(rig.connect(&v2_from("::ffff:192.0.2.3")).broker_id(), 1);
}

#[test]
fn a_header_may_be_split_anywhere_or_share_a_packet_with_the_first_request() {
    let rig = Balanced::start("");
    for header in [v1("192.0.2.1"), v2_from("192.0.2.1")] {
        let mut client = rig.connect(&[]);
        for byte in header.chunks(1) {
            client.write(byte);
            client.await_being_read();
        }
        assert_eq!(client.broker_id(), 1);
        let mut client = rig.connect(&[header, raw_request(ECHO, 0, 77, b"hello")].concat());
        assert!(client.read_frame().ends_with(b"hello"));
    }
}

#[test]
fn limits_count_the_client_in_the_header_and_not_the_balancer() {
    let rig = Balanced::start("limits.sessions_per_client = 1");
    let mut first = rig.connect(&v1("192.0.2.1"));
    assert_eq!(first.broker_id(), 1);
    assert_refused(rig.connect(&v1("192.0.2.1")));
    assert_eq!(rig.cluster.sessions().len(), 1);
    assert_eq!(rig.connect(&v1("192.0.2.2")).broker_id(), 1);
}

#[test]
fn a_header_from_anyone_else_is_refused() {
    let (cluster, friend) = (Cluster::start(&[1]), own_ip());
    let settings = format!("cluster.allow = ['192.0.2.0/24', '{friend}/32']");
    let kafgate = Setup::new(&cluster).with(Balanced::settings(own_ip())).with(settings).start();
    for source in [friend, own_ip()] {
        for header in [v1("192.0.2.1"), v2_from("192.0.2.1")] {
            let mut client = Client::connect_from(source, kafgate.endpoint(1));
            let _ = client.try_write(&header);
            assert_refused(client);
        }
    }
    kafgate.await_words(&["PROXY", "proxy_protocol_from"]);
    assert_no_broker_reached(&cluster);
    assert_eq!(Client::connect_from(friend, kafgate.endpoint(1)).broker_id(), 1);
}

#[test]
fn a_balancer_gets_nowhere_with_a_missing_or_bad_header_nor_past_allow_with_a_nameless_one() {
    let rig = Balanced::start("limits.handshake_timeout = '1h'");
    let endless = [b"PROXY TCP4 ".as_slice(), &[b'1'; 200]].concat();
    for header in [vec![], b"PROXY TCP4 nonsense\r\n".to_vec(), endless, v2(1, 0x11, &[1, 2]), v2(7, 0x11, &[0; 12])] {
        assert_refused(rig.connect(&header));
    }
    for header in nameless() {
        assert_refused(rig.connect(&header));
    }
    rig.kafgate.await_words(&[&format!("{} is not in allow", rig.balancer)]);
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn a_header_that_stalls_is_cut_and_a_health_check_is_quiet() {
    let rig = Balanced::start("limits.handshake_timeout = '300ms'");
    let logged = rig.kafgate.log().len();
    for header in [vec![], v2(0, 0, &[]), b"PROXY UNKNOWN\r\n".to_vec()] {
        let mut probe = rig.connect(&header);
        let _ = probe.socket().shutdown(std::net::Shutdown::Write);
        probe.await_close();
    }
    let is_loud = |line: &&serde_json::Value| line["message"] == "session closed" && line["level"] != "DEBUG";
    assert_eq!(rig.kafgate.log()[logged..].iter().find(is_loud), None);
    rig.connect(&v2_from("192.0.2.1")[..20]).await_close();
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn tls_follows_a_proxy_header() {
    let balancer = own_ip();
    let rig = Terminating::start(|_, _| Balanced::settings(balancer));
    for header in [v1("192.0.2.1"), v2_from("192.0.2.1")] {
        let mut client = Client::connect_from(balancer, rig.kafgate.endpoint(2));
        client.write(&header);
        assert_eq!(client.with_tls(rig.ca.client(), "kafka.test").broker_id(), 2);
    }
}

#[test]
fn a_denied_api_ends_the_session_and_no_byte_of_it_reaches_a_broker() {
    let (cluster, source) = (Cluster::start(&[1]), own_ip());
    let kafgate = Setup::new(&cluster).with("cluster.deny_apis = ['DeleteTopics']").start();
    let denied = request_frame(4, 9, Some("test"), &DeleteTopicsRequest::default());
    let connect = || Client::connect_from(source, kafgate.endpoint(1));

    let mut client = connect();
    client.write(&denied);
    assert_eq!(client.await_close().unread, b"");
    kafgate.await_words(&[&source.to_string(), "DeleteTopics"]);
    assert_no_broker_reached(&cluster);

    // Behind a large request, which is streamed, and split at each byte of its header.
    for split in 0..12 {
        let mut client = connect();
        client.write(&[&raw_request(ECHO, 0, 1, &[0; 100_000]), &denied[..split]].concat());
        client.read_frame();
        let _ = client.try_write(&denied[split..]);
        assert_eq!(client.await_close().unread, b"");
    }
    crate::support::eventually("the sessions end", || cluster.sessions().iter().all(|session| !session.open));
    assert!(cluster.broker(1).requests().iter().all(|request| request.key != ApiKey::DeleteTopics as i16));
    assert_eq!(connect().broker_id(), 1);
}
