//! Kafka frames, built and taken apart by `kafka-protocol` and not by the code under test.

use std::io;

use bytes::{Buf, BufMut, Bytes};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion, StrBytes};

/// What a handler does with a request.
pub enum Reply {
    /// SASL if the cluster requires it, then ApiVersions, Metadata, an empty Produce response, or an echo.
    Usual,
    /// These bytes, length included.
    Send(Vec<u8>),
    Nothing,
    Close,
    Reset,
}

/// A request as a broker got it.
#[derive(Clone, Debug)]
pub struct Request {
    pub key: i16,
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: Option<StrBytes>,
    /// All that followed the length.
    pub frame: Bytes,
    /// All that followed the client id.
    pub rest: Bytes,
}

impl Request {
    pub fn parse(frame: Bytes) -> Option<Self> {
        let mut rest = frame.clone();
        let header = RequestHeader::decode(&mut rest, 1).ok()?;
        let (key, version) = (header.request_api_key, header.request_api_version);
        Some(Self { key, version, correlation_id: header.correlation_id, client_id: header.client_id, frame, rest })
    }

    /// Whether kafgate sent it on its own behalf.
    pub fn is_poll(&self) -> bool {
        self.client_id.as_deref() == Some("kafgate")
    }

    pub fn is<R: protocol::Request>(&self) -> bool {
        self.key == R::KEY
    }

    pub fn body<R: protocol::Request>(&self) -> R {
        let mut frame = self.frame.clone();
        RequestHeader::decode(&mut frame, R::header_version(self.version)).unwrap();
        R::decode(&mut frame, self.version).unwrap()
    }

    pub fn reply<R: Encodable + HeaderVersion>(&self, response: &R) -> Reply {
        Reply::Send(self.response_frame(response))
    }

    /// A reply of the correlation id and `rest`.
    pub fn raw_reply(&self, rest: &[u8]) -> Reply {
        Reply::Send(sized(&[&self.correlation_id.to_be_bytes(), rest].concat()))
    }

    /// The response with its length, at the request's version.
    pub fn response_frame<R: Encodable + HeaderVersion>(&self, response: &R) -> Vec<u8> {
        response_frame(self.version, self.correlation_id, response)
    }
}

/// A request with its length.
pub fn request_frame<R: protocol::Request>(version: i16, id: i32, client_id: Option<&str>, request: &R) -> Vec<u8> {
    encode(&header(R::KEY, version, id, client_id), R::header_version(version), request, version)
}

/// A response with its length.
pub fn response_frame<R: Encodable + HeaderVersion>(version: i16, id: i32, response: &R) -> Vec<u8> {
    encode(&ResponseHeader::default().with_correlation_id(id), R::header_version(version), response, version)
}

/// A request of any key and version, with its length; `rest` follows the client id.
pub fn raw_request(key: i16, version: i16, id: i32, rest: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    header(key, version, id, Some("test")).encode(&mut frame, 1).unwrap();
    frame.put_slice(rest);
    sized(&frame)
}

#[track_caller]
pub fn decode_response<R: Decodable + HeaderVersion>(frame: Bytes, version: i16) -> R {
    try_decode_response(frame, version).unwrap()
}

/// Decodes what follows the length. Spare bytes at its end are an error.
pub fn try_decode_response<R: Decodable + HeaderVersion>(mut frame: Bytes, version: i16) -> io::Result<R> {
    ResponseHeader::decode(&mut frame, R::header_version(version)).map_err(io::Error::other)?;
    let response = R::decode(&mut frame, version).map_err(io::Error::other)?;
    if frame.has_remaining() { Err(io::Error::other("spare bytes follow the response")) } else { Ok(response) }
}

/// `bytes` with their length in front.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

pub fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// A Produce request for one partition, valid at every version.
pub fn produce(acks: i16, records: impl Into<Bytes>) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_records(Some(records.into()));
    let topic = TopicProduceData::default().with_partition_data(vec![partition]);
    ProduceRequest::default().with_acks(acks).with_topic_data(vec![topic])
}

fn header(key: i16, version: i16, id: i32, client_id: Option<&str>) -> RequestHeader {
    RequestHeader::default()
        .with_request_api_key(key)
        .with_request_api_version(version)
        .with_correlation_id(id)
        .with_client_id(client_id.map(text))
}

fn encode(header: &impl Encodable, header_version: i16, body: &impl Encodable, version: i16) -> Vec<u8> {
    let length = header.compute_size(header_version).unwrap() + body.compute_size(version).unwrap();
    let mut frame = Vec::with_capacity(4 + length);
    frame.put_u32(length as u32);
    header.encode(&mut frame, header_version).unwrap();
    body.encode(&mut frame, version).unwrap();
    frame
}
