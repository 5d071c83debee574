//! Greedy sessions wait or close within the memory budget, the others go on, and the memory returns.

use std::io::Write;
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use socket2::SockRef;

use crate::support::samples::{self, records};
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Reply, Resources, Setup, eventually, http, produce, raw_request, request_frame,
    response_frame, tcp_state, text, wait_for,
};

const MIB: usize = 1 << 20;
/// A request with this key is answered by [`serve_downloads`].
const DOWNLOAD: i16 = ECHO + 1;

#[test]
fn deep_pipelines_wait_under_an_address_space_limit_and_their_memory_returns() {
    let cluster = Cluster::start(&[1]);
    // The broker takes every request and answers none.
    cluster.on(|request, link| {
        if request.correlation_id == -1 {
            let _ = std::io::copy(&mut link.socket(), &mut std::io::sink());
            return Reply::Close;
        }
        Reply::Usual
    });
    let kafgate = Setup::new(&cluster).with_admin().with_ulimit("-v 250000").start();
    let (mut ordinary, before) = (kafgate.connect(1), resident(&kafgate));
    let pipeline = raw_request(ECHO, 0, -1, b"").repeat(100_000);
    let greedy = write_from_many(&kafgate, 64, &pipeline);
    kafgate.await_log("memory is short");
    assert_eq!(ordinary.try_echo(&records(MIB)).unwrap(), 1);
    assert!(kafgate.peak_memory() - before < gauge(&kafgate, "budget"));

    cluster.broker(1).reset_sessions();
    drop((greedy, ordinary));
    await_return(&kafgate, before);
}

#[test]
fn a_pipeline_that_has_to_wait_for_memory_loses_no_request() {
    let cluster = Cluster::start(&[1]);
    cluster.stop_recording();
    let kafgate = small(&cluster).start();
    serve_downloads(&cluster, 4 * MIB);
    let _greedy = fill(&kafgate);
    let mut client = kafgate.connect(1);
    let mut writer = client.socket().try_clone().unwrap();
    let requests = Vec::from_iter((0..30_000).flat_map(|id| raw_request(ECHO, 0, id, b"")));
    std::thread::scope(|scope| {
        scope.spawn(move || writer.write_all(&requests).unwrap());
        assert!((0..30_000_i32).all(|id| client.read_frame().starts_with(&id.to_be_bytes())));
    });
}

#[test]
fn stalled_readers_of_held_responses_close_with_their_own_reason_and_their_memory_returns() {
    let cluster = Cluster::start(&[1]);
    let real = cluster.broker(1).addr;
    let coordinator = Coordinator::default().with_key(text(&"g".repeat(3000))).with_node_id(1.into());
    let coordinator = coordinator.with_host(text(&real.ip().to_string())).with_port(real.port().into());
    let answer = FindCoordinatorResponse::default().with_coordinators(vec![coordinator; 2000]);
    let answer = response_frame(4, 1, &answer);
    cluster.on(move |request, link| {
        if request.is::<FindCoordinatorRequest>() {
            let _ = link.write(&answer);
            return Reply::Send(Vec::new());
        }
        Reply::Usual
    });
    // These clients ignore their EOF, and a session is logged only once it has closed.
    let kafgate =
        Setup::new(&cluster).with("cluster.close_timeout = '2s'").with_admin().with_ulimit("-v 250000").start();
    let (mut ordinary, before) = (kafgate.connect(1), resident(&kafgate));
    let greedy = write_from_many(&kafgate, 28, &request_frame(4, 1, None, &FindCoordinatorRequest::default()));
    assert!(kafgate.await_close_reason("memory_limit").to_string().contains("limits.memory"));
    assert_eq!(ordinary.try_echo(&records(MIB)).unwrap(), 1);
    assert_eq!(ordinary.endpoints(), kafgate.endpoints(&[1]));
    assert!(kafgate.peak_memory() - before < gauge(&kafgate, "budget"));

    drop((greedy, ordinary));
    await_return(&kafgate, before);
    let answer = kafgate.connect(1).call(4, &FindCoordinatorRequest::default());
    assert_eq!(answer.coordinators.len(), 2000, "with room, the same answer passes");
}

#[test]
fn readers_that_stall_keep_the_kernels_buffers_within_the_budget_and_can_read_on() {
    let cluster = Cluster::start(&[1]);
    serve_downloads(&cluster, 24 * MIB);
    let kafgate = Setup::new(&cluster).with_admin().with("limits.memory = '64MiB'").start();
    let download = raw_request(DOWNLOAD, 0, 1, b"");
    // The first download makes the buffers grow.
    let stall = |_| {
        let mut reader = kafgate.connect(1);
        reader.write(&download.repeat(2));
        reader.read_frame();
        reader.await_back_pressure();
        reader
    };
    let mut readers = Vec::from_iter((0..12).map(stall));
    assert_eq!(kafgate.connect(1).try_echo(&records(MIB)).unwrap(), 1);
    let queued = queued_in_kernel(&kafgate, &cluster, &readers);
    assert!(queued < 64 * MIB, "{} MiB wait in the kernel", queued / MIB);
    for reader in [0, 11] {
        assert_eq!(readers[reader].read_frame().len(), 4 + 24 * MIB);
    }
}

