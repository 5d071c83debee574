//! Takes typed values out of one table, and reports those that will not do.

use std::cell::RefCell;
use std::path::PathBuf;

use super::unknown;
use crate::config::Secret;
use crate::config::faults::Findings;
use crate::config::input::{Node, Value};
use crate::config::keys::{self, Key};
use crate::config::place::Place;
use crate::config::values::{self, Bad, Parsed, bad};

pub struct Table<'a> {
    pub findings: &'a Findings<'a>,
    section: &'static Key,
    header: Place,
    entries: Vec<(&'static Key, &'a Node)>,
    /// Keys that were misspelt or had a bad value. What follows from their absence is no further fault.
    invalid: RefCell<Vec<&'static Key>>,
}

impl<'a> Table<'a> {
    pub fn open(node: &'a Node, section: &'static Key, findings: &'a Findings<'a>) -> Self {
        let mut table = Self::empty(node.place.without_value(), section, findings);
        for entry in node.children() {
            match section.find(&entry.key) {
                Some(key) if table.node(key).is_some() => {
                    findings.add(
                        &entry.place.without_value(),
                        format!("`{}` is set twice", key.name()),
                        "keep one of the two",
                    );
                }
                Some(key) => table.entries.push((key, entry)),
                None => table.invalid.get_mut().extend(unknown::report(entry, section, findings)),
            }
        }
        table
    }

    fn empty(header: Place, section: &'static Key, findings: &'a Findings<'a>) -> Self {
        Self { findings, section, header, entries: Vec::new(), invalid: RefCell::default() }
    }

