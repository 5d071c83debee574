//! One scripted broker: its listener, its faults and its record of connections.

use std::io::ErrorKind;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, RwLock, Weak};

use socket2::{Domain, SockRef, Socket, Type};

use super::answers::{BrokerState, Versions};
use super::cluster::Script;
use super::{Connection, Link, Map, Request, answers, transport};

pub struct Broker {
    pub id: i32,
    pub addr: SocketAddr,
    pub(super) script: Arc<RwLock<Script>>,
    state: Mutex<State>,
    thawed: Condvar,
}

#[derive(Default)]
struct State {
    listener: Option<Arc<TcpListener>>,
    frozen: bool,
    own_map: Option<Map>,
    versions: Versions,
    connections: Vec<(Connection, Weak<TcpStream>)>,
}

impl Broker {
    pub(super) fn start(id: i32, addr: SocketAddr, script: Arc<RwLock<Script>>) -> Arc<Self> {
        let state = Mutex::new(State { versions: answers::usual_versions(), ..State::default() });
        let broker = Arc::new(Self { id, addr, script, state, thawed: Condvar::new() });
        broker.resume();
        broker
    }

    /// Refuses new connections and closes those that it has.
    pub fn stop(&self) {
        if let Some(listener) = self.state().listener.take() {
            // On Linux this ends listening at once, and wakes `accept`.
            let _ = SockRef::from(&*listener).shutdown(Shutdown::Both);
        }
        self.each_socket(|_| true, |socket| drop(socket.shutdown(Shutdown::Both)));
        self.thaw();
    }

    /// Listens again after [`Self::stop`].
    pub fn resume(self: &Arc<Self>) {
        let socket = Socket::new(Domain::for_address(self.addr), Type::STREAM, None).unwrap();
        transport::bind_to_address(&socket, self.addr);
        socket.listen(4096).unwrap();
        let listener = Arc::new(TcpListener::from(socket));
        self.state().listener = Some(listener.clone());
        let broker = self.clone();
        std::thread::spawn(move || {
            loop {
                match listener.accept() {
                    Ok((socket, peer)) => broker.serve(Arc::new(socket), peer),
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                    Err(_) => return,
                }
            }
        });
    }

    /// As under SIGSTOP: connections are accepted, but nothing is answered or closed.
    pub fn freeze(&self) {
        self.state().frozen = true;
    }

    pub fn thaw(&self) {
        self.state().frozen = false;
        self.thawed.notify_all();
    }

    /// Sends a FIN on each client's connection.
    pub fn close_sessions(&self) {
        self.each_socket(Connection::is_session, |socket| drop(socket.shutdown(Shutdown::Both)));
    }

    pub fn reset_sessions(&self) {
        self.each_socket(Connection::is_session, transport::reset);
    }

    /// Makes this broker alone answer with `map`; `None` goes back to the cluster's.
    pub fn serve_map(&self, map: Option<Map>) {
        self.state().own_map = map;
    }

    pub fn map(&self) -> Map {
        let own = self.state().own_map.clone();
        own.unwrap_or_else(|| self.script.read().unwrap().map.clone())
    }

    /// Sets an API's range in ApiVersions.
    pub fn offer(&self, key: i16, min: i16, max: i16) {
        self.state().versions.insert(key, (min, max));
    }

    pub fn versions(&self) -> Versions {
        self.state().versions.clone()
    }

    pub fn produces(&self) -> usize {
        self.requests().iter().filter(|request| request.is::<kafka_protocol::messages::ProduceRequest>()).count()
    }

    /// Every connection so far, in order.
    pub fn connections(&self) -> Vec<Connection> {
        self.state().connections.iter().map(|(connection, _)| connection.clone()).collect()
    }

    /// The connections that carried a client's request.
    pub fn sessions(&self) -> Vec<Connection> {
        self.connections().into_iter().filter(Connection::is_session).collect()
    }

    /// What clients sent.
    pub fn requests(&self) -> Vec<Request> {
        self.all_requests().filter(|request| !request.is_poll()).collect()
    }

    /// What kafgate sent on its own behalf.
    pub fn polls(&self) -> Vec<Request> {
        self.all_requests().filter(Request::is_poll).collect()
    }

    pub(super) fn wait_while_frozen(&self) {
        drop(self.thawed.wait_while(self.state(), |state| state.frozen));
    }

    pub(super) fn record(&self, index: usize, note: impl FnOnce(&mut Connection)) {
        note(&mut self.state().connections[index].0);
    }

    fn serve(self: &Arc<Self>, socket: Arc<TcpStream>, peer: SocketAddr) {
        let mut state = self.state();
        if state.listener.is_none() {
            return;
        }
        let _ = socket.set_nodelay(true);
        let index = state.connections.len();
        state.connections.push((Connection { peer, requests: Vec::new(), open: true }, Arc::downgrade(&socket)));
        let broker = self.clone();
        std::thread::spawn(move || Link::serve(broker, index, socket));
    }

    fn all_requests(&self) -> impl Iterator<Item = Request> {
        self.connections().into_iter().flat_map(|connection| connection.requests)
    }

    fn each_socket(&self, which: impl Fn(&Connection) -> bool, act: impl Fn(&TcpStream)) {
        let state = self.state();
        let chosen = state.connections.iter().filter(|(connection, _)| which(connection));
        chosen.filter_map(|(_, socket)| socket.upgrade()).for_each(|socket| act(&socket));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl BrokerState for Broker {
    fn id(&self) -> i32 {
        self.id
    }

    fn map(&self) -> Map {
        self.map()
    }

    fn versions(&self) -> Versions {
        self.versions()
    }
}
