//! Which client a file is for.

use std::fmt;
use std::path::Path;

use super::reading::Reading;
use super::remark::{Flaw, Part, Remark};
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
        Some((Client::Librdkafka, because)) => {
            let (mut reading, as_kcat) = (Client::Librdkafka.read(bytes), Client::Kcat.read(bytes));
            let is_kcats = |remark: &&Remark| reading.notes.remarks.iter().all(|own| own.seen != remark.seen);
            if let Some(remark) = as_kcat.notes.remarks.iter().find(is_kcats) {
                doubt(&mut reading, Client::Kcat, remark, path);
            }
            (Client::Librdkafka, because, reading)
        }
        Some((client, because)) => (client, because, client.read(bytes)),
        None => by_values(path, bytes),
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

/// Both clients have every key. If only librdkafka takes the values, the file is read as librdkafka's, with a warning.
fn by_values(path: &Path, bytes: &[u8]) -> (Client, String, Reading) {
    let (mut as_java, mut other) = (Client::Java.read(bytes), Client::Librdkafka.read(bytes));
    let fares_better = if as_java.is_refused() {
        !other.is_refused()
    } else {
        other.failure().is_none() && (other.seeds.is_ok() || as_java.failure().is_some())
    };
    if let Some(failure) = as_java.failure().or(as_java.seeds.as_ref().err()).filter(|_| fares_better) {
        let advice = format!("{} Or, if the client is not Java, add --client librdkafka.", failure.advice);
        other.notes.add(Remark { flaw: Flaw::NotForJava, advice, ..failure.clone() });
        return (Client::Librdkafka, "Java would refuse it".to_owned(), other);
    }
    let bad_seeds = other.seeds.as_ref().err().filter(|_| as_java.seeds.is_ok());
    if let Some(failure) = other.failure().or(bad_seeds).filter(|_| as_java.failure().is_none()) {
        doubt(&mut as_java, Client::Librdkafka, failure, path);
    }
    (Client::Java, "it has no setting that is librdkafka's alone".to_owned(), as_java)
}

/// No warning, since most such files are the likelier client's, and work.
fn doubt(reading: &mut Reading, other: Client, remark: &Remark, path: &Path) {
    let flag = other.to_string().to_lowercase();
    let why = format!("for {other}, {} {}. To check that, add --client {flag}", remark.subject(path), remark.seen);
    reading.notes.leave(Part::OtherClient, why);
}
