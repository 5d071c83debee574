//! The certificates and keys in a file, whatever its format. The format is told from the bytes, never the name.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p12_keystore::Pkcs12Archive;
use pkcs8::der::{Tag, Tagged};

use super::certificate::Certificate;
use super::der::fields;
use super::error::{Fault, Password};
use super::jks::{self, Entry};
use super::key::StoredKey;
use super::pkcs12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreFormat {
    Pem,
    /// One certificate, key or revocation list.
    Der,
    Pkcs12,
    Jks,
    Jceks,
}

/// Goes by how the file starts, so a damaged file may have a format.
pub fn store_format(bytes: &[u8]) -> Option<StoreFormat> {
    const PKCS12_VERSION: &[u8] = &[0x02, 0x01, 0x03];
    match bytes {
        [0xfe, 0xed, 0xfe, 0xed, ..] => Some(StoreFormat::Jks),
        [0xce, 0xce, 0xce, 0xce, ..] => Some(StoreFormat::Jceks),
        // A SEQUENCE. In BER it may have no length.
        [0x30, length @ 0x80..=0x84, rest @ ..] => {
            let is_pkcs12 = rest.get(usize::from(length & 7)..)?.starts_with(PKCS12_VERSION);
            Some(if is_pkcs12 { StoreFormat::Pkcs12 } else { StoreFormat::Der })
        }
        _ if String::from_utf8_lossy(bytes).contains("-----BEGIN ") => Some(StoreFormat::Pem),
        _ => fields(bytes).map(|_| StoreFormat::Der),
    }
}

#[derive(Default)]
pub(super) struct Contents {
    pub certificates: Vec<Certificate>,
    /// In a store: its trusted entries and each key's own certificate, but not the rest of a key's chain.
    pub trusted_by_java: Option<Vec<Certificate>>,
    pub keys: Vec<StoredKey>,
    pub crls: Vec<Vec<u8>>,
    /// Something of no use that users mistake for a certificate or a key.
    other: Option<&'static str>,
}

impl Contents {
    pub fn parse(bytes: &[u8], password: &Password) -> Result<Self, Fault> {
        match store_format(bytes) {
            Some(StoreFormat::Pem) => Self::from_pem(&String::from_utf8_lossy(bytes)),
            Some(StoreFormat::Der) => Self::from_der(bytes),
            Some(StoreFormat::Pkcs12) => Self::from_pkcs12(&pkcs12::open(bytes, password)?),
            Some(StoreFormat::Jks | StoreFormat::Jceks) => Self::from_java_store(bytes),
            None if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => Err(Fault::Utf16),
            None if bytes.trim_ascii().is_empty() => Err(Fault::Empty),
            None => Err(Fault::UnknownFormat),
        }
    }

    /// JKS and JCEKS can be read without their password. Java checks one only if it is given.
    pub fn check_store_password(bytes: &[u8], password: &Password) -> Result<(), Fault> {
        if !matches!(store_format(bytes), Some(StoreFormat::Jks | StoreFormat::Jceks)) {
            return Ok(());
        }
        jks::entries(bytes)?;
        match password {
            Ok(password) if !jks::has_password(bytes, password) => Err(Fault::WrongJavaPassword { of: "store" }),
            Ok(_) | Err(Fault::NoPassword) => Ok(()),
            Err(unreadable) => Err(unreadable.clone()),
        }
    }

