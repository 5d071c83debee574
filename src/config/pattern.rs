//! A name in which `*` stands for any run of characters.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: Box<str>,
    /// In a subject, a backslash and the character after it are one character. Otherwise `*,OU=pay` would match a
    /// certificate whose CN ends in `,OU=pay`.
    has_escapes: bool,
}

impl Pattern {
    pub fn of_name(text: &str) -> Self {
        Self { text: text.into(), has_escapes: false }
    }

    /// `text` is spelt as Kafka spells subjects.
    pub fn of_subject(text: &str) -> Self {
        Self { text: text.into(), has_escapes: true }
    }

    /// What every match starts with.
    pub fn prefix(&self) -> &str {
        self.text.split('*').next().unwrap_or_default()
    }

    /// What every match ends with.
    pub fn suffix(&self) -> &str {
        self.text.rsplit('*').next().unwrap_or_default()
    }

    pub fn matches(&self, name: &str) -> bool {
        let mut parts = self.text.split('*');
        let Some(mut rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
        let Some(last) = parts.next_back() else { return rest.is_empty() };
        for part in parts {
            let Some(after) = self.starts(rest).find_map(|start| start.strip_prefix(part)) else { return false };
            rest = after;
        }
        rest.ends_with(last) && self.starts(rest).any(|start| start.len() == last.len())
    }

    /// The `*` of `other` is matched as a plain character, which only a `*` can take.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.matches(&other.text)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        if !(self.text.contains('*') && other.text.contains('*')) {
            return self.covers(other) || other.covers(self);
        }
        (self.prefix().starts_with(other.prefix()) || other.prefix().starts_with(self.prefix()))
            && (self.suffix().ends_with(other.suffix()) || other.suffix().ends_with(self.suffix()))
    }

    /// `text` from each of its characters on, and then nothing.
    fn starts<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::successors(Some(text), |rest| {
            let mut characters = rest.chars();
            if characters.next()? == '\\' && self.has_escapes {
                characters.next();
            }
            Some(characters.as_str())
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_run_and_the_rest_is_exact() {
        let matches = |pattern, name| Pattern::of_name(pattern).matches(name);
        for (pattern, name) in [("a", "a"), ("a*", "a"), ("a*c", "abbc"), ("*b*b", "abéb"), (r"CORP\*", r"CORP\svc")] {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("a", "A"), ("a*a", "a"), ("*b*b", "ab"), ("a*", "ba")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_comma_in_a_common_name_forges_no_other_part_of_a_subject() {
        for pattern in ["*,OU=pay", "CN=*,OU=pay*"].map(Pattern::of_subject) {
            assert!(pattern.matches("CN=a,OU=pay") && pattern.matches(r"CN=a\\,OU=pay"));
            assert!(!pattern.matches(r"CN=a\,OU=pay"));
        }
    }

    #[test]
    fn patterns_overlap_if_one_name_can_match_both() {
        let overlap = |one, other| Pattern::of_name(one).overlaps(&Pattern::of_name(other));
        assert!(overlap("a*", "*b") && overlap("a*", "ab") && overlap("ab", "ab"));
        assert!(!overlap("a*", "b*") && !overlap("*a", "*b") && !overlap("a", "ab*"));
    }
}
