//! A failed handshake in words: who objected, to what, and the setting that fixes it.

use std::io::{self, ErrorKind};

use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

use super::refused::Refused;
use super::subject::printable;
use super::words::{ALGORITHMS, alert_name, certificate_fault, in_words};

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

pub fn tls_error(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// In TLS 1.3 a broker refuses a client certificate only after the handshake, so the first read's error belongs
/// here too.
pub fn explain(error: &io::Error, leg: Leg) -> String {
    let peer = leg.peer();
    let Some(tls) = tls_error(error) else {
        return match (error.kind(), leg) {
            (ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe, Leg::Broker) => {
                format!(
                    "the broker closed during the TLS handshake and gave no reason. If its listener has TLS, it lacks \
                     what kafgate needs: {ALGORITHMS}. If it is PLAINTEXT or SASL_PLAINTEXT, bootstrap from its TLS \
                     listener, or remove [cluster.upstream.tls]"
                )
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
        Error::InvalidCertificate(fault) => {
            let refused = Refused::of(fault);
            let fault = refused.map_or(fault, |refused| &refused.cause);
            let subject = refused.map(|refused| format!(" (its subject is {})", printable(&refused.holder.subject)));
            format!(
                "{peer}'s certificate {}{}{}",
                certificate_fault(fault),
                fix(fault, leg),
                subject.unwrap_or_default()
            )
        }
        Error::AlertReceived(alert) => format!("{peer} {} (TLS alert {})", objection(*alert, leg), alert_name(*alert)),
        Error::PeerIncompatible(_) => {
            format!("the TLS handshake with {peer} failed: {}, which needs {ALGORITHMS}", in_words(tls))
        }
        other => format!("the TLS handshake with {peer} failed: {}", in_words(other)),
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

/// Follows what is wrong with a peer's certificate, where a setting of kafgate's bears on it.
fn fix(fault: &CertificateError, leg: Leg) -> String {
    use CertificateError::*;
    let table = leg.table();
    let (ca, purpose) = if leg == Leg::Client { ("client_ca", "clientAuth") } else { ("ca", "serverAuth") };
    match fault {
        UnknownIssuer | BadSignature => {
            format!("; put its CA, and any intermediate that it does not send, in `{ca}` of {table}")
        }
        Revoked => format!(" in `crl` of {table}"),
        UnknownRevocationStatus => format!("; add that CA's list to `crl` of {table}"),
        NotValidForNameContext { .. } => ". The name checked is the one in `bootstrap` or the one that the broker \
                                          advertises, also under a dial rule or a pin"
            .to_owned(),
        InvalidPurpose => format!("; issue it again with {purpose}"),
        _ => String::new(),
    }
}

/// Continues "the peer".
fn objection(alert: AlertDescription, leg: Leg) -> String {
    use AlertDescription::*;
    let table = leg.table();
    match (alert, leg) {
        (CertificateExpired, _) => format!("says that `cert` of {table} has expired; renew it"),
        (CertificateRevoked, _) => format!("says that `cert` of {table} is revoked; replace it"),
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
            format!("wants a client certificate in `cert` of {table}, or lacks what kafgate needs: {ALGORITHMS}")
        }
        (HandshakeFailure, Leg::Client) => {
            "has no algorithm in common with kafgate, or refused its certificate".to_owned()
        }
        (ProtocolVersion, _) => "accepts neither TLS 1.2 nor 1.3".to_owned(),
        _ => "ended the TLS handshake".to_owned(),
    }
}
