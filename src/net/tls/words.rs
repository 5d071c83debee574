//! rustls's errors in plain words. Its own `Display` prints the names of Rust types.

use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error, PeerIncompatible};

use super::flaw::Flaw;
use super::refused::Refused;

/// A peer's certificate may list any number of names; a log line shows this many.
const MAX_NAMES_SHOWN: usize = 8;

/// What a peer must have. It continues "kafgate needs".
pub(super) const ALGORITHMS: &str =
    "TLS 1.2 or 1.3 with ECDHE, AES-GCM or ChaCha20, and an RSA, P-256, P-384, P-521 or Ed25519 key";

/// What the peer did, with "it" for the peer. It names no setting, so it fits a client's own properties too.
pub fn in_words(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(fault) => format!("its certificate {}", certificate_fault(fault)),
        Error::NoCertificatesPresented => "it showed no certificate".to_owned(),
        Error::AlertReceived(alert) => format!("it sent the TLS alert {}", alert_name(*alert)),
        Error::PeerIncompatible(lack) => format!("it has no {} in common with kafgate", lacking(lack)),
        Error::InvalidMessage(_) | Error::PeerSentOversizedRecord => "it sent a malformed TLS message".to_owned(),
        Error::InappropriateMessage { .. } | Error::InappropriateHandshakeMessage { .. } => {
            "it sent a TLS message out of turn".to_owned()
        }
        Error::PeerMisbehaved(_) => "it broke the rules of TLS".to_owned(),
        Error::DecryptError => "it sent a TLS record that cannot be decrypted".to_owned(),
        Error::EncryptError => "the TLS key has been used for as many records as is safe".to_owned(),
        Error::NoApplicationProtocol => "it asked for an application protocol, and Kafka has none".to_owned(),
        Error::General(_) | Error::FailedToGetCurrentTime | Error::FailedToGetRandomBytes => error.to_string(),
        _ => "it asked for a TLS feature that kafgate lacks".to_owned(),
    }
}

/// Whether the fault is kafgate's lack of an algorithm, so that a real client may well connect.
pub fn is_own_limit(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(fault) => Flaw::of(fault) == Some(Flaw::Unverifiable) || is_unverifiable(fault),
        other => matches!(other, Error::PeerIncompatible(_)),
    }
}

/// Continues "the peer's certificate".
pub(super) fn certificate_fault(fault: &CertificateError) -> String {
    use CertificateError::*;
    match fault {
        UnknownIssuer | BadSignature => "is not signed by a trusted CA".to_owned(),
        Expired => "has expired; renew it".to_owned(),
        ExpiredContext { not_after, .. } => format!("expired at {}; renew it", date(*not_after)),
        NotValidYetContext { not_before, .. } => format!("is not valid until {}; check the clocks", date(*not_before)),
        Revoked => "is revoked".to_owned(),
        UnknownRevocationStatus => "is signed by a CA that has no revocation list".to_owned(),
        NotValidForNameContext { expected, presented } if presented.is_empty() => {
            format!("names no host, so it is not for {}", expected.to_str())
        }
        NotValidForNameContext { expected, presented } => {
            let (names, expected) = (&presented[..presented.len().min(MAX_NAMES_SHOWN)], expected.to_str());
            let is_listed = presented.iter().any(|name| *name == expected);
            match (is_listed, expected.contains('_')) {
                (true, true) => format!("is for {expected}, but Java accepts no name with an underscore"),
                (true, false) => {
                    format!("has {expected} as a name, and an address counts only as an IP in subjectAltName")
                }
                (false, _) => format!("is for {}, not {expected}", names.join(", ")),
            }
        }
        InvalidPurpose => "has an extendedKeyUsage in its chain that does not allow this use".to_owned(),
        UnhandledCriticalExtension => "has a critical extension in its chain that is not understood".to_owned(),
        _ if is_unverifiable(fault) => Flaw::Unverifiable.to_string(),
        _ => match (Flaw::of(fault), Refused::of(fault)) {
            (Some(flaw), _) => flaw.to_string(),
            (_, Some(refused)) => certificate_fault(&refused.cause),
            _ => "is damaged, or is not valid X.509".to_owned(),
        },
    }
}

/// As the RFCs and Java's logs spell it: `unknown_ca`.
pub(super) fn alert_name(alert: AlertDescription) -> String {
    let Some(name) = alert.as_str() else { return u8::from(alert).to_string() };
    let mut spelt = String::new();
    for letter in name.replace("CA", "Ca").replace("PSK", "Psk").chars() {
        spelt.extend((letter.is_uppercase() && !spelt.is_empty()).then_some('_'));
        spelt.push(letter.to_ascii_lowercase());
    }
    spelt
}

fn lacking(lack: &PeerIncompatible) -> &'static str {
    use PeerIncompatible::*;
    match lack {
        NoCipherSuitesInCommon => "TLS cipher",
        NoKxGroupsInCommon | NoEcPointFormatsInCommon | NamedGroupsExtensionRequired => "TLS key exchange",
        NoSignatureSchemesInCommon | NoCertificateRequestSignatureSchemesInCommon => "TLS signature algorithm",
        _ => "TLS version or cipher",
    }
}

fn is_unverifiable(fault: &CertificateError) -> bool {
    use CertificateError::*;
    matches!(
        fault,
        UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. }
    )
}

fn date(time: UnixTime) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
