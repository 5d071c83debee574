//! What real tunnels cannot be made to say. `tests/kafka/managed` has microsocks and tinyproxy.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use kafgate::config::{Secret, Tunnel, TunnelKind, Upstream};
use kafgate::net::dial::{DialError, Purpose, TunnelError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixtures::*;
use crate::support::own_ip;

fn through(kind: TunnelKind, addr: SocketAddr, password: Option<Secret>) -> Upstream {
    let credentials = password.map(|password| ("ann".to_owned(), password));
    Upstream { tunnel: Some(Tunnel { kind, addr: addr.into(), credentials }), ..patient() }
}

fn answering(bytes: impl Into<Vec<u8>>) -> SocketAddr {
    let bytes = bytes.into();
    serve(move |mut socket| {
        let _ = socket.write_all(&bytes);
        drain(socket);
    })
}

fn expect(socket: &mut TcpStream, wanted: &[u8], answer: &[u8]) {
    let mut got = vec![0; wanted.len()];
    socket.read_exact(&mut got).unwrap();
    assert_eq!(got, wanted);
    socket.write_all(answer).unwrap();
}

async fn assert_carries_bytes(upstream: &Upstream, host: &str) {
    let mut stream = dialer(upstream).dial(&named(host, 9092)).await.unwrap();
    stream.write_all(b"ping").await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    assert_eq!(answer, "pong");
}

async fn failure(upstream: &Upstream, host: &str) -> TunnelError {
    match dial_error(upstream, &named(host, 9092)).await {
        DialError::Tunnel { cause, .. } => cause,
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn socks5_gets_the_login_and_the_name_with_its_dot() {
    let addr = serve(|mut socket| {
        expect(&mut socket, &[5, 2, 0, 2], &[5, 2]);
        expect(&mut socket, b"\x01\x03ann\x02pw", &[1, 0]);
        expect(&mut socket, b"\x05\x01\x00\x03\x07k1.svc.\x23\x84", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        expect(&mut socket, b"ping", b"pong");
    });
    let password = file_with("pw\r\n");
    assert_carries_bytes(&through(TunnelKind::Socks5, addr, Some(secret_in(&password))), "k1.svc.").await;
}

#[tokio::test]
async fn an_answer_to_connect_may_come_a_byte_at_a_time() {
    let addr = serve(|mut socket| {
        let head = "CONNECT [fd00::1]:9092 HTTP/1.1\r\nHost: [fd00::1]:9092\r\nProxy-Authorization: Basic YW5uOnB3";
        assert_eq!(read_http(&socket), format!("{head}\r\n\r\n"));
        socket.set_nodelay(true).unwrap();
        b"HTTP/1.0 200 OK\r\nVia: x\r\n\r\n".iter().for_each(|byte| socket.write_all(&[*byte]).unwrap());
        expect(&mut socket, b"ping", b"pong");
    });
    assert_carries_bytes(&through(TunnelKind::HttpConnect, addr, Some(Secret::Given("pw".into()))), "fd00::1").await;
}

#[tokio::test]
async fn each_refusal_has_its_own_words() {
    use TunnelKind::{HttpConnect, Socks5};
    let endless = format!("HTTP/1.1 200 OK\r\nX: {}", "x".repeat(100_000));
    let cases: [(_, &[u8], _); 9] = [
        (Socks5, &[5, 0xff], "wants a login"),
        (Socks5, &[5, 0, 5, 2, 0, 1], "rules forbid"),
        (Socks5, &[5, 0, 5, 4, 0, 1], "Host unreachable"),
        (Socks5, b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not speak SOCKS5"),
        (HttpConnect, b"HTTP/1.1 407 No\r\n\r\n", "wants a login"),
        (HttpConnect, b"HTTP/1.1 403 No\r\n\r\n", "rules forbid"),
        (HttpConnect, b"HTTP/1.1 502 Bad Gateway\r\n\r\n", "502 Bad Gateway"),
        (HttpConnect, b"SSH-2.0-OpenSSH_9.2\r\n", "does not speak HTTP"),
        (HttpConnect, endless.as_bytes(), "does not speak HTTP"),
    ];
    for (kind, answer, words) in cases {
        assert_says(dial_error(&through(kind, answering(answer), None), &named("k1", 9092)).await, &[words, "k1:9092"]);
    }
}

#[tokio::test]
async fn a_brokers_host_cannot_add_to_the_request() {
    let upstream = through(TunnelKind::HttpConnect, answering("HTTP/1.1 200 OK\r\n\r\n"), None);
    assert!(matches!(failure(&upstream, "k1:22 http/1.1\r\nx: y").await, TunnelError::InvalidTarget));
}

#[tokio::test]
async fn a_silent_tunnel_runs_into_the_connect_timeout() {
    let upstream = through(TunnelKind::Socks5, serve(drain), None);
    let upstream = Upstream { connect_timeout: Duration::from_millis(500), ..upstream };
    assert!(matches!(failure(&upstream, "k1").await, TunnelError::Silent));
}

#[tokio::test]
async fn a_tunnel_that_is_down_is_told_from_a_broker_that_is() {
    let upstream = through(TunnelKind::Socks5, SocketAddr::new(own_ip(), 17001), None);
    assert!(matches!(failure(&upstream, "k1").await, TunnelError::Unreachable(_)));
}

#[tokio::test]
async fn names_are_not_resolved_at_this_end() {
    let upstream = through(TunnelKind::Socks5, serve(drain), None);
    assert_eq!(dialer(&upstream).resolve(&named(UNRESOLVABLE, 9092), Purpose::Probe).await.unwrap(), []);
}
