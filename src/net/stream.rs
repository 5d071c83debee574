//! One leg of a session, plain or TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use super::{Buffer, Socket};

/// One write takes a whole block, with room for the records' own bytes.
const TLS_SEND_LIMIT: Option<usize> = Some(2 * Buffer::BLOCK);

pub enum Stream {
    Plain(Socket),
    Tls(Box<TlsStream<Socket>>),
}

impl Stream {
    pub fn tcp(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket.tcp(),
            Self::Tls(tls) => tls.get_ref().0.tcp(),
        }
    }

    /// The connection, if the stream's next bytes are exactly those in the kernel.
    pub fn spliceable(&self) -> Option<&TcpStream> {
        match self {
            Self::Plain(socket) if socket.peeked().is_empty() => Some(socket.tcp()),
            _ => None,
        }
    }

    /// Gives pooled memory back before a wait.
    pub fn park(&mut self) {
        match self {
            Self::Plain(socket) => socket.park(),
            Self::Tls(tls) => tls.get_mut().0.park(),
        }
    }
}

impl From<Socket> for Stream {
    fn from(socket: Socket) -> Self {
        Self::Plain(socket)
    }
}

impl From<tokio_rustls::client::TlsStream<Socket>> for Stream {
    fn from(mut tls: tokio_rustls::client::TlsStream<Socket>) -> Self {
        tls.get_mut().1.set_buffer_limit(TLS_SEND_LIMIT);
        Self::Tls(Box::new(tls.into()))
    }
}

impl From<tokio_rustls::server::TlsStream<Socket>> for Stream {
    fn from(mut tls: tokio_rustls::server::TlsStream<Socket>) -> Self {
        tls.get_mut().1.set_buffer_limit(TLS_SEND_LIMIT);
        Self::Tls(Box::new(tls.into()))
    }
}

macro_rules! on_either {
    ($stream:expr, $method:ident($($argument:expr),*)) => {
        match $stream.get_mut() {
            Stream::Plain(socket) => Pin::new(socket).$method($($argument),*),
            Stream::Tls(tls) => Pin::new(&mut **tls).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if let Self::Tls(tls) = &mut *self {
            tls.get_mut().0.set_read_ahead(buf.remaining());
        }
        match on_either!(self, poll_read(cx, buf)) {
            // Many clients skip close_notify. Kafka's own framing shows a cut message.
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            polled => polled,
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        on_either!(self, poll_write(cx, buf))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self, poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self, poll_shutdown(cx))
    }
}
