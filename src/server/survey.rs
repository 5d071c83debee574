//! A cluster as discovery has found it, for people to read.

use std::sync::Arc;

use super::discovery::Discovery;
use super::probe::{Report, Target};
use super::{Gateway, Settings, StartError};
use crate::addr::{AdvertisedAddr, HostPort, ListenAddr, NodeId, RealAddr};
use crate::config::Cluster;
use crate::metrics::Metrics;
use crate::routes::{Broker, Table, endpoints};

#[derive(Clone, Debug)]
pub struct Survey {
    pub cluster_id: Option<String>,
    /// Some seed or broker answered.
    pub reachable: bool,
    /// The brokers give kafgate no map, as it has no login that they accept.
    pub blind: bool,
    pub seeds: Vec<SeedSurvey>,
    pub brokers: Vec<BrokerSurvey>,
}

#[derive(Clone, Debug)]
pub struct SeedSurvey {
    pub seed: RealAddr,
    /// After dial overrides.
    pub dialled: HostPort,
    /// `None` until its first probe has ended.
    pub report: Option<Report>,
}

#[derive(Clone, Debug)]
pub struct BrokerSurvey {
    pub id: NodeId,
    pub broker: Broker,
    /// After pins and dial overrides.
    pub dialled: HostPort,
    /// Both are `None` for a broker that has no port.
    pub listen: Option<ListenAddr>,
    pub endpoint: Option<AdvertisedAddr>,
    /// The broker that has its port.
    pub rival: Option<NodeId>,
    pub report: Option<Report>,
}

/// Asks the seeds and probes each broker, once, and binds nothing.
pub async fn survey(cluster: &Cluster) -> Result<Survey, StartError> {
    let settings = Settings::load(cluster.clone())?;
    let gateway = Arc::new(Gateway::new(settings, Table::default(), Arc::new(Metrics::new()?), None));
    let mut discovery = Discovery::new(gateway.clone());
    discovery.round().await;
    discovery.finish().await;
    Ok(gateway.survey())
}

impl Gateway {
    pub fn survey(&self) -> Survey {
        let (cluster, table, health) = (self.config(), self.table(), self.health());
        let report = |node, real: &RealAddr| health.reports.get(&Target { node, real: real.clone() }).cloned();
        let seed = |seed: &RealAddr| SeedSurvey {
            seed: seed.clone(),
            dialled: cluster.upstream.target(seed),
            report: report(None, seed),
        };
        let broker = |(&id, broker): (&NodeId, &Broker)| {
            let endpoint = table.endpoint(&cluster, id);
            BrokerSurvey {
                id,
                broker: broker.clone(),
                dialled: endpoints::dial_target(&cluster, id, &broker.real),
                listen: endpoints::listen_addr(&cluster, id).filter(|_| endpoint.is_some()),
                endpoint,
                rival: table.rival(&cluster, id),
                report: report(Some(id), &broker.real),
            }
        };
        Survey {
            cluster_id: table.cluster_id.clone(),
            reachable: health.reachable,
            blind: health.blind,
            seeds: cluster.bootstrap.iter().map(seed).collect(),
            brokers: table.brokers.iter().map(broker).collect(),
        }
    }

    /// The survey, once every seed and broker has been probed and, if `reachable`, one of them has answered.
    pub async fn surveyed(&self, reachable: bool) -> Survey {
        let mut health = self.health.subscribe();
        let _ = health
            .wait_for(|health| health.complete && health.rounds_ended > 0 && (health.reachable || !reachable))
            .await;
        self.survey()
    }
}
