//! A key of the file, and the macro that declares keys.

use super::flag::{Flag, Heading, Takes};
use crate::config::spelling::fold;

#[derive(PartialEq)]
pub struct Key {
    /// Dotted, from the top of the file, whose own path is empty.
    pub path: &'static str,
    pub flag: Option<Flag>,
    /// Empty unless it is a table.
    pub keys: &'static [&'static Key],
}

impl Key {
    pub const fn new(path: &'static str) -> Self {
        Self { path, flag: None, keys: &[] }
    }

    pub const fn flag(
        self,
        heading: Heading,
        position: u8,
        long: &'static str,
        takes: Takes,
        help: &'static str,
    ) -> Self {
        Self { flag: Some(Flag { heading, position, long, takes, help, short: None, aliases: &[] }), ..self }
    }

    pub const fn aliases(self, short: char, aliases: &'static [&'static str]) -> Self {
        Self { flag: Some(Flag { short: Some(short), aliases, ..self.flag.expect("aliases follow a flag") }), ..self }
    }

    pub fn name(&self) -> &'static str {
        self.path.rsplit_once('.').map_or(self.path, |(_, name)| name)
    }

    /// The path of the table that it is in.
    pub fn table(&self) -> &'static str {
        self.path.rsplit_once('.').map_or("", |(table, _)| table)
    }

    /// The key of this table that `typed` spells, whatever its case and separators.
    pub fn find(&self, typed: &str) -> Option<&'static Self> {
        let typed = fold(typed);
        self.keys.iter().copied().find(|key| fold(key.name()) == typed)
    }

    /// Itself and all keys below it, as they are declared.
    pub fn walk(&'static self) -> Vec<&'static Self> {
        std::iter::once(self).chain(self.keys.iter().flat_map(|key| key.walk())).collect()
    }
}

/// Takes the table's own [`Key`], the prefix of its keys' paths, and then `name;` for a value or `name { ... };` for a
/// table. Calls of [`Key`]'s methods may follow a name.
macro_rules! table {
    // The table gets its own copy of each value's key, so that listing a key does not count as reading it.
    (@entry $name:ident, $key:expr) => { &$key };
    (@entry $name:ident, $key:expr, $inner:tt) => { $name::TABLE };
    (@item $name:ident, $prefix:expr, $key:expr) => {
        #[allow(non_upper_case_globals, reason = "spelt as in the file")]
        pub const $name: &Key = &$key;
    };
    (@item $name:ident, $prefix:expr, $key:expr, { $($inner:tt)* }) => {
        pub mod $name {
            use super::*;
            table!($key, concat!($prefix, stringify!($name), "."), $($inner)*);
        }
    };
    (@key $name:ident, $prefix:expr) => { Key::new(concat!($prefix, stringify!($name))) };
    ($own:expr, $prefix:expr, $($name:ident $(.$call:ident $args:tt)* $({ $($inner:tt)* })?;)*) => {
        pub const TABLE: &Key = &Key {
            keys: &[$(table!(@entry $name, table!(@key $name, $prefix)$(.$call $args)* $(, { $($inner)* })?)),*],
            ..$own
        };
        $(table!(@item $name, $prefix, table!(@key $name, $prefix)$(.$call $args)* $(, { $($inner)* })?);)*
    };
}
pub(super) use table;
