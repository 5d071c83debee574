//! One connection to a scripted broker, served on its own thread.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use bytes::Bytes;

use super::sasl::{Answer, Login};
use super::transport::{self, Transport};
use super::{Broker, Client, Reply, Request, answers};

/// The record of a connection.
#[derive(Clone, Debug)]
pub struct Connection {
    pub peer: SocketAddr,
    pub requests: Vec<Request>,
    pub open: bool,
}

impl Connection {
    /// Whether it carried a client's request.
    pub fn is_session(&self) -> bool {
        self.requests.iter().any(|request| !request.is_poll())
    }
}

/// A live connection, as a handler sees it.
pub struct Link {
    pub broker: Arc<Broker>,
    /// Its place in [`Broker::connections`].
    pub index: usize,
    transport: Transport,
}

impl Link {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.transport.write(bytes)
    }

    /// The next frame, unparsed and unrecorded.
    pub fn read_frame(&mut self) -> io::Result<Bytes> {
        self.transport.read_frame()
    }

    pub fn socket(&self) -> &TcpStream {
        &self.transport.socket
    }

    /// Hands the connection to the test, as a raw peer. The handler must then answer [`Reply::Close`].
    pub fn detach(&mut self) -> Client {
        let unused = Transport::plain(self.transport.socket.clone());
        Client::on(std::mem::replace(&mut self.transport, unused)).unwrap()
    }

    pub(super) fn serve(broker: Arc<Broker>, index: usize, socket: Arc<TcpStream>) {
        let (tls, sasl) = {
            let script = broker.script.read().unwrap();
            (script.tls.clone(), script.sasl.clone())
        };
        let transport = match tls {
            Some(config) => Transport::tls(socket, rustls::ServerConnection::new(config).unwrap()),
            None => Transport::plain(socket),
        };
        let mut link = Self { broker: broker.clone(), index, transport };
        link.answer_requests(sasl.map(Login::new));
        broker.wait_while_frozen();
        drop(link);
        broker.record(index, |connection| connection.open = false);
    }

    fn answer_requests(&mut self, mut login: Option<Login>) {
        while let Ok(frame) = self.read_frame() {
            let reply = match login.as_mut() {
                Some(login) if login.awaits_bare_token() => self.sasl_reply(login.answer_bare_token(&frame)),
                login => Request::parse(frame).map_or(Reply::Close, |request| self.reply_to(&request, login)),
            };
            match reply {
                Reply::Send(bytes) if self.write(&bytes).is_err() => return,
                Reply::Close => return,
                Reply::Reset => return transport::reset(self.socket()),
                _ => {}
            }
        }
    }

    fn reply_to(&mut self, request: &Request, login: Option<&mut Login>) -> Reply {
        self.broker.wait_while_frozen();
        let (handler, recording) = {
            let script = self.broker.script.read().unwrap();
            (script.handler.clone(), script.recording)
        };
        self.broker.record(self.index, |connection| {
            if recording || connection.requests.is_empty() {
                connection.requests.push(request.clone());
            }
        });
        if login.as_ref().is_some_and(|login| !login.allows(request)) {
            return Reply::Close;
        }
        match handler(request, self) {
            Reply::Usual => match login.and_then(|login| login.answer(&*self.broker, request)) {
                Some(answer) => self.sasl_reply(answer),
                None => answers::answer(&*self.broker, request),
            },
            reply => reply,
        }
    }

    fn sasl_reply(&mut self, answer: Answer) -> Reply {
        match answer {
            Answer::Continue(frame) => Reply::Send(frame),
            Answer::Refuse(frame) => {
                let _ = self.write(&frame);
                Reply::Close
            }
        }
    }
}
