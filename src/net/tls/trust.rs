//! Whether a peer's chain leads to a trusted certificate. webpki finds the path and checks its signatures, dates,
//! basic constraints and name constraints. This adds what Kafka's clients check besides.

use std::iter::once;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, Error, ExtendedKeyUsageValidator, KeyPurposeIdIter, VerifiedPath};

use super::certificate::{Certificate, end_of};
use super::crl::Revocations;
use super::flaw::{Flaw, from_webpki};
use super::restated::{AsSigned, Restated};
use super::usage::Role;
use super::{proof, strength};
use crate::config::Rules;

#[derive(Debug)]
pub(super) struct Trust {
    rules: Rules,
    /// The peer's.
    role: Role,
    trusted: Vec<Certificate>,
    /// One for each of `trusted`.
    anchors: Vec<TrustAnchor<'static>>,
    /// Trusted certificates at which a path may not end. For OpenSSL it ends only at a root.
    intermediates: Vec<Certificate>,
    pub revocations: Revocations,
}

impl Trust {
    /// A certificate that webpki cannot read is left out, so one odd root does not spoil a bundle.
    pub fn new(certificates: Vec<Certificate>, role: Role, rules: Rules) -> Self {
        let ends_path = |certificate: &Certificate| rules != Rules::Librdkafka || certificate.is_self_issued();
        let (trusted, intermediates): (Vec<_>, _) = certificates.into_iter().partition(ends_path);
        let with_anchor = |certificate: Certificate| {
            let mut anchor = webpki::anchor_from_trusted_cert(&certificate.der).ok()?.to_owned();
            anchor.name_constraints.take_if(|_| rules == Rules::Java);
            Some((certificate, anchor))
        };
        let (trusted, anchors) = trusted.into_iter().filter_map(with_anchor).unzip();
        Self { rules, role, trusted, anchors, intermediates, revocations: Revocations::default() }
    }

    pub fn certificates(&self) -> &[Certificate] {
        &self.trusted
    }

    /// Returns when the path stops being valid. `host` is what was dialled, if the name is to be checked.
    pub fn verify(
        &self,
        leaf: &Certificate,
        others: &[CertificateDer],
        host: Option<&str>,
        now: UnixTime,
    ) -> Result<SystemTime, CertificateError> {
        if let Some(flaw) = strength::short_key(leaf, self.rules) {
            return Err(flaw.into());
        }
        let same_holder = |trusted: &Certificate| trusted.subject == leaf.subject && trusted.key_info == leaf.key_info;
        // Java checks nothing more of a certificate that is in its trust store, not even the dates.
        if self.rules == Rules::Java && self.trusted.iter().any(same_holder) {
            return Ok(end_of(leaf.not_after));
        }
        let restated = Restated::leaf(&leaf.der, &leaf.hosts.constrained(host, self.rules));
        let restated = restated.ok_or(CertificateError::BadEncoding)?;
        let end_entity = EndEntityCert::try_from(&restated.der).map_err(from_webpki)?;
        let until = if self.trusted.iter().any(|trusted| trusted.der == leaf.der) {
            in_date(leaf, now).and_then(|()| self.revocations.check_trusted(leaf)).map_err(from_webpki)?;
            leaf.not_after
        } else {
            let sent = others.iter().filter_map(|der| proof::parse(der).ok());
            let issuers: Vec<_> = sent.chain(self.intermediates.iter().cloned()).collect();
            let found = self.find_path(leaf, (&restated, &end_entity), &issuers, now);
            found.map_err(|error| self.diagnose(error, leaf, &issuers))?
        };
        if !leaf.usage.has_purpose(self.role, self.rules) {
            return Err(CertificateError::InvalidPurpose);
        }
        if !leaf.usage.may_shake_hands(self.role, self.rules) {
            return Err(Flaw::KeyUsage.into());
        }
        Ok(end_of(until))
    }

