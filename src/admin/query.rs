//! The parameters of a request, and plain words for those that will not do.

use std::str::FromStr;

use super::text::spelt_out;

#[derive(Debug, thiserror::Error)]
#[error("{}", spelt_out(.0))]
pub struct BadQuery(pub String);

/// Each parameter is taken once, and any that is left over is unknown.
pub struct Query {
    given: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl Query {
    pub fn new(given: Vec<(String, String)>) -> Self {
        Self { given, known: Vec::new() }
    }

    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, BadQuery> {
        self.known.push(name);
        let mut values = Vec::from_iter(self.given.extract_if(.., |(key, _)| key == name));
        if values.len() > 1 {
            return Err(BadQuery(format!("{name} is given more than once; keep one")));
        }
        Ok(values.pop().map(|(_, value)| value))
    }

    /// `expected` completes "it must be".
    pub fn parsed<T: FromStr>(&mut self, name: &'static str, expected: &str) -> Result<Option<T>, BadQuery> {
        let bad = |text: &str| BadQuery(format!("{name} is \"{text}\", and it must be {expected}"));
        self.text(name)?.map(|text| text.trim().parse().map_err(|_| bad(&text))).transpose()
    }

    pub fn finish(self) -> Result<(), BadQuery> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        Err(BadQuery(format!("there is no parameter \"{name}\"; the parameters are {}", self.known.join(", "))))
    }
}
