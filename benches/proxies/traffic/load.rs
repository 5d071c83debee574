//! The shape of a load.

use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    Fetch,
    Produce,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tls {
    #[default]
    Off,
    /// Between the clients and the proxy.
    Clients,
    /// And between the proxy and the brokers.
    Both,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mechanism {
    Plain,
    Scram,
}

/// How clients and brokers are connected. A proxy is started for each.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    pub tls: Tls,
    /// The proxy requires a certificate of its clients.
    pub mutual: bool,
    /// The clients' own login, which passes through.
    pub login: Option<Mechanism>,
    /// X25519MLKEM768 in place of X25519.
    pub mlkem: bool,
    /// Both legs cross a veth pair with an MTU of 1500.
    pub veth: bool,
}

impl Setup {
    pub const PLAIN: Self = Self { tls: Tls::Off, mutual: false, login: None, mlkem: false, veth: false };
}

/// How senders write under TLS.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writes {
    /// Many records at once.
    Blocks,
    /// One record of 16 KiB at a time, as OpenSSL and Java do.
    Records,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub api: Api,
    /// Of the frame that holds the records, its length prefix included.
    pub size: usize,
    pub partitions: usize,
    pub sessions: usize,
    /// Requests that each session keeps in flight.
    pub depth: usize,
    pub setup: Setup,
    pub writes: Writes,
    /// Each request has a new session.
    pub reconnects: bool,
}

impl Load {
    pub const fn new(api: Api, size: usize) -> Self {
        Self {
            api,
            size,
            partitions: 1,
            sessions: 4,
            depth: 1,
            setup: Setup::PLAIN,
            writes: Writes::Blocks,
            reconnects: false,
        }
    }

    pub const fn partitions(self, partitions: usize) -> Self {
        Self { partitions, ..self }
    }

    pub const fn sessions(self, sessions: usize) -> Self {
        Self { sessions, ..self }
    }

    pub const fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub const fn tls(self) -> Self {
        if matches!(self.setup.tls, Tls::Off) { self.with(Setup { tls: Tls::Clients, ..self.setup }) } else { self }
    }

    pub const fn tls_both(self) -> Self {
        self.with(Setup { tls: Tls::Both, ..self.setup })
    }

    pub const fn mutual(self) -> Self {
        self.with(Setup { mutual: true, ..self.setup }).tls()
    }

    pub const fn mlkem(self) -> Self {
        self.with(Setup { mlkem: true, ..self.setup }).tls()
    }

    pub const fn records(self) -> Self {
        Self { writes: Writes::Records, ..self }.tls()
    }

    pub const fn scram(self) -> Self {
        self.with(Setup { login: Some(Mechanism::Scram), ..self.setup })
    }

    pub const fn veth(self) -> Self {
        self.with(Setup { veth: true, ..self.setup })
    }

    pub const fn reconnect(self) -> Self {
        Self { reconnects: true, ..self }
    }

    const fn with(self, setup: Setup) -> Self {
        Self { setup, ..self }
    }
}

type Change = fn(Load) -> Load;

/// The words of a load that take no value.
const WORDS: [(&str, Change); 8] = [
    ("tls", Load::tls),
    ("tls-both", Load::tls_both),
    ("records", Load::records),
    ("mutual", Load::mutual),
    ("mlkem", Load::mlkem),
    ("scram", Load::scram),
    ("reconnect", Load::reconnect),
    ("veth", Load::veth),
];

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { api, size, partitions, sessions, depth, .. } = self;
        write!(f, "{api} size={size} partitions={partitions} sessions={sessions} depth={depth}")?;
        WORDS.iter().filter(|(_, change)| change(*self) == *self).try_for_each(|(word, _)| write!(f, " {word}"))
    }
}

impl FromStr for Load {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(text: &str) -> crate::Result<Self> {
        let mut words = text.split_whitespace();
        let api = words.next().and_then(|word| word.parse().ok()).ok_or("a load starts with fetch or produce")?;
        let mut load = Self::new(api, MIB);
        let count = |text: &str| text.parse().map(std::num::NonZeroUsize::get);
        for word in words {
            match word.split_once('=') {
                Some(("size", size)) => load.size = size.parse::<ByteSize>()?.as_u64().try_into()?,
                Some(("partitions", number)) => load.partitions = count(number)?,
                Some(("sessions", number)) => load.sessions = count(number)?,
                Some(("depth", number)) => load.depth = count(number)?,
                None if let Some((_, change)) = WORDS.iter().find(|(name, _)| *name == word) => load = change(load),
                _ => {
                    let words = WORDS.map(|(name, _)| name).join(", ");
                    return Err(format!("{word} is none of size=, partitions=, sessions=, depth=, {words}").into());
                }
            }
        }
        if load.reconnects && load.depth > 1 {
            return Err("with reconnect a session has one request, so leave out depth=".into());
        }
        Ok(load)
    }
}
