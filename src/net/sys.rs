//! Every call that only Linux has, and all `unsafe`. Elsewhere there are no pipes, so the copy path serves, and
//! keepalive alone finds dead peers.

use std::net::TcpListener;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::unix::AsyncFd;

pub use platform::{choose_port_at_connect, give_up_after, reset, socket_memory, unlimit_buffers};
pub use platform::{discard, make_pipe, peer_state, probe_at_least_every, set_low_water, set_peek_offset, splice};

/// What the kernel knows of the other end of a connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct PeerState {
    /// A FIN or a reset has arrived, perhaps behind bytes that are still unread.
    pub hung_up: bool,
    /// Some of what was written has not been acknowledged.
    pub undelivered: bool,
    /// Data is being sent again, which a probe of a closed window is not.
    pub retransmitting: bool,
    /// For how long packets have been sent again and again with no answer. A peer that is alive but not reading
    /// answers each window probe, so it never counts; TCP_USER_TIMEOUT would cut it.
    pub unanswered_for: Duration,
}

/// A socket's memory in the kernel, in bytes and with the kernel's own overhead.
#[derive(Clone, Copy, Debug, Default)]
pub struct SocketMemory {
    pub unread: usize,
    pub receive_buffer: usize,
    /// Not acknowledged, whether it has been sent or not.
    pub unsent: usize,
    pub send_buffer: usize,
}

/// About how many bytes a write would take now.
pub fn send_room(socket: impl AsFd) -> Option<u32> {
    socket_memory(socket).map(|memory| memory.send_buffer.saturating_sub(memory.unsent) as u32)
}

/// Has the socket's close send a reset, and drop what is unsent.
pub fn close_with_reset(socket: impl AsFd) {
    let _ = rustix::net::sockopt::set_socket_linger(socket, Some(Duration::ZERO));
}

/// The value of SO_SNDBUF or SO_RCVBUF for a buffer of `bytes`. Linux doubles it.
pub fn buffer_option(bytes: usize) -> usize {
    if cfg!(target_os = "linux") { bytes / 2 } else { bytes }
}

#[allow(unsafe_code)]
pub fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointer.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    u64::try_from(pages).ok()?.checked_mul(u64::try_from(size).ok()?)
}

