//! Who takes part in a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::options::Options;
use crate::traffic::{KIB, Load, MIB, Tls};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Peer {
    #[strum(to_string = "HAProxy")]
    Haproxy,
    #[strum(to_string = "kafka-proxy")]
    KafkaProxy,
    Kroxylicious,
    /// A relay in this program that understands nothing.
    #[strum(to_string = "bare relay")]
    Bare,
    /// Another build of kafgate. `--baseline` adds it, whatever `--peers` says.
    #[value(skip)]
    #[strum(to_string = "baseline")]
    Baseline,
}

impl Peer {
    pub const ALL: [Self; 5] = [Self::Haproxy, Self::KafkaProxy, Self::Kroxylicious, Self::Bare, Self::Baseline];
    pub const PRODUCTS: [Self; 3] = [Self::Haproxy, Self::KafkaProxy, Self::Kroxylicious];

    fn program(self, options: &Options) -> Result<PathBuf, String> {
        let (path, flag) = match self {
            Self::Haproxy => (Some(&options.haproxy), "--haproxy"),
            Self::KafkaProxy => (options.kafka_proxy.as_ref(), "--kafka-proxy"),
            Self::Kroxylicious => (options.kroxylicious.as_ref(), "--kroxylicious"),
            Self::Bare => return std::env::current_exe().map_err(|error| format!("{self} is missing: {error}")),
            Self::Baseline => (options.baseline.as_ref(), "--baseline"),
        };
        let path = path.ok_or(format!("{self} is missing: give its path with {flag}"))?;
        let search = std::env::var_os("PATH").unwrap_or_default();
        let mut places = [path.clone()].into_iter().chain(std::env::split_paths(&search).map(|dir| dir.join(path)));
        places
            .find(|place| place.is_file())
            .and_then(|place| std::path::absolute(place).ok())
            .ok_or(format!("{self} is missing: there is no {}; give its path with {flag}", path.display()))
    }
}

/// A program and its settings.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Contender {
    pub name: String,
    /// `None` is the kafgate that is measured.
    pub peer: Option<Peer>,
    pub program: PathBuf,
    /// Large buffers, or splice.
    pub tuned: bool,
    pub scraped: bool,
    /// With any client entries, the audit trail is on too.
    pub entries: usize,
    /// For the bare relay.
    pub peeks: usize,
}

impl Contender {
    pub fn kafgate(name: &str, program: PathBuf) -> Self {
        Self { name: name.to_owned(), peer: None, program, tuned: false, scraped: false, entries: 0, peeks: 0 }
    }

    /// The kafgate that others are compared with comes first. Also returns a line for each peer that is missing.
    pub fn all(options: &Options, default_peers: &[Peer]) -> (Vec<Self>, Vec<String>) {
        let name = |number| if number == 1 { "kafgate".to_owned() } else { format!("kafgate {number}") };
        let builds = (1..).zip(&options.kafgate).map(|(number, path)| Self::kafgate(&name(number), path.clone()));
        let mut contenders: Vec<Self> = builds.collect();
        if options.scrape {
            contenders.push(Self { name: "kafgate, scraped".to_owned(), scraped: true, ..contenders[0].clone() });
        }
        if let Some(entries) = options.entries.map(usize::from) {
            contenders.push(Self { name: format!("kafgate, {entries} entries"), entries, ..contenders[0].clone() });
        }
        let mut missing = Vec::new();
        let chosen = options.peers.as_deref().unwrap_or(default_peers).iter().copied();
        for peer in chosen.chain(options.baseline.is_some().then_some(Peer::Baseline)) {
            match peer.program(options) {
                Ok(program) => {
                    let plain = Self { peer: Some(peer), ..Self::kafgate(&peer.to_string(), program) };
                    let tuned = Self { name: format!("{peer}, tuned"), tuned: true, ..plain.clone() };
                    contenders.push(plain);
                    for size in options.bare_peek.iter().filter(|_| peer == Peer::Bare) {
                        let (name, peeks) = (format!("{peer}, peeking at {size}"), size.0 as usize);
                        contenders.push(Self { name, peeks, ..tuned.clone() });
                    }
                    contenders.extend(matches!(peer, Peer::Haproxy | Peer::KafkaProxy | Peer::Bare).then_some(tuned));
                }
                Err(line) => missing.push(line),
            }
        }
        missing.iter().for_each(|line| println!("{line}"));
        (contenders, missing)
    }

    pub fn suits(&self, load: &Load) -> bool {
        match self.peer {
            // Tuned, it splices.
            Some(Peer::Bare) => !self.tuned || load.setup.tls == Tls::Off,
            // Not every peer has this key exchange.
            Some(_) if load.setup.mlkem => false,
            // Large buffers gain much on frames that outgrow the default ones, and only cost otherwise.
            Some(Peer::KafkaProxy) => self.tuned == (load.size > 4 * KIB),
            // It refuses larger frames.
            Some(Peer::Kroxylicious) => load.size <= 100 * MIB,
            Some(Peer::Haproxy | Peer::Baseline) | None => true,
        }
    }

    pub fn rewrites_metadata(&self) -> bool {
        !matches!(self.peer, Some(Peer::Haproxy | Peer::Bare))
    }

    pub fn is_jvm(&self) -> bool {
        self.peer == Some(Peer::Kroxylicious)
    }
}
