//! What kafgate needs to know of an X.509 certificate. Verifying peers is left to rustls.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use x509_parser::prelude::{ASN1Time, GeneralName, X509Version, parse_x509_certificate};

use super::error::Fault;

#[derive(Clone, Debug)]
pub(super) struct Certificate {
    pub der: CertificateDer<'static>,
    pub subject: String,
    pub issuer: String,
    pub is_v1: bool,
    /// The DNS names and IP addresses of subjectAltName.
    pub hosts: Vec<String>,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    /// The whole SubjectPublicKeyInfo.
    pub key_info: Vec<u8>,
    pub public_key: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: CertificateDer<'static>) -> Result<Self, Fault> {
        // OpenSSL's "trusted certificate" has its own settings after the end.
        let (after, parsed) = parse_x509_certificate(&der).map_err(|_| Fault::BrokenCertificate)?;
        let names = parsed.subject_alternative_name().ok().flatten();
        Ok(Self {
            der: der[..der.len() - after.len()].to_vec().into(),
            subject: parsed.subject().to_string(),
            issuer: parsed.issuer().to_string(),
            is_v1: parsed.version() == X509Version::V1,
            hosts: names.iter().flat_map(|names| &names.value.general_names).filter_map(host_of).collect(),
            not_before: system_time(parsed.validity().not_before),
            not_after: system_time(parsed.validity().not_after),
            key_info: parsed.public_key().raw.to_vec(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
        })
    }

    /// Whether a client that dials `host`, a name or an IP address, accepts it.
    pub fn covers(&self, host: &str) -> bool {
        let Ok(name) = ServerName::try_from(host.trim_end_matches('.')) else { return false };
        ParsedCertificate::try_from(&self.der).and_then(|parsed| verify_server_name(&parsed, &name)).is_ok()
    }
}

/// When a peer's certificate expires.
pub fn expiry_of(der: &CertificateDer) -> Option<SystemTime> {
    parse_x509_certificate(der).ok().map(|(_, parsed)| system_time(parsed.validity().not_after))
}

fn host_of(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.escape_debug().to_string()),
        GeneralName::IPAddress(octets) => <[u8; 4]>::try_from(octets)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from))
            .map(|ip| ip.to_string())
            .ok(),
        _ => None,
    }
}

fn system_time(time: ASN1Time) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0))
}