    pub fn node(&self, key: &Key) -> Option<&'a Node> {
        debug_assert!(self.section.keys.contains(&key), "{} is not in [{}]", key.path, self.section.path);
        self.entries.iter().find(|(known, _)| *known == key).map(|(_, node)| *node)
    }

    /// Whether the user tried to set `key`, well or badly.
    pub fn has(&self, key: &Key) -> bool {
        self.node(key).is_some() || self.is_invalid(key)
    }

    pub fn is_invalid(&self, key: &Key) -> bool {
        self.invalid.borrow().contains(&key)
    }

    pub fn is_valid(&self) -> bool {
        self.invalid.borrow().is_empty()
    }

    /// Where `key` is, or else where it would go.
    pub fn place(&self, key: &Key) -> &Place {
        self.node(key).map_or(&self.header, |node| &node.place)
    }

    /// What to call `key` in a message: as it was given, or else as it would be.
    pub fn name(&self, key: &Key) -> String {
        match self.node(key).map(|node| &node.place) {
            Some(Place::Argument { name, .. }) => format!("`{name}`"),
            _ => self.findings.name(key),
        }
    }

    pub fn fault(&self, key: &Key, problem: impl Into<String>, fix: impl Into<String>) {
        self.findings.add_rule(self.place(key), problem, fix);
    }

    pub fn require(&self, key: &Key, fix: impl Into<String>) {
        if !self.has(key) {
            self.fault(key, format!("{} is missing", self.name(key)), fix);
        }
    }

    /// Reports those of `keys` that are set, though they would have no effect.
    pub fn forbid(&self, keys: &[&Key], reason: &str, fix: &str) {
        for key in keys.iter().filter(|key| self.node(key).is_some()) {
            self.fault(key, format!("{} has no effect {reason}", self.name(key)), fix);
        }
    }

    /// As [`Self::forbid`], for each key of the table that is not among `used`.
    pub fn forbid_others(&self, used: &[&Key], reason: &str, fix: &str) {
        let others: Vec<&Key> = self.section.keys.iter().copied().filter(|key| !used.contains(key)).collect();
        self.forbid(&others, reason, fix);
    }

    /// `None` if it is absent, or bad and reported.
    pub fn get<T>(&self, key: &'static Key, parse: impl Fn(&str) -> Parsed<T>) -> Option<T> {
        let node = self.node(key)?;
        self.accept(key, node, text_of(node).and_then(|text| parse(text.trim())))
    }

    /// The good items of an array, or of a string with commas.
    pub fn list<T>(&self, key: &'static Key, parse: impl Fn(&str) -> Parsed<T>) -> Vec<T> {
        self.placed_list(key, parse).into_iter().map(|(item, _)| item).collect()
    }

    pub fn placed_list<T>(&self, key: &'static Key, parse: impl Fn(&str) -> Parsed<T>) -> Vec<(T, &'a Place)> {
        let mut items = Vec::new();
        for node in self.each(key) {
            let Some(text) = self.accept(key, node, text_of(node)) else { continue };
            let parsed = values::items(text).filter_map(|item| self.accept(key, node, parse(item)));
            items.extend(parsed.map(|item| (item, &node.place)));
        }
        items
    }

    /// Passes on the `items` of `key`, and reports it if it is set and has none.
    pub fn filled<T>(&self, key: &Key, items: Vec<T>, fix: &str) -> Vec<T> {
        if items.is_empty() && self.has(key) && !self.is_invalid(key) {
            self.fault(key, format!("{} is empty, which could mean nobody or everybody", self.name(key)), fix);
        }
        items
    }

    /// A relative path starts at the config file, or at the working directory for a flag.
    pub fn path(&self, key: &'static Key) -> Option<PathBuf> {
        let path = self.get(key, |text| match text.contains("-----BEGIN") {
            true => Err(bad("holds PEM text", "put that text in a file, and write the file's path here")),
            false => values::text(text),
        })?;
        Some(self.findings.directory(self.place(key)).join(path))
    }

    /// The secret that one of the two keys points to.
    pub fn secret(&self, [file, variable]: [&'static Key; 2]) -> Option<Secret> {
        if self.node(file).is_some() && self.node(variable).is_some() {
            let problem = format!("{} and {} are both set", self.name(file), self.name(variable));
            self.fault(variable, problem, "keep one of the two");
        }
        let in_file = self.path(file).map(|path| Secret::File { setting: file.name(), path });
        in_file.or(self
            .get(variable, values::variable_name)
            .map(|name| Secret::Variable { setting: variable.name(), name }))
    }

    pub fn required_secret(&self, [file, variable]: [&'static Key; 2]) -> Option<Secret> {
        if !self.has(variable) {
            self.require(file, format!("name a file that holds it, or name a variable with {}", self.name(variable)));
        }
        self.secret([file, variable])
    }

    pub fn table(&self, key: &'static Key) -> Option<Self> {
        self.open_child(key, self.node(key)?)
    }

    pub fn table_or_empty(&self, key: &'static Key) -> Self {
        self.table(key).unwrap_or_else(|| Self::empty(self.header.clone(), key, self.findings))
    }

    /// Of `[[key]]`, or the one of `[key]`.
    pub fn tables(&self, key: &'static Key) -> Vec<Self> {
        self.each(key).iter().filter_map(|node| self.open_child(key, node)).collect()
    }

    pub fn each(&self, key: &Key) -> &'a [Node] {
        match self.node(key) {
            Some(Node { value: Value::List(items), .. }) => items,
            Some(node) => std::slice::from_ref(node),
            None => &[],
        }
    }

    fn open_child(&self, key: &'static Key, node: &'a Node) -> Option<Self> {
        let opened = match node.value {
            Value::Table(_) => Ok(Self::open(node, key, self.findings)),
            _ => Err(bad(
                "must be a table",
                format!("write {}, and below it {}", keys::header(key), unknown::key_list(key)),
            )),
        };
        self.accept(key, node, opened)
    }

    pub fn accept<T>(&self, key: &'static Key, node: &Node, parsed: Parsed<T>) -> Option<T> {
        let refuse = |Bad { problem, fix }| {
            self.findings.add(&node.place, format!("{} {problem}", self.name(key)), fix);
            if !self.is_invalid(key) {
                self.invalid.borrow_mut().push(key);
            }
        };
        parsed.map_err(refuse).ok()
    }
}

pub fn text_of(node: &Node) -> Parsed<&str> {
    match &node.value {
        Value::Text(text) => Ok(text),
        Value::List(_) => Err(bad("has a list where one value belongs", "write one value, with no brackets around it")),
        Value::Table(_) => Err(bad("has a table where a value belongs", "write key = \"value\"")),
    }
}
