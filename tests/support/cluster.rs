//! A scripted cluster, for what real Kafka cannot be made to say.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, RwLock};

use bytes::Bytes;

use super::{Broker, Connection, Link, Map, Reply, Request, Sasl, own_ip, raise_descriptor_limit, samples};

const BROKER_PORT: u16 = 17093;

/// Its brokers stop when it is dropped.
pub struct Cluster {
    script: Arc<RwLock<Script>>,
    /// Every broker that was ever started. The last of an id is the current one.
    brokers: Mutex<Vec<Arc<Broker>>>,
}

pub type Handler = dyn Fn(&Request, &mut Link) -> Reply + Send + Sync;

/// What the brokers of a cluster share.
pub struct Script {
    pub map: Map,
    pub handler: Arc<Handler>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub sasl: Option<Sasl>,
    pub recording: bool,
}

impl Cluster {
    /// Starts a broker for each id, on a loopback address of its own.
    pub fn start(ids: &[i32]) -> Self {
        raise_descriptor_limit().unwrap();
        let map = Map { cluster_id: format!("cluster-{:08x}", fastrand::u32(..)), nodes: BTreeMap::new() };
        let script = Script { map, handler: Arc::new(|_, _| Reply::Usual), tls: None, sasl: None, recording: true };
        let cluster = Self { script: Arc::new(RwLock::new(script)), brokers: Mutex::default() };
        for &id in ids {
            cluster.add(id);
        }
        cluster
    }

    /// Starts a broker at a new address and puts it in the map. An earlier broker with this id goes on running.
    pub fn add(&self, id: i32) -> Arc<Broker> {
        self.add_at(id, SocketAddr::new(own_ip(), BROKER_PORT))
    }

    pub fn add_at(&self, id: i32, addr: SocketAddr) -> Arc<Broker> {
        let broker = Broker::start(id, addr, self.script.clone());
        self.brokers.lock().unwrap().push(broker.clone());
        self.edit_map(|map| drop(map.nodes.insert(id, addr.into())));
        broker
    }

    /// Takes a broker out of the map and stops it.
    pub fn remove(&self, id: i32) {
        self.edit_map(|map| drop(map.nodes.remove(&id)));
        self.broker(id).stop();
    }

    pub fn broker(&self, id: i32) -> Arc<Broker> {
        self.brokers().into_iter().rfind(|broker| broker.id == id).expect("no such broker")
    }

    pub fn brokers(&self) -> Vec<Arc<Broker>> {
        self.brokers.lock().unwrap().clone()
    }

    pub fn map(&self) -> Map {
        self.script.read().unwrap().map.clone()
    }

    /// Changes what every broker says, but for those that [`Broker::serve_map`] has given their own.
    pub fn edit_map(&self, edit: impl FnOnce(&mut Map)) {
        edit(&mut self.script.write().unwrap().map);
    }

    /// Shows `handler` each request of a client. It runs on the connection's own thread, so it may block.
    pub fn on(&self, handler: impl Fn(&Request, &mut Link) -> Reply + Send + Sync + 'static) {
        self.on_any(move |request, link| if request.is_poll() { Reply::Usual } else { handler(request, link) });
    }

    /// Like [`Self::on`], with kafgate's own requests too.
    pub fn on_any(&self, handler: impl Fn(&Request, &mut Link) -> Reply + Send + Sync + 'static) {
        self.script.write().unwrap().handler = Arc::new(handler);
    }

    /// Answers the seven APIs that carry addresses with [`samples`] of the map and `records`.
    pub fn serve_samples(&self, records: Bytes) {
        self.on(move |request, link| {
            if !samples::WITH_ADDRESSES.iter().any(|&key| key as i16 == request.key) {
                return Reply::Usual;
            }
            let map = link.broker.map();
            Reply::Send(samples::response(request, &map.cluster_id, &map.nodes, &records))
        });
    }

    /// Applies to new connections.
    pub fn require_tls(&self, config: Arc<rustls::ServerConfig>) {
        self.script.write().unwrap().tls = Some(config);
    }

    /// Applies to new connections.
    pub fn require_sasl(&self, sasl: Sasl) {
        self.script.write().unwrap().sasl = Some(sasl);
    }

    /// Keeps only the first request of each new connection, for tests that send a great many.
    pub fn stop_recording(&self) {
        self.script.write().unwrap().recording = false;
    }

    /// The connections, to any broker, that carried a client's request.
    pub fn sessions(&self) -> Vec<Connection> {
        self.brokers().iter().flat_map(|broker| broker.sessions()).collect()
    }

    /// Fails if `bytes` hold a host that the map names or that a broker ever had.
    #[track_caller]
    pub fn assert_no_address_in(&self, bytes: &[u8]) {
        let bound = self.brokers().into_iter().map(|broker| broker.addr.ip().to_string());
        let readable = String::from_utf8_lossy(bytes);
        for host in bound.chain(self.map().nodes.into_values().map(|node| node.host)) {
            assert!(!readable.contains(&host), "the real host {host} reached a client");
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for broker in self.brokers() {
            broker.stop();
        }
    }
}
