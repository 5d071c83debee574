//! The `KAFGATE_*` variables of the process, and what to make of those that set nothing.

use std::collections::BTreeMap;

use super::{Node, Value};
use crate::config::faults::Findings;
use crate::config::keys;
use crate::config::place::Place;
use crate::config::spelling::{fold, nearest, typo_of};

const PREFIX: &str = "KAFGATE_";

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// An empty variable counts as unset, since that is how Compose and Helm leave one out.
    pub fn of_process() -> Self {
        let all = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
        let ours = all.filter(|(name, value)| name.to_ascii_uppercase().starts_with(PREFIX) && !value.is_empty());
        Self(ours.map(|(name, value)| (name, value.to_string_lossy().into_owned())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A typo is a fault: `KAFGATE_ALOW` would let everyone in. Any other name may be someone else's, and gets a note.
    pub fn check_unknown(&self, tree: &Node, findings: &Findings) -> Vec<String> {
        let known: Vec<String> =
            keys::flags().map(|(_, flag)| flag.variable()).chain([format!("{PREFIX}CONFIG")]).collect();
        let stems = known.iter().map(|name| &name[PREFIX.len()..]);
        let mut notes = Vec::new();
        for (name, value) in &self.0 {
            if known.contains(name) || is_of_kubernetes(name, value) || holds_secret_of(tree, name) {
                continue;
            }
            let (stem, shown) = (&name[PREFIX.len()..], name.escape_debug());
            if let Some(meant) = typo_of(stem, stems.clone()) {
                let place = Place::Argument { name: name.clone(), value: None };
                findings.add(&place, format!("unknown variable {shown}"), format!("did you mean {PREFIX}{meant}?"));
            } else {
                let hint = nearest(stem, stems.clone()).map(|meant| format!("; did you mean {PREFIX}{meant}?"));
                notes.push(format!("{shown} is not a setting, and has no effect{}", hint.unwrap_or_default()));
            }
        }
        notes
    }
}

/// Each pod is told of each Service, so one named `kafgate` or `kafgate-admin` yields variables with our prefix.
fn is_of_kubernetes(name: &str, value: &str) -> bool {
    let has_port_number = name.split("_PORT_").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    name.ends_with("_SERVICE_HOST")
        || name.contains("_SERVICE_PORT")
        || has_port_number
        || (name.ends_with("_PORT") && value.contains("://"))
}

/// Whether some `*_env` key names the variable.
fn holds_secret_of(node: &Node, name: &str) -> bool {
    match &node.value {
        Value::Text(text) => fold(&node.key).ends_with("env") && text.trim() == name,
        _ => node.children().iter().any(|child| holds_secret_of(child, name)),
    }
}
