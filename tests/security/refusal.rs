//! What every refusal must show.

use std::fs;
use std::net::IpAddr;
use std::sync::LazyLock;

use crate::folder::Folder;
use crate::support::{Broker, Client, Cluster, Connection, Outcome, Setup, eventually, own_ip};

/// Where the tests' own connections to brokers come from.
static MARKER: LazyLock<IpAddr> = LazyLock::new(own_ip);

#[track_caller]
pub fn assert_refused(mut client: Client) {
    assert_eq!(client.try_broker_id(), None, "a broker answered");
}

/// No broker got a client's request, nor a connection other than kafgate's own polls.
#[track_caller]
pub fn assert_no_broker_reached(cluster: &Cluster) {
    assert_no_request_reached(cluster);
    for broker in cluster.brokers() {
        marker(&broker);
        let is_ours = |connection: &Connection| connection.peer.ip() == *MARKER || !connection.requests.is_empty();
        eventually("each connection is a poll", || broker.connections().iter().all(is_ours));
    }
}

/// For a broker that kafgate itself refuses, which takes a connection to find out.
#[track_caller]
pub fn assert_no_request_reached(cluster: &Cluster) {
    assert!(cluster.sessions().is_empty(), "a client's request reached a broker");
}

/// A listener accepts in order, so once this connection is on record, so is every earlier one.
pub fn marker(broker: &Broker) {
    let addr = Client::connect_from(*MARKER, broker.addr).socket().local_addr().unwrap();
    eventually("the broker accepts", || broker.connections().iter().any(|connection| connection.peer == addr));
}

/// Runs `kafgate check`, and returns whether it passed and all that it printed.
pub fn check(setup: &Setup, flags: &[&str]) -> (bool, String) {
    let folder = Folder::new();
    fs::write(folder.path("kafgate.toml"), setup.toml()).unwrap();
    let outcome = Outcome::of(|run| run.args(["check", "--config"]).arg(folder.path("kafgate.toml")).args(flags));
    (outcome.code == 0, outcome.all())
}
