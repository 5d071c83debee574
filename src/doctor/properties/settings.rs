//! The values that are in force, and the tables that say which values a client takes.

use std::collections::BTreeMap;

use super::remark::{Flaw, Obstacle, Remark, beyond};
use crate::config::Secret;

/// A line of the file, or several that a backslash joins.
pub struct Entry {
    pub line: usize,
    pub key: String,
    pub value: String,
}

pub const INT: i64 = i32::MAX as i64;

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    /// Text that may not be empty.
    Filled,
    Bool,
    /// With the least and the greatest.
    Whole(i64, i64),
    Real(f64, f64),
    /// One of these words, in any letter case.
    Word(&'static str),
    /// One of these words, as it is written.
    Exact(&'static str),
    /// Any number of these words, with commas.
    Words(&'static str),
    Class,
    Classes,
}

impl Type {
    /// What to write.
    pub fn wanted(self) -> String {
        let choices = |words: &str| words.replace(' ', ", ");
        match self {
            Self::Text | Self::Filled => "a value, or remove the line".to_owned(),
            Self::Bool => "true or false".to_owned(),
            Self::Whole(least, _) if least < -INT => "a whole number".to_owned(),
            Self::Whole(least, i64::MAX) => format!("a whole number, {least} or more"),
            Self::Whole(least, greatest) => format!("a whole number from {least} to {greatest}"),
            Self::Real(least, greatest) => format!("a number from {least} to {greatest}"),
            Self::Word(words) => format!("one of {}", choices(words)),
            Self::Exact(words) => format!("one of {}, in that letter case", choices(words)),
            Self::Words(words) => format!("some of {}", choices(words)),
            Self::Class | Self::Classes => "the name of a class, with its package".to_owned(),
        }
    }

    /// For [`Self::Word`] and [`Self::Exact`].
    pub fn allows_word(self, value: &str) -> bool {
        match self {
            Self::Word(words) => words.split_whitespace().any(|word| word.eq_ignore_ascii_case(value)),
            Self::Exact(words) => words.split_whitespace().any(|word| word == value),
            _ => false,
        }
    }
}

/// Each row has a type, and settings with spaces between them. `a|b` is a setting `a` and its alias `b`.
pub struct Table(pub &'static [(Type, &'static str)]);

impl Table {
    pub fn find(&self, key: &str) -> Option<(&'static str, Type)> {
        self.0.iter().find_map(|&(kind, settings)| {
            let names = settings.split_whitespace().find(|names| names.split('|').any(|name| name == key))?;
            Some((names.split('|').next()?, kind))
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(|(_, settings)| settings.split_whitespace().flat_map(|names| names.split('|')))
    }
}

struct Setting {
    entry: Entry,
    /// In one spelling. `None` if a config provider fills it in.
    value: Option<String>,
}

#[derive(Default)]
pub struct Settings(BTreeMap<&'static str, Setting>);

impl Settings {
    pub fn set(&mut self, name: &'static str, entry: Entry, value: Option<String>) {
        self.0.insert(name, Setting { entry, value });
    }

    pub fn unset(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.value.as_deref()
    }

    /// For a value that the doctor cannot do without.
    pub fn need(&self, key: &str) -> Result<Option<&str>, Obstacle> {
        match self.get(key) {
            None if self.has(key) => beyond(format!("{key} comes from a config provider")),
            value => Ok(value),
        }
    }

    pub fn secret(&self, key: &str) -> Result<Option<Secret>, Obstacle> {
        Ok(self.need(key)?.map(|text| Secret::Given(text.to_owned())))
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key) == Some(value)
    }

    pub fn number_or(&self, key: &str, default: f64) -> f64 {
        self.get(key).and_then(|value| value.parse().ok()).unwrap_or(default)
    }

    /// The first of `keys` that is set.
    pub fn any_of<'a>(&self, keys: &[&'a str]) -> Option<&'a str> {
        keys.iter().copied().find(|key| self.has(key))
    }

    /// Only for a setting whose value is no secret.
    pub fn quote(&self, key: &str) -> String {
        self.0.get(key).map_or_else(
            || format!("the default {key}"),
            |Setting { entry, .. }| {
                format!("{}={}", entry.key, entry.value.split_whitespace().next().unwrap_or_default())
            },
        )
    }

    /// About the line that sets `key`, or else about the file.
    pub fn remark(&self, flaw: Flaw, key: &str, seen: impl Into<String>, advice: impl Into<String>) -> Remark {
        Remark::new(flaw, self.0.get(key).map(|setting| setting.entry.line), seen, advice)
    }

    pub fn refuse<T>(&self, key: &str, seen: impl Into<String>, advice: impl Into<String>) -> Result<T, Obstacle> {
        Err(self.remark(Flaw::Refused, key, seen, advice).into())
    }

    /// `key` and `other` are each valid, but not together.
    pub fn conflict(&self, flaw: Flaw, key: &str, other: &str, advice: &str) -> Remark {
        let (key, other) = if self.has(key) { (key, other) } else { (other, key) };
        self.remark(flaw, key, format!("sets {}, which conflicts with {}", self.quote(key), self.quote(other)), advice)
    }
}
