//! Names to addresses for one cluster, which may use only part of the process's look-up threads.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock};

use tokio::sync::Semaphore;

use super::error::DialError;
use super::lookup_pool::{LookupPool, THREADS};
use crate::addr::HostPort;

// Together these leave a quarter of the threads to other clusters while this one's DNS zone does not answer.
const PROBE_THREADS: usize = 3;
const DIAL_THREADS: usize = THREADS * 3 / 4 - 2 * PROBE_THREADS;

/// `getaddrinfo`, so that /etc/hosts, search domains and nsswitch apply.
static SYSTEM: LazyLock<LookupPool> =
    LazyLock::new(|| LookupPool::new(|name| Ok((name, 0).to_socket_addrs()?.collect())));

/// Each has its own quota, so that a dial waits behind no probe, and a name that resolves behind none that hangs.
#[derive(Clone, Copy)]
pub enum Purpose {
    Probe,
    /// A probe of a name that did not resolve the last time, or is new.
    Retry,
    Dial,
}

pub(super) struct Resolver {
    pool: &'static LookupPool,
    probes: Arc<Semaphore>,
    retries: Arc<Semaphore>,
    dials: Arc<Semaphore>,
}

impl Default for Resolver {
    fn default() -> Self {
        Self::on(&SYSTEM)
    }
}

impl Resolver {
    fn on(pool: &'static LookupPool) -> Self {
        let [probes, retries, dials] =
            [PROBE_THREADS, PROBE_THREADS, DIAL_THREADS].map(|n| Arc::new(Semaphore::new(n)));
        Self { pool, probes, retries, dials }
    }

