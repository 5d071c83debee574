//! Text that is safe to print in a terminal, and to paste into a shell.

use std::borrow::Cow;

/// One word to a shell, whatever `text` holds.
pub fn word(text: impl ToString) -> String {
    // A NUL is all that `quote` could refuse.
    shlex::Quoter::new().allow_nul(true).quote(&text.to_string()).unwrap_or_default().into_owned()
}

/// Spells out what would move the cursor or reorder the line, in a form that JSON reads too.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_terminal(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// Each line of `text` as [`printable`] gives it, with a line end.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(|line| printable(line) + "\n").collect()
}

fn steers_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_add_to_a_command() {
        assert_eq!(["orders.v2", "k1:9092", "/etc/a_b.pem"].map(word), ["orders.v2", "k1:9092", "/etc/a_b.pem"]);
        assert_eq!(["", "[::1]:9092", "a\0b"].map(word), ["''", "'[::1]:9092'", "'a\0b'"]);
        assert_eq!(word("it's $(x)"), r#""it's "'$(x)'"#);
        assert_eq!(word("it's \u{1b}[2J\u{202e}"), "\"it's \u{1b}[2J\u{202e}\"");
    }
}
