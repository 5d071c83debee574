//! A load balancer's own connections: its health checks on Kafka ports and on the admin port.

use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::process::{Child, Command};

use crate::access::{v1, v2, v2_from};
use crate::folder::Folder;
use crate::support::http::{Answer, exchange, get};
use crate::support::{Client, Cluster, ECHO, Kafgate, Setup, assert_says, eventually, own_ip, raw_request};

/// Headers that name no client. The addresses of a LOCAL one mean nothing.
pub fn nameless() -> [Vec<u8>; 4] {
    let ignored = [192, 0, 2, 1, 9, 9, 9, 9, 0, 1, 0, 1];
    [b"PROXY UNKNOWN\r\n".to_vec(), v2(0, 0, &[]), v2(0, 0x11, &ignored), v2(1, 0, &[])]
}

fn behind(balancer: IpAddr, cluster: &Cluster) -> Setup {
    Setup::new(cluster).with_admin().with(format!("cluster.proxy_protocol_from = ['{balancer}']"))
}

fn ask(kafgate: &Kafgate, from: IpAddr, header: &[u8], path: &str, token: &str) -> Answer {
    let mut client = Client::connect_from(from, kafgate.admin());
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n");
    client.write(&[header, request.as_bytes()].concat());
    exchange(client.socket(), "")
}

#[test]
fn a_header_that_names_no_client_is_served_as_the_balancers_own() {
    let (cluster, balancer) = (Cluster::start(&[1]), own_ip());
    let kafgate = behind(balancer, &cluster).with(format!("cluster.allow = ['{balancer}']")).start();
    for header in nameless() {
        let mut client = Client::connect_from(balancer, kafgate.endpoint(1));
        client.write(&header);
        assert_eq!(client.broker_id(), 1);
    }
    assert_says(&kafgate.await_close_reason("client_closed")["client"], &[&balancer.to_string()]);
}

#[test]
fn the_admin_port_takes_a_header_from_a_balancer_and_demands_none() {
    let (cluster, balancer, stranger) = (Cluster::start(&[1]), own_ip(), own_ip());
    let kafgate = behind(balancer, &cluster).with("cluster.allow = ['10.0.0.0/8']").start();
    for header in nameless().into_iter().chain([v1("192.0.2.1"), v2_from("2001:db8::1"), vec![]]) {
        assert_eq!(ask(&kafgate, balancer, &header, "/healthz", "").code, 200);
    }
    let mut slow = Client::connect_from(balancer, kafgate.admin());
    for byte in v1("192.0.2.1").chunks(1) {
        slow.write(byte);
        slow.await_being_read();
    }
    assert_eq!(exchange(slow.socket(), "GET /healthz HTTP/1.0\r\n\r\n").code, 200);

    assert_eq!(ask(&kafgate, stranger, &v1("192.0.2.1"), "/healthz", "").code, 400);
    kafgate.await_words(&[&stranger.to_string(), "proxy_protocol_from"]);
}

#[test]
fn through_a_balancer_status_needs_a_token_even_on_loopback() {
    let (cluster, balancer, folder) = (Cluster::start(&[1]), own_ip(), Folder::new());
    let kafgate = behind(balancer, &cluster).start();
    let codes =
        |token| [v1("127.0.0.1"), v2(0, 0, &[])].map(|header| ask(&kafgate, balancer, &header, "/status", token).code);
    assert_eq!((get(kafgate.admin(), "/status").code, codes("")), (200, [403; 2]));
    let guarded = Setup::clone(&kafgate).with(format!("admin.token_file = {:?}", folder.write("token", "sesame")));
    kafgate.apply(&guarded.toml());
    assert_eq!([codes("wrong"), codes("sesame")], [[401; 2], [200; 2]]);
}

#[test]
fn connections_that_never_send_their_header_do_not_shut_out_another_balancer() {
    let (cluster, silent, other) = (Cluster::start(&[1]), own_ip(), own_ip());
    let settings = format!("cluster.proxy_protocol_from = ['{silent}', '{other}']");
    let kafgate =
        Setup::new(&cluster).with(settings).with("limits = { sessions = 40, handshake_timeout = '1h' }").start();
    let mut crowd = [(); 50].map(|()| Client::connect_from(silent, kafgate.endpoint(1)));
    crowd[49].await_close();
    let mut client = Client::connect_from(other, kafgate.endpoint(1));
    client.write(&v1("192.0.2.1"));
    assert_eq!(client.broker_id(), 1);
}

struct Haproxy(Child);

impl Drop for Haproxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn haproxys_checks_pass_with_check_send_proxy_and_leave_no_warning() {
    let (cluster, folder, allowed, unlisted) = (Cluster::start(&[1]), Folder::new(), own_ip(), own_ip());
    let settings = format!("cluster = {{ proxy_protocol_from = ['{allowed}', '{unlisted}'], allow = ['{allowed}'] }}");
    let kafgate = Setup::new(&cluster).with_admin().with(settings).start();
    let request: String = raw_request(ECHO, 0, 1, b"alive").iter().map(|byte| format!("{byte:02x}")).collect();
    let exchange = format!("option tcp-check\n tcp-check send-binary {request}\n tcp-check expect string alive");
    let checks = [
        ("http", "option httpchk GET /readyz", kafgate.admin(), unlisted),
        ("kafka", &exchange, kafgate.endpoint(1), allowed),
        ("connect", "", kafgate.bootstrap(), unlisted),
    ];
    let (stats, idle) = (SocketAddr::new(kafgate.ip, 17500), SocketAddr::new(kafgate.ip, 17501));
    let mut config = format!(
        "global\n maxconn 20\n stats socket {stats}\ndefaults\n mode tcp\n timeout connect 30s\n timeout server 30s\n \
         timeout check 30s\n timeout client 30s\nfrontend idle\n bind {idle}\n"
    );
    for (name, check, to, from) in checks {
        config +=
            &format!("backend {name}\n {check}\n default-server check check-send-proxy inter 200ms source {from}\n");
        config += &format!(" server v1 {to} send-proxy\n server v2 {to} send-proxy-v2\n");
    }
    let _haproxy =
        Haproxy(Command::new("haproxy").args(["-db", "-f"]).arg(folder.write("cfg", config)).spawn().unwrap());
    eventually("every check passes", || {
        let Ok(client) = Client::try_connect(stats) else { return false };
        let (mut stats, mut table) = (client.socket(), String::new());
        stats.write_all(b"show stat\n").and_then(|()| stats.read_to_string(&mut table)).unwrap();
        (table.matches(",L7OK,").count(), table.matches(",L4OK,").count()) == (4, 2)
    });
    kafgate.await_words(&["session closed", "probe", &unlisted.to_string()]);
    assert_eq!(kafgate.log().iter().find(|line| line["level"] == "WARN"), None);
}
