//! The settings of a kafgate process under test.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::samples::Nodes;
use super::{Cluster, Kafgate, PROGRAM, Settings, own_ip};

const BOOTSTRAP_PORT: u16 = 17092;
const FIRST_BROKER_PORT: u16 = 17100;
const BROKER_PORTS: u16 = 10;
const ADMIN_PORT: u16 = 17180;

/// One cluster named `main` with ten broker ports, a JSON log at debug level, and no admin listener.
#[derive(Clone)]
pub struct Setup {
    /// Where it listens.
    pub ip: IpAddr,
    settings: Settings,
    program: PathBuf,
    ulimit: Option<String>,
    variables: Vec<(String, String)>,
}

impl Setup {
    /// Every broker of `cluster` is a seed.
    pub fn new(cluster: &Cluster) -> Self {
        Self::with_seeds(cluster.brokers().iter().map(|broker| broker.addr))
    }

    pub fn with_seeds(seeds: impl IntoIterator<Item = impl ToString>) -> Self {
        let (ip, last_port) = (own_ip(), FIRST_BROKER_PORT + BROKER_PORTS - 1);
        let settings = Settings::new(seeds, SocketAddr::new(ip, BOOTSTRAP_PORT)).with(format!(
            "threads = 2
             admin.listen = 'off'
             log = {{ format = 'json', level = 'debug' }}
             [cluster]
             name = 'main'
             broker_ports = '{FIRST_BROKER_PORT}-{last_port}'"
        ));
        Self { ip, settings, program: PROGRAM.into(), ulimit: None, variables: Vec::new() }
    }

    /// See [`Settings::with`].
    pub fn with(self, toml: impl AsRef<str>) -> Self {
        Self { settings: self.settings.with(toml), ..self }
    }

    /// Adds the cluster of `other`, which keeps its addresses.
    pub fn and_cluster(self, name: &str, other: &Setup) -> Self {
        let named = other.settings.clone().with(format!("cluster.name = '{name}'"));
        Self { settings: self.settings.and_cluster(&named), ..self }
    }

    /// Turns on the admin listener, at [`Self::admin`].
    pub fn with_admin(self) -> Self {
        let admin = self.admin();
        self.with(format!("admin.listen = '{admin}'"))
    }

    /// Runs it under the shell's `ulimit` with these arguments.
    pub fn with_ulimit(self, arguments: &str) -> Self {
        Self { ulimit: Some(arguments.to_owned()), ..self }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with_program(self, program: &Path) -> Self {
        Self { program: program.to_owned(), ..self }
    }

    /// Runs kafgate, and waits until it listens and has reached its first cluster.
    #[track_caller]
    pub fn start(&self) -> Kafgate {
        let kafgate = self.listen();
        kafgate.await_log("cluster is reachable");
        kafgate
    }

    /// Runs kafgate, and waits until it listens.
    #[track_caller]
    pub fn listen(&self) -> Kafgate {
        let kafgate = self.spawn();
        kafgate.await_log("listening");
        kafgate
    }

    /// Runs kafgate, and does not wait.
    pub fn spawn(&self) -> Kafgate {
        Kafgate::spawn(self.clone())
    }

    pub fn bootstrap(&self) -> SocketAddr {
        SocketAddr::new(self.ip, BOOTSTRAP_PORT)
    }

    /// The port of broker `id` in the usual range.
    pub fn endpoint(&self, id: i32) -> SocketAddr {
        SocketAddr::new(self.ip, FIRST_BROKER_PORT + (id % i32::from(BROKER_PORTS)) as u16)
    }

    /// What clients must be told about the brokers `ids`.
    pub fn endpoints(&self, ids: &[i32]) -> Nodes {
        ids.iter().map(|&id| (id, self.endpoint(id).into())).collect()
    }

    pub fn admin(&self) -> SocketAddr {
        SocketAddr::new(self.ip, ADMIN_PORT)
    }

    /// The config file's text.
    pub fn toml(&self) -> String {
        self.settings.toml()
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some(arguments) = &self.ulimit {
            command = Command::new("sh");
            command.arg("-c").arg(format!("ulimit {arguments} && exec \"$0\" \"$@\"")).arg(&self.program);
        }
        command.envs(self.variables.iter().cloned());
        command
    }
}
