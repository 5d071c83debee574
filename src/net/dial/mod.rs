//! Reaching a broker: dial overrides, then names and TCP, then a tunnel, then TLS.

mod caller;
mod error;
mod lookup_pool;
mod race;
mod resolve;
mod secret;
mod source;
mod tunnel;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

pub use caller::{Caller, EntryCertificate};
pub use error::{DialError, Stage, TunnelError};
pub use lookup_pool::THREADS as LOOKUP_THREADS;
pub use resolve::Purpose;
use resolve::Resolver;
pub use secret::read_secret;
pub use source::check_source;

use super::tls::{ClientContext, TlsFileError, TlsStream};
use super::{Stream, set_options};
use crate::addr::{HostPort, RealAddr};
use crate::config::Upstream;

/// Opens connections to the brokers of one cluster.
pub struct Dialer {
    upstream: Upstream,
    dead_peer_timeout: Duration,
    tls: Option<ClientContext>,
    resolver: Resolver,
}

impl Dialer {
    pub fn new(upstream: &Upstream, dead_peer_timeout: Duration) -> Result<Self, TlsFileError> {
        let tls = upstream.tls.as_ref().map(ClientContext::load).transpose()?;
        Ok(Self { upstream: upstream.clone(), dead_peer_timeout, tls, resolver: Resolver::default() })
    }

    pub fn tls(&self) -> Option<&ClientContext> {
        self.tls.as_ref()
    }

    /// Connects to [`Self::target`].
    pub async fn dial(&self, advertised: &RealAddr) -> Result<Stream, DialError> {
        self.dial_as(Caller::default(), advertised, &self.target(advertised), &[]).await
    }

    /// TLS always sends and verifies `advertised`, wherever the bytes go. `target` is looked up if `resolved` is empty.
    pub async fn dial_as(
        &self,
        caller: Caller<'_>,
        advertised: &RealAddr,
        target: &HostPort,
        resolved: &[SocketAddr],
    ) -> Result<Stream, DialError> {
        let deadline = self.deadline();
        let socket = self.open_socket(caller.source, target, resolved, deadline).await?;
        let Some(tls) = &self.tls else { return Ok(Stream::Plain(socket)) };
        let tls = caller.tls_config(tls);
        // Boxed, as are the tunnels, so that a plain session's future has no room set aside for them.
        self.before(deadline, Stage::Tls, target, Box::pin(secure(socket, tls, advertised))).await
    }

    /// As [`Self::dial`], but stops before TLS.
    pub async fn connect(&self, advertised: &RealAddr) -> Result<Stream, DialError> {
        self.open_socket(None, &self.target(advertised), &[], self.deadline()).await.map(Stream::Plain)
    }

    /// The addresses that a dial would try. There are none under a tunnel, whose far end resolves names.
    ///
    /// Any number of calls may overlap. They take turns on a few threads, and dials do not wait for them.
    pub async fn resolve(&self, target: &HostPort, purpose: Purpose) -> Result<Vec<SocketAddr>, DialError> {
        if self.upstream.tunnel.is_some() {
            return Ok(Vec::new());
        }
        self.before(self.deadline(), Stage::Resolving, target, self.resolver.resolve(target, purpose)).await
    }

    /// Where the dial overrides lead.
    pub fn target(&self, advertised: &RealAddr) -> HostPort {
        self.upstream.target(advertised)
    }

    async fn open_socket(
        &self,
        source: Option<IpAddr>,
        target: &HostPort,
        resolved: &[SocketAddr],
        deadline: Instant,
    ) -> Result<TcpStream, DialError> {
        let tcp = match &self.upstream.tunnel {
            None => self.open_tcp(source, target, resolved, deadline).await?,
            Some(settings) => {
                let failed = |cause| DialError::Tunnel { tunnel: settings.addr.clone(), target: target.clone(), cause };
                let mut tcp = self
                    .open_tcp(source, &settings.addr, &[], deadline)
                    .await
                    .map_err(|error| failed(TunnelError::Unreachable(Box::new(error))))?;
                let crossing = Box::pin(tunnel::cross(&mut tcp, settings, target));
                timeout_at(deadline, crossing).await.unwrap_or(Err(TunnelError::Silent)).map_err(failed)?;
                tcp
            }
        };
        set_options(&tcp, self.dead_peer_timeout).map_err(|source| DialError::of_connect(target, source))?;
        Ok(tcp)
    }

    async fn open_tcp(
        &self,
        source: Option<IpAddr>,
        target: &HostPort,
        resolved: &[SocketAddr],
        deadline: Instant,
    ) -> Result<TcpStream, DialError> {
        let mut addrs = match resolved {
            [] => self.before(deadline, Stage::Resolving, target, self.resolver.resolve(target, Purpose::Dial)).await?,
            known => known.to_vec(),
        };
        if let Some(ip) = source {
            addrs.retain(|addr| addr.is_ipv4() == ip.is_ipv4());
            if addrs.is_empty() {
                return Err(DialError::SourceFamily { ip, target: target.clone() });
            }
        }
        let failed =
            |error| source.and_then(|ip| check_source(ip).err()).unwrap_or(DialError::of_connect(target, error));
        let connecting = async { race::connect(source, addrs).await.map_err(failed) };
        self.before(deadline, Stage::Connecting, target, connecting).await
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.upstream.connect_timeout
    }

    async fn before<T>(
        &self,
        deadline: Instant,
        stage: Stage,
        target: &HostPort,
        work: impl Future<Output = Result<T, DialError>>,
    ) -> Result<T, DialError> {
        let after = self.upstream.connect_timeout;
        timeout_at(deadline, work).await.map_err(|_| DialError::TimedOut { target: target.clone(), stage, after })?
    }
}

async fn secure(socket: TcpStream, tls: Arc<ClientConfig>, advertised: &RealAddr) -> Result<Stream, DialError> {
    let failed = |source| DialError::Tls { advertised: advertised.clone(), source };
    // A trailing dot steers DNS. Neither SNI nor a certificate has one.
    let name = ServerName::try_from(advertised.host.trim_end_matches('.').to_owned())
        .map_err(|_| DialError::InvalidName { advertised: advertised.clone() })?;
    TlsStream::connect(socket, tls, name).await.map(Stream::Tls).map_err(failed)
}