#[test]
fn past_the_budget_stalled_readers_close_and_a_stalled_acks_0_producer_loses_nothing() {
    let cluster = Cluster::start(&[1, 2]);
    let stored = serve_downloads(&cluster, 4 * MIB);
    let kafgate = small(&cluster).start();
    cluster.broker(2).freeze();
    let producer = kafgate.connect(2);
    std::thread::scope(|scope| {
        let record = request_frame(9, 1, None, &produce(0, records(100_000)));
        let mut socket = producer.socket();
        scope.spawn(move || socket.write_all(&record.repeat(60)).unwrap());
        eventually("the producer stalls", || gauge(&kafgate, "used") > MIB);
        let _greedy = write_from_many(&kafgate, 100, &raw_request(DOWNLOAD, 0, 1, b""));
        kafgate.await_close_reason("memory_limit");
        eventually("the use is within the budget", || gauge(&kafgate, "used") <= 16 * MIB);
        assert_eq!(kafgate.connect(1).broker_id(), 1);
        cluster.broker(2).thaw();
    });
    eventually("every record is stored", || stored.load(SeqCst) == 60);
}

#[test]
fn a_session_whose_buffers_were_limited_has_them_back_when_there_is_room() {
    let cluster = Cluster::start(&[1]);
    serve_downloads(&cluster, 4 * MIB);
    let kafgate = small(&cluster).start();
    let unsent_when_stalled = |reader: &mut Client| {
        reader.write(&raw_request(DOWNLOAD, 0, 1, b""));
        eventually("the reader stalls", || tcp_state(kafgate.endpoint(1), reader.addr()).unsent > 0);
        // Another session's round trip takes longer than filling the buffer does.
        kafgate.connect(1).broker_id();
        let unsent = tcp_state(kafgate.endpoint(1), reader.addr()).unsent as usize;
        reader.try_read_frame().map(|_| unsent)
    };
    let mut greedy = Vec::new();
    // The shortage may end before the reader comes, as kafgate limits the greedy sessions' buffers or closes one.
    let mut reader = wait_for("a reader's send buffer is limited", || {
        greedy.extend(fill(&kafgate));
        let mut reader = kafgate.connect(1);
        // Left to grow, the reader's own buffer would soon hold a whole response, and nothing would stall.
        SockRef::from(reader.socket()).set_recv_buffer_size(MIB / 2).unwrap();
        unsent_when_stalled(&mut reader).is_ok_and(|unsent| unsent < MIB).then_some(reader)
    });
    drop(greedy);
    eventually("the send buffer grows", || unsent_when_stalled(&mut reader).unwrap() > MIB);
}

#[test]
fn what_the_kernel_still_holds_for_sessions_that_have_ended_counts_too() {
    let cluster = Cluster::start(&[1]);
    serve_downloads(&cluster, MIB);
    let kafgate = small(&cluster).start();
    let leave_unread = |ended| {
        let mut client = kafgate.connect(1);
        client.write(&raw_request(DOWNLOAD, 0, 1, b""));
        client.socket().shutdown(Shutdown::Write).unwrap();
        eventually("the session ends", || kafgate.logged("session closed").len() > ended);
        client
    };
    let mut clients = Vec::from_iter((0..30).map(leave_unread));
    assert!((MIB..16 * MIB).contains(&queued_in_kernel(&kafgate, &cluster, &clients)));
    assert_eq!(clients[0].read_frame().len(), 4 + MIB, "with room, the response is still delivered");
}

