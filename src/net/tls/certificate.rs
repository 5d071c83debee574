//! What kafgate needs to know of an X.509 certificate.

use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::pki_types::CertificateDer;
use x509_parser::prelude::{ASN1Time, GeneralName, X509Certificate, X509Version, parse_x509_certificate};
use x509_parser::public_key::PublicKey;

use super::error::Fault;
use super::hosts::Hosts;
use super::usage::Usage;
use crate::config::Rules;

#[derive(Clone, Debug)]
pub(super) struct Certificate {
    pub der: CertificateDer<'static>,
    /// Both in DER.
    pub subject: Vec<u8>,
    pub issuer: Vec<u8>,
    pub serial: Vec<u8>,
    pub hosts: Hosts,
    pub usage: Usage,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    /// The whole SubjectPublicKeyInfo.
    pub key_info: Vec<u8>,
    pub rsa_bits: Option<usize>,
    /// The OID of the issuer's signature algorithm.
    pub signed_with: String,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, Fault> {
        // OpenSSL's "trusted certificate" has its own settings after the end.
        let (after, parsed) = parse_x509_certificate(der).map_err(|_| Fault::BrokenCertificate)?;
        if parsed.version() == X509Version::V1 && !parsed.extensions().is_empty() {
            return Err(Fault::BrokenCertificate);
        }
        Ok(Self {
            der: der[..der.len() - after.len()].to_vec().into(),
            subject: parsed.subject().as_raw().to_vec(),
            issuer: parsed.issuer().as_raw().to_vec(),
            serial: parsed.raw_serial().to_vec(),
            hosts: hosts_of(&parsed),
            usage: Usage::of(&parsed),
            not_before: system_time(parsed.validity().not_before),
            not_after: system_time(parsed.validity().not_after),
            key_info: parsed.public_key().raw.to_vec(),
            rsa_bits: match parsed.public_key().parsed() {
                Ok(PublicKey::RSA(key)) => Some(key.modulus.iter().skip_while(|byte| **byte == 0).count() * 8),
                _ => None,
            },
            signed_with: parsed.signature_algorithm.algorithm.to_id_string(),
        })
    }

    pub fn is_self_issued(&self) -> bool {
        self.subject == self.issuer
    }

    /// Whether a client that dials `host`, a name or an IP address, accepts it.
    pub fn covers(&self, host: &str) -> bool {
        self.hosts.cover(host, Rules::Kafgate)
    }
}

/// When a peer's certificate expires.
pub fn expiry_of(der: &CertificateDer) -> Option<SystemTime> {
    parse_x509_certificate(der).ok().map(|(_, parsed)| system_time(parsed.validity().not_after))
}

/// notAfter is the last second that is valid.
pub(super) fn end_of(not_after: SystemTime) -> SystemTime {
    not_after + Duration::from_secs(1)
}

pub(super) fn system_time(time: ASN1Time) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0))
}

fn hosts_of(parsed: &X509Certificate) -> Hosts {
    // The CN must not count in place of names that cannot be read.
    let Ok(sans) = parsed.subject_alternative_name() else { return Hosts::default() };
    let (mut hosts, mut has_dns_name) = (Hosts::default(), false);
    for name in sans.iter().flat_map(|sans| &sans.value.general_names) {
        has_dns_name |= matches!(name, GeneralName::DNSName(_) | GeneralName::Invalid(..));
        match *name {
            GeneralName::DNSName(name) => hosts.dns_names.push(name.to_owned()),
            GeneralName::IPAddress(octets) => hosts.addresses.extend(
                <[u8; 4]>::try_from(octets)
                    .map(IpAddr::from)
                    .or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)),
            ),
            _ => {}
        }
    }
    if !has_dns_name {
        let names = parsed.subject().iter_common_name();
        hosts.common_names = names.map(|name| String::from_utf8_lossy(name.as_slice()).into_owned()).collect();
    }
    hosts
}
