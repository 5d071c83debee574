//! Reading one leg's certificate, key and CA files, and their passwords.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::{Fault, TlsFileError};
use super::key::Password;
use crate::config::{Identity, Secret, read_at_most};

/// A bundle of every public CA is a fifth of a MiB.
const LARGEST_MIB: u64 = 8;

/// The files and passwords that one leg's settings name.
pub(super) trait Sources {
    fn identity(&self) -> Option<&Identity>;
    fn ca(&self) -> Option<&Path>;
    fn ca_password(&self) -> Option<&Secret> {
        self.identity()?.password.as_ref()
    }
    /// Text that stands in for the file of that name.
    fn inline(&self) -> &[(PathBuf, Secret)] {
        &[]
    }
}

/// A leg's files and passwords at one moment. What is compared is what is built from.
#[derive(PartialEq)]
pub(super) struct Snapshot {
    files: Vec<(PathBuf, Result<Vec<u8>, Fault>)>,
    passwords: Vec<(Secret, Password)>,
}

impl Snapshot {
    pub fn take(sources: &impl Sources) -> Self {
        let identity = sources.identity();
        let paths = identity.into_iter().flat_map(|identity| [&*identity.cert, &*identity.key]).chain(sources.ca());
        let secrets = identity.and_then(|identity| identity.password.as_ref()).into_iter().chain(sources.ca_password());
        let file = |path: &Path| {
            let inline = sources.inline().iter().find(|(name, _)| name == path);
            let read = inline.map_or_else(|| read_regular(path), |(_, text)| text.read().map(String::into_bytes));
            read.map_err(|error| Fault::Unreadable(error.to_string()))
        };
        let password = |secret: &Secret| secret.read().map_err(|error| Fault::UnreadablePassword(error.to_string()));
        Self {
            files: paths.map(|path| (path.to_owned(), file(path))).collect(),
            passwords: secrets.map(|secret| (secret.clone(), password(secret))).collect(),
        }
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

fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would block, and it could not be read a second time.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_at_most(path, LARGEST_MIB)
}