#[test]
fn handshakes_that_never_end_count_too() {
    let cluster = Cluster::start(&[1]);
    let kafgate = small(&cluster).with("cluster.proxy_protocol_from = ['127.0.0.0/8']").start();
    // A PROXY header that claims 64 KiB, and stops short.
    let header = [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\xff\xff"[..], &[0; 60_000]].concat();
    let _greedy = write_from_many(&kafgate, 100, &header);
    kafgate.await_words(&["memory_limit", "limits.memory"]);
}

#[test]
fn the_budget_bounds_the_number_of_sessions_and_follows_a_reload() {
    let cluster = Cluster::start(&[1]);
    let kafgate = small(&cluster).with("limits.sessions_per_client = 1000").start();
    assert_eq!(kafgate.await_log("memory budget")["bytes"], 16 * MIB);
    let _idle = Vec::from_iter((0..256).map(|_| kafgate.connect(1)));
    kafgate.connect(1).await_close();
    kafgate.await_words(&["allows 256 sessions", "limits.memory"]);
    assert_eq!((gauge(&kafgate, "used"), gauge(&kafgate, "budget")), (8 * MIB, 16 * MIB));

    kafgate.reload(&Setup::clone(&kafgate).with("limits.memory = '32MiB'").toml());
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    assert_eq!(gauge(&kafgate, "budget"), 32 * MIB);
}

#[test]
fn the_default_budget_is_half_of_what_the_data_limit_leaves() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with_admin().with_ulimit("-d 204800").start();
    assert!((80 * MIB..100 * MIB).contains(&gauge(&kafgate, "budget")));
    kafgate.await_words(&["memory budget", "ulimit -d"]);
}

fn small(cluster: &Cluster) -> Setup {
    Setup::new(cluster).with_admin().with("limits.memory = '16MiB'")
}

/// Answers [`DOWNLOAD`] with `size` bytes. Returns the count of Produce requests, which get no answer.
fn serve_downloads(cluster: &Cluster, size: usize) -> Arc<AtomicUsize> {
    let frame = samples::parse(&raw_request(DOWNLOAD, 0, 1, b"")).raw_reply(&vec![0; size]);
    let Reply::Send(frame) = frame else { unreachable!() };
    let stored = Arc::new(AtomicUsize::new(0));
    let count = stored.clone();
    cluster.on(move |request, link| {
        match request.key {
            0 => drop(count.fetch_add(1, SeqCst)),
            DOWNLOAD => {
                // Or the broker's own buffers would take most of the machine's memory for TCP.
                SockRef::from(link.socket()).set_send_buffer_size(256 << 10).unwrap();
                let _ = link.write(&frame);
            }
            _ => return Reply::Usual,
        }
        Reply::Send(Vec::new())
    });
    stored
}

/// Clients that each write as much of `bytes` as their socket takes, and read nothing.
fn write_from_many(kafgate: &Kafgate, count: usize, bytes: &[u8]) -> Vec<Client> {
    let clients = Vec::from_iter((0..count).map(|_| kafgate.connect(1)));
    for client in &clients {
        let _ = SockRef::from(client.socket()).send_with_flags(bytes, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
    }
    clients
}

/// Adds stalled readers to a [`small`] kafgate until its memory is short.
fn fill(kafgate: &Kafgate) -> Vec<Client> {
    let mut readers = Vec::new();
    eventually("memory is short", || {
        readers.extend(write_from_many(kafgate, 1, &raw_request(DOWNLOAD, 0, 1, b"")));
        gauge(kafgate, "used") > 13 * MIB
    });
    readers
}

/// What kafgate has yet to send to `clients`, and to read from the brokers.
fn queued_in_kernel(kafgate: &Kafgate, cluster: &Cluster, clients: &[Client]) -> usize {
    let broker = cluster.broker(1).addr;
    let unsent = clients.iter().map(|client| tcp_state(kafgate.endpoint(1), client.addr()).unsent);
    let unread = cluster.sessions().into_iter().map(|session| tcp_state(session.peer, broker).unread);
    unsent.chain(unread).map(|bytes| bytes as usize).sum()
}

fn await_return(kafgate: &Kafgate, resident_before: usize) {
    eventually("nothing is counted", || gauge(kafgate, "used") == 0);
    eventually("resident memory returns", || resident(kafgate) < resident_before + 12 * MIB);
}

fn resident(kafgate: &Kafgate) -> usize {
    Resources(kafgate.pid()).resident_kib().unwrap() << 10
}

fn gauge(kafgate: &Kafgate, name: &str) -> usize {
    let (metrics, name) = (http::get(kafgate.admin(), "/metrics").body, format!("kafgate_memory_{name}_bytes "));
    metrics.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok()).expect("no such metric")
}

#[test]
fn what_a_closed_session_has_delivered_no_longer_counts() {
    let cluster = Cluster::start(&[1]);
    serve_downloads(&cluster, MIB);
    let kafgate = small(&cluster).start();
    for _ in 0..3 {
        let mut client = kafgate.connect(1);
        let addr = client.addr().to_string();
        client.write(&raw_request(DOWNLOAD, 0, 1, b""));
        client.socket().shutdown(Shutdown::Write).unwrap();
        kafgate.await_words(&["session closed", &addr]);
        assert_eq!(client.read_frame().len(), 4 + MIB);
        eventually("nothing is counted", || gauge(&kafgate, "used") < MIB / 4);
    }
}
