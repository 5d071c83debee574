//! The shared-VIP experiment: one workload, through each way of putting an address in front of a cluster.
//!
//! The proxy is the real one, in this process, and every error comes from the user's brokers.

mod direct;
mod error;
mod outcome;
mod requests;
mod scratch;
mod workload;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use strum::VariantArray;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

pub use error::{CompareError, Failure};
pub use outcome::{Arrangement, Comparison, Landing, Outcome, Records};
pub use scratch::Leftover;

use crate::addr::{AdvertisedAddr, ListenAddr, RealAddr};
use crate::client::partitions::Topology;
use crate::config::{BrokerPorts, Cluster, Config, Credentials, Drain, Limits, Log, LogFormat, Pin, Upstream};
use crate::process::Server;
use crate::routing::State;
use direct::Direct;
use scratch::Scratch;
use workload::Workload;

/// The topic and the group are named this, and then some random letters.
pub const PREFIX: &str = "kafgate-compare-";

/// How often [`Experiment::progress`] is called in a whole run.
pub const STAGES: usize = 3 + 2 * Arrangement::VARIANTS.len();

pub struct Experiment<'a> {
    pub seeds: &'a [RealAddr],
    pub upstream: &'a Upstream,
    /// Told what begins next.
    pub progress: &'a dyn Fn(&str),
    pub interrupt: &'a CancellationToken,
}

impl Experiment<'_> {
    /// However it ends, the topic and the group are removed. What could not be is returned too.
    pub async fn run(&self) -> (Result<Comparison, CompareError>, Vec<Leftover>) {
        (self.progress)("reaching the brokers");
        let mut direct = match self.unless_interrupted(Direct::connect(self.seeds, self.upstream)).await {
            Ok(direct) => direct,
            Err(error) => return (Err(error), Vec::new()),
        };
        let brokers = direct.cluster.brokers.len();
        if brokers < 2 {
            return (Ok(Comparison { brokers, clients: 0, modes: Vec::new() }), Vec::new());
        }
        (self.progress)("creating a topic");
        let mut scratch = Scratch::new(brokers);
        // Not interrupted: a request that is under way could create the topic after its removal.
        let result = match scratch.create(&mut direct).await {
            Ok(()) => self.compare(&mut direct, &mut scratch).await,
            Err(error) => Err(error),
        };
        (self.progress)("removing the topic and the group");
        (result, scratch.remove(&mut direct).await)
    }

    async fn compare(&self, direct: &mut Direct, scratch: &mut Scratch) -> Result<Comparison, CompareError> {
        let topology = self.unless_interrupted(scratch.await_ready(direct)).await?;
        let mut comparison = Comparison { brokers: topology.brokers.len(), clients: 0, modes: Vec::new() };
        for (&arrangement, partition_sets) in Arrangement::VARIANTS.iter().zip(scratch.partition_sets()) {
            (self.progress)(&format!("{arrangement}: writing"));
            let server = Server::start(self.config(arrangement, &topology)).await?;
            let bootstrap = RealAddr(server.clusters()[0].config().bootstrap_endpoint.0.clone());
            let login = direct.authenticator.clone().filter(|_| !self.lends_login());
            let outcome = self.unless_interrupted(async {
                await_routes(&server, &topology).await?;
                let workload = Workload::new(bootstrap, login, &scratch.name, &topology)?;
                let (acks_all, acks_0) = workload.write(&partition_sets).await;
                let stored = scratch.count_stored(direct, &partition_sets).await?;
                (self.progress)(&format!("{arrangement}: reading back"));
                let read_back = workload.read(&stored).await;
                comparison.clients = 2 * workload::PRODUCERS + stored.len();

                let with_stored = |records, partitions: &[i32]| Records {
                    stored: partitions.iter().filter_map(|index| stored.get(index)).sum(),
                    ..records
                };
                let (acks_all, acks_0) =
                    (with_stored(acks_all, &partition_sets.acks_all), with_stored(acks_0, &partition_sets.acks_0));
                let (errors, landings) = workload.into_log();
                Ok(Outcome {
                    name: arrangement,
                    total: acks_all + acks_0,
                    read_back,
                    acks_all,
                    acks_0,
                    errors,
                    landings,
                })
            });
            let outcome = outcome.await;
            server.drain().await;
            comparison.modes.push(outcome?);
        }
        Ok(comparison)
    }

    async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, CompareError>>,
    ) -> Result<T, CompareError> {
        self.interrupt.run_until_cancelled(work).await.unwrap_or(Err(CompareError::Interrupted))
    }

    /// The clients log in through the proxy, so that its ports give other users of this machine nothing. MSK's login
    /// signs the broker's name, which only the proxy knows.
    fn lends_login(&self) -> bool {
        self.upstream.sasl.as_ref().is_some_and(|login| matches!(login.credentials, Credentials::AwsMskIam { .. }))
    }

    fn config(&self, arrangement: Arrangement, topology: &Topology) -> Config {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let pins = topology.brokers.keys().filter(|_| arrangement == Arrangement::PerBroker).map(|&id| Pin {
            id,
            listen: Some(ListenAddr(any_port)),
            advertise: Some(AdvertisedAddr(any_port.into())),
            upstream: None,
        });
        let mut cluster = Cluster {
            cluster_id: topology.cluster_id.clone(),
            mode: arrangement.mode(),
            broker_ports: BrokerPorts::None,
            pins: pins.collect(),
            upstream: self.upstream.clone(),
            ..Cluster::new(&arrangement.to_string(), topology.brokers.values().cloned().collect(), ListenAddr(any_port))
        };
        if let Some(login) = &mut cluster.upstream.sasl {
            login.log_in_clients = self.lends_login();
        }
        Config {
            clusters: vec![cluster],
            admin: None,
            log: Log { format: LogFormat::Text, level: tracing::Level::ERROR },
            audit: None,
            limits: Limits::default(),
            drain: Drain { delay: Duration::ZERO, spread: Duration::ZERO, deadline: Duration::from_secs(1) },
            threads: Some(1),
            splice: false,
        }
    }
}

/// Until the proxy has heard from every broker, a VIP has only some to pick from, and a floating one may move.
async fn await_routes(server: &Server, topology: &Topology) -> Result<(), CompareError> {
    let deadline = Instant::now() + scratch::SETUP_TIMEOUT;
    loop {
        let routes = server.clusters()[0].routes();
        let is_routed =
            |node| routes.brokers.get(node).is_some_and(|it| it.state == State::Confirmed && it.address.live);
        match topology.brokers.keys().find(|&node| !is_routed(node)) {
            None => return Ok(()),
            Some(&node) if Instant::now() > deadline => return Err(CompareError::NoRoute(node)),
            Some(_) => sleep(Duration::from_millis(10)).await,
        }
    }
}
