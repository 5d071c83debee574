//! The options in `sasl.jaas.config`: `LoginModule required name="value" name=value;`.

use std::collections::BTreeMap;

/// `None` if a quote is left open.
pub fn options(config: &str) -> Option<BTreeMap<String, String>> {
    let mut options = BTreeMap::new();
    let mut rest = config;
    while let Some((before, after)) = rest.split_once('=') {
        let name = before.split_whitespace().next_back().unwrap_or_default();
        let (value, after) = value(after.trim_start())?;
        options.insert(name.to_owned(), value);
        rest = after;
    }
    Some(options)
}

/// The value at the start of `text`, and what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let Some(quote @ ('"' | '\'')) = chars.next() else {
        let (bare, rest) = text.split_at(text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len()));
        return Some((bare.to_owned(), rest));
    };
    let mut value = String::new();
    loop {
        match chars.next()? {
            '\\' => value.push(chars.next()?),
            end if end == quote => return Some((value, chars.as_str())),
            other => value.push(other),
        }
    }
}
