//! An HTTP client whose TLS is that of the broker leg, so that it reads the same stores and follows the same rules.

use std::io::{self, Read, Write};

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout, TcpConnector, Transport,
    TransportAdapter,
};
use ureq::{Agent, Error};

use crate::config::UpstreamTls;
use crate::net::tls::ClientContext;

pub(super) fn agent(config: ureq::config::Config, tls: &UpstreamTls) -> Agent {
    let connector = ConnectProxyConnector::default().chain(TcpConnector::default()).chain(Tls(tls.clone()));
    Agent::with_parts(config, connector, DefaultResolver::default())
}

#[derive(Debug)]
struct Tls(UpstreamTls);

impl<In: Transport> Connector<In> for Tls {
    type Out = Box<dyn Transport>;

    /// The CAs are read for each connection, so that a change in them is picked up.
    fn connect(&self, details: &ConnectionDetails, below: Option<In>) -> Result<Option<Self::Out>, Error> {
        let Some(below) = below else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(below.boxed()));
        }
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let config = ClientContext::load(&self.0).map_err(io::Error::other)?.config();
        let connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
        let socket = TransportAdapter::new(below.boxed(), details.current_time.clone());
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Box::new(Encrypted { stream: StreamOwned::new(connection, socket), buffers })))
    }
}

struct Encrypted {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    /// The first call also shakes hands.
    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let read = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(read);
        Ok(read > 0)
    }

    /// No connection is used twice.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a TLS connection")
    }
}
