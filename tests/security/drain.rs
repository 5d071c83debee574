//! A drain under TLS, whose records and closing alert stand between kafgate and the socket.

use kafka_protocol::messages::ProduceRequest;

use crate::client_leg::Terminating;
use crate::support::samples::records;
use crate::support::{ECHO, Signal, eventually, produce, raw_request};

#[test]
fn a_drain_finishes_the_owed_response_and_delivers_records_that_race_the_close() {
    let mut rig = Terminating::start(|_, _| "[drain]\nspread = '0s'\ndeadline = '1h'".to_owned());
    let [mut client, mut idle] = [0; 2].map(|_| rig.connect(rig.ca.client()));
    assert_eq!(idle.broker_id(), 1);
    let body = records(8 << 20);
    client.write(&raw_request(ECHO, 0, 1, &body));
    client.await_back_pressure();
    rig.kafgate.signal(Signal::TERM);
    assert!(!idle.await_close().reset, "no close_notify came");
    drop(idle);

    assert!(client.read_frame().ends_with(&body));
    assert!(!client.await_close().reset, "no close_notify came");
    client.send(9, &produce(1, "will be sent again"));
    client.send(9, &produce(0, records(100_000)));
    drop(client);
    assert!(rig.kafgate.await_exit().success());
    eventually("the broker's connections end", || rig.cluster.sessions().iter().all(|session| !session.open));
    let produces = rig.cluster.broker(1).requests().into_iter().filter(|request| request.is::<ProduceRequest>());
    assert!(Vec::from_iter(produces.map(|request| request.body::<ProduceRequest>())) == [produce(0, records(100_000))]);
}
