//! What a certificate may be used for. webpki reads neither keyUsage nor anything of a trust anchor but its name
//! constraints, and the clients differ on extendedKeyUsage.

use x509_parser::prelude::{KeyUsage, X509Certificate, X509Version};

use crate::config::Rules;

/// Which end of a connection shows the certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Server,
    Client,
}

/// An extension that is damaged or repeated allows nothing.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    is_v1: bool,
    is_self_issued: bool,
    /// `None` without basicConstraints.
    is_ca: Option<bool>,
    pub path_length: Option<u32>,
    key: Option<KeyUsage>,
    purposes: Option<Purposes>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Purposes {
    server: bool,
    client: bool,
    any: bool,
}

impl Usage {
    pub fn of(parsed: &X509Certificate) -> Self {
        let constraints = parsed.basic_constraints().map(|found| found.map(|found| found.value));
        let purposes = parsed.extended_key_usage().map(|found| found.map(|found| found.value));
        Self {
            is_v1: parsed.version() == X509Version::V1,
            is_self_issued: parsed.subject().as_raw() == parsed.issuer().as_raw(),
            is_ca: constraints.as_ref().map_or(Some(false), |found| found.map(|constraints| constraints.ca)),
            path_length: constraints.ok().flatten().and_then(|constraints| constraints.path_len_constraint),
            key: parsed.key_usage().map_or(Some(KeyUsage { flags: 0 }), |found| found.map(|found| *found.value)),
            purposes: purposes.map_or(Some(Purposes::default()), |found| {
                found.map(|listed| Purposes { server: listed.server_auth, client: listed.client_auth, any: listed.any })
            }),
        }
    }

    /// Whether it may sign other certificates. Only a trust anchor gets here without basicConstraints.
    pub fn may_issue(&self, rules: Rules) -> bool {
        let is_ca = self.is_ca.unwrap_or(match rules {
            Rules::Java => self.is_v1,
            Rules::Kafgate | Rules::Librdkafka => self.is_self_issued && (self.is_v1 || self.key.is_some()),
        });
        is_ca && self.key.is_none_or(|key| key.key_cert_sign())
    }

    /// Whether its extendedKeyUsage allows the role.
    pub fn has_purpose(&self, role: Role, rules: Rules) -> bool {
        self.purposes.is_none_or(|listed| {
            (listed.any && rules == Rules::Java) || if role == Role::Server { listed.server } else { listed.client }
        })
    }

    /// Whether its keyUsage allows a handshake. Each signs, but OpenSSL is content with the bits of older ciphers.
    pub fn may_shake_hands(&self, role: Role, rules: Rules) -> bool {
        self.key.is_none_or(|key| {
            let older = key.key_agreement() || (role == Role::Server && key.key_encipherment());
            key.digital_signature() || (older && rules != Rules::Java)
        })
    }
}
