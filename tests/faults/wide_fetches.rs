//! Fetches of many partitions, which are walked while they are still in kafgate's socket, when something goes wrong.

use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, NodeEndpoint, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use rustix::process::Signal;

use crate::support::samples::records;
use crate::support::{Client, Cluster, Kafgate, Reply, Setup, text};

fn fetch(partitions: usize, size: usize) -> FetchResponse {
    let partition = PartitionData::default().with_records(Some(records(size)));
    let topic = FetchableTopicResponse::default().with_partitions(vec![partition; partitions]);
    FetchResponse::default().with_responses(vec![topic])
}

/// After large responses, kafgate expects more of them and its receive buffer has grown.
fn busy_client(cluster: &Cluster, kafgate: &Kafgate) -> Client {
    let (mut client, response) = (kafgate.connect(1), fetch(400, 8000));
    cluster.on(move |request, _| request.reply(&response));
    for _ in 0..5 {
        client.call(17, &FetchRequest::default());
    }
    client
}

#[test]
fn a_response_that_cannot_pass_does_not_take_the_whole_one_before_it_along() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("limits.held_response_size = '1KiB'").start();
    let mut client = busy_client(&cluster, &kafgate);
    let hints = vec![NodeEndpoint::default().with_host(text("broker.test")).with_port(9092); 100];
    let (good, bad) = (fetch(20, 2000), fetch(150, 2000).with_node_endpoints(hints));
    let (served, first, pid) = (good.clone(), std::sync::Mutex::new(None), kafgate.pid());
    cluster.on(move |request, link| {
        let Some(first) = first.lock().unwrap().replace(request.response_frame(&served)) else { return Reply::Nothing };
        // Both must be there when kafgate next looks.
        rustix::process::kill_process(pid, Signal::STOP).unwrap();
        link.write(&[first, request.response_frame(&bad)].concat()).unwrap();
        rustix::process::kill_process(pid, Signal::CONT).unwrap();
        Reply::Nothing
    });
    for _ in 0..2 {
        client.send(17, &FetchRequest::default());
    }
    assert!(client.receive::<FetchResponse>(17) == good);
    assert!(client.try_read_frame().is_err());
}

#[test]
fn a_reset_within_a_response_is_reported_as_one() {
    for (partitions, size) in [(200, 2000), (4, 100_000)] {
        let cluster = Cluster::start(&[1]);
        let kafgate = Setup::new(&cluster).start();
        let (mut client, response) = (busy_client(&cluster, &kafgate), fetch(partitions, size));
        cluster.on(move |request, _| Reply::Send(request.response_frame(&response)[..151_000].to_vec()));
        client.send(17, &FetchRequest::default());
        std::io::Read::read_exact(&mut client.socket(), &mut vec![0; 150_000]).unwrap();
        cluster.broker(1).reset_sessions();
        client.await_close();
        drop(client);
        kafgate.await_close_reason("broker_reset");
    }
}

#[test]
fn a_reload_that_turns_splice_off_within_a_response_does_not_hold_it_up() {
    let cluster = Cluster::start(&[1]);
    let (setup, response) = (Setup::new(&cluster), fetch(100, 100_000));
    let kafgate = setup.start();
    let (mut client, pid) = (kafgate.connect(1), kafgate.pid());
    cluster.on(move |request, link| {
        // In small pieces, so that kafgate is the faster one and waits for batches.
        for (number, piece) in request.response_frame(&response).chunks(2000).enumerate() {
            link.write(piece).unwrap();
            if number == 500 {
                rustix::process::kill_process(pid, Signal::HUP).unwrap();
            }
        }
        Reply::Nothing
    });
    for splices in [false, true].repeat(3) {
        std::fs::write(kafgate.config_path(), setup.clone().with(format!("splice = {splices}")).toml()).unwrap();
        assert_eq!(client.call(17, &FetchRequest::default()).responses[0].partitions.len(), 100);
    }
}
