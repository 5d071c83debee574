use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use kafgate::addr::{HostPort, RealAddr};
use kafgate::client::{Authenticator, ClientError, Connection};
use kafgate::config::{ClientAuth, Identity, Secret, ServerTls, Upstream};
use kafgate::net::Stream;
use kafgate::net::dial::{DialError, Dialer};
use kafgate::net::tls::ServerContext;
use kafka_protocol::messages::SaslHandshakeRequest;
use tempfile::NamedTempFile;

use crate::support::certificate::Leaf;
use crate::support::{Cluster, PATIENCE};

/// An empty label cannot be put in a DNS query, so the lookup fails without leaving the machine.
pub const UNRESOLVABLE: &str = "no..such";

pub fn real(addr: SocketAddr) -> RealAddr {
    RealAddr(addr.into())
}

pub fn named(host: &str, port: u16) -> RealAddr {
    RealAddr(HostPort::new(host, port))
}

pub fn patient() -> Upstream {
    Upstream { connect_timeout: PATIENCE, ..Upstream::default() }
}

pub fn dialer(upstream: &Upstream) -> Dialer {
    Dialer::new(upstream, PATIENCE).unwrap()
}

pub async fn dial_error(upstream: &Upstream, advertised: &RealAddr) -> DialError {
    dialer(upstream).dial(advertised, None).await.err().expect("the dial succeeded")
}

pub async fn stream_to(addr: SocketAddr) -> Stream {
    dialer(&patient()).dial(&real(addr), None).await.unwrap()
}

pub async fn open(addr: SocketAddr, authenticator: Option<&Authenticator>) -> Result<Connection, ClientError> {
    Connection::open(stream_to(addr).await, &real(addr), authenticator).await
}

/// Logs in to broker 1 and uses the connection. An error comes as its text.
pub async fn log_in(cluster: &Cluster, authenticator: &Authenticator) -> Result<(), String> {
    let used = async { open(cluster.broker(1).addr, Some(authenticator)).await?.cluster_map().await };
    used.await.map(drop).map_err(|error| error.to_string())
}

pub fn logins(cluster: &Cluster) -> usize {
    cluster.broker(1).polls().iter().filter(|request| request.is::<SaslHandshakeRequest>()).count()
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

pub fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

pub fn secret_in(file: &NamedTempFile) -> Secret {
    Secret::File { setting: "password_file", path: file.path().to_owned() }
}

/// A server's settings, and the CA file that trusts it.
pub fn certified(name: &str) -> (Arc<rustls::ServerConfig>, NamedTempFile) {
    let issued = Leaf::new(&[name], None, |_| {});
    let both = file_with(&issued.with_key());
    let identity = Identity { cert: both.path().into(), key: both.path().into(), password: None };
    let context = ServerContext::load(&ServerTls { identity, client_auth: ClientAuth::Off, crl: None }).unwrap();
    (context.config(), file_with(&issued.pem))
}

/// Serves each connection on a thread of its own, until the process ends.
pub fn serve(handler: impl Fn(TcpStream) + Send + Sync + 'static) -> SocketAddr {
    let (listener, handler) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handler));
    let addr = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let handler = handler.clone();
            std::thread::spawn(move || handler(socket));
        }
    });
    addr
}

/// Reads until the peer closes, since closing on unread bytes would send a reset.
pub fn drain(mut socket: TcpStream) {
    let _ = std::io::copy(&mut socket, &mut std::io::sink());
}

/// A whole HTTP request, as text.
pub fn read_http(socket: impl Read) -> String {
    let (mut reader, mut text) = (BufReader::new(socket), String::new());
    while !text.ends_with("\r\n\r\n") && reader.read_line(&mut text).is_ok_and(|count| count > 0) {}
    let length = text.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut text);
    text
}

pub fn http(status: u16, body: impl ToString) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\nLocation: /elsewhere\r\n\r\n{body}", body.len())
}
