//! A broker that checks each [`Exchange`]'s request and sends its response, and answers a client's opening calls.

use std::io;
use std::sync::{Arc, LazyLock};

use bytes::{Buf, Bytes};
use futures_util::TryFutureExt;
use kafka_protocol::messages::{ApiKey, MetadataRequest, SaslHandshakeRequest};
use rustls::{ServerConfig, ServerConnection};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;

use super::exchange::{Exchange, cluster_map, metadata};
use super::frame::{Check, REQUEST_ID_AT, RESPONSE_ID_AT, gather};
use super::load::{Setup, Tls, Writes};
use super::node::Node;
use super::stream::{Reader, Stream};
use super::tls::Pki;
use crate::Result;
use crate::support::answers::{self, BrokerState, Versions};
use crate::support::sasl::{Answer, Login};
use crate::support::scram::{Hash, Scram};
use crate::support::{Map, Request, Sasl};

const OFFERED: [(ApiKey, i16, i16); 6] = [
    (ApiKey::Produce, 3, 13),
    (ApiKey::Fetch, 4, 18),
    (ApiKey::Metadata, 0, 13),
    (ApiKey::SaslHandshake, 0, 1),
    (ApiKey::ApiVersions, 0, 4),
    (ApiKey::SaslAuthenticate, 0, 2),
];

/// No login is required. The count of iterations is Kafka's default.
static SASL: LazyLock<Sasl> = LazyLock::new(|| {
    let (username, password, salt) = ("bench", "bench", "sixteen bytes...");
    let scram = Scram { hash: Hash::Sha512, username, password, salt, iterations: 4096, checks_proof: false };
    Sasl::plain(username, password).or(scram.sasl())
});

/// One listener of one broker.
#[derive(Clone)]
struct Listener {
    node: Node,
    setup: Setup,
    tls: Option<Arc<ServerConfig>>,
}

impl BrokerState for Listener {
    fn id(&self) -> i32 {
        self.node as i32
    }

    fn map(&self) -> Map {
        cluster_map(|node| node.real_addr(self.setup))
    }

    fn versions(&self) -> Versions {
        OFFERED.map(|(key, min, max)| (key as i16, (min, max))).into()
    }
}

pub async fn start_broker(node: Node, pki: &Pki, thread: &Handle) -> Result<()> {
    for setup in Node::LISTENERS {
        let tls = (setup.tls == Tls::Both).then(|| pki.server(setup)).transpose()?;
        listen(Listener { node, setup, tls }, thread).await?;
    }
    Ok(())
}

async fn listen(listener: Listener, thread: &Handle) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(listener.node.real_addr(listener.setup))?;
    let socket = thread.spawn(async { socket.listen(4096) }).await??;
    thread.spawn(async move {
        loop {
            match socket.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(listener.clone(), stream).inspect_err(|error| {
                    if !error.is::<io::Error>() {
                        eprintln!("the broker got a bad request: {error}");
                    }
                }))),
                Err(error) => {
                    eprintln!("the broker cannot accept: {error}");
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                }
            }
        }
    });
    Ok(())
}

/// A fault closes the connection, which fails the load.
async fn serve(listener: Listener, socket: TcpStream) -> Result<()> {
    let mut stream = Stream::new(socket, listener.tls.clone().map(ServerConnection::new).transpose()?).await?;
    let mut requests =
        Requests { listener, login: None, head: Vec::new(), current: None, exchanges: 0, replies: Vec::new() };
    loop {
        stream.receive(&mut requests).await?;
        // A write each, as Kafka does.
        for (id, (response, writes)) in requests.replies.drain(..) {
            stream.send(&response, RESPONSE_ID_AT, id, writes).await?;
        }
    }
}

type Response = (Bytes, Writes);

struct Requests {
    listener: Listener,
    login: Option<Login>,
    head: Vec<u8>,
    current: Option<(Arc<Exchange>, Check)>,
    exchanges: i32,
    replies: Vec<(i32, Response)>,
}

impl Reader for Requests {
    fn read(&mut self, mut input: &[u8]) -> Result<()> {
        while let Some(response) = self.next_response(&mut input)? {
            self.replies.push(((&self.head[REQUEST_ID_AT..]).try_get_i32()?, response));
            self.head.clear();
        }
        Ok(())
    }

    fn skip(&mut self, count: usize) -> bool {
        self.current.as_mut().is_some_and(|(_, check)| check.skip(count))
    }
}

impl Requests {
    fn next_response(&mut self, input: &mut &[u8]) -> Result<Option<Response>> {
        if let Some((_, check)) = &mut self.current {
            let complete = check.advance(input)?;
            return Ok(self
                .current
                .take_if(|_| complete)
                .map(|(exchange, _)| (exchange.response.clone(), exchange.writes)));
        }
        if !gather(&mut self.head, 4, input) {
            return Ok(None);
        }
        let size = 4 + (&self.head[..]).get_u32() as usize;
        if !gather(&mut self.head, size.min(Exchange::HEAD), input) {
            return Ok(None);
        }
        if let Some(exchange) = Exchange::named_in(&self.head) {
            let check = Check::begin(&self.head, &exchange.request, REQUEST_ID_AT, self.exchanges)?;
            self.exchanges += 1;
            self.current = Some((exchange, check));
            return self.next_response(input);
        }
        gather(&mut self.head, size, input)
            .then(|| Ok((self.answer_opening_call()?.into(), Writes::Blocks)))
            .transpose()
    }

    fn answer_opening_call(&mut self) -> Result<Vec<u8>> {
        let request = Request::parse(Bytes::copy_from_slice(&self.head[4..])).ok_or("its header is malformed")?;
        if request.is::<MetadataRequest>() {
            return Ok(request.response_frame(&metadata(|node| node.real_addr(self.listener.setup))));
        }
        let is_handshake = request.is::<SaslHandshakeRequest>();
        if is_handshake {
            let asked = request.body::<SaslHandshakeRequest>().mechanism;
            // kafgate names some other mechanism to learn whether a login is required.
            self.login = SASL.enables(&asked).then(|| Login::new(SASL.clone()));
        }
        match self.login.as_mut().and_then(|login| login.answer(&self.listener, &request)) {
            Some(Answer::Continue(frame)) => Ok(frame),
            Some(Answer::Refuse(_)) => Err("its login is wrong".into()),
            None if is_handshake => Ok(answers::no_sasl(&request)),
            None if request.key == ApiKey::ApiVersions as i16 => Ok(answers::api_versions(&self.listener, &request)),
            None => Err(format!("API {} belongs to no exchange", request.key).into()),
        }
    }
}
