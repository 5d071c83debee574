//! A peer's text, as `/status` shows it.

use std::borrow::Cow;
use std::fmt::Write;

/// Rust escapes these too, though they are harmless.
const AS_THEY_ARE: [char; 3] = ['\'', '"', '\\'];

/// With control, direction and invisible characters spelt out, so that it is harmless even after `jq -r`.
pub fn spelt_out(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut spelt = String::new();
    for piece in text.split_inclusive(AS_THEY_ARE) {
        let escaped = piece.trim_end_matches(AS_THEY_ARE);
        let _ = write!(spelt, "{}{}", escaped.escape_debug(), &piece[escaped.len()..]);
    }
    spelt.into()
}

pub fn shown(text: &str) -> String {
    spelt_out(text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_seen_is_spelt_out_and_only_once() {
        let spelt = spelt_out("o'brien\\\"é\"\u{1b}\u{202e}\u{200b}नमस्ते");
        assert_eq!(spelt, r#"o'brien\"é"\u{1b}\u{202e}\u{200b}नमस्ते"#);
        assert_eq!(spelt_out(&spelt), spelt);
    }
}
