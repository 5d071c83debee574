//! A failed handshake in words: who objected, to what, and the setting that fixes it.

use std::io::{self, ErrorKind};
use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

/// A peer's certificate may list any number of names; a log line shows this many.
const MAX_NAMES_SHOWN: usize = 8;

/// Which peer the handshake was with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    Client,
    Broker,
}

impl Leg {
    pub fn peer(self) -> &'static str {
        match self {
            Self::Client => "the client",
            Self::Broker => "the broker",
        }
    }

    fn table(self) -> &'static str {
        match self {
            Self::Client => "[cluster.tls]",
            Self::Broker => "[cluster.upstream.tls]",
        }
    }
}

/// In TLS 1.3 a broker refuses a client certificate only after the handshake, so the first read's error belongs
/// here too.
pub fn explain(error: &io::Error, leg: Leg) -> String {
    let peer = leg.peer();
    let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) else {
        return match (error.kind(), leg) {
            (ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe, Leg::Broker) => {
                "the broker closed during the TLS handshake, as a PLAINTEXT or SASL_PLAINTEXT listener does; \
                 bootstrap from its TLS listener, or remove [cluster.upstream.tls]"
                    .to_owned()
            }
            (ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe, Leg::Client) => {
                "the client closed during the TLS handshake; it may not trust `cert` of [cluster.tls]".to_owned()
            }
            _ => format!("the TLS handshake with {peer} failed: {error}"),
        };
    };
    match tls {
        Error::InvalidMessage(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion) => {
            not_tls(leg).to_owned()
        }
        Error::NoCertificatesPresented if leg == Leg::Client => {
            "the client showed no certificate from a CA in `client_ca` of [cluster.tls]; give it one, or set \
             `client_auth = \"optional\"`"
                .to_owned()
        }
        Error::InvalidCertificate(fault) => format!("{peer}'s certificate {}", refused_certificate(fault, leg)),
        Error::AlertReceived(alert) => format!("{peer} {} (TLS alert {alert:?})", objection(*alert, leg)),
        Error::PeerIncompatible(lack) => format!(
            "{peer} has no TLS version or cipher in common with kafgate, which needs TLS 1.2 or 1.3 with ECDHE and \
             AES-GCM or ChaCha20 ({lack:?})"
        ),
        other => format!("the TLS handshake with {peer} failed: {other}"),
    }
}

pub fn not_tls(leg: Leg) -> &'static str {
    match leg {
        Leg::Client => {
            "the client sent plaintext to a TLS port; set its security.protocol to SSL or SASL_SSL, or remove \
             [cluster.tls]"
        }
        Leg::Broker => {
            "the broker answered TLS with plaintext; bootstrap from its TLS listener, or remove [cluster.upstream.tls]"
        }
    }
}

/// Continues "the peer's certificate".
fn refused_certificate(fault: &CertificateError, leg: Leg) -> String {
    use CertificateError::*;
    let table = leg.table();
    let ca = if leg == Leg::Client { "client_ca" } else { "ca" };
    match fault {
        UnknownIssuer | BadSignature => format!(
            "is not signed by a trusted CA; put its CA, and any intermediate that it does not send, in `{ca}` of {table}"
        ),
        ExpiredContext { not_after, .. } => format!("expired at {}; renew it", date(*not_after)),
        NotValidYetContext { not_before, .. } => format!("is not valid until {}; check the clocks", date(*not_before)),
        NotValidForNameContext { expected, presented } if presented.is_empty() => format!(
            "is CN-only: it has no subjectAltName. Issue it again with one for {0}, as in \
             `keytool -ext san=dns:{0}` or `openssl req -addext subjectAltName=DNS:{0}`",
            expected.to_str()
        ),
        NotValidForNameContext { expected, presented } => {
            let names: Vec<String> = presented_hosts(presented).take(MAX_NAMES_SHOWN).collect();
            format!(
                "is for {}, not {}. The name checked is the one in `bootstrap` or the one that the broker advertises, \
                 also under a `dial` override or a pin",
                names.join(", "),
                expected.to_str()
            )
        }
        InvalidPurpose | InvalidPurposeContext { .. } => {
            let usage = if leg == Leg::Client { "clientAuth" } else { "serverAuth" };
            format!("lacks {usage} in its extendedKeyUsage; issue it again with that")
        }
        UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed with SHA-1, DSA or another algorithm that kafgate does not accept; sign it again with SHA-256"
                .to_owned()
        }
        // rustls passes these on from its verifier without a type of its own.
        Other(other) => match format!("{:?}", other.0).as_str() {
            "UnsupportedCertVersion" => "is X.509 v1, which cannot be verified; sign it again with any extension, as \
                                         in `echo basicConstraints=CA:FALSE | openssl x509 -req -extfile /dev/stdin`"
                .to_owned(),
            "CaUsedAsEndEntity" => "is a CA's own; issue one with `basicConstraints=CA:FALSE`".to_owned(),
            name => format!("was refused: {name}"),
        },
        other => format!("was refused: {other}"),
    }
}

/// Continues "the peer".
fn objection(alert: AlertDescription, leg: Leg) -> String {
    use AlertDescription::*;
    let table = leg.table();
    match (alert, leg) {
        (CertificateExpired, _) => format!("says that `cert` of {table} has expired; renew it"),
        (UnknownCA | BadCertificate | CertificateUnknown | UnsupportedCertificate | DecryptError, Leg::Client) => {
            format!("refused `cert` of {table}; it must trust that certificate's CA, and dial a name that it covers")
        }
        (
            UnknownCA | BadCertificate | CertificateUnknown | UnsupportedCertificate | CertificateRequired,
            Leg::Broker,
        ) => {
            format!("wants a client certificate from a CA that it trusts; set `cert` and `key` of {table}")
        }
        (UnrecognisedName, Leg::Broker) => "does not serve the name that was sent as SNI; check `bootstrap`".to_owned(),
        (HandshakeFailure, Leg::Broker) => {
            format!("has no cipher in common with kafgate, or wants a client certificate in `cert` of {table}")
        }
        (ProtocolVersion, _) => "accepts neither TLS 1.2 nor 1.3".to_owned(),
        _ => "ended the TLS handshake".to_owned(),
    }
}

/// The hosts that a broker's certificate is for, from the list in the verifier's refusal. That has the forms
/// `DnsName("k1")` and `IpAddress(10.0.0.1)`, and the broker chose the text.
pub fn presented_hosts(presented: &[String]) -> impl Iterator<Item = String> {
    presented.iter().map(|name| {
        let inner = name.split_once('(').map_or(name.as_str(), |(_, inner)| inner);
        inner.trim_matches(['"', ')']).chars().take(253).flat_map(char::escape_debug).collect()
    })
}

fn date(time: UnixTime) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
