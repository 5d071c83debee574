//! The certificates that a CA file, a trust store or the system vouches for.

use std::path::Path;

use super::certificate::Certificate;
use super::contents::{Contents, StoreFormat, store_format};
use super::error::{Fault, TlsFileError};
use super::pkcs12;
use super::snapshot::{Snapshot, Sources};
use crate::config::Rules;

pub(super) fn load(sources: &impl Sources, files: &Snapshot) -> Result<Vec<Certificate>, TlsFileError> {
    let Some(file) = sources.ca() else { return of_system() };
    in_store(files.bytes(file)?, sources, files).map_err(|fault| match fault {
        Fault::NoPassword | Fault::WrongPassword { .. } => Fault::LockedTrustStore.of(file),
        other => other.of(file),
    })
}

fn in_store(bytes: &[u8], sources: &impl Sources, files: &Snapshot) -> Result<Vec<Certificate>, Fault> {
    let (own, is_java) = (sources.ca_password(), sources.rules() == Rules::Java);
    let is_pkcs12 = store_format(bytes) == Some(StoreFormat::Pkcs12);
    Contents::check_store_password(bytes, &files.password(own))?;
    let contents = if is_java && is_pkcs12 && own.is_none() {
        let clear = pkcs12::open_unencrypted(bytes).filter(|archive| !archive.certs.is_empty());
        Contents::from_pkcs12(&clear.ok_or(Fault::NoPassword)?)?
    } else {
        Contents::parse(bytes, &files.password(own.or_else(|| sources.identity()?.password.as_ref())))?
    };
    if contents.certificates.is_empty() {
        return Err(Fault::NoCertificate { holds: contents.summary() });
    }
    match contents.trusted_by_java {
        // OpenSSL marks no certificate as trusted, and kafgate reads its files too.
        Some(trusted) if is_java || !is_pkcs12 => {
            Some(trusted).filter(|trusted| !trusted.is_empty()).ok_or(Fault::NoTrustedEntry)
        }
        _ => Ok(contents.certificates),
    }
}

fn of_system() -> Result<Vec<Certificate>, TlsFileError> {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = found.iter().filter_map(|der| Certificate::parse(der).ok()).collect();
    if roots.is_empty() { Err(Fault::NoSystemRoots.of(Path::new("the system's trust store"))) } else { Ok(roots) }
}