    /// The caller bounds the time.
    pub async fn resolve(&self, target: &HostPort, purpose: Purpose) -> Result<Vec<SocketAddr>, DialError> {
        if let Some(ip) = target.ip() {
            return Ok(vec![SocketAddr::new(ip, target.port)]);
        }
        let quota = match purpose {
            Purpose::Probe => &self.probes,
            Purpose::Retry => &self.retries,
            Purpose::Dial => &self.dials,
        };
        // Boxed, so that a session's future has no room set aside for the wait.
        let answer = Box::pin(self.pool.look_up(&target.host, quota)).await;
        let mut addrs = answer.map_err(|source| DialError::Unresolvable { target: target.clone(), source })?;
        addrs.iter_mut().for_each(|addr| addr.set_port(target.port));
        Ok(addrs)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::io;
    use std::sync::{Mutex, OnceLock};
    use std::thread::{self, ThreadId};
    use std::time::Duration;

    use futures_util::FutureExt;
    use futures_util::future::{LocalBoxFuture, join_all};
    use tokio::task::unconstrained;

    use super::Purpose::{Dial, Probe};
    use super::*;

    type Call<'a> = LocalBoxFuture<'a, Result<Vec<SocketAddr>, DialError>>;

    /// Names that end in `.slow` get no answer until `recovered` is set. The name `missing` has no address.
    #[derive(Default)]
    struct Dns {
        asked: Mutex<Vec<(String, ThreadId)>>,
        recovered: OnceLock<()>,
    }

    impl Dns {
        fn with_pool() -> (Arc<Self>, &'static LookupPool) {
            let dns = Arc::new(Self::default());
            let server = dns.clone();
            (dns, Box::leak(Box::new(LookupPool::new(move |name| server.answer(name)))))
        }

        fn answer(&self, name: &str) -> io::Result<Vec<SocketAddr>> {
            self.asked.lock().unwrap().push((name.to_owned(), thread::current().id()));
            if name.ends_with(".slow") {
                self.recovered.wait();
            }
            if name == "missing" { Err(io::Error::other("no such name")) } else { Ok(vec![loopback(0)]) }
        }

        fn recover(&self) {
            self.recovered.set(()).unwrap();
        }

        fn times_asked(&self, ending: &str) -> usize {
            self.asked.lock().unwrap().iter().filter(|(name, _)| name.ends_with(ending)).count()
        }
    }

    fn loopback(port: u16) -> SocketAddr {
        SocketAddr::from(([127, 0, 0, 1], port))
    }

    /// Polls the call once, which starts its look-up or puts it in the queue.
    fn begin<'a>(resolver: &'a Resolver, target: &str, purpose: Purpose) -> Call<'a> {
        let (host, port) = target.split_once(':').unwrap();
        let target = HostPort { host: host.to_owned(), port: port.parse().unwrap() };
        let mut call = unconstrained(async move { resolver.resolve(&target, purpose).await }).boxed_local();
        (&mut call).now_or_never().map_or(call, |answer| std::future::ready(answer).boxed_local())
    }

    fn begin_slow<'a>(resolver: &'a Resolver, zone: &str, count: usize, purpose: Purpose) -> Vec<Call<'a>> {
        (0..count).map(|n| begin(resolver, &format!("b{n}.{zone}.slow:1"), purpose)).collect()
    }

    async fn soon<T>(work: impl Future<Output = T>) -> T {
        tokio::time::timeout(Duration::from_secs(30), work).await.expect("the look-up is stuck")
    }

    #[tokio::test]
    async fn names_that_hang_do_not_hold_up_the_probes_of_those_that_resolve() {
        let (dns, pool) = Dns::with_pool();
        let cluster = Resolver::on(pool);
        let _hanging = begin_slow(&cluster, "dead", 20, Purpose::Retry);
        assert_eq!(soon(begin(&cluster, "good:1", Probe)).await.unwrap(), [loopback(1)]);
        dns.recover();
    }

    #[tokio::test]
    async fn a_thousand_names_of_ten_clusters_take_no_more_than_the_pools_threads() {
        let (dns, pool) = Dns::with_pool();
        let clusters: Vec<_> = (0..10).map(|n| (format!("c{n}"), Resolver::on(pool))).collect();
        let calls: Vec<_> = clusters.iter().flat_map(|(zone, cluster)| begin_slow(cluster, zone, 100, Dial)).collect();
        dns.recover();
        assert!(soon(join_all(calls)).await.iter().all(Result::is_ok));
        assert_eq!(dns.times_asked(".slow"), 1000);
        let threads: HashSet<_> = dns.asked.lock().unwrap().iter().map(|(_, thread)| *thread).collect();
        assert!(threads.len() <= THREADS, "{threads:?}");
        assert!(pool.is_idle());
    }

    #[tokio::test]
    async fn a_dead_zones_probes_hold_up_no_dial_and_its_dials_no_other_cluster() {
        let (_dns, pool) = Dns::with_pool();
        let (stuck, other) = (Resolver::on(pool), Resolver::on(pool));
        let _probes = begin_slow(&stuck, "probed", 300, Probe);
        // The dial shares a look-up with a probe at the end of the queue, and still does not wait.
        let queued = begin(&stuck, "quick:1", Probe);
        assert_eq!(soon(begin(&stuck, "quick:2", Dial)).await.unwrap(), [loopback(2)]);
        assert_eq!(soon(queued).await.unwrap(), [loopback(1)]);

        let _dials = begin_slow(&stuck, "dialled", 300, Dial);
        for purpose in [Probe, Dial] {
            assert_eq!(soon(begin(&other, "quick:3", purpose)).await.unwrap(), [loopback(3)]);
        }
    }

    #[tokio::test]
    async fn callers_that_give_up_and_try_again_get_no_more_threads() {
        let (_dns, pool) = Dns::with_pool();
        let cluster = Resolver::on(pool);
        for round in 0..THREADS {
            drop(begin_slow(&cluster, &format!("r{round}"), PROBE_THREADS, Probe));
        }
        assert_eq!(soon(begin(&cluster, "quick:1", Dial)).await.unwrap(), [loopback(1)]);
    }

    #[tokio::test]
    async fn a_waiting_look_up_runs_only_if_a_caller_is_left() {
        let (dns, pool) = Dns::with_pool();
        let [a, b, c, d] = [(); 4].map(|()| Resolver::on(pool));
        let mut calls = begin_slow(&a, "a", DIAL_THREADS, Dial);
        calls.extend(begin_slow(&b, "b", DIAL_THREADS, Dial));
        calls.extend(begin_slow(&d, "d", THREADS - 2 * DIAL_THREADS, Dial));
        // The first waits for its cluster's quota, and the others for a thread.
        let leaving = [(&a, "abandoned:1"), (&c, "abandoned:1"), (&c, "wanted:1")];
        let leaving = leaving.map(|(cluster, target)| begin(cluster, target, Dial));
        calls.push(begin(&c, "wanted:1", Dial));
        drop(leaving);
        dns.recover();
        assert!(soon(join_all(calls)).await.iter().all(Result::is_ok));
        assert_eq!((dns.times_asked("abandoned"), dns.times_asked("wanted")), (0, 1));
        assert!(pool.is_idle());
    }

    #[tokio::test]
    async fn overlapping_calls_share_a_look_up_even_after_its_first_caller_left() {
        let (dns, pool) = Dns::with_pool();
        let clusters = [Resolver::on(pool), Resolver::on(pool)];
        drop(begin(&clusters[0], "one.slow:1", Probe));
        let call = |port: u16| begin(&clusters[usize::from(port % 2)], &format!("one.slow:{port}"), Dial);
        let calls: Vec<_> = (1..=100).map(call).collect();
        dns.recover();
        for (port, answer) in (1..).zip(soon(join_all(calls)).await) {
            assert_eq!(answer.unwrap(), [loopback(port)]);
        }
        assert_eq!(dns.times_asked("one.slow"), 1);
    }

    #[tokio::test]
    async fn neither_an_address_nor_a_failure_is_cached() {
        let (dns, pool) = Dns::with_pool();
        let cluster = Resolver::on(pool);
        for _ in 0..50 {
            soon(begin(&cluster, "quick:1", Dial)).await.unwrap();
            let error = soon(begin(&cluster, "missing:1", Dial)).await.unwrap_err();
            assert!(matches!(error, DialError::Unresolvable { .. }), "{error}");
        }
        assert_eq!((dns.times_asked("quick"), dns.times_asked("missing")), (50, 50));
    }
}
