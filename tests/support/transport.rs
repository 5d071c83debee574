//! A blocking connection that carries frames, plain or under TLS.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use socket2::SockRef;

/// More than any test sends, and less than TLS or HTTP look like.
const LONGEST_FRAME: u32 = 200 << 20;

pub struct Transport {
    pub socket: Arc<TcpStream>,
    stream: BufReader<Box<dyn Duplex>>,
}

impl Transport {
    pub fn plain(socket: Arc<TcpStream>) -> Self {
        Self { stream: BufReader::new(Box::new(Shared(socket.clone()))), socket }
    }

    pub fn tls<C, S>(socket: Arc<TcpStream>, tls: C) -> Self
    where
        C: std::ops::DerefMut<Target = rustls::ConnectionCommon<S>> + Send + 'static,
        S: rustls::SideData + 'static,
    {
        Self { stream: BufReader::new(Box::new(rustls::StreamOwned::new(tls, Shared(socket.clone())))), socket }
    }

    /// What follows the length.
    pub fn read_frame(&mut self) -> io::Result<Bytes> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        if length > LONGEST_FRAME {
            return Err(io::Error::other(format!("{length} is not the length of a frame")));
        }
        let mut frame = vec![0; length as usize];
        self.stream.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    pub fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.stream.read(into)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)?;
        self.stream.get_mut().flush()
    }
}

/// Makes the last close of `socket` send a reset, and wakes a thread that reads it.
pub fn reset(socket: &TcpStream) {
    let _ = SockRef::from(socket).set_linger(Some(Duration::ZERO));
    let _ = socket.shutdown(Shutdown::Read);
}

pub fn bind_to_address(socket: &socket2::Socket, addr: std::net::SocketAddr) {
    socket.set_reuse_address(true).unwrap();
    socket.bind(&addr.into()).unwrap_or_else(|error| panic!("cannot bind {addr}: {error}"));
}

trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

/// Lets another thread close the socket without a second descriptor.
struct Shared(Arc<TcpStream>);

impl Read for Shared {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&*self.0).read(into) {
                // A read with a timeout is not restarted after a signal.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
