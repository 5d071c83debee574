//! TLS for the synthetic ends and the bare relay. rustls makes the handshake, and records are then handled here, so
//! that a sender decides the size of each write and a receiver need not decrypt what it does not compare.

mod config;
mod record;

use rustls::Connection;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub use config::Pki;
pub use record::{ALERT, DATA, HEADER, Key, MOST_CONTENT, OVERHEAD, first_record};

use crate::Result;

pub struct Receiving {
    pub key: Key,
    /// Read from the socket, and not yet opened.
    pub unread: Vec<u8>,
}

/// Returns the key for sending, and the state for receiving.
pub async fn handshake(socket: &mut TcpStream, connection: impl Into<Connection>) -> Result<(Key, Receiving)> {
    let (mut connection, mut unread) = (connection.into(), Vec::new());
    loop {
        // One record at a time, so that rustls takes none of those that follow the handshake.
        while let Some(length) = first_record(&unread).filter(|_| connection.is_handshaking()) {
            let mut record = &unread[..length];
            while !record.is_empty() {
                connection.read_tls(&mut record)?;
                connection.process_new_packets()?;
            }
            unread.drain(..length);
        }
        let mut flight = Vec::new();
        while connection.wants_write() {
            connection.write_tls(&mut flight)?;
        }
        socket.write_all(&flight).await?;
        if !connection.is_handshaking() {
            let secrets = connection.dangerous_extract_secrets()?;
            return Ok((Key::new(secrets.tx)?, Receiving { key: Key::new(secrets.rx)?, unread }));
        }
        unread.reserve(4096);
        if socket.read_buf(&mut unread).await? == 0 {
            return Err(super::stream::closed());
        }
    }
}
