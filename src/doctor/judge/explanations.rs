//! For each way in which a connection fails: the kind of finding, what was seen, and the advice.

use super::Judge;
use super::refusals::{ASK_KAFGATE, CLIENT_REFUSED, DENY_APIS, MISSING_API, WHO_CLOSES};
use crate::doctor::facts::{CertificateFault, Failure, Probe};
use crate::doctor::words::{list, span};
use crate::doctor::{Code, Kind};

pub(super) const UNRESOLVABLE: Kind = Kind::error(
    Code::Unresolvable,
    "A name does not resolve here",
    "Clients cannot dial it. They log \"UnknownHostException\", \"Failed to resolve\" or \"no such host\".",
);
const UNREACHABLE: Kind = Kind::error(
    Code::Unreachable,
    "An address cannot be reached from here",
    "Records for a leader that is out of reach time out while the others arrive, which looks like loss. Clients log \
     \"Timed out waiting for a node assignment\", \"Message timed out\" or \"run out of available brokers\".",
);
const CLOSED: Kind = Kind::error(
    Code::AcceptedThenClosed,
    "Something accepts the connection, then closes it",
    "Port checks pass and clients fail. They log \"Disconnected while requesting ApiVersion\" and suggest a TLS fault, \
     which this is not.",
);
const TLS_MISMATCH: Kind = Kind::error(
    Code::TlsMismatch,
    "Client and port disagree on TLS",
    "No request gets through. Clients log \"Disconnected while requesting ApiVersion\", or Java's \"OutOfMemoryError\".",
);
const CERTIFICATE: Kind = Kind::error(
    Code::Certificate,
    "A certificate is refused",
    "The TLS handshake fails. Clients log \"No subject alternative DNS name\", \"PKIX path building failed\" or \
     \"certificate verify failed\".",
);
const OFFER_REFUSED: Kind = Kind::warning(
    Code::Certificate,
    "The port accepts none of kafgate's TLS algorithms",
    "A client connects only if it has one that kafgate lacks, such as Ed448. `kafgate run` cannot connect.",
);
const NOT_KAFKA: Kind = Kind::error(
    Code::NotKafka,
    "What answers is not Kafka",
    "Clients read its reply as a length. For HTTP they log \"Invalid response size 1213486160\".",
);
const CONTROLLER: Kind = Kind::error(
    Code::ControllerPort,
    "That is a controller's port",
    "A controller serves no records and no Metadata, so a client that dials it fails.",
);
const SASL_REQUIRED: Kind = Kind::error(
    Code::SaslRequired,
    "The brokers want a SASL login",
    "They close the socket at the first Metadata request. Clients log \"Bootstrap broker ... disconnected\".",
);
pub(super) const LOGIN_FAILED: Kind =
    Kind::error(Code::LoginFailed, "The login fails", "The client can make no request.");

pub(super) const ADVERTISE: &str = "Set the broker's advertised.listeners to an address that clients can reach.";
const CHECK_LOGIN: &str = "Check security.protocol, sasl.mechanism, the user name and the password.";
const OR_KAFGATE: &str = "If clients may reach only one ingress address, run kafgate there.";

