//! Who calls, as a broker sees it: the address and the certificate of a client entry.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ClientConfig;

use crate::config::{Identity, UpstreamTls, Verify};
use crate::net::tls::{ClientContext, TlsFileError};

/// What is `None` is the same as for the whole cluster.
#[derive(Clone, Copy, Default)]
pub struct Caller<'a> {
    pub source: Option<IpAddr>,
    pub certificate: Option<&'a EntryCertificate>,
}

/// Only its key pair is ever used. The cluster's settings verify the broker, so the CA is read once for all entries.
pub struct EntryCertificate(ClientContext);

impl Caller<'_> {
    pub fn is_clusters(&self) -> bool {
        self.source.is_none() && self.certificate.is_none()
    }

    /// For one handshake.
    pub(super) fn tls_config(&self, cluster: &ClientContext) -> Arc<ClientConfig> {
        let Some(EntryCertificate(own)) = self.certificate else { return cluster.config() };
        let mut config = Arc::unwrap_or_clone(cluster.config());
        config.client_auth_cert_resolver = own.config().client_auth_cert_resolver.clone();
        Arc::new(config)
    }
}

impl EntryCertificate {
    pub fn load(identity: &Identity) -> Result<Self, TlsFileError> {
        let settings = UpstreamTls { identity: Some(identity.clone()), verify: Verify::Nothing, ..Default::default() };
        ClientContext::load(&settings).map(Self)
    }

    /// As [`ClientContext::reload_if_changed`].
    pub fn reload_if_changed(&self) -> Option<Result<(), TlsFileError>> {
        self.0.reload_if_changed()
    }

    pub fn has_refused_files(&self) -> bool {
        self.0.has_refused_files()
    }

    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.expires_at()
    }
}
