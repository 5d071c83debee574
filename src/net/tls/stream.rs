//! A TLS connection whose bytes wait in pooled memory. rustls's own buffers would stay with an idle session, and
//! are filled 4 KiB at a time.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustls::client::UnbufferedClientConnection;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::UnbufferedServerConnection;
use rustls::{ClientConfig, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::records::{End, LONGEST_RECORD, Records, ToSend};
use crate::net::{Arrival, Buffer};

pub struct TlsStream {
    pub(in crate::net) tcp: TcpStream,
    records: Records,
}

impl TlsStream {
    /// Shakes hands as the server. What has been peeked at is the start of the handshake.
    pub async fn accept(Arrival { tcp, peeked }: Arrival, config: Arc<ServerConfig>) -> io::Result<Box<Self>> {
        Self::new(tcp, peeked, UnbufferedServerConnection::new(config).map(End::Server))?.handshake().await
    }

    pub async fn connect(
        tcp: TcpStream,
        config: Arc<ClientConfig>,
        name: ServerName<'static>,
    ) -> io::Result<Box<Self>> {
        Self::new(tcp, Buffer::default(), UnbufferedClientConnection::new(config, name).map(End::Client))?
            .handshake()
            .await
    }

    pub fn tcp(&self) -> &TcpStream {
        &self.tcp
    }

    /// What the peer sent, its own certificate first. rustls keeps it for the whole connection in any case.
    pub fn peer_chain(&self) -> &[CertificateDer<'static>] {
        self.records.state().peer_certificates().unwrap_or_default()
    }

    /// Records are longer than what they hold. Nothing is awaited while there is plaintext or an end to report.
    pub fn yet_to_receive(&self, plaintext: usize) -> usize {
        let Records { received, opened, peer_has_closed, .. } = &self.records;
        if opened.is_empty() && !peer_has_closed { plaintext.saturating_sub(received.len()) } else { 0 }
    }

    /// Whether the connection must close soon, because its key cannot be renewed.
    pub fn nears_record_limit(&self) -> bool {
        self.records.records_left == 0
    }

    fn new(tcp: TcpStream, received: Buffer, end: Result<End, rustls::Error>) -> io::Result<Box<Self>> {
        Ok(Box::new(Self { tcp, records: Records::new(end.map_err(io::Error::other)?, received) }))
    }

    async fn handshake(mut self: Box<Self>) -> io::Result<Box<Self>> {
        std::future::poll_fn(|cx| self.parked_after(|stream| stream.poll_handshake(cx))).await?;
        self.records.set_record_limit();
        Ok(self)
    }

    /// Gives pooled memory back, since any call may be the last for a long time.
    fn parked_after<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outcome = work(self);
        self.records.park();
        outcome
    }

    fn poll_handshake(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            let advanced = self.records.advance(&mut ReadBuf::new(&mut []), ToSend::Nothing);
            // After a failure, this sends the alert that names it.
            let sent = self.poll_send(cx);
            // A fault that follows the handshake is for the first read to report, after the data before it.
            if self.records.state().is_handshaking() {
                advanced?;
            }
            ready!(sent)?;
            if !self.records.state().is_handshaking() {
                return Poll::Ready(Ok(()));
            }
            if self.records.peer_has_closed || ready!(self.poll_receive(cx, LONGEST_RECORD))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
        }
    }

    /// Many clients skip close_notify, so an end without it is no error. Kafka's own framing shows a cut message.
    fn poll_open(&mut self, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = into.remaining();
        self.records.opened.drain_into(into);
        while into.remaining() == room && room > 0 {
            self.records.check()?;
            // Records are longer than what they hold, so this much fits `into`.
            let limit = room.saturating_sub(self.records.received.len()).max(LONGEST_RECORD);
            if self.records.peer_has_closed || ready!(self.poll_receive(cx, limit))? == 0 {
                break;
            }
            let unsent = self.records.sealed.len();
            // A failure is kept, and reported when all that came before it has been read.
            let _ = self.records.advance(into, ToSend::Nothing);
            if self.records.sealed.len() > unsent {
                let _ = self.poll_send(cx);
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>, limit: usize) -> Poll<io::Result<usize>> {
        ready!(self.tcp.poll_read_ready(cx))?;
        self.records.received.poll_fill(cx, &mut self.tcp, limit)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let sealed = &mut self.records.sealed;
        while !sealed.is_empty() {
            match ready!(Pin::new(&mut self.tcp).poll_write(cx, sealed.bytes()))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => sealed.consume(count),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.parked_after(|stream| stream.poll_open(cx, into))
    }
}

impl AsyncWrite for TlsStream {
    /// The bytes go out at the next write or flush.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let data = &data[..data.len().min(Buffer::BLOCK)];
        self.records.advance(&mut ReadBuf::new(&mut []), ToSend::Data(data))?;
        Poll::Ready(Ok(data.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.parked_after(|stream| stream.poll_send(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // rustls says it once, however often it is asked. A connection that has failed has sent its alert instead.
        let _ = self.records.advance(&mut ReadBuf::new(&mut []), ToSend::CloseNotify);
        ready!(self.as_mut().poll_flush(cx))?;
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}
