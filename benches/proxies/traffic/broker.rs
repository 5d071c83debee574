//! A broker that checks each [`Exchange`]'s request and sends its response, and answers a client's opening calls.

use std::io;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, RequestHeader, SaslAuthenticateRequest, SaslAuthenticateResponse,
    SaslHandshakeResponse,
};
use kafka_protocol::protocol::{Decodable, HeaderVersion, StrBytes};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;

use super::Node;
use super::exchange::{Exchange, cluster_map};
use super::frame::{self, Check, REQUEST_ID_AT, RESPONSE_ID_AT, encode_response, gather};
use crate::Result;

const OFFERED: [(ApiKey, i16, i16); 6] = [
    (ApiKey::Produce, 3, 13),
    (ApiKey::Fetch, 4, 18),
    (ApiKey::Metadata, 0, 13),
    (ApiKey::SaslHandshake, 0, 1),
    (ApiKey::ApiVersions, 0, 4),
    (ApiKey::SaslAuthenticate, 0, 2),
];

pub async fn start_broker(node: Node, thread: &Handle) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(node.real_addr())?;
    let listener = thread.spawn(async { socket.listen(4096) }).await??;
    thread.spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(serve(stream))),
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
async fn serve(mut stream: TcpStream) {
    let mut requests = Requests::default();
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

#[derive(Default)]
struct Requests {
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
        gather(&mut self.head, size, input).then(|| answer(&self.head[4..])).transpose()
    }
}

/// Any login is accepted, and none is required.
fn answer(mut request: &[u8]) -> Result<Bytes> {
    let mut front = request;
    let (key, version) = (front.try_get_i16()?, front.try_get_i16()?);
    match ApiKey::try_from(key) {
        Ok(ApiKey::ApiVersions) => {
            let offer = |(key, min, max)| {
                ApiVersion::default().with_api_key(key as i16).with_min_version(min).with_max_version(max)
            };
            let response = ApiVersionsResponse::default().with_api_keys(OFFERED.map(offer).to_vec());
            match version {
                ..=4 => encode_response(&response, version),
                _ => encode_response(&response.with_error_code(35), 0),
            }
        }
        Ok(ApiKey::Metadata) => encode_response(&cluster_map(Node::real_addr), version),
        Ok(ApiKey::SaslHandshake) => {
            let mechanisms = ["PLAIN", "SCRAM-SHA-512"].map(StrBytes::from_static_str).to_vec();
            encode_response(&SaslHandshakeResponse::default().with_mechanisms(mechanisms), version)
        }
        Ok(ApiKey::SaslAuthenticate) => {
            RequestHeader::decode(&mut request, SaslAuthenticateRequest::header_version(version))?;
            let token = SaslAuthenticateRequest::decode(&mut request, version)?.auth_bytes;
            let reply = super::scram::reply(str::from_utf8(&token)?).unwrap_or_default();
            encode_response(&SaslAuthenticateResponse::default().with_auth_bytes(reply.into()), version)
        }
        _ => Err(format!("API {key} belongs to no exchange").into()),
    }
}
