//! The tree of settings as they were written, before any is understood.

pub mod arguments;
mod file;
pub mod flags;
pub mod keys;
pub mod variables;

use std::ops::Range;

pub use file::File;

use super::spelling::fold;

#[derive(Clone)]
pub struct Node {
    /// As typed. The items of a list have the list's key.
    pub key: String,
    pub place: Place,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    /// Numbers and booleans too, so that a file and a flag go through one parser.
    Text(String),
    List(Vec<Node>),
    Table(Vec<Node>),
}

/// Where something was written. A `value` is there only if it may be shown.
#[derive(Clone)]
pub enum Place {
    Nowhere,
    File {
        key: Range<usize>,
        value: Option<Range<usize>>,
    },
    /// Bytes of the file that are not TOML.
    Syntax(Range<usize>),
    /// A flag or a variable.
    Argument {
        name: String,
        value: Option<String>,
    },
}

impl Node {
    pub fn root() -> Self {
        Self::table("", Place::Nowhere)
    }

    pub fn table(key: &str, place: Place) -> Self {
        Self { key: key.to_owned(), place, value: Value::Table(Vec::new()) }
    }

    pub fn is(&self, key: &str) -> bool {
        fold(&self.key) == fold(key)
    }

    pub fn children(&self) -> &[Node] {
        match &self.value {
            Value::Text(_) => &[],
            Value::List(nodes) | Value::Table(nodes) => nodes,
        }
    }
}

impl Place {
    pub fn without_value(&self) -> Self {
        match self {
            Self::File { key, .. } => Self::File { key: key.clone(), value: None },
            Self::Argument { name, .. } => Self::Argument { name: name.clone(), value: None },
            other => other.clone(),
        }
    }

    /// The position in the file, if it is in the file.
    pub fn offset(&self) -> Option<usize> {
        match self {
            Self::File { key, value } => Some(value.as_ref().unwrap_or(key).start),
            Self::Syntax(span) => Some(span.start),
            Self::Nowhere | Self::Argument { .. } => None,
        }
    }
}
