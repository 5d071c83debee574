//! Draws one fault with the text that it is about.
//!
//! A report ends up in logs, and people type secrets into the wrong places. So a snippet is not the line as it
//! stands: it holds the setting at fault and nothing else, and a value only when nothing suggests a secret.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::keys;
use super::place::{File, Place};

const HIDDEN: &str = "...";
/// Longer than any address list, and shorter than a key or a token.
const LONGEST_SHOWN: usize = 400;

/// `problem` and `fix` never quote a value as it was typed: the snippet does, and knows what to hide.
pub struct Fault {
    pub place: Place,
    pub problem: String,
    pub fix: String,
}

/// The text to show, and the part of it to underline.
struct Excerpt {
    text: String,
    focus: Range<usize>,
}

pub fn render(fault: &Fault, file: Option<&File>) -> String {
    let mut group = Group::with_title(Level::ERROR.primary_title(&fault.problem));
    match (&fault.place, file) {
        (Place::File { key, value }, Some(file)) => {
            let line = file.line_number(value.as_ref().unwrap_or(key).start);
            group = group.element(of_setting(file, key, value.as_ref()).snippet().path(file.name()).line_start(line));
        }
        (Place::Syntax(span), Some(file)) => {
            let line = file.line_number(span.start);
            group = match of_broken_line(file, span) {
                Some(excerpt) => group.element(excerpt.snippet().path(file.name()).line_start(line)),
                None => group.element(Origin::path(file.name()).line(line)),
            };
        }
        (Place::Argument { name, value }, _) => {
            group = group.element(of_argument(name, value.as_deref()).snippet().line_numbering(false));
        }
        (_, Some(file)) => group = group.element(Origin::path(file.name())),
        (_, None) => {}
    }
    let report = Renderer::plain().render(&[group.element(Level::HELP.message(&fault.fix))]);
    // The renderer leaves the controls above 0x7f, on which some terminals act.
    report.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

impl Excerpt {
    fn new(before: &str, focus: &str, after: &str) -> Self {
        Self { text: format!("{before}{focus}{after}"), focus: before.len()..before.len() + focus.len() }
    }

    fn snippet(self) -> Snippet<'static, annotate_snippets::Annotation<'static>> {
        Snippet::source(self.text).annotation(AnnotationKind::Primary.span(self.focus))
    }
}

fn of_setting(file: &File, key: &Range<usize>, value: Option<&Range<usize>>) -> Excerpt {
    let focus = value.unwrap_or(key);
    let line = file.line_around(focus.start);
    let start = key.start.max(line.start);
    let lead = file.slice(line.start..start);
    let lead = if lead.chars().all(is_of_header) { lead.to_owned() } else { blank(lead) };
    let focused = file.slice(focus.start..focus.end.min(line.end));
    let rest = file.slice(focus.end..line.end).trim_start();
    let closing = &rest[..rest.len() - rest.trim_start_matches(']').len()];
    if value.is_none() {
        let after = if rest.starts_with('=') { format!(" = {HIDDEN}") } else { closing.to_owned() };
        return Excerpt::new(&lead, focused, &after);
    }
    let between = file.slice(start..focus.start);
    let between = if may_be_secret(between) || between.contains('{') { blank(between) } else { between.to_owned() };
    let after = if rest.starts_with(',') { format!(", {HIDDEN}") } else { closing.to_owned() };
    Excerpt::new(&(lead + &between), if may_be_secret(focused) { HIDDEN } else { focused }, &after)
}

/// A line that is not TOML could be anything, so it is shown only if it starts as a harmless one does.
fn of_broken_line(file: &File, span: &Range<usize>) -> Option<Excerpt> {
    let line = file.line_around(span.start);
    let text = file.slice(line.clone()).split('#').next()?.trim_end();
    let is_header = text.trim_start().starts_with('[') && text.chars().all(is_of_header);
    let key = text.split(['=', ':']).next()?.trim();
    let is_harmless_setting =
        keys::tables_with(key).next().is_some() && !keys::may_hold_secret(key) && !text.contains('{');
    if !(is_header || is_harmless_setting) || may_be_secret(file.slice(line.clone())) {
        return None;
    }
    let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(line.start));
    Some(Excerpt { text: text.to_owned(), focus: within(span.start)..within(span.end) })
}

fn of_argument(name: &str, value: Option<&str>) -> Excerpt {
    let Some(value) = value else { return Excerpt::new("", name, "") };
    let joint = if name.starts_with('-') { ' ' } else { '=' };
    Excerpt::new(&format!("{name}{joint}"), if may_be_secret(value) { HIDDEN } else { value }, "")
}

fn may_be_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.len() > LONGEST_SHOWN || ["@", "passw", "secret", "-----"].iter().any(|sign| text.contains(sign))
}

fn is_of_header(c: char) -> bool {
    c.is_ascii_alphanumeric() || " \t[]._-".contains(c)
}

/// Keeps the column right.
fn blank(text: &str) -> String {
    " ".repeat(text.chars().count())
}
