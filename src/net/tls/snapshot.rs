//! Reading one leg's certificate, key, CA and CRL files, and their passwords.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::{Fault, Password, TlsFileError};
use crate::config::{Identity, Rules, Secret, read_at_most};

/// A bundle of every public CA is a fifth of a MiB.
const LARGEST_MIB: u64 = 8;

/// The files and passwords that one leg's settings name.
pub(super) trait Sources {
    fn identity(&self) -> Option<&Identity>;
    fn ca(&self) -> Option<&Path>;
    fn crl(&self) -> Option<&Path> {
        None
    }
    fn ca_password(&self) -> Option<&Secret> {
        None
    }
    /// Where the key's password is not the store's.
    fn key_password(&self) -> Option<&Secret> {
        None
    }
    fn rules(&self) -> Rules {
        Rules::Kafgate
    }
    /// Text that stands in for the file of that name.
    fn inline(&self) -> &[(PathBuf, Secret)] {
        &[]
    }
}

/// A leg's files and passwords at one moment. What is compared is what is built from.
#[derive(Clone, PartialEq)]
pub(super) struct Snapshot {
    files: Vec<(PathBuf, Result<Vec<u8>, Fault>)>,
    passwords: Vec<(Secret, Password)>,
}

impl Snapshot {
    pub fn take(sources: &impl Sources) -> Self {
        let identity = sources.identity();
        let paths = identity.into_iter().flat_map(|identity| [&*identity.cert, &*identity.key]);
        let paths = paths.chain(sources.ca()).chain(sources.crl());
        let secrets = identity.and_then(|identity| identity.password.as_ref()).into_iter();
        let secrets = secrets.chain(sources.ca_password()).chain(sources.key_password());
        let file = |path: &Path| {
            if Some(path) == sources.ca() && path.is_dir() {
                return read_hashed(path);
            }
            let inline = sources.inline().iter().find(|(name, _)| name == path);
            let read = inline.map_or_else(|| read_regular(path), |(_, text)| text.read().map(String::into_bytes));
            read.map_err(unreadable)
        };
        let password = |secret: &Secret| secret.read().map_err(|error| Fault::UnreadablePassword(error.to_string()));
        Self {
            files: paths.map(|path| (path.to_owned(), file(path))).collect(),
            passwords: secrets.map(|secret| (secret.clone(), password(secret))).collect(),
        }
    }

    /// These files, with those at `paths` as `newer` has them. Both are of one leg.
    pub fn with_files_of(&self, newer: &Self, paths: &[&Path]) -> Self {
        let pairs = self.files.iter().zip(&newer.files);
        let files = pairs.map(|(old, new)| if paths.contains(&&*old.0) { new } else { old });
        Self { files: files.cloned().collect(), passwords: self.passwords.clone() }
    }

    pub fn bytes(&self, path: &Path) -> Result<&[u8], TlsFileError> {
        let (_, read) = self.files.iter().find(|(known, _)| known == path).expect("a leg reads only its own files");
        read.as_deref().map_err(|fault| fault.clone().of(path))
    }

    pub fn password(&self, secret: Option<&Secret>) -> Password {
        let found = self.passwords.iter().find(|(known, _)| Some(known) == secret);
        found.map_or(Err(Fault::NoPassword), |(_, password)| password.clone())
    }
}

/// The files that OpenSSL would look in, as one. Others are left alone: a directory may hold keys and old CAs too.
fn read_hashed(directory: &Path) -> Result<Vec<u8>, Fault> {
    let is_hashed = |path: &PathBuf| {
        let parts = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
        parts.is_some_and(|(hash, number)| {
            hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
        })
    };
    let listed = fs::read_dir(directory).map_err(unreadable)?.filter_map(|entry| Some(entry.ok()?.path()));
    // A link outlives the certificate that was removed.
    let files: BTreeSet<PathBuf> = listed.filter(|path| is_hashed(path) && path.exists()).collect();
    let mut all = Vec::new();
    for file in files {
        all.push(b'\n');
        all.extend(read_regular(&file).map_err(unreadable)?);
        if all.len() as u64 > LARGEST_MIB << 20 {
            return Err(Fault::Unreadable(format!("its certificates are larger than {LARGEST_MIB} MiB")));
        }
    }
    if all.is_empty() { Err(Fault::NotRehashed) } else { Ok(all) }
}

fn unreadable(error: io::Error) -> Fault {
    Fault::Unreadable(error.to_string())
}

fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would block, and it could not be read a second time.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_at_most(path, LARGEST_MIB)
}
