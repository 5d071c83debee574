//! The certificates and keys that a file names. kafgate reads any format, so what a client would not is refused here.

use std::path::PathBuf;

use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::Decode;
use x509_parser::pem::Pem;

use super::remark::{Flaw, Obstacle, beyond};
use super::settings::Settings;
use crate::config::{Rules, Secret, UpstreamTls, read_at_most};
use crate::net::tls::{ClientContext, FileTrouble, StoreFormat, store_format};

/// As for kafgate's own files.
const LARGEST_MIB: u64 = 8;

/// A file, or the PEM that stands in its place.
pub struct Store<'a> {
    settings: &'a Settings,
    /// The setting whose line a fault is on.
    key: &'a str,
    pub path: PathBuf,
    /// `None` if it cannot be read, which [`open`] then explains.
    bytes: Option<Vec<u8>>,
}

impl<'a> Store<'a> {
    pub fn file(settings: &'a Settings, key: &'a str, path: &str) -> Self {
        let path = PathBuf::from(path);
        let bytes = path.is_file().then(|| read_at_most(&path, LARGEST_MIB).ok()).flatten();
        Self { settings, key, path, bytes }
    }

    /// It goes by the name of its setting.
    pub fn inline(settings: &'a Settings, key: &'a str, pem: &str, tls: &mut UpstreamTls) -> Self {
        tls.inline.push((key.into(), Secret::Given(pem.to_owned())));
        Self { settings, key, path: key.into(), bytes: Some(pem.into()) }
    }

    pub fn format(&self) -> Option<StoreFormat> {
        store_format(self.bytes.as_ref()?)
    }

    /// Whether it has a PEM block of that kind.
    pub fn holds(&self, label: &str) -> bool {
        self.text().contains(&format!("-----BEGIN {label}-----"))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes.as_deref().unwrap_or_default()).into_owned()
    }

    /// The subject and the issuer of each certificate in PEM, in order.
    pub fn chain(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let names =
            |pem: Pem| pem.parse_x509().ok().map(|it| (it.subject().as_raw().into(), it.issuer().as_raw().into()));
        self.blocks().filter_map(names).collect()
    }

    pub fn is_under_pbes2(&self) -> bool {
        let is_pbes2 = |pem: Pem| {
            EncryptedPrivateKeyInfoRef::from_der(&pem.contents)
                .is_ok_and(|key| key.encryption_algorithm.pbes2().is_some())
        };
        self.blocks().any(is_pbes2)
    }

    fn blocks(&self) -> impl Iterator<Item = Pem> {
        Pem::iter_from_buffer(self.bytes.as_deref().unwrap_or_default()).map_while(Result::ok)
    }

    /// `seen` goes on from "which".
    pub fn refuse<T>(&self, seen: &str, advice: impl Into<String>) -> Result<T, Obstacle> {
        self.settings.refuse(self.key, format!("names {}, which {seen}", self.path.display()), advice)
    }

    /// Refuses a format that is known and not among `formats`.
    pub fn expect(self, formats: &[StoreFormat], client: &str, advice: &str) -> Result<Self, Obstacle> {
        match self.format() {
            Some(format) if !formats.contains(&format) => {
                self.refuse(&format!("is {}, where {client} expects {}", name(format), name(formats[0])), advice)
            }
            _ => Ok(self),
        }
    }
}

pub fn name(format: StoreFormat) -> &'static str {
    match format {
        StoreFormat::Pem => "PEM",
        StoreFormat::Der => "DER",
        StoreFormat::Pkcs12 => "PKCS12",
        StoreFormat::Jks => "JKS",
        StoreFormat::Jceks => "JCEKS",
    }
}

/// Loads what `tls` names, so that a fault has the line of `key`. `passwords` are the settings that may open it.
pub fn open(settings: &Settings, key: &str, passwords: &str, tls: UpstreamTls) -> Result<UpstreamTls, Obstacle> {
    let Err(error) = ClientContext::load(&tls) else { return Ok(tls) };
    match error.trouble() {
        FileTrouble::OwnLimit => beyond(error.to_string()),
        FileTrouble::Password => {
            let seen = format!("sets {key}, and the password for that is wrong or missing");
            settings.refuse(key, seen, format!("Check {passwords}."))
        }
        // Java starts all the same, and fails only where a broker wants a certificate.
        FileTrouble::NoPair if tls.rules == Rules::Java && tls.identity.is_some() => {
            let seen = format!("sets {key} to a store that has no key with its own certificate");
            Err(settings.remark(Flaw::Misread, key, seen, "Put both in it, or remove the line.").into())
        }
        FileTrouble::NoPair | FileTrouble::Other => settings.refuse(key, format!("sets {key}, but {error}"), ""),
    }
}
