use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;

use kafgate::addr::{HostPort, RealAddr};
use kafgate::client::{Authenticator, ClientError, Connection};
use kafgate::config::{ClientAuth, Identity, Secret, ServerTls, Upstream, UpstreamTls};
use kafgate::net::Stream;
use kafgate::net::dial::{DialError, Dialer};
use kafgate::net::tls::{ClientContext, ServerContext};
use kafka_protocol::messages::SaslHandshakeRequest;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use tempfile::{NamedTempFile, TempDir};

pub use crate::support::assert_says;
use crate::support::certificate::Leaf;
use crate::support::{Client, Cluster, Outcome, PATIENCE, Setup};
use crate::token_brokers::PASSWORD;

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
    dialer(upstream).dial(advertised).await.err().expect("the dial succeeded")
}

pub async fn stream_to(addr: SocketAddr) -> Stream {
    dialer(&patient()).dial(&real(addr)).await.unwrap()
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
    let identity = identity_in(both.path().into());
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

/// A CA in a folder, with the files that it has issued.
pub struct Pki {
    folder: TempDir,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

impl Pki {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let pki = Self { folder: TempDir::new().unwrap(), issuer };
        std::fs::write(pki.ca(), pki.issuer.pem()).unwrap();
        pki
    }

    pub fn ca(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// A file with a certificate for `host`, whose subject is `CN=host,O=Example`, and its key.
    pub fn issue(&self, host: &str) -> PathBuf {
        let leaf = Leaf::new(&[host], Some(&self.issuer), |params| {
            params.distinguished_name = DistinguishedName::new();
            params.distinguished_name.push(DnType::OrganizationName, "Example");
            params.distinguished_name.push(DnType::CommonName, host);
        });
        let file = self.folder.path().join(format!("{host}.pem"));
        std::fs::write(&file, leaf.with_key()).unwrap();
        file
    }

    /// Ends TLS at kafgate, and requires a certificate of clients.
    pub fn serve(&self, setup: Setup) -> Setup {
        let cert = self.issue(&setup.ip.to_string());
        setup.with(format!("cluster.tls = {{ cert = {cert:?}, client_ca = {:?} }}", self.ca()))
    }

    /// Connects as `name` to the port of broker `id`.
    pub fn client(&self, name: &str) -> impl Fn(&Setup, i32) -> Client + use<> {
        let settings =
            UpstreamTls { ca: Some(self.ca()), identity: Some(identity_in(self.issue(name))), ..Default::default() };
        let config = ClientContext::load(&settings).unwrap().config();
        move |setup, id| Client::connect(setup.endpoint(id)).with_tls(config.clone(), &setup.ip.to_string())
    }
}

fn identity_in(file: PathBuf) -> Identity {
    Identity { cert: file.clone(), key: file, password: None }
}

/// `kafgate check` on the config of `setup`.
pub fn check(setup: &Setup, arguments: &[&str]) -> Outcome {
    let config = file_with(&setup.toml());
    Outcome::of(|command| command.env("PW", PASSWORD).args(["check", "--config"]).arg(config.path()).args(arguments))
}

/// With a login for kafgate, and these client entries.
pub fn with_entries(cluster: &Cluster, entries: &str) -> Setup {
    Setup::new(cluster)
        .with_variable("PW", PASSWORD)
        .with("cluster.upstream.sasl = { mechanism = 'PLAIN', username = 'gate', password_env = 'PW' }")
        .with(format!("cluster.unlisted_clients = 'deny'\ncluster.client = [{entries}]"))
}
