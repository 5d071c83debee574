//! The client side: sessions that keep requests in flight and check each response.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt, stream};
use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};
use kafka_protocol::protocol::Request;
use rustls::crypto::{CryptoProvider, ring};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use super::exchange::{Exchange, METADATA_VERSION};
use super::frame::{self, Check, REQUEST_ID_AT, RESPONSE_ID_AT, gather};
use crate::Result;
use crate::support::certificate::roots;
use crate::support::{request_frame, sasl, text, try_decode_response};

/// How long a proxy may keep a load waiting.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Endpoint {
    pub addr: SocketAddr,
    pub tls: Option<TlsConnector>,
}

/// Offers only the Java client's first choices, so that every proxy does the same work. Never resumes.
#[expect(deprecated, reason = "ring has no post-quantum key exchange; a classical one is the same for every proxy")]
pub fn tls_connector(certificate: &str) -> Result<TlsConnector> {
    let provider = CryptoProvider {
        cipher_suites: vec![ring::cipher_suite::TLS13_AES_256_GCM_SHA384],
        kx_groups: vec![ring::kx_group::X25519],
        ..ring::default_provider()
    };
    let mut config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots(certificate))
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    Ok(Arc::new(config).into())
}

/// Opens sessions a few at a time, each as far as its first `exchange`.
pub async fn open_sessions(endpoint: &Endpoint, count: usize, exchange: &Exchange) -> Result<Vec<Session>> {
    let open = |_| async {
        let mut session = Session::open(endpoint).await?;
        session.once(exchange).await?;
        Ok(session)
    };
    stream::iter(0..count).map(open).buffer_unordered(16).try_collect().await
}

/// Keeps every session busy for `duration`, and returns when no response is owed.
pub async fn drive(
    sessions: &mut Vec<Session>,
    exchange: &Arc<Exchange>,
    depth: usize,
    duration: Duration,
) -> Result<Tally> {
    let until = Instant::now() + duration;
    let mut tasks = JoinSet::new();
    for mut session in sessions.drain(..) {
        let exchange = Arc::clone(exchange);
        tasks.spawn(async move { session.run(&exchange, depth, until).await.map(|tally| (session, tally)) });
    }
    let mut total = Tally::default();
    while let Some(finished) = patiently(duration, async { Ok(tasks.join_next().await) }).await? {
        let (session, tally) = finished??;
        sessions.push(session);
        total.round_trips.extend(tally.round_trips);
    }
    Ok(total)
}

async fn patiently<T>(expected: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| format!("no response within {} s", PATIENCE.as_secs());
    tokio::time::timeout(expected + PATIENCE, work).await.map_err(late)?
}

#[derive(Default)]
pub struct Tally {
    pub round_trips: Vec<Duration>,
}

