//! Which client a file is for.

use std::fmt;
use std::path::Path;

use super::reading::Reading;
use super::remark::{Flaw, Remark};
use super::{java, librdkafka};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    /// Apache Kafka's client, with the file loaded as Kafka's tools load it
    Java,
    /// An application that hands each line to librdkafka
    #[strum(to_string = "librdkafka")]
    Librdkafka,
    /// kcat -F, which ignores or converts some lines
    #[strum(to_string = "kcat")]
    Kcat,
}

impl Client {
    pub(super) fn read(self, bytes: &[u8]) -> Reading {
        match self {
            Self::Java => java::read(bytes),
            Self::Librdkafka => librdkafka::read(bytes, librdkafka::Loader::Application),
            Self::Kcat => librdkafka::read(bytes, librdkafka::Loader::Kcat),
        }
    }
}

/// Whose file the doctor took it for.
#[derive(Debug, serde::Serialize)]
pub struct TakenFor {
    pub file: String,
    pub read_as: Client,
    pub because: String,
}

pub(super) const TOLD: &str = "--client says so";

impl fmt::Display for TakenFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is read as {} reads it, because {}.", self.file, self.read_as, self.because)?;
        if self.because == TOLD { Ok(()) } else { f.write_str(" For another client, add --client.") }
    }
}

/// Also says why.
pub(super) fn guess(path: &Path, bytes: &[u8]) -> (Client, String, Reading) {
    match by_name(path).or_else(|| by_keys(bytes)) {
        Some((client, because)) => (client, because, client.read(bytes)),
        None => by_values(bytes),
    }
}

fn by_name(path: &Path) -> Option<(Client, String)> {
    let name = path.file_name()?.to_str()?;
    ["kcat.conf", "kafkacat.conf"].contains(&name).then(|| (Client::Kcat, "of its name".to_owned()))
}

fn by_keys(bytes: &[u8]) -> Option<(Client, String)> {
    const JAAS: &str = "sasl.jaas.config";
    // Java's syntax takes in librdkafka's, but for a backslash at the end of a line.
    let keys = java::keys(bytes);
    let only = |own: fn(&str) -> bool, other: fn(&str) -> bool| -> Vec<&str> {
        keys.iter().map(String::as_str).filter(|key| own(key) && !other(key)).collect()
    };
    let (of_java, of_librdkafka) = (only(java::knows, librdkafka::knows), only(librdkafka::knows, java::knows));
    let sets = |client, key: &str| Some((client, format!("it sets {key}")));
    match (&of_java[..], &of_librdkafka[..]) {
        ([], []) => None,
        ([JAAS], others)
            if others.iter().any(|key| key.starts_with("ssl.")) && !Client::Kcat.read(bytes).is_refused() =>
        {
            sets(Client::Kcat, "sasl.jaas.config beside librdkafka's settings")
        }
        _ if of_java.contains(&JAAS) => sets(Client::Java, JAAS),
        (_, [first, ..]) if of_librdkafka.len() > of_java.len() => sets(Client::Librdkafka, first),
        _ => sets(Client::Java, of_java.first()?),
    }
}

/// Both clients have every key. If only librdkafka takes the values, an error might be wrong and so might silence.
fn by_values(bytes: &[u8]) -> (Client, String, Reading) {
    let as_java = Client::Java.read(bytes);
    let bad_seeds = as_java.seeds.as_ref().err();
    if let Some(refusal) = as_java.refusal().or(bad_seeds) {
        let mut other = Client::Librdkafka.read(bytes);
        if !other.is_refused() && (as_java.is_refused() || other.seeds.is_ok()) {
            let advice = format!("{} Or, if the client is not Java, add --client librdkafka.", refusal.advice);
            other.notes.add(Remark { flaw: Flaw::Misread, advice, ..refusal.clone() });
            return (Client::Librdkafka, "Java would refuse it".to_owned(), other);
        }
    }
    (Client::Java, "it has no setting that is librdkafka's alone".to_owned(), as_java)
}
