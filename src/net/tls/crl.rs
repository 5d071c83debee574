//! Revocation lists. They are read and verified once, so a handshake pays only for a look-up.
//!
//! webpki would verify a whole list in each handshake, read only the first of an issuer's lists, and refuse version 1,
//! which `openssl ca` writes by default.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use rustls::pki_types::SubjectPublicKeyInfoDer;
use webpki::RawPublicKeyEntity;
use x509_parser::oid_registry::OID_X509_EXT_ISSUER_DISTRIBUTION_POINT;
use x509_parser::prelude::{CertificateRevocationList, parse_x509_crl};

use super::certificate::{Certificate, system_time};
use super::contents::{Contents, StoreFormat, store_format};
use super::error::Fault;
use super::strength;
use super::subject::readable;
use crate::config::Rules;

/// By the issuer's name. Empty if there is no `crl`, and then nothing is checked.
#[derive(Debug, Default)]
pub(super) struct Revocations(HashMap<Vec<u8>, Issued>);

/// All of one issuer's lists together.
#[derive(Debug, Default)]
struct Issued {
    serials: HashSet<Vec<u8>>,
    next_update: Option<SystemTime>,
}

impl Revocations {
    /// Each CA among `trusted` must have a list that it has signed. The list of an intermediate that only clients
    /// send cannot be verified, and is believed as the CA file is.
    pub fn parse(bytes: &[u8], trusted: &[Certificate]) -> Result<Self, Fault> {
        let der = match store_format(bytes) {
            Some(StoreFormat::Der) => bytes.to_vec(),
            _ => Contents::parse(bytes, &Err(Fault::NoPassword))?.crls.concat(),
        };
        let (mut rest, mut all) = (&der[..], Self::default());
        while !rest.is_empty() {
            let (after, list) = parse_x509_crl(rest).map_err(|_| Fault::NoCrl)?;
            all.add(&list, trusted)?;
            rest = after;
        }
        if all.0.is_empty() {
            return Err(Fault::NoCrl);
        }
        let unlisted = trusted.iter().find(|ca| ca.usage.may_issue(Rules::Kafgate) && !all.0.contains_key(&ca.subject));
        unlisted.map_or(Ok(all), |ca| Err(Fault::CaWithoutCrl(readable(&ca.subject))))
    }

    /// When the first issuer's newest list is due to be replaced. It stays in force after that.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.values().filter_map(|issued| issued.next_update).min()
    }

    /// For a certificate that is trusted through its issuer, which must have a list.
    pub fn check_issued(&self, certificate: &Certificate) -> Result<(), webpki::Error> {
        if !self.0.is_empty() && !self.0.contains_key(&certificate.issuer) {
            return Err(webpki::Error::UnknownRevocationStatus);
        }
        self.check_trusted(certificate)
    }

    /// For a certificate in the CA file. A root may revoke an intermediate that is still there.
    pub fn check_trusted(&self, certificate: &Certificate) -> Result<(), webpki::Error> {
        let is_listed = |issued: &Issued| issued.serials.contains(unpadded(&certificate.serial));
        if self.0.get(&certificate.issuer).is_some_and(is_listed) { Err(webpki::Error::CertRevoked) } else { Ok(()) }
    }

    fn add(&mut self, list: &CertificateRevocationList, trusted: &[Certificate]) -> Result<(), Fault> {
        let issuer = list.issuer().as_raw();
        let of_entries = list.iter_revoked_certificates().flat_map(|entry| entry.extensions());
        let mut extensions = list.extensions().iter().chain(of_entries);
        if extensions.any(|extension| extension.critical && extension.oid != OID_X509_EXT_ISSUER_DISTRIBUTION_POINT) {
            return Err(Fault::PartialCrl(readable(issuer)));
        }
        let signers: Vec<_> = trusted.iter().filter(|ca| ca.subject == issuer).collect();
        if !signers.is_empty() && !signers.iter().any(|ca| has_signed(ca, list)) {
            return Err(Fault::CrlOfAnotherKey(readable(issuer)));
        }
        let issued = self.0.entry(issuer.to_vec()).or_default();
        issued.serials.extend(list.iter_revoked_certificates().map(|entry| unpadded(entry.raw_serial()).to_vec()));
        issued.next_update = issued.next_update.max(list.next_update().map(system_time));
        Ok(())
    }
}

fn has_signed(ca: &Certificate, list: &CertificateRevocationList) -> bool {
    let (body, signature) = (list.tbs_cert_list.as_ref(), &list.signature_value.data);
    RawPublicKeyEntity::try_from(&SubjectPublicKeyInfoDer::from(&ca.key_info[..])).is_ok_and(|key| {
        strength::algorithms(Rules::Kafgate).any(|algorithm| key.verify_signature(algorithm, body, signature).is_ok())
    })
}

/// Some CAs pad a serial number in the certificate and not in the list.
fn unpadded(serial: &[u8]) -> &[u8] {
    &serial[serial.iter().take_while(|byte| **byte == 0).count()..]
}
