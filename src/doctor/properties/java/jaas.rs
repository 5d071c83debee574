//! `sasl.jaas.config`, which Kafka reads with a `java.io.StreamTokenizer`: `Module flag name="value" name=word;`.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

pub struct Module {
    pub class: String,
    options: BTreeMap<String, String>,
}

impl Module {
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// The options whose names start with `prefix`, without it.
    pub fn options_under(&self, prefix: &str) -> Vec<(String, String)> {
        let options = self.options.iter();
        options.filter_map(|(name, value)| Some((name.strip_prefix(prefix)?.to_owned(), value.clone()))).collect()
    }
}

/// No variant holds a token, since any may be a part of a password.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    NoModule,
    NoFlag,
    NoValue,
    NoSemicolon,
    SeveralModules,
}

impl Fault {
    /// What is wrong, and the fix.
    pub fn explain(&self) -> (&'static str, &'static str) {
        match self {
            Self::NoModule => ("names no login module", "Start it with the class of one."),
            Self::NoFlag => (
                "has no control flag after its login module",
                "Write required after the class, and put no quotes around the whole value.",
            ),
            Self::NoValue => (
                "has an option that is not NAME=\"VALUE\"",
                r#"Put each value in straight quotes, with no comma after it. In it, write \\" for " and \\\\ for \."#,
            ),
            Self::NoSemicolon => (
                "is not terminated by a semicolon",
                r"Close every quote, and end it with ;. If it goes on to another line, end each line with \.",
            ),
            Self::SeveralModules => {
                ("goes on after its semicolon", "A client takes one login module; remove the rest.")
            }
        }
    }
}

pub fn parse(config: &str) -> Result<Module, Fault> {
    let mut tokens = Tokens(config.chars().peekable());
    let Some(Token::Text(class)) = tokens.next() else { return Err(Fault::NoModule) };
    let flags = ["required", "requisite", "sufficient", "optional"];
    if !matches!(tokens.next(), Some(Token::Text(flag)) if flags.contains(&flag.to_lowercase().as_str())) {
        return Err(Fault::NoFlag);
    }
    let mut options = BTreeMap::new();
    loop {
        let name = match tokens.next().ok_or(Fault::NoSemicolon)? {
            Token::Mark(';') => break,
            Token::Text(name) => name,
            Token::Number | Token::Mark(_) => String::new(),
        };
        let (Some(Token::Mark('=')), Some(Token::Text(value))) = (tokens.next(), tokens.next()) else {
            return Err(Fault::NoValue);
        };
        options.insert(name, value);
    }
    if tokens.next().is_some() { Err(Fault::SeveralModules) } else { Ok(Module { class, options }) }
}

enum Token {
    /// A word, or what stood in quotes.
    Text(String),
    /// It has no text, so it is no value.
    Number,
    Mark(char),
}

struct Tokens<'a>(Peekable<Chars<'a>>);

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let is_letter = |c: char| c.is_ascii_alphabetic() || c == '_' || c == '$' || c >= '\u{a0}';
        let is_digit = |c: char| c.is_ascii_digit() || c == '.';
        loop {
            return Some(match self.0.next()? {
                '\0'..=' ' => continue,
                '/' if self.0.next_if_eq(&'*').is_some() => {
                    while self.0.next()? != '*' || self.0.next_if_eq(&'/').is_none() {}
                    continue;
                }
                // One slash starts a comment too.
                '/' => {
                    self.run_of(|c| !ends_line(c));
                    continue;
                }
                quote @ ('"' | '\'') => Token::Text(self.quoted(quote)),
                first if is_digit(first) || first == '-' && self.0.peek().copied().is_some_and(is_digit) => {
                    self.run_of(is_digit);
                    Token::Number
                }
                first if is_letter(first) => {
                    Token::Text(format!("{first}{}", self.run_of(|c| is_letter(c) || is_digit(c) || c == '-')))
                }
                mark => Token::Mark(mark),
            });
        }
    }
}

impl Tokens<'_> {
    fn run_of(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.0.next_if(|&c| wanted(c))).collect()
    }

    /// The end of a line closes a quote as well.
    fn quoted(&mut self, quote: char) -> String {
        let mut text = String::new();
        while let Some(letter) = self.0.next().filter(|&c| c != quote && !ends_line(c)) {
            text.extend(if letter == '\\' { self.escaped() } else { Some(letter) });
        }
        text
    }

    fn escaped(&mut self) -> Option<char> {
        Some(match self.0.next()? {
            first @ '0'..='7' => {
                let more = if first <= '3' { 2 } else { 1 };
                let digits = std::iter::from_fn(|| self.0.next_if(|c| c.is_digit(8))).take(more);
                digits.fold(first as u8 - b'0', |code, digit| code << 3 | (digit as u8 - b'0')).into()
            }
            'a' => '\x07',
            'b' => '\x08',
            't' => '\t',
            'n' => '\n',
            'v' => '\x0b',
            'f' => '\x0c',
            'r' => '\r',
            other => other,
        })
    }
}

fn ends_line(letter: char) -> bool {
    letter == '\n' || letter == '\r'
}
