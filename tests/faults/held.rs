//! Requests that a broker keeps unanswered, as it does JoinGroup during a rebalance.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use kafka_protocol::messages::ApiKey;

use crate::support::{Client, Cluster, Reply, eventually, raw_request};

const JOIN_GROUP: i16 = ApiKey::JoinGroup as i16;
const OFFSET_COMMIT: i16 = ApiKey::OffsetCommit as i16;

/// Holds each JoinGroup and OffsetCommit until it is released or dropped.
pub struct Rebalance {
    arrived: Arc<AtomicUsize>,
    over: Arc<OnceLock<()>>,
}

impl Rebalance {
    pub fn begin(cluster: &Cluster) -> Self {
        let (arrived, over) = (Arc::new(AtomicUsize::new(0)), Arc::new(OnceLock::new()));
        let rebalance = Self { arrived: arrived.clone(), over: over.clone() };
        cluster.on(move |request, _| {
            if [JOIN_GROUP, OFFSET_COMMIT].contains(&request.key) {
                arrived.fetch_add(1, SeqCst);
                over.wait();
            }
            Reply::Usual
        });
        rebalance
    }

    /// Returns when the broker has the request.
    pub fn join(&self, client: Client) -> Member {
        self.hold(client, JOIN_GROUP)
    }

    /// The same for a write, whose response a drain must wait for.
    pub fn commit(&self, client: Client) -> Member {
        self.hold(client, OFFSET_COMMIT)
    }

    fn hold(&self, mut client: Client, key: i16) -> Member {
        let before = self.arrived.load(SeqCst);
        client.write(&raw_request(key, 5, 77, b"member"));
        eventually("the broker has the request", || self.arrived.load(SeqCst) > before);
        Member(client)
    }

    pub fn end(&self) {
        let _ = self.over.set(());
    }
}

impl Drop for Rebalance {
    fn drop(&mut self) {
        self.end();
    }
}

/// A client that is owed a response.
pub struct Member(pub Client);

impl Member {
    #[track_caller]
    pub fn await_response(mut self) -> Client {
        assert!(self.0.read_frame().ends_with(b"member"));
        self.0
    }
}