    /// For a message about what the file lacks.
    pub fn summary(&self) -> &'static str {
        match self.other {
            Some(other) => other,
            None if !self.certificates.is_empty() => "only certificates",
            None if !self.keys.is_empty() => "only a private key",
            None if !self.crls.is_empty() => "only revocation lists",
            None => "nothing that TLS uses",
        }
    }

    /// Blocks are found by their markers and not by lines. The line-based parsers pass over encrypted keys, and
    /// silently lose a block that follows a BOM or a file without a last line end, as `cat` makes them.
    fn from_pem(text: &str) -> Result<Self, Fault> {
        let mut contents = Self::default();
        for block in text.split("-----BEGIN ").skip(1) {
            let (label, rest) = block.split_once("-----").ok_or(Fault::BrokenPem)?;
            let (body, after) = rest.split_once(&format!("-----END {label}-----")).ok_or(Fault::BrokenPem)?;
            if !after.trim().is_empty() && "-----BEGIN".starts_with(after.trim()) {
                return Err(Fault::BrokenPem);
            }
            contents.add_block(label, body)?;
        }
        Ok(contents)
    }

    fn add_block(&mut self, label: &str, body: &str) -> Result<(), Fault> {
        let der = || STANDARD.decode(body.split_whitespace().collect::<String>()).map_err(|_| Fault::BrokenPem);
        match label {
            "CERTIFICATE" | "X509 CERTIFICATE" | "TRUSTED CERTIFICATE" => {
                self.certificates.push(Certificate::parse(&der()?)?);
            }
            "DSA PRIVATE KEY" => self.keys.push(StoredKey::Unusable(Fault::UnsupportedKey("a DSA key"))),
            _ if body.contains("Proc-Type:") => self.keys.push(StoredKey::Unusable(Fault::LegacyEncryption)),
            "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY" => self.keys.push(StoredKey::clear(der()?)),
            "ENCRYPTED PRIVATE KEY" => self.keys.push(StoredKey::Encrypted { der: der()?, form: "PEM" }),
            "X509 CRL" => self.crls.push(der()?),
            "PKCS7" => return Err(Fault::Pkcs7 { form: "PEM" }),
            "CERTIFICATE REQUEST" | "NEW CERTIFICATE REQUEST" => {
                self.other = Some("a request that a CA has yet to sign")
            }
            "PUBLIC KEY" | "RSA PUBLIC KEY" => self.other = Some("a public key"),
            "OPENSSH PRIVATE KEY" => self.other = Some("an SSH key"),
            _ => {}
        }
        Ok(())
    }

    fn from_der(bytes: &[u8]) -> Result<Self, Fault> {
        let tags: Vec<Tag> = fields(bytes).ok_or(Fault::UnknownFormat)?.iter().map(Tagged::tag).collect();
        let mut contents = Self::default();
        match tags[..] {
            [Tag::Integer, ..] => contents.keys.push(StoredKey::clear(bytes.to_vec())),
            [Tag::Sequence, Tag::OctetString] => {
                contents.keys.push(StoredKey::Encrypted { der: bytes.to_vec(), form: "DER" });
            }
            [Tag::Sequence, Tag::Sequence, Tag::BitString] => {
                contents.certificates.push(Certificate::parse(bytes)?);
            }
            [Tag::ObjectIdentifier, _] => return Err(Fault::Pkcs7 { form: "DER" }),
            _ => return Err(Fault::UnknownFormat),
        }
        Ok(contents)
    }

    pub fn from_pkcs12(archive: &Pkcs12Archive) -> Result<Self, Fault> {
        let (mut contents, mut trusted) = (Self::default(), Vec::new());
        contents.keys.extend(archive.keys.iter().map(|bag| StoredKey::clear(bag.key.as_der().to_vec())));
        for bag in &archive.certs {
            let certificate = Certificate::parse(bag.cert.as_der())?;
            trusted.extend((bag.trusted || bag.local_key_id.is_some()).then(|| certificate.clone()));
            contents.certificates.push(certificate);
        }
        Ok(Self { trusted_by_java: Some(trusted), ..contents })
    }

    fn from_java_store(bytes: &[u8]) -> Result<Self, Fault> {
        let (mut contents, mut trusted) = (Self::default(), Vec::new());
        for entry in jks::entries(bytes)? {
            let chain = match entry {
                Entry::Trusted(certificate) => vec![certificate],
                Entry::Key { encrypted, chain } => {
                    contents.keys.push(StoredKey::InJavaStore(encrypted.to_vec()));
                    chain
                }
            };
            let chain = chain.into_iter().map(Certificate::parse).collect::<Result<Vec<_>, _>>()?;
            trusted.extend(chain.first().cloned());
            contents.certificates.extend(chain);
        }
        Ok(Self { trusted_by_java: Some(trusted), ..contents })
    }
}
