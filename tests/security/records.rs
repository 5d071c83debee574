//! TLS records as peers may cut, pause, renew and corrupt them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use kafka_protocol::messages::{FetchRequest, FetchResponse};
use rustls::{AlertDescription, ClientConnection, SupportedProtocolVersion};

use crate::client_leg::Terminating;
use crate::refusal::assert_no_broker_reached;
use crate::support::samples::records;
use crate::support::{ECHO, await_being_read, eventually, produce, raw_request, request_frame, sized};

/// A client whose records the test sends by itself.
struct Peer {
    tls: ClientConnection,
    socket: TcpStream,
}

impl Peer {
    fn connect(rig: &Terminating, version: &'static SupportedProtocolVersion, record_size: Option<usize>) -> Self {
        let builder = crate::pki::client_builder(&[version]);
        let mut config = builder.with_root_certificates(rig.ca.roots()).with_no_client_auth();
        config.max_fragment_size = record_size;
        let mut tls = ClientConnection::new(Arc::new(config), "kafka.test".try_into().unwrap()).unwrap();
        tls.set_buffer_limit(None);
        let mut socket = rig.kafgate.connect(1).socket().try_clone().unwrap();
        tls.complete_io(&mut socket).unwrap();
        Self { tls, socket }
    }

    /// The records for `plaintext`, after any that were due before it.
    fn seal(&mut self, plaintext: &[u8]) -> Vec<u8> {
        self.tls.writer().write_all(plaintext).unwrap();
        let mut sealed = Vec::new();
        while self.tls.write_tls(&mut sealed).unwrap() > 0 {}
        sealed
    }

    fn send(&mut self, plaintext: &[u8]) {
        let sealed = self.seal(plaintext);
        self.socket.write_all(&sealed).unwrap();
    }

    fn reader(&mut self) -> impl Read {
        rustls::Stream::new(&mut self.tls, &mut self.socket)
    }

    #[track_caller]
    fn assert_echo(&mut self, id: i32, body: &[u8]) {
        let expected = sized(&[&id.to_be_bytes(), &1i32.to_be_bytes(), body].concat());
        let mut got = vec![0; expected.len()];
        self.reader().read_exact(&mut got).unwrap();
        assert!(got == expected);
    }
}

fn rig() -> Terminating {
    Terminating::start(|_, _| "limits.handshake_timeout = '1h'\nlimits.first_request_timeout = '1h'".into())
}

fn requests_reached(rig: &Terminating) -> usize {
    rig.cluster.broker(1).requests().len()
}

#[test]
fn records_of_any_size_may_be_cut_anywhere() {
    let (rig, mut random) = (rig(), fastrand::Rng::with_seed(1));
    for version in rustls::ALL_VERSIONS {
        for record_size in [Some(32), Some(5000), None] {
            let mut peer = Peer::connect(&rig, version, record_size);
            let bodies = [0, 1, 16_384, 300, 70_000, 9].map(records);
            let requests: Vec<_> = (0..).zip(&bodies).map(|(id, body)| raw_request(ECHO, 0, id, body)).collect();
            let sealed = peer.seal(&requests.concat());
            let mut rest = &sealed[..];
            while !rest.is_empty() {
                let longest = [6, 20_000, 70_000][random.usize(..3)];
                peer.socket.write_all(rest.split_off(..random.usize(1..=longest).min(rest.len())).unwrap()).unwrap();
                await_being_read(&peer.socket);
            }
            (0..).zip(&bodies).for_each(|(id, body)| peer.assert_echo(id, body));
        }
    }
}

#[test]
fn a_client_may_renew_its_keys_within_a_request() {
    let rig = rig();
    let (mut peer, body) = (Peer::connect(&rig, &rustls::version::TLS13, None), records(600_000));
    for id in 0..3 {
        for piece in raw_request(ECHO, 0, id, &body).chunks(250_000) {
            peer.tls.refresh_traffic_keys().unwrap();
            peer.send(piece);
        }
        peer.assert_echo(id, &body);
    }
}

#[test]
fn a_response_passes_while_a_request_has_stopped_within_a_record() {
    let rig = rig();
    let (mut peer, body) = (Peer::connect(&rig, &rustls::version::TLS13, None), records(2_000_000));
    let sealed = peer.seal(&[raw_request(ECHO, 0, 1, b"whole"), raw_request(ECHO, 0, 2, &body)].concat());
    let (start, rest) = sealed.split_at(100_000);
    peer.socket.write_all(start).unwrap();
    peer.assert_echo(1, b"whole");
    peer.socket.write_all(rest).unwrap();
    peer.assert_echo(2, &body);
}

#[test]
fn close_notify_ends_the_session_without_a_fin_and_after_the_requests_before_it() {
    let rig = rig();
    for (before, version) in rustls::ALL_VERSIONS.iter().enumerate() {
        let mut peer = Peer::connect(&rig, version, None);
        let request = peer.seal(&request_frame(9, 1, Some("test"), &produce(0, "last")));
        peer.tls.send_close_notify();
        let farewell = peer.seal(&[]);
        peer.socket.write_all(&[request, farewell].concat()).unwrap();
        // This fails on an end without kafgate's own close_notify.
        assert_eq!(peer.reader().read(&mut [0]).unwrap(), 0);
        eventually("the record arrives", || requests_reached(&rig) == before + 1);
    }
    rig.kafgate.await_close_reason("client_closed");
}

#[test]
fn a_corrupt_record_gets_an_alert_and_only_what_came_before_it_passes() {
    let rig = rig();
    let mut peer = Peer::connect(&rig, &rustls::version::TLS13, None);
    let [good, mut corrupt, later] =
        [1, 2, 3].map(|id| peer.seal(&request_frame(9, id, Some("test"), &produce(0, "record"))));
    corrupt[10] ^= 1;
    peer.socket.write_all(&[good, corrupt, later].concat()).unwrap();

    let error = peer.reader().read(&mut [0]).unwrap_err();
    assert_eq!(error.downcast().ok(), Some(rustls::Error::AlertReceived(AlertDescription::BadRecordMac)));
    rig.kafgate.await_close_reason("client_tls");
    eventually("the first record arrives", || requests_reached(&rig) > 0);
    assert_eq!(requests_reached(&rig), 1);
}

#[test]
fn a_handshake_message_that_is_spread_over_too_many_records_is_refused() {
    let rig = rig();
    let hello_of_60_000_bytes = [1, 0, 0xea, 0x60].into_iter().chain([0; 30_000]);
    let one_byte_records: Vec<u8> = hello_of_60_000_bytes.flat_map(|byte| [22, 3, 1, 0, 1, byte]).collect();
    let mut client = rig.kafgate.connect(1);
    let _ = client.try_write(&one_byte_records);
    client.await_close();
    rig.kafgate.await_close_reason("client_tls");
    assert_no_broker_reached(&rig.cluster);
}

#[test]
fn a_large_fetch_reaches_a_slow_reader_in_flat_memory() {
    let (rig, records) = (rig(), records(40 << 20));
    rig.cluster.serve_samples(records.clone());
    let (mut client, before) = (rig.connect(rig.ca.client()), rig.kafgate.peak_memory());
    client.send(17, &FetchRequest::default());
    client.await_back_pressure();
    assert!(client.receive::<FetchResponse>(17).responses[0].partitions[0].records == Some(records));
    assert!(rig.kafgate.peak_memory() - before < 16 << 20);
}
