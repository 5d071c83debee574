//! A broker that checks each [`Exchange`]'s request and sends its response, and answers a client's opening calls.

use std::io;
use std::sync::{Arc, LazyLock};

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, MetadataRequest, SaslHandshakeRequest};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;

use super::Node;
use super::exchange::{Exchange, cluster_map, metadata};
use super::frame::{self, Check, REQUEST_ID_AT, RESPONSE_ID_AT, gather};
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

impl BrokerState for Node {
    fn id(&self) -> i32 {
        *self as i32
    }

    fn map(&self) -> Map {
        cluster_map(Self::real_addr)
    }

    fn versions(&self) -> Versions {
        OFFERED.map(|(key, min, max)| (key as i16, (min, max))).into()
    }
}

pub async fn start_broker(node: Node, thread: &Handle) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(node.real_addr())?;
    let listener = thread.spawn(async { socket.listen(4096) }).await??;
    thread.spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(node, stream))),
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
async fn serve(node: Node, mut stream: TcpStream) {
    let mut requests =
        Requests { node, login: None, head: Vec::new(), current: None, exchanges: 0, replies: Vec::new() };
    loop {
        if let Err(error) = frame::receive(&mut stream, |bytes| requests.read(bytes)).await {
            if !error.is::<io::Error>() {
                eprintln!("the broker got a bad request: {error}");
            }
            return;
        }
        // A write each, as Kafka does.
        for (id, response) in requests.replies.drain(..) {
            if frame::send(&mut stream, &response, RESPONSE_ID_AT, id).await.is_err() {
                return;
            }
        }
    }
}

struct Requests {
    node: Node,
    login: Option<Login>,
    head: Vec<u8>,
    current: Option<(Arc<Exchange>, Check)>,
    exchanges: i32,
    replies: Vec<(i32, Bytes)>,
}

impl Requests {
    fn read(&mut self, mut input: &[u8]) -> Result<()> {
        while let Some(response) = self.next_response(&mut input)? {
            self.replies.push(((&self.head[REQUEST_ID_AT..]).try_get_i32()?, response));
            self.head.clear();
        }
        Ok(())
    }

    fn next_response(&mut self, input: &mut &[u8]) -> Result<Option<Bytes>> {
        if let Some((_, check)) = &mut self.current {
            let complete = check.advance(input)?;
            return Ok(self.current.take_if(|_| complete).map(|(exchange, _)| exchange.response.clone()));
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
        gather(&mut self.head, size, input).then(|| self.answer_opening_call().map(Bytes::from)).transpose()
    }

    fn answer_opening_call(&mut self) -> Result<Vec<u8>> {
        let request = Request::parse(Bytes::copy_from_slice(&self.head[4..])).ok_or("its header is malformed")?;
        if request.is::<MetadataRequest>() {
            return Ok(request.response_frame(&metadata(Node::real_addr)));
        }
        let is_handshake = request.is::<SaslHandshakeRequest>();
        if is_handshake {
            let asked = request.body::<SaslHandshakeRequest>().mechanism;
            // kafgate names some other mechanism to learn whether a login is required.
            self.login = SASL.enables(&asked).then(|| Login::new(SASL.clone()));
        }
        match self.login.as_mut().and_then(|login| login.answer(&self.node, &request)) {
            Some(Answer::Continue(frame)) => Ok(frame),
            Some(Answer::Refuse(_)) => Err("its login is wrong".into()),
            None if is_handshake => Ok(answers::no_sasl(&request)),
            None if request.key == ApiKey::ApiVersions as i16 => Ok(answers::api_versions(&self.node, &request)),
            None => Err(format!("API {} belongs to no exchange", request.key).into()),
        }
    }
}
