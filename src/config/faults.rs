//! Collects what is wrong with the settings, so that one run reports all of it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::PathBuf;

use super::keys::{self, Key};
use super::place::{File, Place};
use super::snippet::{self, Fault};

/// More than anyone reads; it bounds the report on a file that is not a config at all.
const MOST_SHOWN: usize = 50;

/// Everything that is wrong with the settings. `Display` gives each fault with its place and its fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Faults {
    shown: Vec<String>,
    count: usize,
}

impl Faults {
    pub fn count(&self) -> usize {
        self.count
    }

    pub(super) fn one(problem: String, fix: &str) -> Self {
        let fault = Fault { place: Place::Nowhere, problem, fix: fix.to_owned() };
        Self { shown: vec![snippet::render(&fault, None)], count: 1 }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in &self.shown {
            write!(f, "{fault}\n\n")?;
        }
        match self.count {
            1 => write!(f, "The settings have 1 error."),
            count if count > self.shown.len() => {
                write!(f, "The settings have {count} errors; these are the first {}.", self.shown.len())
            }
            count => write!(f, "The settings have {count} errors."),
        }
    }
}

impl std::error::Error for Faults {}

/// The faults found so far.
pub(super) struct Findings<'a> {
    file: Option<&'a File>,
    faults: RefCell<Vec<Fault>>,
    /// The tree then lacks some lines, so what seems missing may not be.
    has_syntax_error: Cell<bool>,
}

impl<'a> Findings<'a> {
    pub fn new(file: Option<&'a File>) -> Self {
        Self { file, faults: RefCell::default(), has_syntax_error: Cell::new(false) }
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    /// A fault of the text at `place`, whatever else is set.
    pub fn add(&self, place: &Place, problem: impl Into<String>, fix: impl Into<String>) {
        self.faults.borrow_mut().push(Fault { place: place.clone(), problem: problem.into(), fix: fix.into() });
    }

    /// A fault that follows from what else is set, or is not.
    pub fn add_rule(&self, place: &Place, problem: impl Into<String>, fix: impl Into<String>) {
        if !self.has_syntax_error.get() {
            self.add(place, problem, fix);
        }
    }

    pub fn note_syntax_error(&self) {
        self.has_syntax_error.set(true);
    }

    /// What to call `key`: its flag, for a user who has no file.
    pub fn name(&self, key: &Key) -> String {
        key.flag
            .filter(|_| !self.has_file())
            .map_or_else(|| keys::name_in_file(key), |flag| format!("`--{}`", flag.long))
    }

    /// The directory that a relative path written at `place` starts from.
    pub fn directory(&self, place: &Place) -> PathBuf {
        match (place, self.file) {
            (Place::File { .. }, Some(file)) => file.path.parent().map(PathBuf::from).unwrap_or_default(),
            _ => PathBuf::new(),
        }
    }

    /// `value`, if nothing was found.
    pub fn conclude<T>(self, value: T) -> Result<T, Faults> {
        let mut faults = self.faults.into_inner();
        if faults.is_empty() {
            return Ok(value);
        }
        faults.sort_by_key(|fault| fault.place.offset());
        let shown = faults.iter().take(MOST_SHOWN).map(|fault| snippet::render(fault, self.file)).collect();
        Err(Faults { shown, count: faults.len() })
    }
}
