//! A TOML file becomes a tree.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Node, Value};
use crate::config::bounded::read_at_most;
use crate::config::faults::{Faults, Findings};
use crate::config::keys;
use crate::config::place::{File, Place};

/// Room for ten thousand pins.
const LARGEST_MIB: u64 = 1;

pub fn read(path: &Path) -> Result<File, Faults> {
    let fault = |problem: &str, fix: &str| Faults::one(format!("{} {problem}", path.display()), fix);
    let bytes = read_at_most(path, LARGEST_MIB).map_err(|error| match error.kind() {
        ErrorKind::FileTooLarge => {
            fault("is larger than the limit of 1 MiB", "check that `--config` names kafgate's TOML file")
        }
        _ => fault(&format!("cannot be read: {error}"), "`--config` or KAFGATE_CONFIG must name a readable file"),
    })?;
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        fault(&format!("is not UTF-8 (line {line})"), "save it as UTF-8, which TOML requires")
    })?;
    Ok(File::new(path.to_owned(), text))
}

/// The tree of all that is TOML. Each line that is not is reported once, and left out.
pub fn parse(file: &File, findings: &Findings) -> Node {
    let (table, errors) = DeTable::parse_recoverable(&file.text);
    let mut broken = BTreeSet::new();
    let mut is_header_broken = false;
    for error in &errors {
        findings.note_syntax_error();
        let span = error.span().unwrap_or(0..0);
        if broken.insert(file.line_number(span.start)) {
            let line = file.slice(file.line_around(span.start)).trim();
            is_header_broken |= line.starts_with('[');
            let problem = format!("this is not valid TOML: {}", error.message());
            findings.add(&Place::Syntax(span), problem, syntax_fix(line, error.message()));
        }
    }
    // The keys below a broken header would all seem to be in the wrong table.
    let entries = if is_header_broken { Vec::new() } else { entries(file, table.get_ref(), &broken) };
    Node { value: Value::Table(entries), ..Node::root() }
}

fn entries(file: &File, table: &DeTable, broken: &BTreeSet<usize>) -> Vec<Node> {
    let is_whole = |at: usize| !broken.contains(&file.line_number(at));
    let mut nodes: Vec<Node> = table
        .iter()
        .filter(|(key, _)| is_whole(key.span().start))
        .map(|(key, value)| node(file, key.get_ref(), key.span(), value, broken))
        .collect();
    nodes.sort_by_key(|node| node.place.offset());
    nodes
}

fn node(file: &File, key: &str, key_span: Range<usize>, value: &Spanned<DeValue>, broken: &BTreeSet<usize>) -> Node {
    let (source, span) = (file.slice(value.span()), value.span());
    let shown = (!keys::may_hold_secret(key)).then(|| span.clone());
    let text = |text: String| (Place::File { key: key_span.clone(), value: shown }, Value::Text(text));
    let (place, value) = match value.get_ref() {
        DeValue::String(string) => text(string.to_string()),
        DeValue::Integer(number) => {
            text(i128::from_str_radix(number.as_str(), number.radix()).map_or(source.to_owned(), |n| n.to_string()))
        }
        DeValue::Float(_) | DeValue::Boolean(_) | DeValue::Datetime(_) => text(source.to_owned()),
        DeValue::Array(items) => {
            let items = items.iter().filter(|item| !broken.contains(&file.line_number(item.span().start)));
            let items = items.map(|item| node(file, key, key_span.clone(), item, broken)).collect();
            (Place::File { key: key_span, value: None }, Value::List(items))
        }
        DeValue::Table(table) => {
            // Each `[[cluster]]` has a header of its own, while they all share the first one's key.
            let header = source.starts_with('[').then(|| source.find(']')).flatten();
            let key = header.map_or(key_span, |end| span.start..span.start + end + 1);
            (Place::File { key, value: None }, Value::Table(entries(file, table, broken)))
        }
    };
    Node { key: key.to_owned(), place, value }
}

fn syntax_fix(line: &str, message: &str) -> &'static str {
    if message.contains("duplicate") {
        "keep one of the two; a further cluster starts with [[cluster]], and a further pin with [[cluster.broker]]"
    } else if line.contains(['“', '”', '‘', '’', '\u{a0}']) {
        "the line has curly quotes or a no-break space, as word processors make; type plain ones"
    } else if line.starts_with("```") {
        "this is a Markdown fence that was copied with the text; remove the line"
    } else if line.contains('\\') {
        "put a path with backslashes in single quotes, such as 'C:\\tls\\server.pem'"
    } else if line.starts_with('[') {
        "write a header as [admin], [[cluster]] or [cluster.tls], on a line of its own"
    } else {
        "write key = \"value\", with the quotes, or key = [\"one\", \"two\"]; a comment starts with #"
    }
}
