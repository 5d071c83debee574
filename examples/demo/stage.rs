//! The embedded cluster, and proxies before it.

use std::net::Ipv4Addr;

use kafgate::config::Config;
use kafgate::process::Server;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use tokio::runtime::{Builder, Runtime};

use super::Result;
use super::settings::Settings;

const BROKERS: i32 = 3;
pub const PARTITIONS: i32 = 6;

pub struct Kafka(MockCluster<'static, DefaultProducerContext>);

impl Kafka {
    pub fn start() -> Result<Self> {
        Ok(Self(MockCluster::new(BROKERS)?))
    }

    pub fn bootstrap(&self) -> String {
        self.0.bootstrap_servers()
    }

    /// Each broker leads two partitions.
    pub fn create_topic(&self, topic: &str) -> Result<()> {
        self.0.create_topic(topic, PARTITIONS, BROKERS)?;
        for partition in 0..PARTITIONS {
            self.0.partition_leader(topic, partition, Some(1 + partition % BROKERS))?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Arrangement {
    SharedVip,
    FloatingVip,
    PerBroker,
}

impl Arrangement {
    pub fn name(self) -> &'static str {
        match self {
            Self::SharedVip => "shared-vip",
            Self::FloatingVip => "floating-vip",
            Self::PerBroker => "per-broker",
        }
    }

    fn settings(self, first_port: u16) -> String {
        match self {
            Self::SharedVip => "cluster.mode = 'shared-vip'".to_owned(),
            Self::FloatingVip => "cluster = { mode = 'shared-vip', vip_landing = 'floating' }".to_owned(),
            Self::PerBroker => format!("cluster.broker_ports = '{first_port}-{}'", first_port + 9),
        }
    }
}

pub struct Proxy {
    pub bootstrap: String,
    server: Server,
    runtime: Runtime,
}

impl Proxy {
    /// On kafgate's usual ports, if they are free.
    pub fn start(kafka: &Kafka, arrangement: Arrangement) -> Result<Self> {
        Self::start_at(kafka, arrangement, 9092, 30000).or_else(|_| Self::start_aside(kafka, arrangement))
    }

    /// On any free ports.
    pub fn start_aside(kafka: &Kafka, arrangement: Arrangement) -> Result<Self> {
        let attempt = |first_port| Self::start_at(kafka, arrangement, 0, first_port);
        (30010..31000).step_by(10).find_map(|first_port| attempt(first_port).ok()).map_or_else(|| attempt(31000), Ok)
    }

    fn start_at(kafka: &Kafka, arrangement: Arrangement, port: u16, first_port: u16) -> Result<Self> {
        let settings = Settings::new(kafka.bootstrap().split(','), (Ipv4Addr::LOCALHOST, port).into())
            .with("threads = 1\nadmin.listen = 'off'\ndrain = { spread = '0s', deadline = '1s' }")
            .with(arrangement.settings(first_port));
        let config = Config::from_toml(&settings.toml())?;
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let server = runtime.block_on(Server::start(config))?;
        let bootstrap = server.config().clusters[0].bootstrap_endpoint.to_string();
        Ok(Self { bootstrap, server, runtime })
    }

    pub fn await_interrupt(&self) -> Result<()> {
        Ok(self.runtime.block_on(tokio::signal::ctrl_c())?)
    }

    pub fn stop(self) {
        self.runtime.block_on(self.server.drain());
    }
}
