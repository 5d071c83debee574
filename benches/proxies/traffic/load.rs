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

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub api: Api,
    /// Of the frame that holds the records, its length prefix included.
    pub size: usize,
    pub partitions: usize,
    pub sessions: usize,
    /// Requests that each session keeps in flight.
    pub depth: usize,
    /// Between the clients and the proxy.
    pub tls: bool,
}

impl Load {
    pub const fn new(api: Api, size: usize) -> Self {
        Self { api, size, partitions: 1, sessions: 4, depth: 1, tls: false }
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
        Self { tls: true, ..self }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { api, size, partitions, sessions, depth, tls } = self;
        write!(f, "{api} size={size} partitions={partitions} sessions={sessions} depth={depth}")?;
        if *tls { f.write_str(" tls") } else { Ok(()) }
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
                None if word == "tls" => load.tls = true,
                _ => return Err(format!("{word} is none of size=, partitions=, sessions=, depth= and tls").into()),
            }
        }
        Ok(load)
    }
}
