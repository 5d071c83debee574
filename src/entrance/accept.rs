//! Takes connections from one listener and hands them to the workers.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::admission::admit;
use super::listeners::BACKLOG;
use super::session_limit::{refusal, session_limit};
use crate::policy::{Origin, is_balancer};
use crate::session::{Refused, Session, SessionPermit, Shared, log_refusal, within_budget};

/// Out of descriptors, `accept` fails at once and the connection stays queued. Without a pause that is a spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub struct Acceptor {
    pub shared: Arc<Shared>,
    /// Has a worker call [`Accepted::serve`].
    pub spawn: Box<dyn Fn(Box<Accepted>) + Send + Sync>,
    /// Another process accepts on the same listeners.
    pub handed_over: AtomicBool,
}

pub struct Accepted {
    shared: Arc<Shared>,
    listener: SocketAddr,
    tcp: TcpStream,
    permit: SessionPermit,
}

impl Acceptor {
    pub async fn run(self: Arc<Self>, addr: SocketAddr, listener: AsyncFd<Arc<TcpListener>>, stop: CancellationToken) {
        while let Some(accepted) =
            stop.run_until_cancelled(listener.async_io(Interest::READABLE, |socket| socket.accept())).await
        {
            match accepted {
                Ok((tcp, peer)) => self.start_session(addr, tcp, peer),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn!(listener = %addr, detail = %error, "cannot accept");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
            // A flood on one port must leave time for probes and health checks.
            tokio::task::coop::consume_budget().await;
        }
        if self.handed_over.load(Relaxed) {
            return;
        }
        // Closing the listener would reset these, and their clients may have written already.
        for (tcp, peer) in std::iter::from_fn(|| listener.get_ref().accept().ok()).take(BACKLOG as usize) {
            self.start_session(addr, tcp, peer);
        }
    }

    fn start_session(&self, listener: SocketAddr, tcp: TcpStream, peer: SocketAddr) {
        let (shared, peer) = (&self.shared, SocketAddr::new(peer.ip().to_canonical(), peer.port()));
        let state = shared.state.load();
        let mut clusters = state.listeners.get(&listener).into_iter().flatten();
        let sends_header = clusters.any(|(cluster, _)| is_balancer(&cluster.config(), peer.ip()));
        let origin = if sends_header { Origin::Balancer(peer.ip()) } else { Origin::Client(peer.ip()) };
        match shared.sessions.permit(peer, origin, session_limit(shared)) {
            Ok(permit) => (self.spawn)(Box::new(Accepted { shared: shared.clone(), listener, tcp, permit })),
            Err(excess) => log_refusal(shared, listener, Refused::Connection(peer), &refusal(excess)),
        }
    }
}

impl Accepted {
    /// Admission is boxed, so that an idle session's task has no room set aside for it.
    pub async fn serve(self: Box<Self>) {
        let Some(mut session) = Box::pin(self.open()).await else { return };
        session.run().await;
    }

    async fn open(self) -> Option<Session> {
        let Self { shared, listener, tcp, permit } = self;
        permit.entry.wake_this_task().await;
        match within_budget(&permit, admit(&shared, listener, tcp, &permit)).await {
            Ok(arrived) => Some(Session::new(shared, listener, arrived, permit)),
            Err(ending) => {
                log_refusal(&shared, listener, Refused::Session(&permit), &ending);
                None
            }
        }
    }
}
