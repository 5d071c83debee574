//! What a client makes of its file.

use super::remark::{Flaw, Notes, Obstacle, Part, Remark};
use super::settings::Settings;
use crate::addr::RealAddr;
use crate::config::{Credentials, Rules, UpstreamTls, Verify};

/// What differs between the clients once the settings are known.
pub struct Dialect {
    pub rules: Rules,
    pub seeds: fn(&Settings, &str, &mut Notes) -> Result<Vec<RealAddr>, Remark>,
    /// Fills in the CAs and how much is verified.
    pub trust: fn(&Settings, UpstreamTls, &mut Notes) -> Result<UpstreamTls, Obstacle>,
    /// Fills in the client's own certificate.
    pub identity: fn(&Settings, UpstreamTls, &mut Notes) -> Result<UpstreamTls, Obstacle>,
    pub login: fn(&Settings, &str) -> Result<Credentials, Obstacle>,
}

pub struct Reading {
    pub settings: Settings,
    pub notes: Notes,
    /// A fault here counts only if no flag gives the seeds.
    pub seeds: Result<Vec<RealAddr>, Remark>,
    pub tls: Option<UpstreamTls>,
    pub mechanism: Option<String>,
    pub credentials: Option<Credentials>,
}

impl Reading {
    pub fn new(dialect: &Dialect, settings: Settings, mut notes: Notes) -> Self {
        const PROTOCOL: &str = "security.protocol";
        if settings.need(PROTOCOL).is_err() {
            let seen = "takes security.protocol from a config provider, and nothing can be checked without it";
            notes.add(settings.remark(
                Flaw::Refused,
                PROTOCOL,
                seen,
                "Pass a copy of the file with the value filled in.",
            ));
        }
        let protocol = settings.get(PROTOCOL).unwrap_or_default();
        let tls = protocol.ends_with("ssl").then(|| tls(dialect, &settings, &mut notes));
        let (mut mechanism, mut credentials) = (None, None);
        if protocol.starts_with("sasl") {
            let named = notes.settle(Part::Login, settings.need("sasl.mechanism"));
            mechanism = named.map(|named| named.unwrap_or("GSSAPI").to_owned());
        }
        if let Some(mechanism) = &mechanism {
            credentials = notes.settle(Part::Login, (dialect.login)(&settings, mechanism));
        }
        if notes.is_unchecked(Part::Trust) && credentials.take().is_some() {
            notes.leave(Part::Login, "no credentials go to a broker whose certificate is not verified");
        }
        const SEEDS: &str = "bootstrap.servers";
        let seeds = match settings.need(SEEDS) {
            Ok(Some(list)) if !list.is_empty() => (dialect.seeds)(&settings, list, &mut notes),
            Ok(_) => Err(settings.remark(Flaw::Refused, SEEDS, "has no bootstrap.servers", ADD_SEEDS)),
            Err(_) => Err(settings.remark(Flaw::Refused, SEEDS, "takes its seeds from a config provider", ADD_SEEDS)),
        };
        Self { settings, notes, seeds, tls, mechanism, credentials }
    }

    /// The gravest reason for which the client, its producer or its consumer does not work.
    pub fn failure(&self) -> Option<&Remark> {
        self.notes.remarks.iter().filter(|remark| remark.flaw <= Flaw::NoConsumer).min_by_key(|remark| remark.flaw)
    }

    pub fn is_refused(&self) -> bool {
        self.failure().is_some_and(|remark| remark.flaw == Flaw::Refused)
    }
}

const ADD_SEEDS: &str = "Add --bootstrap HOST:PORT.";

/// The two halves are read apart, so that one can be checked when the other cannot.
fn tls(dialect: &Dialect, settings: &Settings, notes: &mut Notes) -> UpstreamTls {
    let unverified = UpstreamTls { rules: dialect.rules, verify: Verify::Nothing, ..UpstreamTls::default() };
    let trust = (dialect.trust)(settings, unverified.clone(), notes);
    let identity = (dialect.identity)(settings, unverified.clone(), notes);
    let mut tls = notes.settle(Part::Trust, trust).unwrap_or(unverified);
    if let Some(own) = notes.settle(Part::ClientCertificate, identity) {
        (tls.identity, tls.key_password) = (own.identity, own.key_password);
        tls.inline.extend(own.inline);
    }
    tls
}
