//! Names to addresses. Nothing is cached, so a name that gets a new address is followed at the next dial.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};

use super::DialError;
use crate::addr::HostPort;

type Lookup = BoxFuture<'static, Result<Vec<SocketAddr>, Arc<io::Error>>>;

/// Dials that overlap share one lookup. Each lookup holds a thread, and a dead DNS server would take them all.
#[derive(Default)]
pub(super) struct Resolver {
    under_way: Mutex<HashMap<HostPort, WeakShared<Lookup>>>,
}

impl Resolver {
    pub async fn resolve(&self, target: &HostPort) -> Result<Vec<SocketAddr>, DialError> {
        match target.ip() {
            Some(ip) => Ok(vec![SocketAddr::new(ip, target.port)]),
            None => self
                .join_lookup(target)
                .await
                .map_err(|source| DialError::Unresolvable { target: target.clone(), source }),
        }
    }

    fn join_lookup(&self, target: &HostPort) -> Shared<Lookup> {
        let mut under_way = self.under_way.lock().unwrap_or_else(PoisonError::into_inner);
        under_way.retain(|_, lookup| lookup.upgrade().is_some_and(|lookup| lookup.peek().is_none()));
        if let Some(lookup) = under_way.get(target).and_then(WeakShared::upgrade) {
            return lookup;
        }
        let lookup = look_up(target.clone()).boxed().shared();
        under_way.extend(lookup.downgrade().map(|weak| (target.clone(), weak)));
        lookup
    }
}

async fn look_up(target: HostPort) -> Result<Vec<SocketAddr>, Arc<io::Error>> {
    Ok(tokio::net::lookup_host((target.host, target.port)).await?.collect())
}
