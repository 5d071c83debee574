//! A kafgate with client entries, an admin token and an audit trail, and the clients that it knows.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;
use tempfile::TempDir;

use crate::http::get_with;
use crate::support::certificate::{Leaf, roots};
use crate::support::{Client, Cluster, Kafgate, Outcome, Sasl, Setup, Step, wait_for};

pub const PASSWORD: &str = "right-p4ssword";
pub const TOKEN: &str = "admin-t0ken";
const ENTRIES: &str = "[
    { name = 'leaked', user = 'billing-old', deny = true },
    { name = 'billing', user = ['billing', 'billing-*'], sessions = 3 },
    { name = 'services', subject = 'CN=svc-*' },
    { name = 'analysts', user = 'ana*' },
]";

pub struct Teams {
    pub kafgate: Kafgate,
    pub cluster: Cluster,
    ca: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Teams {
    /// Brokers 1 and 2 accept any user who has [`PASSWORD`].
    pub fn start() -> Self {
        let (cluster, folder) = (Cluster::start(&[1, 2]), TempDir::new().unwrap());
        let check = |token: &[u8]| match token.ends_with(PASSWORD.as_bytes()) {
            true => Step::Accept(Vec::new()),
            false => Step::Reject("Authentication failed: Invalid username or password".into()),
        };
        cluster.require_sasl(Sasl::new("PLAIN", move || check));
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let own = Leaf::new(&["gate"], Some(&ca), |params| params.distinguished_name = named("gate"));
        for (file, text) in [("ca", &*ca.pem()), ("own", &own.with_key()), ("token", TOKEN), ("password", PASSWORD)] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        let at = folder.path().display();
        let setup = Setup::new(&cluster).with_admin().with(format!(
            "admin.token_file = '{at}/token'
             audit.path = '{at}/audit.jsonl'
             [cluster]
             unlisted_clients = 'deny'
             client = {ENTRIES}
             tls = {{ cert = '{at}/own', client_ca = '{at}/ca', client_auth = 'optional' }}
             upstream.sasl = {{ mechanism = 'PLAIN', username = 'kafgate', password_file = '{at}/password' }}"
        ));
        Self { kafgate: setup.start(), cluster, ca, folder }
    }

    /// With a certificate for `CN=NAME,O=Example` and `NAME.example.com`, if there is a name.
    pub fn connect(&self, from: &str, name: Option<&str>) -> Client {
        #[allow(deprecated, reason = "any provider will do for a test's client")]
        let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots(&self.ca.pem()));
        let config = match name {
            None => config.with_no_client_auth(),
            Some(name) => {
                let hosts = [format!("{name}.example.com")];
                let leaf = Leaf::new(&hosts, Some(&self.ca), |params| params.distinguished_name = named(name));
                let chain = vec![CertificateDer::from_pem_slice(leaf.pem.as_bytes()).unwrap()];
                config
                    .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(leaf.key.as_bytes()).unwrap())
                    .unwrap()
            }
        };
        Client::connect_from(from.parse().unwrap(), self.kafgate.endpoint(1)).with_tls(Arc::new(config), "gate")
    }

    #[track_caller]
    pub fn admitted(&self, from: &str, user: &str, certificate: Option<&str>) -> Client {
        let mut client = self.connect(from, certificate);
        assert_eq!(client.try_log_in(user, PASSWORD).unwrap(), 0);
        assert_eq!(client.broker_id(), 1);
        client
    }

    /// Returns when kafgate has counted it, so that refusals are listed in this order.
    #[track_caller]
    pub fn turned_away(&self, from: &str, user: &str, password: &str) {
        let before = self.refusals();
        assert_eq!(self.connect(from, None).try_log_in(user, password).unwrap(), 58);
        wait_for("the refusal is listed", || (self.refusals() > before).then_some(()));
    }

    pub fn get(&self, path: &str) -> crate::support::http::Answer {
        get_with(self.kafgate.admin(), path, &[&format!("Authorization: Bearer {TOKEN}")])
    }

    #[track_caller]
    pub fn status(&self, query: &str) -> Value {
        let answer = self.get(&format!("/status?{query}"));
        assert_eq!(answer.code, 200, "{answer:?}");
        serde_json::from_str(&answer.body).unwrap()
    }

    /// `status` or `disconnect`, with the config file.
    pub fn command(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(|run| run.args(arguments).arg("--config").arg(self.kafgate.config_path()))
    }

    pub fn trail(&self) -> PathBuf {
        self.folder.path().join("audit.jsonl")
    }

    fn refusals(&self) -> u64 {
        let entries = self.status("")["clusters"][0]["entries"].as_array().unwrap().clone();
        entries.iter().flat_map(|entry| ["refused", "failed_logins"].map(|key| entry[key].as_u64().unwrap())).sum()
    }
}

fn named(name: &str) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::OrganizationName, "Example");
    subject.push(DnType::CommonName, name);
    subject
}

/// Every whole line must be JSON. The last may be on its way.
#[track_caller]
pub fn lines_of(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// The lines with this event, once there are at least `count`.
#[track_caller]
pub fn await_events(trail: &Path, event: &str, count: usize) -> Vec<Value> {
    wait_for(&format!("{count} lines of {event}"), || {
        let mut lines = lines_of(&fs::read_to_string(trail).ok()?);
        lines.retain(|line| line["event"] == event);
        (lines.len() >= count).then_some(lines)
    })
}

#[track_caller]
pub fn assert_has(row: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&row[key], value, "{key} of {row}");
    }
}
