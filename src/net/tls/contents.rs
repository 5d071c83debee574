//! The certificates and keys in a file, whatever its format. The format is told from the bytes, never the name.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p12_keystore::Pkcs12Archive;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Tag, Tagged};
use rustls::pki_types::CertificateDer;

use super::certificate::Certificate;
use super::error::Fault;
use super::key::{Password, StoredKey};

#[derive(Default)]
pub(super) struct Contents {
    pub certificates: Vec<Certificate>,
    pub keys: Vec<StoredKey>,
    /// Something of no use that users mistake for a certificate or a key.
    other: Option<&'static str>,
}

impl Contents {
    pub fn parse(bytes: &[u8], password: &Password) -> Result<Self, Fault> {
        let text = String::from_utf8_lossy(bytes);
        match bytes {
            [0xfe, 0xed, 0xfe, 0xed, ..] => Err(Fault::JavaStore("JKS")),
            [0xce, 0xce, 0xce, 0xce, ..] => Err(Fault::JavaStore("JCEKS")),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Fault::Utf16),
            // PKCS#12 in BER, whose outer SEQUENCE has no length.
            [0x30, 0x80, 0x02, 0x01, 0x03, ..] => Self::from_pkcs12(bytes, password),
            _ if text.contains("-----BEGIN ") => Self::from_pem(&text),
            _ if text.trim().is_empty() => Err(Fault::Empty),
            _ => Self::from_der(bytes, password),
        }
    }

    /// For a message about what the file lacks.
    pub fn summary(&self) -> &'static str {
        match self.other {
            Some(other) => other,
            None if !self.certificates.is_empty() => "only certificates",
            None if !self.keys.is_empty() => "only a private key",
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
                self.certificates.push(Certificate::parse(CertificateDer::from(der()?))?);
            }
            "DSA PRIVATE KEY" => self.keys.push(StoredKey::Unusable(Fault::UnsupportedKey("a DSA key"))),
            _ if body.contains("Proc-Type:") => self.keys.push(StoredKey::Unusable(Fault::LegacyEncryption)),
            "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY" => self.keys.push(StoredKey::clear(der()?)),
            "ENCRYPTED PRIVATE KEY" => self.keys.push(StoredKey::Encrypted { der: der()?, form: "PEM" }),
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

    fn from_der(bytes: &[u8], password: &Password) -> Result<Self, Fault> {
        let fields = Vec::<AnyRef>::from_der(bytes).map_err(|_| Fault::UnknownFormat)?;
        let tags: Vec<Tag> = fields.iter().map(Tagged::tag).collect();
        let mut contents = Self::default();
        match tags[..] {
            [Tag::Integer, ..] if fields[0].value() == [3] => return Self::from_pkcs12(bytes, password),
            [Tag::Integer, ..] => contents.keys.push(StoredKey::clear(bytes.to_vec())),
            [Tag::Sequence, Tag::OctetString] => {
                contents.keys.push(StoredKey::Encrypted { der: bytes.to_vec(), form: "DER" });
            }
            [Tag::Sequence, Tag::Sequence, Tag::BitString] => {
                contents.certificates.push(Certificate::parse(bytes.to_vec().into())?);
            }
            [Tag::ObjectIdentifier, _] => return Err(Fault::Pkcs7 { form: "DER" }),
            _ => return Err(Fault::UnknownFormat),
        }
        Ok(contents)
    }

    fn from_pkcs12(bytes: &[u8], password: &Password) -> Result<Self, Fault> {
        use p12_keystore::error::Error::{MacError, Pkcs5Error, UnpadError};
        // Many are made with an empty password.
        let archive = Pkcs12Archive::from_pkcs12(bytes, password.as_deref().unwrap_or("")).map_err(|error| {
            let wrong = Fault::WrongPassword { what: "a PKCS#12 file", reader: "pkcs12 -legacy" };
            match error {
                MacError(_) | Pkcs5Error(_) | UnpadError => password.clone().err().unwrap_or(wrong),
                other => Fault::UnsupportedPkcs12(other.to_string()),
            }
        })?;
        let certificates = archive.certs.iter().map(|bag| Certificate::parse(bag.cert.as_der().to_vec().into()));
        Ok(Self {
            certificates: certificates.collect::<Result<_, _>>()?,
            keys: archive.keys.iter().map(|bag| StoredKey::clear(bag.key.as_der().to_vec())).collect(),
            other: None,
        })
    }
}
