//! A client's own settings, read as that client reads them.
//!
//! `java` and `librdkafka` each turn the bytes into [`settings::Settings`], and those into a [`reading::Reading`].
//! Where the client goes wrong, as Java does on a BOM, so does the reading, and a [`Remark`] says so.

mod guess;
mod java;
mod librdkafka;
mod reading;
mod remark;
mod settings;
mod stores;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::{fmt, io};

pub use guess::{Client, TakenFor};
pub use remark::{Flaw, Part, Remark, Unchecked};

use crate::addr::RealAddr;
use crate::config::{Login, Upstream, read_at_most};
use reading::Reading;

/// Room for inline certificate bundles, while a wrong path such as a log file is refused at once.
const LARGEST_MIB: u64 = 1;

/// More would bury the first, which often causes the rest.
const REMARKS_SHOWN: usize = 8;

pub struct Properties {
    client: Client,
    because: String,
    reading: Reading,
}

impl Properties {
    /// Fails if the client would not start with this file. Without a `client`, the file's settings tell.
    pub fn load(path: &Path, client: Option<Client>) -> Result<Self, String> {
        let file = path.display();
        let bytes = read_at_most(path, LARGEST_MIB).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => format!("{file}: is over 1 MiB, so it is no client's properties file"),
            _ => format!("{file}: cannot be read: {error}"),
        })?;
        Self::read(path, &bytes, client)
    }

    #[cfg(test)]
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::read(Path::new("client.properties"), text.as_bytes(), None)
    }

    fn read(path: &Path, bytes: &[u8], client: Option<Client>) -> Result<Self, String> {
        let file = path.display();
        if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            let word = crate::shell::word(&file);
            return Err(format!(
                "{file}: is UTF-16, which no client reads. Convert it: iconv -f UTF-16 -t UTF-8 {word}"
            ));
        }
        if bytes.contains(&0) {
            return Err(format!("{file}: is not text; pass the client's .properties file, which names its key stores"));
        }
        let (client, because, reading) = match client {
            Some(client) => (client, guess::TOLD.to_owned(), client.read(bytes)),
            None => guess::guess(path, bytes),
        };
        let properties = Self { client, because, reading };
        if properties.reading.is_refused() { Err(properties.explain(path, None)) } else { Ok(properties) }
    }

    /// `last` and whatever else stops the client, then what it misreads, since that may be the cause.
    fn explain(&self, path: &Path, last: Option<&Remark>) -> String {
        let mut remarks: Vec<&Remark> = self.remarks().iter().chain(last).collect();
        remarks.sort_by_key(|remark| (remark.flaw, remark.line.is_none(), remark.line));
        let more = remarks.len().saturating_sub(REMARKS_SHOWN);
        let mut lines: Vec<String> = remarks.iter().take(REMARKS_SHOWN).map(|remark| remark.sentence(path)).collect();
        lines.extend((more > 0).then(|| format!("There are {more} more.")));
        lines.push(self.taken_for(path).to_string());
        lines.join("\n")
    }

    pub fn taken_for(&self, path: &Path) -> TakenFor {
        TakenFor { file: path.display().to_string(), read_as: self.client, because: self.because.clone() }
    }

    pub fn is_java(&self) -> bool {
        self.client == Client::Java
    }

    /// Makes `upstream` connect and log in as this client does, but for what [`Self::unchecked`] lists.
    pub fn secure(&self, upstream: &mut Upstream) {
        upstream.tls = self.reading.tls.clone();
        upstream.sasl =
            self.reading.credentials.clone().map(|credentials| Login { credentials, log_in_clients: false });
    }

    pub fn seeds(&self, path: &Path) -> Result<Vec<RealAddr>, String> {
        self.reading.seeds.clone().map_err(|remark| self.explain(path, Some(&remark)))
    }

    /// The SASL mechanism, if the client logs in and the file tells how.
    pub fn mechanism(&self) -> Option<&str> {
        self.reading.mechanism.as_deref()
    }

    pub fn remarks(&self) -> &[Remark] {
        &self.reading.notes.remarks
    }

    pub fn unchecked(&self) -> &[Unchecked] {
        &self.reading.notes.unchecked
    }

    pub fn is_unchecked(&self, part: Part) -> bool {
        self.reading.notes.is_unchecked(part)
    }

    /// By Java's name for it, whichever alias set it. Numbers are decimal, and `acks=all` is -1.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.reading.settings.get(key)
    }

    /// Whether the file sets `key`, even if only a config provider knows to what.
    pub fn has(&self, key: &str) -> bool {
        self.reading.settings.has(key)
    }

    /// The setting as the file spells it, and where.
    pub fn quote(&self, key: &str) -> String {
        self.reading.settings.quote(key)
    }
}

impl fmt::Debug for Properties {
    /// Any value may be a secret, and so may a key, where a line was broken.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}'s properties", self.client)
    }
}
