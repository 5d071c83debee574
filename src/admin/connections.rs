//! Takes HTTP connections, within bounds that a slow or silent client cannot stretch.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use tracing::warn;

/// Well within the descriptors that sessions leave free. Each may hold one rendered answer.
const MOST_CONNECTIONS: usize = 32;
/// Browsers send the cookies of every other program on `localhost`.
const LARGEST_REQUEST: usize = 32 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// From accept to the answer's last byte.
const LIFETIME: Duration = Duration::from_secs(30);
/// Out of descriptors, `accept` fails at once and the connection stays queued.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) async fn accept(listener: TcpListener, router: Router, tasks: TaskTracker) {
    let mut open: Vec<(IpAddr, JoinHandle<()>)> = Vec::new();
    loop {
        let (tcp, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                warn!(listener = "admin", detail = %error, "cannot accept");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
        };
        open.retain(|(_, task)| !task.is_finished());
        open.push((peer.ip(), tasks.spawn(serve(tcp, router.clone()))));
        // A full house turns nobody away, as the newcomer may be a health check.
        if open.len() > MOST_CONNECTIONS {
            let peers: Vec<IpAddr> = open.iter().map(|(peer, _)| *peer).collect();
            let (_, task) = open.remove(oldest_of_greediest(&peers));
            task.abort();
            let _ = task.await;
        }
        // In a flood, a request that has arrived is answered before its turn to be dropped comes.
        tokio::task::yield_now().await;
    }
}

/// One request for each connection, so that none is ever idle.
async fn serve(tcp: TcpStream, router: Router) {
    let _ = tcp.set_nodelay(true);
    let connection = http1::Builder::new()
        .keep_alive(false)
        // Scripts that probe with `nc` close their side before they read.
        .half_close(true)
        .max_buf_size(LARGEST_REQUEST)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(tcp), TowerToHyperService::new(router));
    let _ = tokio::time::timeout(LIFETIME, connection).await;
}

/// The index of the first connection from an address that has the most.
fn oldest_of_greediest(peers: &[IpAddr]) -> usize {
    let mut counts = BTreeMap::<IpAddr, usize>::new();
    peers.iter().for_each(|peer| *counts.entry(*peer).or_default() += 1);
    let most = counts.values().max();
    peers.iter().position(|peer| counts.get(peer) == most).unwrap_or_default()
}
