//! The tree of settings as they were written, before any is understood.

pub mod arguments;
pub mod file;
pub mod variables;

use super::place::Place;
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
