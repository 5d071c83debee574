//! The source's layout: imports lead down the rows, and no folder has a cycle.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};

/// A top-level module imports only from the rows after its own.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["admin", "doctor", "compare"],
    &["process"],
    &["entrance"],
    &["session"],
    &["cluster"],
    &["client"],
    &["relay"],
    &["routing", "policy", "net", "audit"],
    &["wire", "config", "metrics"],
    &["addr", "certified", "shell"],
];

#[test]
fn a_top_level_module_imports_only_from_rows_below_its_own() {
    let faults = Source::read(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).row_faults();
    assert!(faults.is_empty(), "\n{}", Vec::from_iter(faults).join("\n"));
}

#[test]
fn no_folder_has_an_import_cycle() {
    let cycles = Source::read(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).cycles();
    assert!(cycles.is_empty(), "\n{}", Vec::from_iter(cycles).join("\n"));
}

#[test]
fn faults_are_found_through_re_exports_and_macros_but_not_in_test_code() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("net/c")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod net; mod policy {} mod stray {} mod wire { #[cfg(test)] use crate::net; }"),
        ("net/mod.rs", "mod a; mod b; mod c; #[cfg(test)] mod tests; pub use b::B as Renamed; struct Root(a::A);"),
        ("net/a.rs", "use super::{Renamed, Root}; use crate::{policy, wire};"),
        ("net/b.rs", "#[cfg(test)] fn test(_: super::a::A) {} fn run() { warn!(x = %(super::c::C)); }"),
        ("net/c/mod.rs", "mod inner;"),
        ("net/c/inner.rs", "struct Inner(crate::net::a::A);"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    let source = Source::read(folder.path());
    assert_eq!(Vec::from_iter(source.row_faults()), ["net::a imports from policy", "stray is in no row"]);
    assert_eq!(Vec::from_iter(source.cycles()), ["net: a -> b -> c -> a"]);
}

/// The segments of a path.
type Name = Vec<String>;

#[derive(Default)]
struct Source {
    modules: BTreeSet<Name>,
    /// The full name that a `use` makes, and the path that it stands for.
    aliases: BTreeMap<Name, Name>,
    /// Each path as it is written, after the module that holds it.
    paths: Vec<(Name, Name)>,
    root: PathBuf,
    module: Name,
    in_test: bool,
}

impl Source {
    fn read(root: impl AsRef<Path>) -> Self {
        let mut source = Self { root: root.as_ref().into(), ..Self::default() };
        source.read_file(&root.as_ref().join("lib.rs"));
        source
    }

    fn row_faults(&self) -> BTreeSet<String> {
        let row = |module: &Name| ROWS.iter().position(|row| row.contains(&module[0].as_str()));
        let strays = self.modules.iter().filter(|module| row(module).is_none());
        let upward = self.imports().filter(|(from, to)| from[0] != to[0]);
        let upward = upward.filter(|(from, to)| row(from).zip(row(to)).is_some_and(|(from, to)| to <= from));
        let faults = upward.map(|(from, to)| format!("{} imports from {}", from.join("::"), to[0]));
        faults.chain(strays.map(|module| format!("{} is in no row", module[0]))).collect()
    }

    /// The shortest cycle through each import. What a folder's `mod.rs` defines is shared, and is in none.
    fn cycles(&self) -> BTreeSet<String> {
        let mut edges = BTreeSet::new();
        for (from, to) in self.imports() {
            if let Some(fork @ 1..) = from.iter().zip(&to).position(|(from, to)| from != to) {
                edges.insert((from[..fork].join("/"), from[fork].clone(), to[fork].clone()));
            }
        }
        let cycle_through = |(folder, from, to): &(String, String, String)| {
            let (mut queue, mut seen) = (VecDeque::from([vec![to.as_str()]]), BTreeSet::new());
            let mut cycle = loop {
                let walk = queue.pop_front()?;
                let last = *walk.last()?;
                if last == from {
                    break walk;
                }
                let next = edges.iter().filter(|edge| edge.0 == *folder && edge.1 == last && seen.insert(&edge.2));
                queue.extend(next.map(|edge| [&walk[..], &[&edge.2]].concat()));
            };
            let first = (0..cycle.len()).min_by_key(|&at| cycle[at])?;
            cycle.rotate_left(first);
            Some(format!("{folder}: {} -> {}", cycle.join(" -> "), cycle[0]))
        };
        edges.iter().filter_map(cycle_through).collect()
    }

    /// Each module, with what it names in another.
    fn imports(&self) -> impl Iterator<Item = (&Name, Name)> {
        self.paths.iter().filter(|(from, _)| !from.is_empty()).filter_map(|(from, path)| {
            let mut to = self.resolve(from, path);
            if to.pop_if(|last| last == "*").is_some() {
                let is_folder = self.root.join(to.join("/")).join("mod.rs").exists();
                assert!(!is_folder, "{} hides what it imports behind {}", from.join("::"), path.join("::"));
            }
            while !self.modules.contains(&to) {
                to.pop()?;
            }
            Some((from, to))
        })
    }

    /// Follows the re-exports of the folders that hold `module`. Another folder's are its own affair.
    fn resolve(&self, module: &[String], path: &[String]) -> Name {
        let mut name = module.to_vec();
        for segment in path {
            match segment.as_str() {
                "crate" => name.clear(),
                "super" => drop(name.pop()),
                "self" => {}
                _ => {
                    let holder = name.clone();
                    name.push(segment.clone());
                    let is_followed = module.starts_with(&holder) && !self.modules.contains(&name);
                    if let Some(path) = self.aliases.get(&name).filter(|path| is_followed && path[0] != *segment) {
                        name = self.resolve(&holder, path);
                    }
                }
            }
        }
        name
    }

    fn read_file(&mut self, file: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.visit_file(&syn::parse_file(&text).unwrap());
    }

    fn note(&mut self, path: Name) {
        if !self.in_test && path.len() > 1 {
            self.paths.push((self.module.clone(), path));
        }
    }

    fn note_use(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let (path, alias) = match tree {
            syn::UseTree::Path(path) => return self.note_use(&joined(prefix, &path.ident), &path.tree),
            syn::UseTree::Group(group) => return group.items.iter().for_each(|tree| self.note_use(prefix, tree)),
            syn::UseTree::Glob(_) => return self.note(joined(prefix, "*")),
            syn::UseTree::Name(name) if name.ident == "self" => (prefix.to_vec(), prefix[prefix.len() - 1].clone()),
            syn::UseTree::Name(name) => (joined(prefix, &name.ident), name.ident.to_string()),
            syn::UseTree::Rename(name) => (joined(prefix, &name.ident), name.rename.to_string()),
        };
        if !self.in_test {
            self.aliases.insert(joined(&self.module, alias), path.clone());
        }
        self.note(path);
    }

    /// A macro's arguments need not be Rust, so any names that `::` joins count as a path.
    fn note_tokens(&mut self, mut tokens: Cursor<'_>) {
        let mut path = Name::new();
        while let Some((_, rest)) = tokens.token_tree() {
            path.extend(tokens.ident().map(|(ident, _)| ident.to_string()));
            if let Some((inside, ..)) = tokens.any_group() {
                self.note_tokens(inside);
            }
            let is_colon = |at: Cursor<'_>| at.punct().is_some_and(|(punct, _)| punct.as_char() == ':');
            match rest.punct() {
                Some((_, second)) if is_colon(rest) && is_colon(second) => tokens = second.punct().unwrap().1,
                _ => {
                    self.note(std::mem::take(&mut path));
                    tokens = rest;
                }
            }
        }
    }

    /// A `#[cfg(test)]` that `visit` meets holds until it returns.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let in_test = self.in_test;
        visit(self);
        self.in_test = in_test;
    }
}

impl Visit<'_> for Source {
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let condition = attribute.meta.require_list().ok().filter(|list| list.path.is_ident("cfg"));
        self.in_test |= condition.is_some_and(|list| list.tokens.to_string() == "test");
    }

    fn visit_item(&mut self, item: &syn::Item) {
        self.scoped(|source| visit::visit_item(source, item));
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        self.scoped(|source| visit::visit_impl_item(source, item));
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        if !self.in_test {
            self.modules.insert(self.module.clone());
            let place = self.root.join(self.module.join("/"));
            if item.content.is_none() {
                let file = place.with_extension("rs");
                self.read_file(&if file.exists() { file } else { place.join("mod.rs") });
            }
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        visit::visit_item_use(self, item);
        self.note_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.note_tokens(TokenBuffer::new2(call.tokens.clone()).begin());
    }
}

fn joined(prefix: &[String], last: impl ToString) -> Name {
    [prefix, &[last.to_string()]].concat()
}
