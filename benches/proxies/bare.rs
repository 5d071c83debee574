//! A relay that understands nothing, to show what the kernel and the cipher alone cost. It has one thread, and no
//! timers, limits or counters. Under TLS it opens and seals each record where it was read.

use std::cell::RefCell;
use std::io::{self, IoSlice, IoSliceMut};
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use rustix::pipe::{self, PipeFlags, SpliceFlags};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::net::{TcpSocket, TcpStream};

use crate::Result;
use crate::traffic::tls::{self, DATA, HEADER, Key, MOST_CONTENT, OVERHEAD, Pki, Receiving, first_record};
use crate::traffic::{MIB, Setup, Tls};

/// A whole record on the wire.
const SLOT: usize = MOST_CONTENT + OVERHEAD;
/// About 512 KiB, which stays in a core's own cache between the read, the cipher and the write.
const BLOCK: usize = 32 * SLOT;

thread_local! {
    /// A direction holds one only while it has bytes to pass on, so the same few are used again and again.
    static PIPES: RefCell<Vec<(OwnedFd, OwnedFd)>> = RefCell::default();
    static BLOCKS: RefCell<Vec<Vec<u8>>> = RefCell::default();
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// Each address to listen on, and the broker behind it.
    pub routes: Vec<(SocketAddr, SocketAddr)>,
    pub setup: Setup,
    pub splices: bool,
    /// How many bytes it peeks at before each splice, as a proxy must that reads headers.
    pub peeks: usize,
    pub pki: Pki,
}

struct Route {
    broker: SocketAddr,
    splices: bool,
    peeks: usize,
    to_clients: Option<Arc<ServerConfig>>,
    to_broker: Option<Arc<ClientConfig>>,
}

pub async fn run(plan: &Path) -> Result<()> {
    let Plan { routes, setup, splices, peeks, pki } = serde_json::from_slice(&std::fs::read(plan)?)?;
    let mut listeners = Vec::new();
    for (listen, broker) in routes {
        let to_clients = (setup.tls != Tls::Off).then(|| pki.server(setup)).transpose()?;
        let to_broker = (setup.tls == Tls::Both).then(|| pki.verifying_client(setup).map(Arc::new)).transpose()?;
        listeners.push(accept(listen, Arc::new(Route { broker, splices, peeks, to_clients, to_broker })));
    }
    futures_util::future::try_join_all(listeners).await.map(drop)
}

async fn accept(listen: SocketAddr, route: Arc<Route>) -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(listen)?;
    let listener = socket.listen(4096)?;
    loop {
        tokio::spawn(relay(listener.accept().await?.0, Arc::clone(&route)));
    }
}

/// Ends when either side closes. A fault shows as a failed load.
async fn relay(mut client: TcpStream, route: Arc<Route>) -> Result<()> {
    let (mut to_client, mut from_client, mut to_broker, mut from_broker) = (None, None, None, None);
    if let Some(config) = &route.to_clients {
        let connection = ServerConnection::new(Arc::clone(config))?;
        (to_client, from_client) = Some(tls::handshake(&mut client, connection).await?).unzip();
    }
    let mut broker = TcpStream::connect(route.broker).await?;
    broker.set_nodelay(true)?;
    if let Some(config) = &route.to_broker {
        let connection = ClientConnection::new(Arc::clone(config), route.broker.ip().into())?;
        (to_broker, from_broker) = Some(tls::handshake(&mut broker, connection).await?).unzip();
    }
    if route.splices {
        return tokio::select! { end = splice(&client, &broker, route.peeks) => end, end = splice(&broker, &client, route.peeks) => end };
    }
    tokio::select! {
        end = copy(&client, from_client, &broker, to_broker) => end,
        end = copy(&broker, from_broker, &client, to_client) => end,
    }
}

async fn splice(from: &TcpStream, to: &TcpStream, peeks: usize) -> Result<()> {
    fn once(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
        Ok(pipe::splice(from, None, to, None, most, SpliceFlags::MOVE | SpliceFlags::NONBLOCK)?)
    }
    loop {
        from.readable().await?;
        if peeks > 0 && !peek(from, peeks)? {
            continue;
        }
        let (out, into) = PIPES.with_borrow_mut(Vec::pop).map_or_else(large_pipe, Ok)?;
        let taken = unless_blocked(from.try_io(Interest::READABLE, || once(from, &into, MIB)))?;
        let mut left = taken.unwrap_or(0);
        while left > 0 {
            left -= to.async_io(Interest::WRITABLE, || once(&out, to, left)).await?;
        }
        PIPES.with_borrow_mut(|pipes| pipes.push((out, into)));
        if taken == Some(0) {
            return Ok(());
        }
    }
}

