//! Slow, silent and oversized admin clients.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::http::{connect, exchange, get, get_with, start};
use crate::support::{Client, Cluster, Setup, eventually};

const MOST_CONNECTIONS: usize = 32;

#[test]
fn a_crowd_of_stalled_clients_takes_few_descriptors_and_blocks_nothing() {
    let (_cluster, kafgate) = start(&[1]);
    let (admin, before) = (kafgate.admin(), kafgate.sockets());
    let stall = |index: usize| {
        let mut socket = connect(admin);
        socket.write_all([&b""[..], b"GET /metr", b"GET /metrics HTTP/1.1\r\nHost: a\r\n"][index % 3]).unwrap();
        socket
    };
    let _crowd: Vec<TcpStream> = (0..300).map(stall).collect();
    assert_eq!(["/healthz", "/readyz", "/metrics", "/status"].map(|path| get(admin, path).code), [200; 4]);
    assert!(kafgate.sockets() <= before + MOST_CONNECTIONS + 1);
    assert_eq!(kafgate.connect(1).broker_id(), 1);
}

#[test]
fn a_flood_from_one_address_does_not_push_out_another() {
    let (_cluster, kafgate) = start(&[1]);
    let from = |ip: [u8; 4]| Client::connect_from(ip.into(), kafgate.admin());
    let checker = from([127, 0, 0, 2]);
    let mut flood: Vec<Client> = (0..3 * MOST_CONNECTIONS).map(|_| from([127, 0, 0, 3])).collect();
    flood[MOST_CONNECTIONS].await_close();
    assert_eq!(exchange(checker.socket(), "GET /healthz HTTP/1.0\r\n\r\n").code, 200);
}

#[test]
fn a_request_that_never_ends_is_dropped() {
    let (_cluster, kafgate) = start(&[1]);
    let mut socket = connect(kafgate.admin());
    socket.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n").unwrap();
    let ending = socket.read_to_end(&mut Vec::new());
    assert!(!ending.is_err_and(|error| error.kind() == ErrorKind::WouldBlock), "the connection stayed open");
}

#[test]
fn an_oversized_request_is_refused_and_a_body_is_never_awaited() {
    let (_cluster, kafgate) = start(&[1]);
    let cookie = |size| format!("Cookie: {}", "a".repeat(size));
    assert_eq!(get_with(kafgate.admin(), "/healthz", &[&cookie(16 << 10)]).code, 200);
    assert_eq!(get_with(kafgate.admin(), "/healthz", &[&cookie(100 << 10)]).code, 431);
    assert_eq!(get_with(kafgate.admin(), "/healthz", &["Content-Length: 9999999999"]).code, 200);
}

#[test]
fn a_status_that_hangs_delays_neither_health_nor_metrics_nor_clients() {
    let (cluster, folder) = (Cluster::start(&[1]), tempfile::tempdir().unwrap());
    let token = folder.path().join("token");
    std::fs::write(&token, "slow").unwrap();
    let kafgate = Setup::new(&cluster).with_admin().with(format!("admin.token_file = '{}'", token.display())).start();
    // Reading a FIFO lasts until its writer closes, like a render that takes as long as the test likes.
    std::fs::remove_file(&token).unwrap();
    assert!(Command::new("mkfifo").arg(&token).status().unwrap().success());
    let mut asking = connect(kafgate.admin());
    asking.write_all(b"GET /status HTTP/1.0\r\nAuthorization: Bearer slow\r\n\r\n").unwrap();
    let mut writer = std::fs::File::options().write(true).open(&token).unwrap();
    eventually("the token is being read", || kafgate.descriptors().contains(&token.display().to_string()));

    assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| get(kafgate.admin(), path).code), [200; 3]);
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    writer.write_all(b"slow").unwrap();
    drop(writer);
    assert_eq!(exchange(&asking, "").code, 200);
}
