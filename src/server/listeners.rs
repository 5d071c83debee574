//! Binding what a config asks for, and keeping what is bound already.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use socket2::{Domain, Socket, Type};

use super::{Gateway, StartError};
use crate::config::Config;
use crate::routes::{Door, endpoints};

/// Every client of a restarted kafgate comes back within a second. The kernel lowers this to `somaxconn`.
pub(super) const BACKLOG: i32 = 16_384;

/// Where each bound address leads. Only clusters that route by TLS name share one.
pub(super) type Doors = HashMap<SocketAddr, Vec<(Arc<Gateway>, Door)>>;
pub(super) type Sockets = BTreeMap<SocketAddr, Arc<TcpListener>>;

/// The sockets for `config`, taken from `bound` where it has them. A port of 0 becomes the one that was given.
pub(super) fn bind_all(config: &mut Config, bound: &Sockets) -> Result<Sockets, StartError> {
    let mut sockets = Sockets::new();
    let mut bind = |addr: SocketAddr, setting: &'static str| {
        let overlaps = |held: &&SocketAddr| {
            held.port() == addr.port() && (held.ip().is_unspecified() || addr.ip().is_unspecified())
        };
        let fail = |source: io::Error| match bound.keys().find(overlaps) {
            Some(&held) if source.kind() == io::ErrorKind::AddrInUse => StartError::Overlap { held, wanted: addr },
            _ => StartError::Bind { addr, setting, source },
        };
        let socket = match sockets.get(&addr).or_else(|| bound.get(&addr)) {
            Some(socket) => socket.clone(),
            None => Arc::new(listen(addr).map_err(fail)?),
        };
        let local = if addr.port() == 0 { socket.local_addr().map_err(fail)? } else { addr };
        sockets.insert(local, socket);
        Ok::<_, StartError>(local)
    };
    let fill = |port: &mut u16, bound: SocketAddr| *port = if *port == 0 { bound.port() } else { *port };

    for cluster in &mut config.clusters {
        cluster.listen.0 = bind(cluster.listen.0, "listen")?;
        fill(&mut cluster.bootstrap_endpoint.0.port, cluster.listen.0);
        for pin in &mut cluster.pins {
            if let (Some(listen), Some(advertise)) =
                (pin.listen.as_mut().filter(|listen| listen.port() == 0), &mut pin.advertise)
            {
                listen.0 = bind(listen.0, "the pin's listen")?;
                fill(&mut advertise.0.port, listen.0);
            }
        }
        for (addr, door) in endpoints::listeners(cluster) {
            bind(addr.0, if matches!(door, Door::Slot(_)) { "broker_ports" } else { "the pin's listen" })?;
        }
    }
    if let Some(admin) = &mut config.admin {
        admin.listen = bind(admin.listen, "admin.listen (--admin)")?;
    }
    Ok(sockets)
}

pub(super) fn doors(gateways: &[Arc<Gateway>]) -> Doors {
    let mut doors = Doors::new();
    for gateway in gateways {
        for (addr, door) in endpoints::listeners(&gateway.config()) {
            doors.entry(addr.0).or_default().push((gateway.clone(), door));
        }
    }
    doors
}

/// Without SO_REUSEPORT, so that a second kafgate fails instead of taking half of the connections.
fn listen(addr: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(addr), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if addr.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&addr.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
