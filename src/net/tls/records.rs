//! Drives rustls over buffers, with no socket: records in, plaintext out, and the reverse.

use std::io;

use rustls::client::UnbufferedClientConnection;
use rustls::server::UnbufferedServerConnection;
use rustls::unbuffered::{ConnectionState, EncryptError, UnbufferedStatus};
use rustls::{CommonState, SupportedCipherSuite};
use tokio::io::ReadBuf;

use super::refused::with_holder;
use crate::net::Buffer;

/// 16 KiB, the most that a cipher may add to that, and the header.
pub const LONGEST_RECORD: usize = (18 << 10) + 5;
/// rustls takes handshake messages of up to 64 KiB, and keeps their records in `received` until one is whole.
const LONGEST_UNFINISHED: usize = (64 << 10) + LONGEST_RECORD;
/// rustls cuts data into records of this size.
const RECORD_DATA: usize = 16 << 10;
/// One part in this many of a key's records is kept for the responses that a closing session still owes. With
/// AES-GCM that is a million records, or up to 16 GiB.
const RESERVE: u64 = 16;

pub enum End {
    Client(UnbufferedClientConnection),
    Server(UnbufferedServerConnection),
}

#[derive(Clone, Copy)]
pub enum ToSend<'a> {
    Nothing,
    /// At most a [`Buffer::BLOCK`].
    Data(&'a [u8]),
    CloseNotify,
}

pub struct Records {
    end: End,
    /// After each [`Self::advance`], only the start of a record or of a handshake message.
    pub received: Buffer,
    /// Plaintext that the reader had no room for.
    pub opened: Buffer,
    pub sealed: Buffer,
    pub peer_has_closed: bool,
    /// How many more records may be sealed before the reserve is touched.
    pub records_left: u64,
    /// rustls must not be shown the bytes that it has refused again.
    failure: Option<Box<rustls::Error>>,
}

/// What a turn of rustls has left to do.
enum Progress {
    More,
    PeerClosed,
    /// No more can be done until more is received. Says whether data can be sent.
    Done(bool),
}

impl Records {
    pub fn new(end: End, received: Buffer) -> Self {
        let (opened, sealed) = Default::default();
        Self { end, received, opened, sealed, peer_has_closed: false, records_left: u64::MAX, failure: None }
    }

    pub fn state(&self) -> &CommonState {
        match &self.end {
            End::Client(connection) => connection,
            End::Server(connection) => connection,
        }
    }

    /// Follows the handshake. At a suite's limit rustls renews a TLS 1.3 key, but cuts a TLS 1.2 connection.
    pub fn set_record_limit(&mut self) {
        if let Some(SupportedCipherSuite::Tls12(suite)) = self.state().negotiated_cipher_suite() {
            let limit = suite.common.confidentiality_limit;
            self.records_left = limit - limit / RESERVE;
        }
    }

    pub fn check(&self) -> io::Result<()> {
        self.failure
            .as_deref()
            .map_or(Ok(()), |failure| Err(io::Error::new(io::ErrorKind::InvalidData, failure.clone())))
    }

    /// Opens every whole record, into `plaintext` as far as it has room, and then seals `to_send`.
    pub fn advance(&mut self, plaintext: &mut ReadBuf<'_>, to_send: ToSend<'_>) -> io::Result<()> {
        if let ToSend::Data(data) = to_send {
            self.records_left = self.records_left.saturating_sub(data.len().div_ceil(RECORD_DATA) as u64);
        }
        while self.failure.is_none() {
            match self.turn(plaintext, to_send) {
                Ok(Progress::More) => {}
                Ok(Progress::PeerClosed) => {
                    self.peer_has_closed = true;
                    self.received.consume(self.received.len());
                }
                Ok(Progress::Done(_)) if self.received.len() > LONGEST_UNFINISHED => {
                    self.fail(rustls::InvalidMessage::HandshakePayloadTooLarge.into());
                }
                Ok(Progress::Done(false)) if matches!(to_send, ToSend::Data(_)) => {
                    return Err(io::ErrorKind::BrokenPipe.into());
                }
                Ok(Progress::Done(_)) => return Ok(()),
                Err(failure) => self.fail(failure),
            }
        }
        self.check()
    }

    pub fn park(&mut self) {
        self.received.park();
        self.opened.park();
        self.sealed.park();
    }

    fn fail(&mut self, failure: rustls::Error) {
        self.failure = Some(Box::new(with_holder(failure)));
        // rustls hands over its alert before it looks at what was received.
        while self.state().wants_write() && self.turn(&mut ReadBuf::new(&mut []), ToSend::Nothing).is_ok() {}
    }

    fn turn(&mut self, plaintext: &mut ReadBuf<'_>, to_send: ToSend<'_>) -> Result<Progress, rustls::Error> {
        let Self { end, received, opened, sealed, .. } = self;
        let mut turn = Turn { plaintext, opened, sealed, to_send, discard: 0 };
        let progress = match end {
            End::Client(connection) => turn.take(connection.process_tls_records(received.bytes_mut())),
            End::Server(connection) => turn.take(connection.process_tls_records(received.bytes_mut())),
        };
        received.consume(turn.discard);
        progress
    }
}

/// Where one turn of rustls puts what it gives.
struct Turn<'a, 'b> {
    plaintext: &'a mut ReadBuf<'b>,
    opened: &'a mut Buffer,
    sealed: &'a mut Buffer,
    to_send: ToSend<'a>,
    /// How many received bytes are finished with.
    discard: usize,
}

impl Turn<'_, '_> {
    fn take<Side>(&mut self, status: UnbufferedStatus<'_, '_, Side>) -> Result<Progress, rustls::Error> {
        self.discard = status.discard;
        match status.state? {
            ConnectionState::ReadTraffic(mut traffic) => {
                while let Some(record) = traffic.next_record().transpose()? {
                    self.discard += record.discard;
                    let (fits, rest) = record.payload.split_at(record.payload.len().min(self.plaintext.remaining()));
                    self.plaintext.put_slice(fits);
                    self.opened.append(rest);
                }
            }
            ConnectionState::EncodeTlsData(mut record) => {
                self.sealed.append_with(LONGEST_RECORD, |room| record.encode(room)).map_err(cannot_seal)?;
            }
            ConnectionState::TransmitTlsData(sealed) => sealed.done(),
            ConnectionState::WriteTraffic(mut traffic) => {
                match self.to_send {
                    ToSend::Nothing => Ok(()),
                    ToSend::Data(data) => {
                        self.sealed.append_with(data.len() + Buffer::SLACK, |room| traffic.encrypt(data, room))
                    }
                    ToSend::CloseNotify => {
                        self.sealed.append_with(Buffer::SLACK, |room| traffic.queue_close_notify(room))
                    }
                }
                .map_err(|error| match error {
                    EncryptError::EncryptExhausted => rustls::Error::EncryptError,
                    other => cannot_seal(other),
                })?;
                return Ok(Progress::Done(true));
            }
            ConnectionState::PeerClosed => return Ok(Progress::PeerClosed),
            // Early data is never accepted, so this is a handshake that waits or a connection that both have closed.
            _ => return Ok(Progress::Done(false)),
        }
        Ok(Progress::More)
    }
}

fn cannot_seal(error: impl std::error::Error) -> rustls::Error {
    rustls::Error::General(error.to_string())
}