/// Says whether the socket had anything to report.
fn peek(from: &TcpStream, most: usize) -> Result<bool> {
    thread_local!(static SEEN: RefCell<Vec<u8>> = RefCell::default());
    SEEN.with_borrow_mut(|seen| {
        seen.resize(most, 0);
        let peek = || Ok(rustix::net::recv(from, &mut seen[..], rustix::net::RecvFlags::PEEK)?.0);
        Ok(unless_blocked(from.try_io(Interest::READABLE, peek))?.is_some())
    })
}

fn large_pipe() -> Result<(OwnedFd, OwnedFd)> {
    let ends = pipe::pipe_with(PipeFlags::NONBLOCK)?;
    pipe::fcntl_setpipe_size(&ends.1, MIB)?;
    Ok(ends)
}

async fn copy(from: &TcpStream, mut opens: Option<Receiving>, to: &TcpStream, mut seals: Option<Key>) -> Result<()> {
    loop {
        if opens.as_ref().and_then(|receiving| first_record(&receiving.unread)).is_none() {
            from.readable().await?;
        }
        let mut block = BLOCKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| vec![0; BLOCK]);
        let contents = match &mut opens {
            Some(receiving) => read_records(from, receiving, &mut block)?,
            None => read_plain(from, seals.is_some(), &mut block)?,
        };
        if let Some(contents) = &contents {
            write(to, seals.as_mut(), &mut block, contents).await?;
        }
        BLOCKS.with_borrow_mut(|blocks| blocks.push(block));
        if contents.is_none() {
            return Ok(());
        }
    }
}

/// Where the bytes to pass on lie in a block, or `None` at the end of the stream.
type Contents = Option<Vec<Range<usize>>>;

/// Bytes that will be sealed are read with gaps for each record's header and tag.
fn read_plain(from: &TcpStream, leaves_gaps: bool, block: &mut [u8]) -> Result<Contents> {
    let (step, start, size) = if leaves_gaps { (SLOT, HEADER, MOST_CONTENT) } else { (BLOCK, 0, BLOCK) };
    let mut slots: Vec<_> = block.chunks_mut(step).map(|slot| IoSliceMut::new(&mut slot[start..][..size])).collect();
    let content = |at: usize, count: usize| {
        let first = at / size * step + start;
        first..first + size.min(count - at)
    };
    Ok(read(from, &mut slots)?.map(|count| (0..count).step_by(size).map(|at| content(at, count)).collect()))
}

fn read_records(from: &TcpStream, receiving: &mut Receiving, block: &mut [u8]) -> Result<Contents> {
    let (front, space) = block.split_at_mut(receiving.unread.len());
    front.copy_from_slice(&receiving.unread);
    let Some(count) = read(from, &mut [IoSliceMut::new(space)])? else { return Ok(None) };
    let (mut at, end, mut contents) = (0, front.len() + count, Vec::new());
    while let Some(length) = first_record(&block[at..end]) {
        // The synthetic ends send nothing else but the alert that closes.
        let (DATA, content) = receiving.key.open(&mut block[at..at + length])? else { return Ok(None) };
        contents.push(at + HEADER..at + HEADER + content.len());
        at += length;
    }
    block[at..end].clone_into(&mut receiving.unread);
    Ok(Some(contents))
}

/// `None` is the end of the stream.
fn read(from: &TcpStream, slots: &mut [IoSliceMut]) -> Result<Option<usize>> {
    let Some(count) = unless_blocked(from.try_read_vectored(slots))? else { return Ok(Some(0)) };
    if count < slots.iter().map(|slot| slot.len()).sum() {
        // The socket is empty. Saying so saves the read that would find it out.
        unless_blocked(from.try_io(Interest::READABLE, || Err(io::ErrorKind::WouldBlock.into())))?;
    }
    Ok((count > 0).then_some(count))
}

async fn write(to: &TcpStream, seals: Option<&mut Key>, block: &mut [u8], contents: &[Range<usize>]) -> Result<()> {
    let mut slices = match seals {
        Some(key) => {
            let mut end = 0;
            for content in contents {
                end = content.end + OVERHEAD - HEADER;
                key.seal(DATA, &mut block[content.start - HEADER..end])?;
            }
            vec![IoSlice::new(&block[..end])]
        }
        None => contents.iter().map(|content| IoSlice::new(&block[content.clone()])).collect(),
    };
    let mut left = &mut slices[..];
    while left.iter().any(|slice| !slice.is_empty()) {
        to.writable().await?;
        let written = unless_blocked(to.try_write_vectored(left))?;
        IoSlice::advance_slices(&mut left, written.unwrap_or(0));
    }
    Ok(())
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