impl Judge<'_> {
    pub(super) fn explain(&self, failure: &Failure, probe: &Probe, is_seed: bool) -> (Kind, String, String) {
        let (tls, sasl) = (self.examination.upstream.tls.is_some(), self.examination.upstream.sasl.is_some());
        let protocol = |tls, sasl| {
            format!("security.protocol={}{}", if sasl { "SASL_" } else { "" }, if tls { "SSL" } else { "PLAINTEXT" })
        };
        let reach =
            |advice: &str| if is_seed { advice.to_owned() } else { format!("{advice} {ADVERTISE} {OR_KAFGATE}") };
        let wait = span(self.examination.upstream.connect_timeout);
        let (kind, seen, advice): (Kind, &str, &str) = match failure {
            Failure::Unresolvable => (
                UNRESOLVABLE,
                &format!("does not resolve{}", looks_like(&probe.addr.host)),
                &reach("Check the spelling, and this machine's DNS."),
            ),
            Failure::Refused => {
                (UNREACHABLE, "refuses connections", &reach("Nothing listens there, or the port is not published."))
            }
            Failure::TimedOut => (
                UNREACHABLE,
                &format!("timed out: no TCP connection within {wait}"),
                &reach("Packets are dropped: open the port in the firewall, or add a route."),
            ),
            Failure::NoPath(why) => {
                (UNREACHABLE, &format!("cannot be dialled: {why}"), &reach("Check the route or the tunnel."))
            }
            Failure::Silent => (
                UNREACHABLE,
                &format!("accepts connections, then timed out: no answer within {wait}"),
                "The broker is frozen or overloaded, or a balancer is waiting for it. On a slow link, raise --timeout.",
            ),
            Failure::Closed => (
                CLOSED,
                match probe.answers().next() {
                    None => "accepts, then closes without an answer, with TLS and without",
                    Some(_) => "accepts, then closes without an answer",
                },
                &format!(
                    "A proxy, balancer or port forward at this address may not reach the broker behind it. {WHO_CLOSES}{}",
                    if is_seed { " ZooKeeper's port also closes on Kafka clients." } else { "" }
                ),
            ),
            Failure::ClosedLater if sasl => {
                (CLOSED, "answers ApiVersions, then closes during or after the login", WHO_CLOSES)
            }
            Failure::ClosedLater => (
                CLOSED,
                "answers ApiVersions, then closes at the first Metadata request",
                &format!("A proxy may admit only clients that log in, and this one does not. {WHO_CLOSES}"),
            ),
            Failure::Controller => (
                CONTROLLER,
                "is a KRaft controller, not a broker",
                "Dial a broker's listener: one that is in its advertised.listeners, and not in controller.listener.names.",
            ),
            Failure::NoMetadata => (MISSING_API, "does not offer Metadata", DENY_APIS),
            Failure::ClientRefused(why) => {
                (CLIENT_REFUSED, &format!("is a kafgate, which refused this client: {why}"), ASK_KAFGATE)
            }
            Failure::SpeaksTls => {
                (TLS_MISMATCH, "speaks TLS, and was sent plaintext", &format!("Set {}.", protocol(true, sasl)))
            }
            Failure::SpeaksPlaintext => (
                TLS_MISMATCH,
                "speaks plaintext, and was sent TLS",
                &format!("Dial the TLS listener's port, or set {}.", protocol(false, sasl)),
            ),
            Failure::Certificate(fault) => return explain_certificate(fault, &probe.addr.host),
            Failure::NotKafka(what) => (
                NOT_KAFKA,
                &format!("answers with {what}"),
                "Check the port. A balancer or ingress must pass TCP (in HAProxy, mode tcp), not HTTP.",
            ),
            Failure::SaslRequired(mechanisms) => (
                SASL_REQUIRED,
                &format!("requires SASL, and offers {}", list(mechanisms)),
                &format!(
                    "Set {}, sasl.mechanism={} and the credentials, and pass that file with --command-config.",
                    protocol(tls, true),
                    mechanisms.first().map_or("PLAIN", String::as_str)
                ),
            ),
            Failure::LoginFailed(why) => (LOGIN_FAILED, &format!("did not let the client in: {why}"), CHECK_LOGIN),
            Failure::LoginHeldBack => (LOGIN_FAILED, "was not tried, so that the account is not locked", CHECK_LOGIN),
        };
        (kind, seen.to_owned(), advice.to_owned())
    }
}

fn explain_certificate(fault: &CertificateFault, host: &str) -> (Kind, String, String) {
    let (seen, advice): (&str, &str) = match fault {
        CertificateFault::NameNotCovered(names) if names.is_empty() => (
            "has a certificate with no subject alternative name",
            &format!("Reissue it with {host} as a subject alternative name."),
        ),
        CertificateFault::NameNotCovered(names) => (
            &format!("has a certificate for {}, not for {host}", list(names)),
            &format!("Add {host} to its subject alternative names, or dial and advertise a name that it covers."),
        ),
        CertificateFault::UnknownIssuer => (
            "has a certificate from an issuer that the client does not trust",
            "Put the issuing CA in ssl.truststore.location (Java) or ssl.ca.location (librdkafka), and have the broker \
             send its intermediate certificates.",
        ),
        CertificateFault::Expired => {
            ("has a certificate that has expired, or is not valid yet", "Renew it, or set this machine's clock.")
        }
        CertificateFault::OursRefused => (
            "wants a client certificate, and got none that it trusts",
            "Set ssl.keystore.location (Java), or ssl.certificate.location and ssl.key.location (librdkafka).",
        ),
        CertificateFault::HandshakeFailure => (
            "ends the TLS handshake with the alert handshake_failure",
            "It may want a client certificate. Compare the broker's TLS settings with the client's.",
        ),
        CertificateFault::OfferRefused => {
            let seen = "speaks TLS, and ends the handshake before it shows a certificate";
            let advice = "Try the client itself. If that fails too, check that the broker's keystore has a private key, \
                and its ssl.enabled.protocols and ssl.cipher.suites.";
            return (OFFER_REFUSED, seen.to_owned(), advice.to_owned());
        }
        CertificateFault::Other(why) | CertificateFault::OwnLimit(why) => {
            (&format!("fails the TLS handshake: {why}"), "Compare the broker's TLS settings with the client's.")
        }
    };
    (CERTIFICATE, seen.to_owned(), advice.to_owned())
}

/// Why a name may be known only inside the cluster, as the end of a sentence.
fn looks_like(host: &str) -> &'static str {
    if host.len() == 12 && host.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        " (it looks like a container id)"
    } else if host.split('.').skip(1).any(|label| label == "svc") {
        " (only Kubernetes pods know .svc names)"
    } else if !host.contains('.') {
        " (a name with no domain is known only on its own network)"
    } else {
        ""
    }
}