impl Tally {
    /// The median and the 99th percentile, in microseconds.
    pub fn percentiles(&self) -> Result<(f64, f64)> {
        let mut histogram = hdrhistogram::Histogram::<u64>::new(3)?;
        for round_trip in &self.round_trips {
            histogram.record(round_trip.as_nanos().try_into()?)?;
        }
        let micros = |quantile| histogram.value_at_quantile(quantile) as f64 / 1e3;
        Ok((micros(0.5), micros(0.99)))
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

pub struct Session {
    stream: Box<dyn Stream>,
    responses: Responses,
}

impl Session {
    /// Connects and asks for ApiVersions, as every client does.
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        patiently(Duration::ZERO, async {
            let socket = TcpStream::connect(endpoint.addr).await?;
            socket.set_nodelay(true)?;
            let stream: Box<dyn Stream> = match &endpoint.tls {
                // rustls reads 4 KiB at a time, which would make the load slower than a proxy.
                Some(tls) => {
                    let socket = BufReader::with_capacity(128 * super::KIB, socket);
                    Box::new(tls.connect(endpoint.addr.ip().into(), socket).await?)
                }
                None => Box::new(socket),
            };
            let mut session = Self { stream, responses: Responses::default() };
            let request = ApiVersionsRequest::default()
                .with_client_software_name(text("kafgate-bench"))
                .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
            succeeded(session.call(&request, 3).await?.error_code)?;
            Ok(session)
        })
        .await
    }

    pub async fn log_in(&mut self) -> Result<()> {
        let (handshake, token) = sasl::plain_requests("bench", "bench");
        succeeded(self.call(&handshake, 1).await?.error_code)?;
        succeeded(self.call(&token, 2).await?.error_code)
    }

    /// The brokers' addresses, as this session is told them.
    pub async fn broker_addrs(&mut self) -> Result<Vec<SocketAddr>> {
        let map = self.call(&MetadataRequest::default().with_topics(Some(Vec::new())), METADATA_VERSION).await?;
        map.brokers.iter().map(|broker| Ok(format!("{}:{}", broker.host, broker.port).parse()?)).collect()
    }

    /// One request and its response; returns the time between them.
    pub async fn once(&mut self, exchange: &Exchange) -> Result<Duration> {
        let started = Instant::now();
        self.send(exchange).await?;
        self.finish(exchange).await?;
        Ok(started.elapsed())
    }

    pub async fn send(&mut self, exchange: &Exchange) -> Result<()> {
        let id = self.responses.received + self.responses.owed_since.len() as i32;
        self.responses.owed_since.push_back(Instant::now());
        Ok(frame::send(&mut self.stream, &exchange.request, REQUEST_ID_AT, id).await?)
    }

    /// Reads every response that is owed.
    pub async fn finish(&mut self, exchange: &Exchange) -> Result<Tally> {
        patiently(Duration::ZERO, self.run(exchange, 0, Instant::now())).await
    }

    /// Waits for the proxy to end the session, and closes it, as a client does.
    pub async fn await_close(mut self) -> Result<()> {
        match self.stream.read(&mut [0]).await? {
            0 => Ok(()),
            _ => Err("a session got bytes that it did not ask for".into()),
        }
    }

    async fn run(&mut self, exchange: &Exchange, depth: usize, until: Instant) -> Result<Tally> {
        let mut tally = Tally::default();
        loop {
            while self.responses.owed_since.len() < depth && Instant::now() < until {
                self.send(exchange).await?;
            }
            if self.responses.owed_since.is_empty() {
                return Ok(tally);
            }
            frame::receive(&mut self.stream, |bytes| self.responses.read(bytes, exchange, &mut tally)).await?;
        }
    }

    async fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        frame::send(&mut self.stream, &request_frame(version, 0, Some("bench"), request), REQUEST_ID_AT, -1).await?;
        let mut response = Vec::new();
        while response.len() < 4 || response.len() < 4 + (&response[..]).get_u32() as usize {
            let append = |bytes: &[u8]| {
                response.extend_from_slice(bytes);
                Ok(())
            };
            patiently(Duration::ZERO, frame::receive(&mut self.stream, append)).await?;
        }
        Ok(try_decode_response(Bytes::from(response).split_off(4), version)?)
    }
}

fn succeeded(error_code: i16) -> Result<()> {
    if error_code == 0 { Ok(()) } else { Err(format!("a response has error {error_code}").into()) }
}

#[derive(Default)]
struct Responses {
    owed_since: VecDeque<Instant>,
    /// Also the correlation id of the next one.
    received: i32,
    head: Vec<u8>,
    current: Option<Check>,
}

impl Responses {
    fn read(&mut self, mut input: &[u8], exchange: &Exchange, tally: &mut Tally) -> Result<()> {
        while gather(&mut self.head, RESPONSE_ID_AT + 4, &mut input) {
            let mut check = match self.current.take() {
                Some(check) => check,
                None if self.head[RESPONSE_ID_AT..] == self.received.to_be_bytes() => {
                    Check::begin(&self.head, &exchange.expected, RESPONSE_ID_AT, self.received)?
                }
                None => return Err(format!("response {} starts {:02x?}", self.received, self.head).into()),
            };
            if !check.advance(&mut input)? {
                self.current = Some(check);
                break;
            }
            tally.round_trips.push(self.owed_since.pop_front().ok_or("a response came unasked")?.elapsed());
            self.received += 1;
            self.head.clear();
        }
        Ok(())
    }
}
