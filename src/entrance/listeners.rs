//! Binding what a config asks for, and keeping what is bound already.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use socket2::{Domain, Socket, Type};

use crate::cluster::ClusterHandle;
use crate::config::Config;
use crate::routing::{Endpoint, endpoints};
use crate::session::Listeners;

/// Every client of a restarted kafgate comes back within a second. The kernel lowers this to `somaxconn`.
pub(super) const BACKLOG: i32 = 16_384;

pub type Sockets = BTreeMap<SocketAddr, Arc<TcpListener>>;

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("cannot listen on {addr}: {}", explain_bind(.source, .setting))]
    Refused { addr: SocketAddr, setting: &'static str, source: io::Error },
    #[error(
        "kafgate itself listens on {held}, so it cannot also on {wanted}; a change to or from a wildcard needs a restart"
    )]
    Overlap { held: SocketAddr, wanted: SocketAddr },
}

/// The sockets for `config`, taken from `bound` where it has them. A port of 0 becomes the one that was given.
pub fn bind_all(config: &mut Config, bound: &Sockets) -> Result<Sockets, BindError> {
    let mut sockets = Sockets::new();
    let mut bind = |addr: SocketAddr, setting: &'static str| {
        let overlaps = |held: &&SocketAddr| {
            held.port() == addr.port() && (held.ip().is_unspecified() || addr.ip().is_unspecified())
        };
        let fail = |source: io::Error| match bound.keys().find(overlaps) {
            Some(&held) if source.kind() == io::ErrorKind::AddrInUse => BindError::Overlap { held, wanted: addr },
            _ => BindError::Refused { addr, setting, source },
        };
        let socket = match sockets.get(&addr).or_else(|| bound.get(&addr)) {
            Some(socket) => socket.clone(),
            None => Arc::new(listen(addr).map_err(fail)?),
        };
        let local = if addr.port() == 0 { socket.local_addr().map_err(fail)? } else { addr };
        sockets.insert(local, socket);
        Ok::<_, BindError>(local)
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
        for (addr, endpoint) in endpoints::listeners(cluster) {
            bind(addr.0, if matches!(endpoint, Endpoint::Port(_)) { "broker_ports" } else { "the pin's listen" })?;
        }
    }
    if let Some(admin) = &mut config.admin {
        admin.listen = bind(admin.listen, "admin.listen (--admin)")?;
    }
    Ok(sockets)
}

pub fn leads_to(clusters: &[Arc<ClusterHandle>]) -> Listeners {
    let mut listeners = Listeners::new();
    for cluster in clusters {
        for (addr, endpoint) in &cluster.settings().listeners {
            listeners.entry(addr.0).or_default().push((cluster.clone(), *endpoint));
        }
    }
    listeners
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

fn explain_bind(error: &io::Error, setting: &str) -> String {
    match error.kind() {
        io::ErrorKind::AddrInUse => {
            format!(
                "address in use; stop what has it, or change {setting}. To replace a running kafgate, send it SIGUSR2"
            )
        }
        io::ErrorKind::AddrNotAvailable => format!("this machine has no such address; change {setting}"),
        io::ErrorKind::PermissionDenied => {
            format!("ports below 1024 need CAP_NET_BIND_SERVICE; grant it, or change {setting}")
        }
        _ if error.raw_os_error() == Some(libc::EMFILE) => {
            "each port needs a descriptor, and none is left; raise ulimit -n, or make broker_ports smaller".to_owned()
        }
        _ => format!("{error}; see {setting}"),
    }
}