    /// Returns the earliest notAfter below the anchor.
    fn find_path(
        &self,
        leaf: &Certificate,
        (restated_leaf, end_entity): (&Restated, &EndEntityCert),
        issuers: &[Certificate],
        now: UnixTime,
    ) -> Result<SystemTime, Error> {
        let issuers: Vec<_> = issuers.iter().filter_map(|one| Some((one, Restated::issuer(&one.der)?))).collect();
        let offered: Vec<_> = issuers.iter().map(|(_, restated)| CertificateDer::from(&restated.der[..])).collect();
        let certificates: Vec<_> = once(restated_leaf).chain(issuers.iter().map(|(_, restated)| restated)).collect();
        let algorithms = strength::algorithms(self.rules);
        let algorithms: Vec<_> =
            algorithms.map(|algorithm| AsSigned { algorithm, certificates: &certificates }).collect();
        let algorithms: Vec<_> = algorithms.iter().map(|algorithm| algorithm as _).collect();
        let originals = |path: &VerifiedPath| {
            let original = |used: &webpki::Cert| issuers.iter().find(|(_, restated)| restated.der == used.der());
            let found = path.intermediate_certificates().map(|used| original(used).map(|(original, _)| *original));
            found.collect::<Option<Vec<_>>>().ok_or(Error::UnknownIssuer)
        };
        let check = |path: &VerifiedPath| {
            let anchor = self.anchors.element_offset(path.anchor()).ok_or(Error::UnknownIssuer)?;
            self.check_path(leaf, &originals(path)?, &self.trusted[anchor], now)
        };
        let path =
            end_entity.verify_for_usage(&algorithms, &self.anchors, &offered, now, AnyPurpose, None, Some(&check))?;
        Ok(originals(&path)?.iter().map(|issuer| issuer.not_after).fold(leaf.not_after, SystemTime::min))
    }

    /// If this fails, webpki looks for another path.
    fn check_path(
        &self,
        leaf: &Certificate,
        intermediates: &[&Certificate],
        anchor: &Certificate,
        now: UnixTime,
    ) -> Result<(), Error> {
        if !intermediates.iter().chain([&anchor]).all(|issuer| issuer.usage.may_issue(self.rules)) {
            return Err(Error::EndEntityUsedAsCa);
        }
        // Only OpenSSL holds an anchor to its dates, length and purposes, and Java reads no issuer's purposes.
        let is_openssl = self.rules == Rules::Librdkafka;
        if is_openssl {
            in_date(anchor, now)?;
            if anchor.usage.path_length.is_some_and(|most| intermediates.len() > most as usize) {
                return Err(Error::PathLenConstraintViolated);
            }
        }
        let mut bound = intermediates.iter().copied().chain(is_openssl.then_some(anchor));
        if self.rules != Rules::Java && !bound.all(|issuer| issuer.usage.has_purpose(self.role, self.rules)) {
            return Err(Error::EmptyEkuExtension);
        }
        self.revocations.check_trusted(anchor)?;
        intermediates.iter().chain([&leaf]).try_for_each(|certificate| self.revocations.check_issued(certificate))
    }

    /// webpki reports a weak digest as unknown, and a weak key as a bad signature.
    fn diagnose(&self, error: Error, leaf: &Certificate, issuers: &[Certificate]) -> CertificateError {
        let mut signed = once(leaf).chain(issuers).filter(|certificate| !certificate.is_self_issued());
        let weakness = match error {
            Error::UnsupportedSignatureAlgorithmContext(_) => {
                signed.find_map(|certificate| strength::weak_digest(certificate, self.rules))
            }
            Error::InvalidSignatureForPublicKey => {
                let names: Vec<_> = signed.map(|certificate| &certificate.issuer).collect();
                let mut signers = issuers.iter().chain(&self.trusted).filter(|signer| names.contains(&&signer.subject));
                signers.find_map(|signer| strength::short_key(signer, self.rules))
            }
            _ => None,
        };
        weakness.map_or_else(|| from_webpki(error), CertificateError::from)
    }
}

pub(super) fn unix_time(time: SystemTime) -> UnixTime {
    UnixTime::since_unix_epoch(time.duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO))
}

fn in_date(certificate: &Certificate, time: UnixTime) -> Result<(), Error> {
    match (unix_time(certificate.not_before), unix_time(certificate.not_after)) {
        (not_before, _) if time < not_before => Err(Error::CertNotValidYet { time, not_before }),
        (_, not_after) if time > not_after => Err(Error::CertExpired { time, not_after }),
        _ => Ok(()),
    }
}

/// webpki would hold every certificate of a path to one rule, so purposes are checked beside it.
struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: KeyPurposeIdIter) -> Result<(), Error> {
        Ok(())
    }
}
