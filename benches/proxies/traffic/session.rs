//! The client side: sessions that keep requests in flight and check each response.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, Bytes};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};
use kafka_protocol::protocol::Request;
use rustls::{ClientConfig, ClientConnection};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::exchange::{Exchange, METADATA_VERSION};
use super::frame::{Check, REQUEST_ID_AT, RESPONSE_ID_AT, gather};
use super::load::{Mechanism, Setup, Tls, Writes};
use super::stream::{Reader, Stream};
use super::tls::Pki;
use crate::Result;
use crate::support::{request_frame, sasl, text, try_decode_response};

/// How long a proxy may keep a load waiting.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Endpoint {
    pub addr: SocketAddr,
    tls: Option<Arc<ClientConfig>>,
    login: Option<Mechanism>,
}

impl Endpoint {
    pub fn new(addr: SocketAddr, setup: Setup, pki: &Pki) -> Result<Self> {
        Ok(Self { addr, tls: (setup.tls != Tls::Off).then(|| pki.client(setup)).transpose()?, login: setup.login })
    }

    pub fn at(&self, addr: SocketAddr) -> Self {
        Self { addr, ..self.clone() }
    }
}

/// For `duration`, each of the `clients` opens a session, makes one `exchange`, closes, and starts again. The tally
/// has the time of each session.
pub async fn reconnect(endpoint: &Endpoint, clients: usize, exchange: &Exchange, duration: Duration) -> Result<Tally> {
    let until = Instant::now() + duration;
    let client = async |_| -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        while Instant::now() < until {
            let started = Instant::now();
            let mut session = Session::open(endpoint).await?;
            session.once(exchange).await?;
            session.stream.close().await?;
            times.push(started.elapsed());
        }
        Ok(times)
    };
    let round_trips = try_join_all((0..clients).map(client)).await?.concat();
    // The proxy's work on the last closes belongs to this call.
    tokio::time::sleep(Duration::from_millis(2)).await;
    Ok(Tally { round_trips })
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

pub struct Session {
    stream: Stream,
    responses: Responses,
}

impl Session {
    /// Connects, asks for ApiVersions as every client does, and logs in if the endpoint says so.
    pub async fn open(endpoint: &Endpoint) -> Result<Self> {
        patiently(Duration::ZERO, async {
            let socket = TcpStream::connect(endpoint.addr).await?;
            socket.set_nodelay(true)?;
            let tls = endpoint.tls.clone().map(|config| ClientConnection::new(config, endpoint.addr.ip().into()));
            let stream = Stream::new(socket, tls.transpose()?).await?;
            let mut session = Self { stream, responses: Responses::default() };
            let request = ApiVersionsRequest::default()
                .with_client_software_name(text("kafgate-bench"))
                .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
            succeeded(session.call(&request, 3).await?.error_code)?;
            if let Some(mechanism) = endpoint.login {
                session.log_in(mechanism).await?;
            }
            Ok(session)
        })
        .await
    }

    async fn log_in(&mut self, mechanism: Mechanism) -> Result<()> {
        let (handshake, mut token) = sasl::plain_requests("bench", "bench");
        if mechanism == Mechanism::Plain {
            succeeded(self.call(&handshake, 1).await?.error_code)?;
        } else {
            succeeded(self.call(&handshake.with_mechanism(text("SCRAM-SHA-512")), 1).await?.error_code)?;
            token.auth_bytes = format!("n,,n=bench,r={:032x}", fastrand::u128(..)).into();
            let challenge = self.call(&token, 2).await?;
            succeeded(challenge.error_code)?;
            // No proxy can check the proof, and the broker does not, so the load need not derive a key.
            let nonce = str::from_utf8(&challenge.auth_bytes)?.split(',').next().unwrap_or_default();
            token.auth_bytes = format!("c=biws,{nonce},p={}", BASE64_STANDARD.encode([0; 64])).into();
        }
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
        self.stream.send(&exchange.request, REQUEST_ID_AT, id, exchange.writes).await
    }

    /// Reads every response that is owed.
    pub async fn finish(&mut self, exchange: &Exchange) -> Result<Tally> {
        patiently(Duration::ZERO, self.run(exchange, 0, Instant::now())).await
    }

    /// Waits for the proxy to end the session, and closes it, as a client does.
    pub async fn await_close(mut self) -> Result<()> {
        let mut unasked = Vec::new();
        while unasked.is_empty() {
            if let Err(error) = self.stream.receive(&mut unasked).await {
                let kind = error.downcast_ref().map(std::io::Error::kind);
                return if kind == Some(std::io::ErrorKind::UnexpectedEof) { Ok(()) } else { Err(error) };
            }
        }
        Err("a session got bytes that it did not ask for".into())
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
            self.stream.receive(&mut Arrivals { responses: &mut self.responses, exchange, tally: &mut tally }).await?;
        }
    }

    async fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        self.stream.send(&request_frame(version, 0, Some("bench"), request), REQUEST_ID_AT, -1, Writes::Blocks).await?;
        let mut response = Vec::new();
        while response.len() < 4 || response.len() < 4 + (&response[..]).get_u32() as usize {
            patiently(Duration::ZERO, self.stream.receive(&mut response)).await?;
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

struct Arrivals<'a> {
    responses: &'a mut Responses,
    exchange: &'a Exchange,
    tally: &'a mut Tally,
}

impl Reader for Arrivals<'_> {
    fn read(&mut self, bytes: &[u8]) -> Result<()> {
        self.responses.read(bytes, self.exchange, self.tally)
    }

    fn skip(&mut self, count: usize) -> bool {
        self.responses.current.as_mut().is_some_and(|check| check.skip(count))
    }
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
