//! Starting a proxy on its own core, and reaching it.

mod contender;
mod entries;
mod process;
mod settings;

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use contender::{Contender, Peer};
pub use entries::MATCHING_ENTRY;
pub use process::{CpuClock, Process};

use crate::Result;
use crate::host::Host;
use crate::network::Network;
use crate::support::http;
use crate::traffic::{Endpoint, Node, Session, Setup};

/// How to start a proxy, beyond its contender's settings.
#[derive(Clone, Default)]
pub struct Launch {
    pub setup: Setup,
    /// kafgate's client entries. With any, the audit trail is on too.
    pub entries: usize,
    /// More of kafgate's settings, as TOML.
    pub settings: String,
    pub user: Option<u32>,
    /// Arguments of `prlimit`.
    pub limits: Vec<String>,
}

pub struct Proxy {
    pub process: Process,
    pub ports: Ports,
    pub launched: Instant,
    /// kafgate's.
    pub config_file: PathBuf,
    bootstrap: Endpoint,
    admin_token: String,
}

impl Proxy {
    /// Returns when both brokers answer through the proxy.
    pub async fn start(host: &Host, contender: &Contender, launch: &Launch) -> Result<Self> {
        let ports = Ports::next(Network::proxy_ip(launch.setup));
        let mut command: Vec<OsString> = vec!["taskset".into(), "-c".into(), host.proxy_core.to_string().into()];
        if launch.setup.veth {
            command.extend(["nsenter".into(), host.network.beyond_the_veth().into()]);
        }
        if contender.peer == Some(Peer::KafkaProxy) {
            // Go would compute a post-quantum key share for each dial, which the brokers do not take.
            command.extend(["env".into(), "GODEBUG=tlsmlkem=0".into()]);
        }
        command.push("prlimit".into());
        command.extend(launch.limits.iter().map(OsString::from));
        command.push(contender.program.clone().into());
        command.extend(settings::arguments(host, contender, ports, launch)?);
        let launched = Instant::now();
        let process = Process::start(command, launch.user, host.path(&ports.file("log")))?;
        let (config_file, admin_token) = (host.path(&ports.file("toml")), host.admin_token.clone());
        let bootstrap = Endpoint::new(ports.bootstrap(), launch.setup, &host.pki)?;
        let mut proxy = Self { process, ports, launched, config_file, bootstrap, admin_token };

        while let Err(error) = proxy.greet(contender).await {
            if let Some(status) = proxy.process.exit_status()? {
                return Err(proxy.process.explain(format!("{} ended ({status})", contender.name)).into());
            }
            if launched.elapsed() > Duration::from_secs(120) {
                return Err(proxy.process.explain(format!("{} does not serve: {error}", contender.name)).into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        if launch.setup.mutual {
            let anonymous = Setup { mutual: false, ..launch.setup };
            if Session::open(&Endpoint::new(ports.broker(Node::Foreground), anonymous, &host.pki)?).await.is_ok() {
                return Err(format!("{} serves a client that has no certificate", contender.name).into());
            }
        }
        Ok(proxy)
    }

    async fn greet(&self, contender: &Contender) -> Result<()> {
        // kafka-proxy has no bootstrap port: any broker's serves.
        let bootstrap = (contender.peer != Some(Peer::KafkaProxy)).then(|| self.ports.bootstrap());
        let endpoints = Node::ALL.map(|node| self.ports.broker(node));
        for addr in bootstrap.into_iter().chain(endpoints) {
            let told = Session::open(&self.bootstrap.at(addr)).await?.broker_addrs().await?;
            if contender.rewrites_metadata() && told != endpoints {
                return Err(format!("Metadata lists {told:?}, not {endpoints:?}").into());
            }
        }
        Ok(())
    }

    pub fn endpoint(&self, node: Node) -> Endpoint {
        self.bootstrap.at(self.ports.broker(node))
    }

    pub fn has_logged(&self, message: &str) -> Result<bool> {
        Ok(self.process.log()?.contains(&format!(r#""message":"{message}""#)))
    }

    /// Rewrites kafgate's config for another `launch`. It takes effect at the next SIGHUP.
    pub fn reconfigure(&self, host: &Host, launch: &Launch) -> Result<()> {
        host.write(&self.ports.file("toml"), &settings::kafgate(host, self.ports, launch)?).map(drop)
    }

    /// Reads a page of kafgate's admin listener, and returns the size of the response.
    pub async fn get(&self, path: &str) -> Result<usize> {
        let mut stream = tokio::net::TcpStream::connect(self.ports.admin()).await?;
        let headers = format!("Host: {}\r\nAuthorization: Bearer {}", self.ports.admin(), self.admin_token);
        stream.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).await?;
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
pub struct Ports {
    ip: Ipv4Addr,
    first: u16,
}

impl Ports {
    fn next(ip: Ipv4Addr) -> Self {
        static STARTED: AtomicU16 = AtomicU16::new(0);
        // Below the ephemeral ports, which start at 32768.
        Self { ip, first: 10_000 + STARTED.fetch_add(1, Ordering::Relaxed) % 200 * 110 }
    }

    pub fn bootstrap(self) -> SocketAddr {
        (self.ip, self.first).into()
    }

    pub fn admin(self) -> SocketAddr {
        (self.ip, self.first + 1).into()
    }

    pub fn broker(self, node: Node) -> SocketAddr {
        (self.ip, self.first_broker_port() + node as u16).into()
    }

    fn first_broker_port(self) -> u16 {
        self.first + 10
    }

    fn file(self, extension: &str) -> String {
        format!("{}.{extension}", self.first)
    }
}