/// Left alone, glibc keeps up to 64 MiB of freed memory for each thread, and reserves as much address space for each.
#[allow(unsafe_code, unused_variables)]
pub fn tune_allocator(address_space_is_limited: bool) {
    // SAFETY: `mallopt` takes no pointer, and locks the allocator.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // Above a pooled block, so that a stalled reader costs no system call.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        if address_space_is_limited {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// Gives the system the free pages that lie between those in use.
#[allow(unsafe_code)]
pub fn return_free_memory() {
    // SAFETY: `malloc_trim` takes no pointer, and locks each arena.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Watches a listener whose connections go to other runtimes. tokio's own listener would register each one here first.
#[allow(unsafe_code)]
pub fn watch_listener(listener: Arc<TcpListener>) -> std::io::Result<AsyncFd<Arc<TcpListener>>> {
    // SAFETY: the `Arc` keeps the descriptor open, and unchanged, for as long as the `AsyncFd` lives.
    Ok(unsafe { AsyncFd::register(listener) }?)
}

/// Whether a read would find bytes, up to the socket's low-water mark, or the end of the stream.
pub fn is_readable(socket: impl AsFd) -> bool {
    poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}

/// Zero if nothing is there. Unlike the runtime's own, this leaves the socket marked as readable. The kernel reports
/// an error only once.
pub fn peek(socket: impl AsFd, into: &mut [u8]) -> std::io::Result<usize> {
    match rustix::net::recv(socket, into, rustix::net::RecvFlags::PEEK) {
        Err(rustix::io::Errno::AGAIN) => Ok(0),
        peeked => Ok(peeked?.0),
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, OwnedFd};
    use std::time::Duration;

    use rustix::pipe::{PipeFlags, SpliceFlags};

    use super::{PeerState, SocketMemory};

    const TCP_ESTABLISHED: u8 = 1;
    /// Sent our own FIN, and have not had the peer's.
    const TCP_FIN_WAIT: [u8; 2] = [4, 5];
    /// Since Linux 6.15.
    const TCP_RTO_MAX_MS: libc::c_int = 44;
    const SO_MEMINFO: libc::c_int = 55;
    /// Since Linux 5.15.
    const SO_BUF_LOCK: libc::c_int = 72;

    /// The read and write ends of a pipe that holds `size` bytes.
    pub fn make_pipe(size: usize) -> io::Result<(OwnedFd, OwnedFd)> {
        let (read, write) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        rustix::pipe::fcntl_setpipe_size(&write, size)?;
        Ok((read, write))
    }

    pub fn splice(from: impl AsFd, to: impl AsFd, limit: usize, more: bool) -> io::Result<usize> {
        let mut flags = SpliceFlags::MOVE | SpliceFlags::NONBLOCK;
        flags.set(SpliceFlags::MORE, more);
        Ok(rustix::pipe::splice(from, None, to, None, limit, flags)?)
    }

    /// Takes `count` bytes that have been peeked at off a socket, without copying them again.
    pub fn discard(socket: impl AsFd, count: usize) -> io::Result<()> {
        // SAFETY: under MSG_TRUNC a TCP socket writes nothing to the buffer.
        let taken = unsafe { libc::recv(socket.as_fd().as_raw_fd(), std::ptr::null_mut(), count, libc::MSG_TRUNC) };
        if usize::try_from(taken) == Ok(count) { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    pub fn socket_memory(socket: impl AsFd) -> Option<SocketMemory> {
        let [unread, receive_buffer, _, send_buffer, _, unsent] =
            option(socket, libc::SOL_SOCKET, SO_MEMINFO)?.map(|bytes| bytes as usize);
        Some(SocketMemory { unread, receive_buffer, unsent, send_buffer })
    }

    /// Has the kernel tune both buffers again, from a receive buffer of about `receive_buffer` bytes.
    pub fn unlimit_buffers(socket: impl AsFd, receive_buffer: usize) {
        set_option(&socket, libc::SOL_SOCKET, SO_BUF_LOCK, 0);
        // Tuning grows a receive buffer only past the best rate so far, which a small one cannot reach. A low-water
        // mark grows it at once, and does not fix its size.
        if let Some([low_water]) = option(&socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT) {
            set_low_water(&socket, receive_buffer / 4 * 3);
            set_low_water(&socket, low_water as usize);
        }
    }

    pub fn peer_state(socket: impl AsFd) -> PeerState {
        // The start of `struct tcp_info`, which has not changed since Linux 2.6.
        let Some(info): Option<[u32; 15]> = option(&socket, libc::IPPROTO_TCP, libc::TCP_INFO) else {
            return PeerState::default();
        };
        let [state, _, retransmits, probes] = info[0].to_ne_bytes();
        let (since_data_sent, since_ack) = (info[11], info[14]);
        let unanswered = probes >= 2 || (retransmits >= 2 && since_data_sent < since_ack);
        PeerState {
            hung_up: state != TCP_ESTABLISHED && !TCP_FIN_WAIT.contains(&state),
            undelivered: socket_memory(&socket).is_some_and(|memory| memory.unsent > 0),
            retransmitting: retransmits > 0 && since_data_sent < since_ack,
            unanswered_for: Duration::from_millis(if unanswered { since_ack.into() } else { 0 }),
        }
    }

    /// Has the kernel drop the connection once the peer has taken nothing for `timeout`, even after a close. That
    /// includes a live peer that does not read. Zero leaves it to `tcp_retries2` again.
    pub fn give_up_after(socket: impl AsFd, timeout: Duration) {
        set_option(socket, libc::IPPROTO_TCP, libc::TCP_USER_TIMEOUT, timeout.as_millis() as i32);
    }

    /// Window probes back off to two minutes, which would hide a stalled peer's death for twice that. The kernel
    /// gives up after `tcp_retries2` tries, so a short `interval` also makes it give up sooner.
    pub fn probe_at_least_every(socket: impl AsFd, interval: Duration) {
        set_option(socket, libc::IPPROTO_TCP, TCP_RTO_MAX_MS, interval.as_millis().clamp(1000, 120_000) as i32);
    }

    /// A port that `bind` chooses serves one connection. One that `connect` chooses serves one to each broker.
    pub fn choose_port_at_connect(socket: impl AsFd) {
        set_option(socket, libc::IPPROTO_IP, libc::IP_BIND_ADDRESS_NO_PORT, 1);
    }

    /// Resets the connection now, and keeps the descriptor.
    pub fn reset(socket: impl AsFd) {
        let _ = rustix::net::connect_unspec(socket);
    }

    /// Makes the socket readable only once `bytes` have arrived, or the stream has ended.
    pub fn set_low_water(socket: impl AsFd, bytes: usize) {
        set_option(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, i32::try_from(bytes).unwrap_or(1));
    }

    /// Has the next peek start that far into what is unread. With `None`, every peek starts at its front.
    pub fn set_peek_offset(socket: impl AsFd, offset: Option<usize>) -> io::Result<()> {
        try_option(socket, libc::SOL_SOCKET, libc::SO_PEEK_OFF, offset.map_or(-1, |offset| offset as i32))
    }

    fn option<const N: usize>(socket: impl AsFd, level: libc::c_int, name: libc::c_int) -> Option<[u32; N]> {
        let mut value = [0u32; N];
        let mut size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: the kernel writes at most `size` bytes to `value`, and any bytes are a valid `u32`.
        let status =
            unsafe { libc::getsockopt(socket.as_fd().as_raw_fd(), level, name, value.as_mut_ptr().cast(), &mut size) };
        (status == 0).then_some(value)
    }

    /// These options only tune, so a kernel that lacks one is no error.
    fn set_option(socket: impl AsFd, level: libc::c_int, name: libc::c_int, value: i32) {
        let _ = try_option(socket, level, name, value);
    }

    fn try_option(socket: impl AsFd, level: libc::c_int, name: libc::c_int, value: i32) -> io::Result<()> {
        let size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: the kernel reads `size` bytes of `value`, which outlives the call.
        let status =
            unsafe { libc::setsockopt(socket.as_fd().as_raw_fd(), level, name, (&raw const value).cast(), size) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::time::Duration;

    use super::{PeerState, SocketMemory};

    pub fn make_pipe(_: usize) -> io::Result<(OwnedFd, OwnedFd)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn splice(_: impl AsFd, _: impl AsFd, _: usize, _: bool) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn discard(_: impl AsFd, _: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn socket_memory(_: impl AsFd) -> Option<SocketMemory> {
        None
    }

    pub fn unlimit_buffers(_: impl AsFd, _: usize) {}

    pub fn give_up_after(_: impl AsFd, _: Duration) {}

    pub fn peer_state(_: impl AsFd) -> PeerState {
        PeerState::default()
    }

    pub fn probe_at_least_every(_: impl AsFd, _: Duration) {}

    pub fn reset(socket: impl AsFd) {
        let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Both);
    }

    pub fn choose_port_at_connect(_: impl AsFd) {}

    pub fn set_low_water(_: impl AsFd, _: usize) {}

    pub fn set_peek_offset(_: impl AsFd, _: Option<usize>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
