//! Secrets, and errors about them that cannot give one away.
//!
//! People write a password where its file or its variable belongs, and nothing in the text tells the two apart. So an
//! error names the setting, and repeats only as much of its value as exists on this machine.

use std::env::VarError;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::read_at_most;

/// Tokens that list many groups reach tens of KiB.
const LARGEST_MIB: u64 = 1;

/// Where a secret is. It is read at each use, so a changed file is picked up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Secret {
    File {
        setting: &'static str,
        path: PathBuf,
    },
    Variable {
        setting: &'static str,
        name: String,
    },
    /// From a client's own properties file; kafgate's config has no such form.
    Given(String),
}

impl Secret {
    pub fn read(&self) -> io::Result<String> {
        match self {
            Self::File { setting, path } => text_in(path).map_err(|error| unreadable(setting, path, &error)),
            Self::Variable { setting, name } => std::env::var(name).map_err(|error| match error {
                VarError::NotPresent => io::Error::other(format!(
                    "the variable that `{setting}` names is not set; put the secret in a variable, and give its name"
                )),
                VarError::NotUnicode(_) => io::Error::other(format!("the variable {name} (`{setting}`) is not UTF-8")),
            }),
            Self::Given(text) => Ok(text.clone()),
        }
    }

    /// For a secret that cannot be blank.
    pub fn read_filled(&self) -> io::Result<String> {
        let text = self.read()?;
        let place = match self {
            Self::File { setting, path } if text.trim().is_empty() => format!("{} (`{setting}`)", path.display()),
            Self::Variable { setting, name } if text.trim().is_empty() => format!("the variable {name} (`{setting}`)"),
            _ => return Ok(text),
        };
        Err(io::Error::other(format!("{place} is empty")))
    }
}

/// Editors add a BOM and a line end; neither is part of the secret.
fn text_in(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(read_at_most(path, LARGEST_MIB)?).map_err(|_| io::Error::other("it is not UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

fn unreadable(setting: &str, path: &Path, error: &io::Error) -> io::Error {
    let message = match path.ancestors().find(|part| part.symlink_metadata().is_ok()) {
        Some(whole) if whole == path => format!("cannot read {} (`{setting}`): {error}", path.display()),
        folder => format!(
            "cannot read the file that `{setting}` names under {}: {error}; put the secret in a file, and give its path",
            folder.map_or("the working directory".into(), Path::to_string_lossy)
        ),
    };
    io::Error::new(error.kind(), message)
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { setting, .. } | Self::Variable { setting, .. } => write!(f, "secret of `{setting}`"),
            Self::Given(_) => f.write_str("secret"),
        }
    }
}
