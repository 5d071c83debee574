//! One request and its response.

use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::error::{Api, ClientError, one_line};
use crate::net::Stream;
use crate::wire::Foreign;
use crate::wire::versions::CLIENT_ID;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub time: Duration,
    pub size: usize,
}

impl Bounds {
    /// For versions, logins and broker lists. The decoder may allocate a hundred times what a malformed response
    /// holds, so the size is kept near what is needed: 1 MiB lists several thousand brokers.
    pub const SMALL: Self = Self { time: Duration::from_secs(10), size: 1 << 20 };
}

/// Reads not one byte past the response, so the stream may go on to serve a client.
pub(super) async fn exchange<R: Request>(
    stream: &mut Stream,
    version: i16,
    request: &R,
    bounds: Bounds,
) -> Result<R::Response, ClientError> {
    within::<R, _>(bounds, async {
        let sent_id = send(stream, version, request).await?;
        response::<R>(stream, version, sent_id, bounds.size).await
    })
    .await
}

pub(super) async fn response<R: Request>(
    stream: &mut Stream,
    version: i16,
    sent_id: i32,
    limit: usize,
) -> Result<R::Response, ClientError> {
    let api = Api(R::KEY);
    let mut frame = receive(stream, api, limit).await?;
    let malformed = |detail: String| ClientError::Malformed { api, detail: one_line(&detail) };
    let header = ResponseHeader::decode(&mut frame, R::Response::header_version(version))
        .map_err(|error| malformed(error.to_string()))?;
    if header.correlation_id != sent_id {
        return Err(malformed("it has another request's correlation id".to_owned()));
    }
    R::Response::decode(&mut frame, version).map_err(|error| malformed(error.to_string()))
}

pub(super) async fn within<R: Request, T>(
    bounds: Bounds,
    work: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, ClientError> {
    let after = bounds.time;
    tokio::time::timeout(after, work).await.map_err(|_| ClientError::TimedOut { api: Api(R::KEY), after })?
}

/// Returns the correlation id. It is random, since a login shares its stream with a client's own numbering.
pub(super) async fn send<R: Request>(stream: &mut Stream, version: i16, request: &R) -> Result<i32, ClientError> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(fastrand::i32(0..))
        .with_client_id(Some(StrBytes::from_static_str(CLIENT_ID)));
    let mut frame = BytesMut::new();
    frame.put_u32(0);
    header
        .encode(&mut frame, R::header_version(version))
        .and_then(|()| request.encode(&mut frame, version))
        .map_err(|error| ClientError::Unencodable { api: Api(R::KEY), version, detail: error.to_string() })?;
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());

    stream.write_all(&frame).await?;
    stream.flush().await?;
    Ok(header.correlation_id)
}

async fn receive(stream: &mut Stream, api: Api, limit: usize) -> Result<Bytes, ClientError> {
    let size = stream.read_u32().await?;
    if size as usize > limit {
        return Err(Foreign::recognise(size.to_be_bytes())
            .map_or(ClientError::TooLarge { api, size, limit }, ClientError::Foreign));
    }
    let mut frame = vec![0; size as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame.into())
}
