//! Takes HTTP connections, and limits their number, size and time.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::access::Via;
use crate::entrance::{has_proxy_header, read_proxy_header};
use crate::net::{Arrival, Buffer};
use crate::policy::{MOST_ADMIN_CONNECTIONS, is_balancer};
use crate::process::Server;

/// Browsers send the cookies of every other program on `localhost`.
const LARGEST_REQUEST: usize = 32 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// From accept to the answer's last byte.
const LIFETIME: Duration = Duration::from_secs(30);
/// Out of descriptors, `accept` fails at once and the connection stays queued.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) async fn accept(listener: TcpListener, server: Arc<Server>, router: Router, tasks: TaskTracker) {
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
        open.push((peer.ip(), tasks.spawn(serve(tcp, peer.ip().to_canonical(), server.clone(), router.clone()))));
        // The new connection is never the one to go, as it may be a health check.
        if open.len() > MOST_ADMIN_CONNECTIONS {
            let peers: Vec<IpAddr> = open.iter().map(|(peer, _)| *peer).collect();
            let (_, task) = open.remove(oldest_of_busiest(&peers));
            task.abort();
            let _ = task.await;
        }
        // In a flood, a request that has arrived is answered before its turn to be dropped comes.
        tokio::task::yield_now().await;
    }
}

/// One request for each connection, so that none is ever idle.
async fn serve(tcp: TcpStream, peer: IpAddr, server: Arc<Server>, router: Router) {
    let _ = tcp.set_nodelay(true);
    let mut arrival = Arrival { tcp, peeked: Buffer::default() };
    let Ok(Some(via)) = timeout(REQUEST_TIMEOUT, skip_proxy_header(&mut arrival, peer, &server)).await else { return };
    let (reader, writer) = arrival.tcp.into_split();
    let stream = tokio::io::join(Cursor::new(arrival.peeked.bytes().to_vec()).chain(reader), writer);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(via);
        request.extensions_mut().insert(peer);
        router.call(request)
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        // Scripts that probe with `nc` close their side before they read.
        .half_close(true)
        .max_buf_size(LARGEST_REQUEST)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    let _ = timeout(LIFETIME, connection).await;
}

/// A balancer need not send one here, as scrapers may share its network. `None` if no request can follow.
async fn skip_proxy_header(arrival: &mut Arrival, peer: IpAddr, server: &Server) -> Option<Via> {
    if !has_proxy_header(arrival).await.ok()? {
        return Some(Via::Direct);
    }
    if server.clusters().iter().any(|cluster| is_balancer(&cluster.config(), peer)) {
        read_proxy_header(arrival).await.ok()?;
    } else {
        // The header stays, and is answered as the bad request that it is.
        let detail = "if this is a load balancer, list it in a cluster's proxy_protocol_from";
        warn!(listener = "admin", client = %peer, detail, "unexpected PROXY header");
    }
    Some(Via::Balancer)
}

/// The index of the first connection from an address that has the most.
fn oldest_of_busiest(peers: &[IpAddr]) -> usize {
    let mut counts = BTreeMap::<IpAddr, usize>::new();
    peers.iter().for_each(|peer| *counts.entry(*peer).or_default() += 1);
    let most = counts.values().max();
    peers.iter().position(|peer| counts.get(peer) == most).unwrap_or_default()
}
