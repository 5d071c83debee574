//! The syntax of `java.util.Properties`, as read from a stream of bytes: each byte is a Latin-1 letter.

use crate::doctor::properties::remark::{Flaw, Notes, Remark};
use crate::doctor::properties::settings::Entry;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

pub fn entries(bytes: &[u8], notes: &mut Notes) -> Vec<Entry> {
    let text: String = bytes.iter().copied().map(char::from).collect();
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut entries = Vec::new();
    while let Some((mut part, line)) = lines.next() {
        if part.is_empty() || part.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = String::new();
        while goes_on(part) {
            whole.push_str(&part[..part.len() - 1]);
            part = lines.next().map_or("", |(next, _)| next);
        }
        whole.push_str(part);
        if goes_on(part.trim_end_matches(BLANKS)) {
            let seen = "has a space after the backslash at its end, so Java does not join the next line to it";
            notes.add(Remark::new(Flaw::Misread, Some(line), seen, "Remove the space."));
        }
        let (key, value) = split(&whole);
        match unescape(key).zip(unescape(value)) {
            Some((key, value)) => entries.push(Entry { line, key, value }),
            None => {
                let seen = r"has a \u that no four hex digits follow, so Java cannot load the file";
                notes.add(Remark::new(Flaw::Refused, Some(line), seen, r"In a path, write / or \\ for each \."));
            }
        }
    }
    entries
}

fn goes_on(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The key ends at the first `=`, `:` or blank that has no backslash.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let ends = !escaped && (c == '=' || c == ':' || BLANKS.contains(&c));
        escaped = !escaped && c == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS))
}

/// `\u` gives a UTF-16 unit, so a letter may take two.
fn unescape(text: &str) -> Option<String> {
    let (mut letters, mut units) = (text.chars(), Vec::new());
    while let Some(letter) = letters.next() {
        let escaped = if letter == '\\' { letters.next() } else { None };
        units.push(match escaped {
            Some('u') => (0..4).try_fold(0, |unit, _| Some(unit << 4 | letters.next()?.to_digit(16)? as u16))?,
            Some('t') => 0x09,
            Some('n') => 0x0a,
            Some('f') => 0x0c,
            Some('r') => 0x0d,
            other => other.unwrap_or(letter) as u16,
        });
    }
    Some(String::from_utf16_lossy(&units))
}
