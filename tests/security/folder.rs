//! A scratch folder of certificate files.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use kafgate::config::{ClientAuth, Identity, Secret, ServerTls};
use kafgate::net::tls::{ServerContext, TlsFileError};
use tempfile::TempDir;

use crate::pki::{Ca, Leaf};

pub const PASSWORD: &str = "open-sesame-1234";

/// Its name has a space and a quote, so that printed commands must quote it.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("ops' files ").unwrap())
    }

    /// Holds `CA.pem`, `CA.key`, and `cert.pem` with `key.pem` for `kafka.test`.
    pub fn with_pair(ca: &Ca) -> Self {
        let (folder, leaf) = (Self::new(), ca.issue(&["kafka.test"]));
        for (name, text) in
            [("CA.pem", &ca.pem), ("CA.key", &ca.key_pem), ("cert.pem", &leaf.pem), ("key.pem", &leaf.key)]
        {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a shell script here, with [`PASSWORD`] in `$PW`, and returns what it printed.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.0.path()).env("PW", PASSWORD).stdin(Stdio::null());
        let output = shell.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC").output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs one of the jobs of `Reference.java` here, and returns what it printed.
    pub fn java(&self, job: &str) -> String {
        self.write("Reference.java", include_str!("Reference.java"));
        self.run(&format!("java Reference.java {job}"))
    }

    /// Serves `cert.pem`, and requires certificates from `ca`.
    pub fn load_for_clients(&self, ca: &str, crl: Option<&str>) -> Result<ServerContext, TlsFileError> {
        let (identity, crl) = (self.identity("cert.pem", "key.pem", None), crl.map(|name| self.path(name)));
        ServerContext::load(&ServerTls { identity, client_auth: ClientAuth::Required(self.path(ca)), crl })
    }

    pub fn identity(&self, cert: &str, key: &str, password: Option<&str>) -> Identity {
        Identity {
            cert: self.path(cert),
            key: self.path(key),
            password: password.map(|text| Secret::Given(text.into())),
        }
    }

    pub fn load(&self, cert: &str, key: &str, password: Option<&str>) -> Result<ServerContext, TlsFileError> {
        ServerContext::load(&ServerTls {
            identity: self.identity(cert, key, password),
            client_auth: ClientAuth::Off,
            crl: None,
        })
    }

    /// Writes the file, and returns the TOML line that names it.
    pub fn setting(&self, key: &str, contents: impl AsRef<[u8]>) -> String {
        format!("{key} = {:?}\n", self.write(key, contents))
    }

    /// Settings for TLS to clients.
    pub fn serve(&self, leaf: &Leaf) -> String {
        self.setting("cluster.tls.cert", &leaf.pem) + &self.setting("cluster.tls.key", &leaf.key)
    }

    pub fn trust_clients(&self, ca: &Ca) -> String {
        self.setting("cluster.tls.client_ca", &ca.pem)
    }

    /// Settings for TLS to brokers.
    pub fn trust_brokers(&self, ca: &Ca) -> String {
        self.setting("cluster.upstream.tls.ca", &ca.pem)
    }

    pub fn show_brokers(&self, leaf: &Leaf) -> String {
        self.setting("cluster.upstream.tls.cert", &leaf.pem) + &self.setting("cluster.upstream.tls.key", &leaf.key)
    }
}
