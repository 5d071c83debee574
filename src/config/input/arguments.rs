//! Flags and variables are written into the tree, over what the file says.

use clap::ArgMatches;

use super::variables::Variables;
use super::{Node, Value};
use crate::config::faults::Findings;
use crate::config::keys::{self, Flag, Key, Takes};
use crate::config::place::Place;
use crate::config::values;

/// A flag that was given, or its variable.
#[derive(Clone)]
pub struct Argument {
    key: &'static Key,
    flag: &'static Flag,
    /// `--listen` or `KAFGATE_LISTEN`.
    name: String,
    /// `None` for a flag that takes no value.
    text: Option<String>,
}

impl Argument {
    pub fn of_flag(key: &'static Key, flag: &'static Flag, matches: &ArgMatches) -> Option<Self> {
        let text = match flag.takes {
            Takes::Nothing(_) => matches.get_flag(flag.long).then_some(None)?,
            _ => Some(matches.get_many::<String>(flag.long)?.cloned().collect::<Vec<_>>().join(",")),
        };
        Some(Self { key, flag, name: format!("--{}", flag.long), text })
    }

    pub fn of_variable(key: &'static Key, flag: &'static Flag, variables: &Variables) -> Option<Self> {
        let name = flag.variable();
        variables.get(&name).map(|text| Self { key, flag, text: Some(text.to_owned()), name })
    }

    fn place(&self) -> Place {
        let value = self.text.clone().filter(|_| !keys::may_hold_secret(self.key.path));
        Place::Argument { name: self.name.clone(), value }
    }

    /// What its key is set to. Text that is no boolean goes on as it is, to be reported with its key.
    fn value(&self) -> String {
        match (self.flag.takes, &self.text) {
            (Takes::Nothing(sets), None) => sets.to_string(),
            (Takes::Nothing(sets), Some(text)) => {
                values::boolean(text).map_or(text.clone(), |on| (on == sets).to_string())
            }
            (_, text) => text.clone().unwrap_or_default(),
        }
    }
}

/// Returns a note for each setting of the file that was overridden.
pub fn apply(arguments: &[Argument], tree: &mut Node, findings: &Findings) -> Vec<String> {
    let mut notes = Vec::new();
    for argument in arguments {
        let path: Vec<&str> = argument.key.path.split('.').collect();
        let name = &argument.name;
        match set(tree, &path, argument) {
            Outcome::Set => {}
            Outcome::Replaced => notes.push(format!("{name} overrides {} of the file", findings.name(argument.key))),
            Outcome::SeveralClusters => findings.add(
                &argument.place(),
                format!("{name} sets something for one cluster, and the file has several"),
                format!("remove it, and set {} for the cluster that you mean", findings.name(argument.key)),
            ),
            Outcome::Contradicts => findings.add(
                &argument.place(),
                format!("{name} contradicts other settings of [{}]", argument.key.path),
                "remove it, or remove those settings",
            ),
        }
    }
    notes
}

enum Outcome {
    Set,
    Replaced,
    SeveralClusters,
    Contradicts,
}

fn set(node: &mut Node, path: &[&str], argument: &Argument) -> Outcome {
    let Some((key, below)) = path.split_first() else { return overwrite(node, argument) };
    let is_tls = node.is(keys::cluster::upstream::tls::TABLE.name());
    match &mut node.value {
        Value::List(items) if items.len() > 1 => Outcome::SeveralClusters,
        Value::List(items) if items.len() == 1 => set(&mut items[0], path, argument),
        Value::Table(entries) => match entries.iter_mut().find(|entry| entry.is(key)) {
            Some(entry) => set(entry, below, argument),
            // Templates spell out `KAFGATE_LOG_IN_CLIENTS=false`, which must not create its table.
            None if matches!(argument.flag.takes, Takes::Nothing(true)) && argument.value() == "false" => Outcome::Set,
            None => {
                entries.push(branch(key, below, argument));
                Outcome::Set
            }
        },
        // `tls = true` makes way for a table; anything else here is reported when it is read.
        Value::Text(text) if is_tls && values::boolean(text).is_ok() => {
            node.value = Value::Table(vec![branch(key, below, argument)]);
            Outcome::Set
        }
        Value::Text(_) | Value::List(_) => Outcome::Set,
    }
}

fn overwrite(node: &mut Node, argument: &Argument) -> Outcome {
    match (&node.value, argument.value().as_str()) {
        (Value::Table(_), "true") => Outcome::Set,
        (Value::Table(_), _) => Outcome::Contradicts,
        _ => {
            *node = branch(&node.key, &[], argument);
            Outcome::Replaced
        }
    }
}

fn branch(key: &str, below: &[&str], argument: &Argument) -> Node {
    let (place, value) = match below.split_first() {
        None => (argument.place(), Value::Text(argument.value())),
        Some((next, rest)) => (Place::Nowhere, Value::Table(vec![branch(next, rest, argument)])),
    };
    Node { key: key.to_owned(), place, value }
}
