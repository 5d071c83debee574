//! Starting a proxy on its own core, and reaching it.

mod contender;
mod process;
mod settings;

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

pub use contender::{Contender, Peer};
pub use process::{CpuClock, Process};

use crate::Result;
use crate::host::Host;
use crate::support::http;
use crate::traffic::{Endpoint, Node, Session};

/// How to start a proxy, beyond its contender's settings.
#[derive(Clone, Default)]
pub struct Launch {
    pub tls: bool,
    /// More of kafgate's settings, as TOML.
    pub settings: String,
    pub user: Option<u32>,
    /// Arguments of `prlimit`.
    pub limits: Vec<String>,
}

pub struct Proxy {
    pub process: Process,
    pub ports: Ports,
    tls: Option<TlsConnector>,
}

impl Proxy {
    /// Returns when both brokers answer through the proxy.
    pub async fn start(host: &Host, contender: &Contender, launch: &Launch) -> Result<Self> {
        let ports = Ports::next();
        let mut command: Vec<OsString> = vec!["taskset".into(), "-c".into(), host.proxy_core.to_string().into()];
        command.push("prlimit".into());
        command.extend(launch.limits.iter().map(OsString::from));
        command.push(contender.program.clone().into());
        command.extend(settings::arguments(host, contender, ports, launch.tls, &launch.settings)?);
        let process = Process::start(command, launch.user, host.path(&ports.file("log")))?;
        let mut proxy = Self { process, ports, tls: launch.tls.then(|| host.tls.clone()) };

        let started = Instant::now();
        while let Err(error) = proxy.greet(contender).await {
            if let Some(status) = proxy.process.exit_status()? {
                return Err(proxy.process.explain(format!("{} ended ({status})", contender.name)).into());
            }
            if started.elapsed() > Duration::from_secs(120) {
                return Err(proxy.process.explain(format!("{} does not serve: {error}", contender.name)).into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(proxy)
    }

    async fn greet(&self, contender: &Contender) -> Result<()> {
        // kafka-proxy has no bootstrap port: any broker's serves.
        let bootstrap = (contender.peer != Some(Peer::KafkaProxy)).then(|| self.ports.bootstrap());
        let endpoints = Node::ALL.map(|node| self.ports.broker(node));
        for addr in bootstrap.into_iter().chain(endpoints) {
            let told = Session::open(&Endpoint { addr, tls: self.tls.clone() }).await?.broker_addrs().await?;
            if contender.peer != Some(Peer::Haproxy) && told != endpoints {
                return Err(format!("Metadata lists {told:?}, not {endpoints:?}").into());
            }
        }
        Ok(())
    }

    pub fn endpoint(&self, node: Node) -> Endpoint {
        Endpoint { addr: self.ports.broker(node), tls: self.tls.clone() }
    }

    /// Rewrites kafgate's config with other `settings`, and asks for a reload.
    pub fn reload(&self, host: &Host, settings: &str) -> Result<()> {
        host.write(&self.ports.file("toml"), &settings::kafgate(host, self.ports, self.tls.is_some(), settings))?;
        self.process.signal(Signal::HUP)
    }

    /// Reads a page of kafgate's admin listener, and returns the size of the response.
    pub async fn get(&self, path: &str) -> Result<usize> {
        let mut stream = tokio::net::TcpStream::connect(self.ports.admin()).await?;
        stream.write_all(http::request(self.ports.admin(), path).as_bytes()).await?;
        let mut response = Vec::new();
        tokio::time::timeout(Duration::from_secs(30), stream.read_to_end(&mut response)).await??;
        if http::status_code(&response) != Some(200) {
            return Err(format!("GET {path}: {:.80}", String::from_utf8_lossy(&response)).into());
        }
        Ok(response.len())
    }
}

/// A block of ports for one proxy. The namespace is ours, so all are free.
#[derive(Clone, Copy)]
pub struct Ports(u16);

impl Ports {
    fn next() -> Self {
        static STARTED: AtomicU16 = AtomicU16::new(0);
        // Below the ephemeral ports, which start at 32768.
        Self(10_000 + STARTED.fetch_add(1, Ordering::Relaxed) % 200 * 110)
    }

    pub fn bootstrap(self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.0).into()
    }

    pub fn admin(self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.0 + 1).into()
    }

    pub fn broker(self, node: Node) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.first_broker_port() + node as u16).into()
    }

    fn first_broker_port(self) -> u16 {
        self.0 + 10
    }

    fn file(self, extension: &str) -> String {
        format!("{}.{extension}", self.0)
    }
}
