//! What `status`, `disconnect`, `doctor` and `compare` print on standard output. No text in it can steer the terminal.

use std::io::{self, Write};

use console::{Style, Term};

use crate::shell::{printable, printable_lines};

/// Longer lines are hard to read, however wide the terminal is.
const MAX_WIDTH: usize = 100;

pub struct Page {
    text: String,
    width: usize,
}

impl Page {
    pub fn new() -> Self {
        let width = Term::stdout().size_checked().map_or(MAX_WIDTH, |(_, columns)| usize::from(columns));
        Self { text: String::new(), width: width.clamp(40, MAX_WIDTH) }
    }

    pub fn json(value: &impl serde::Serialize) -> Self {
        let text = serde_json::to_string_pretty(value).expect("the reports have only text keys");
        Self { text: printable_lines(&text), ..Self::new() }
    }

    pub fn line(&mut self, text: &str) {
        self.styled(&[(text, &Style::new())]);
    }

    /// After an empty line, `title` in bold and then `rest`.
    pub fn heading(&mut self, title: &str, rest: &str) {
        self.line("");
        self.styled(&[(title, &Style::new().bold()), (rest, &Style::new())]);
    }

    /// One line, never wrapped.
    pub fn styled(&mut self, parts: &[(&str, &Style)]) {
        for (text, style) in parts {
            self.text += &style.apply_to(printable(text)).to_string();
        }
        self.text.push('\n');
    }

    /// Wraps `text` to the right of `label`.
    pub fn paragraph(&mut self, label: &str, text: &str) {
        let indent = " ".repeat(label.chars().count());
        // Addresses and settings must survive a copy.
        let options = textwrap::Options::new(self.width - indent.len())
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&printable(text), options).iter().enumerate() {
            self.styled(&[(if index == 0 { label } else { &indent }, &Style::new().dim()), (line, &Style::new())]);
        }
    }

    /// Columns as wide as their widest cell. Those in `numbers` are set to the right.
    pub fn table(&mut self, rows: &[Vec<String>], numbers: std::ops::Range<usize>) {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for column in table.column_iter_mut() {
            column.set_padding((2, 0));
            if numbers.contains(&column.index) {
                column.set_cell_alignment(comfy_table::CellAlignment::Right);
            }
        }
        for (index, line) in table.lines().enumerate() {
            self.styled(&[(line.trim_end(), &if index == 0 { Style::new().dim() } else { Style::new() })]);
        }
    }

    pub fn print(self) -> io::Result<()> {
        io::stdout().write_all(self.text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\r\n\u{9b}\u{202e}é";

    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(printable(HOSTILE), r"a\u001b[2J\u000d\u000a\u009b\u202eé");
    }

    #[test]
    fn json_is_harmless_and_keeps_its_meaning() {
        let text = Page::json(&HOSTILE).text;
        assert!(!text.contains(['\u{9b}', '\u{202e}']));
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), HOSTILE);
    }
}
