//! A lent login is renewed on a connection that has just carried bulk traffic.

use std::time::Duration;

use kafgate::client::renewal_delay;
use tempfile::NamedTempFile;

use crate::data_path::DataPath;
use crate::support::samples::records;
use crate::support::{Cluster, ECHO, Reply, Sasl, await_being_read, raw_request, sized};

const LIFETIME: Duration = Duration::from_secs(3);
const HELD: i32 = 1000;

on_both_paths!(a_login_is_renewed_straight_after_a_response_that_came_in_batches);

fn a_login_is_renewed_straight_after_a_response_that_came_in_batches(path: DataPath) {
    let (cluster, password) = (Cluster::start(&[1]), NamedTempFile::new().unwrap());
    std::fs::write(&password, "pw").unwrap();
    cluster.require_sasl(Sasl::plain("ann", "pw").expiring_after(LIFETIME));
    let setup = path
        .setup(&cluster)
        .with("cluster.upstream.sasl = { mechanism = 'PLAIN', username = 'ann', log_in_clients = true }")
        .with(format!("cluster.upstream.sasl.password_file = {:?}", password.path()));
    let kafgate = setup.start();
    cluster.on(|request, link| {
        if request.correlation_id != HELD {
            return Reply::Usual;
        }
        let frame = sized(&[&HELD.to_be_bytes()[..], &records(1100 << 10)].concat());
        // Nothing shows that a login has come due.
        std::thread::sleep(renewal_delay(LIFETIME));
        // The head and one batch, so that the last batch is a full one and ends the frame.
        let last = 1000 + (512 << 10);
        for part in [&frame[..1000], &frame[1000..last]] {
            link.write(part).unwrap();
            await_being_read(link.socket());
        }
        Reply::Send(frame[last..].to_vec())
    });
    let mut client = kafgate.connect(1);
    // The sockets' buffers grow until a batch fits them.
    for _ in 0..3 {
        client.try_echo(&records(2 << 20)).unwrap();
    }
    client.write(&[raw_request(ECHO, 0, HELD, b""), raw_request(ECHO, 0, 9, b"behind")].concat());
    client.read_frame();
    assert!(client.read_frame().ends_with(b"behind"));
}
