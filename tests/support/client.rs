//! A Kafka client that does exactly what it is told.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::protocol::{self, Decodable, HeaderVersion};
use socket2::{Domain, Socket, Type};

use super::frame::decode_response;
use super::transport::{self, Transport};
use super::{ECHO, Node, PATIENCE, raw_request, request_frame, sasl};

/// Its client id is `test`. A method named `try_` returns I/O errors; the others panic on them.
pub struct Client {
    transport: Transport,
    last_id: i32,
}

/// How the other side closed.
#[derive(Debug, PartialEq, Eq)]
pub struct Ending {
    /// What came before the end, and had not been read.
    pub unread: Vec<u8>,
    /// Whether the end was an error and not a FIN.
    pub reset: bool,
}

impl Client {
    #[track_caller]
    pub fn connect(addr: SocketAddr) -> Self {
        Self::try_connect(addr).expect("cannot connect")
    }

    pub fn try_connect(addr: SocketAddr) -> io::Result<Self> {
        Self::over(TcpStream::connect_timeout(&addr, PATIENCE)?)
    }

    pub fn connect_from(source: IpAddr, addr: SocketAddr) -> Self {
        let socket = Socket::new(Domain::for_address(addr), Type::STREAM, None).unwrap();
        transport::bind_to_address(&socket, SocketAddr::new(source, 0));
        socket.connect(&addr.into()).unwrap();
        Self::over(socket.into()).unwrap()
    }

    pub fn over(socket: TcpStream) -> io::Result<Self> {
        Self::on(Transport::plain(Arc::new(socket)))
    }

    pub(super) fn on(transport: Transport) -> io::Result<Self> {
        transport.socket.set_nodelay(true)?;
        transport.socket.set_read_timeout(Some(PATIENCE))?;
        transport.socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { transport, last_id: 0 })
    }

    /// Goes on under TLS. The handshake is part of the next write.
    pub fn with_tls(self, config: Arc<rustls::ClientConfig>, name: &str) -> Self {
        let tls = rustls::ClientConnection::new(config, name.to_owned().try_into().unwrap()).unwrap();
        Self { transport: Transport::tls(self.transport.socket, tls), ..self }
    }

    pub fn socket(&self) -> &TcpStream {
        &self.transport.socket
    }

    /// The id of the broker that answers.
    #[track_caller]
    pub fn broker_id(&mut self) -> i32 {
        self.try_broker_id().expect("no broker answered")
    }

    /// `None` if the connection is closed instead.
    #[track_caller]
    pub fn try_broker_id(&mut self) -> Option<i32> {
        match self.try_echo(b"who?") {
            Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("neither an answer nor a close came"),
            result => result.ok(),
        }
    }

    /// Sends `body` under the key [`ECHO`], checks that it comes back, and returns the broker's id.
    pub fn try_echo(&mut self, body: &[u8]) -> io::Result<i32> {
        let id = self.next_id();
        self.try_write(&raw_request(ECHO, 0, id, body))?;
        let mut frame = self.try_read_frame()?;
        assert_eq!(frame.get_i32(), id, "the response to another request came");
        let broker = frame.get_i32();
        assert!(frame == body, "the echo differs from what was sent");
        Ok(broker)
    }

    /// The brokers in Metadata.
    #[track_caller]
    pub fn endpoints(&mut self) -> BTreeMap<i32, Node> {
        let brokers = self.call(12, &MetadataRequest::default()).brokers;
        brokers.iter().map(|broker| (broker.node_id.0, Node::new(&broker.host, broker.port))).collect()
    }

    /// Logs in with PLAIN, and returns the error code.
    pub fn try_log_in(&mut self, username: &str, password: &str) -> io::Result<i16> {
        let (handshake, token) = sasl::plain_requests(username, password);
        self.try_call(1, &handshake)?;
        Ok(self.try_call(2, &token)?.error_code)
    }

    #[track_caller]
    pub fn call<R: protocol::Request>(&mut self, version: i16, request: &R) -> R::Response {
        self.try_call(version, request).expect("no response came")
    }

    pub fn try_call<R: protocol::Request>(&mut self, version: i16, request: &R) -> io::Result<R::Response> {
        let id = self.try_send(version, request)?;
        let frame = self.try_read_frame()?;
        assert_eq!(frame.clone().get_i32(), id, "the response to another request came");
        Ok(decode_response(frame, version))
    }

    /// Returns the correlation id.
    #[track_caller]
    pub fn send<R: protocol::Request>(&mut self, version: i16, request: &R) -> i32 {
        self.try_send(version, request).expect("cannot send")
    }

    pub fn try_send<R: protocol::Request>(&mut self, version: i16, request: &R) -> io::Result<i32> {
        let id = self.next_id();
        self.try_write(&request_frame(version, id, Some("test"), request)).map(|()| id)
    }

    #[track_caller]
    pub fn receive<R: Decodable + HeaderVersion>(&mut self, version: i16) -> R {
        decode_response(self.read_frame(), version)
    }

    #[track_caller]
    pub fn write(&mut self, bytes: &[u8]) {
        self.try_write(bytes).expect("cannot write");
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.transport.write(bytes)
    }

    /// What follows the length.
    #[track_caller]
    pub fn read_frame(&mut self) -> Bytes {
        self.try_read_frame().expect("no frame came")
    }

    pub fn try_read_frame(&mut self) -> io::Result<Bytes> {
        self.transport.read_frame()
    }

    pub fn try_read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.transport.read(into)
    }

    /// Reads on until the other side closes.
    #[track_caller]
    pub fn await_close(&mut self) -> Ending {
        let (mut unread, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
        loop {
            match self.try_read(&mut chunk) {
                Ok(0) => return Ending { unread, reset: false },
                Ok(count) => unread.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("the connection stayed open"),
                Err(_) => return Ending { unread, reset: true },
            }
        }
    }

    /// Closes with a reset.
    pub fn reset(self) {
        transport::reset(self.socket());
    }

    fn next_id(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }
}
