//! Collects what is wrong with the settings, so that one run reports all of it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::PathBuf;

use super::input::flags::Flag;
use super::input::{File, Place};
use super::snippet;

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
            1 => write!(f, "The settings have 1 fault."),
            count if count > self.shown.len() => {
                write!(f, "The settings have {count} faults; these are the first {}.", self.shown.len())
            }
            count => write!(f, "The settings have {count} faults."),
        }
    }
}

impl std::error::Error for Faults {}

/// `problem` and `fix` never quote a value as it was typed: the snippet does, and knows what to hide.
pub(super) struct Fault {
    pub place: Place,
    pub problem: String,
    pub fix: String,
}

/// The faults found so far.
pub(super) struct Findings<'a> {
    file: Option<&'a File>,
    faults: RefCell<Vec<Fault>>,
    /// After a syntax error the tree has holes, so what seems missing may not be.
    has_holes: Cell<bool>,
}

impl<'a> Findings<'a> {
    pub fn new(file: Option<&'a File>) -> Self {
        Self { file, faults: RefCell::default(), has_holes: Cell::new(false) }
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
        if !self.has_holes.get() {
            self.add(place, problem, fix);
        }
    }

    pub fn note_holes(&self) {
        self.has_holes.set(true);
    }

    /// What to call the setting at the dotted `path`: its flag, for a user who has no file.
    pub fn name(&self, path: &str) -> String {
        match (Flag::for_key(path), path.rsplit_once('.')) {
            (Some(flag), _) if !self.has_file() => format!("`--{}`", flag.long),
            (_, None) => format!("`{path}`"),
            (_, Some(("cluster" | "cluster.broker", key))) => format!("`{key}`"),
            (_, Some((table, key))) => format!("`{key}` in [{table}]"),
        }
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
