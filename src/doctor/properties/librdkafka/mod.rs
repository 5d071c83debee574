//! A file as librdkafka 2 takes it. The library reads no files, so the syntax is kcat's.

mod conflicts;
mod known;
mod login;
mod text;
mod tls;

use super::reading::{Dialect, Reading};
use super::remark::{Flaw, Notes, Part, Remark, shown, value_advice};
use super::settings::{Entry, Settings, Type};
use crate::addr::RealAddr;
use crate::config::{Rules, parse_seeds, typo_of};
use known::{GLOBAL, JAVAS, TOPIC};
pub use text::Loader;

const DIALECT: Dialect =
    Dialect { rules: Rules::Librdkafka, seeds, trust: tls::trust, identity: tls::identity, login: login::credentials };

/// Bindings and kcat keep these for themselves.
const NOT_PASSED_ON: [&str; 4] = ["schema.registry.", "basic.auth.", "go.", "dotnet."];

pub fn knows(key: &str) -> bool {
    find(key, Loader::Application).is_some()
}

/// A few names are both a global and a topic's setting. kcat tries the topic's first, and the library last.
fn find(key: &str, loader: Loader) -> Option<(&'static str, Type)> {
    let (global, topic) = (GLOBAL.find(key), TOPIC.find(key.strip_prefix("topic.").unwrap_or(key)));
    if loader == Loader::Kcat { topic.or(global) } else { global.or(topic) }
}

pub fn read(bytes: &[u8], loader: Loader) -> Reading {
    let (mut settings, mut notes) = (Settings::default(), Notes::default());
    for entry in text::entries(bytes, loader, &mut notes) {
        let Some((name, kind)) = find(&entry.key, loader) else {
            if settings.has("plugin.library.paths") {
                notes.leave(Part::Values, format!("line {} may be for a plug-in", entry.line));
            } else if !NOT_PASSED_ON.iter().any(|prefix| entry.key.starts_with(prefix)) {
                notes.add(unknown(&entry));
            }
            continue;
        };
        let (key, value) = (&entry.key, &entry.value);
        let mut note =
            |flaw, seen: String, advice: String| notes.add(Remark::new(flaw, Some(entry.line), seen, advice));
        match parse(name, kind, value) {
            Some(parsed) if parsed.is_empty() => settings.unset(name),
            Some(parsed) => {
                let written = value.split('#').next().unwrap_or_default().trim();
                let is_number =
                    matches!(kind, Type::Whole(..) | Type::Real(..)) && !written.eq_ignore_ascii_case("all");
                if is_number && written.parse::<f64>().ok() != parsed.parse().ok() {
                    let seen = format!("sets {key} to {}, which librdkafka reads as {parsed}", shown(value));
                    note(Flaw::Misread, seen, "Write a plain number, with no unit and no zero in front.".to_owned());
                }
                if name == "auto.commit.enable" {
                    let seen = format!("sets {key} for topics, which a consumer in a group ignores");
                    let advice = "Set enable.auto.commit with no prefix; for kcat, set enable.auto.offset.store.";
                    note(Flaw::Misread, seen, advice.to_owned());
                }
                settings.set(name, entry, Some(parsed));
            }
            None => {
                let seen = format!("sets {key} to {}, which librdkafka refuses", shown(value));
                let wanted = if name == "acks" { "all, 0 or 1".to_owned() } else { kind.wanted() };
                note(Flaw::Refused, seen, value_advice(value, &wanted));
            }
        }
    }
    notes.remarks.extend(conflicts::find(&settings));
    Reading::new(&DIALECT, settings, notes)
}

/// The value in one spelling, if librdkafka takes it. An empty text is as good as none.
fn parse(name: &str, kind: Type, value: &str) -> Option<String> {
    let trimmed = value.trim_ascii_start();
    let is_valid = match kind {
        _ if name == "acks" && value.eq_ignore_ascii_case("all") => return Some("-1".to_owned()),
        Type::Text | Type::Class | Type::Classes => true,
        Type::Filled => !value.is_empty(),
        Type::Bool if Type::Word("true t 1").allows_word(value) => return Some("true".to_owned()),
        Type::Bool => return Type::Word("false f 0").allows_word(value).then(|| "false".to_owned()),
        Type::Whole(least, greatest) => {
            return whole(trimmed)
                .filter(|number| (least..=greatest).contains(number))
                .map(|number| number.to_string());
        }
        Type::Real(least, greatest) => {
            // Like C's strtod, the longest start that is a number.
            let number = (1..=trimmed.len().min(32)).rev().find_map(|end| trimmed.get(..end)?.parse().ok());
            return number.filter(|number| (least..=greatest).contains(number)).map(|number| number.to_string());
        }
        Type::Word(_) => return kind.allows_word(trimmed).then(|| trimmed.to_lowercase()),
        Type::Exact(_) => kind.allows_word(trimmed),
        Type::Words(words) => {
            let mut items = value.split(',').map(|item| item.trim_ascii_start().trim_start_matches(['+', '-']));
            !value.is_empty() && items.all(|item| item.is_empty() || Type::Word(words).allows_word(item))
        }
    };
    is_valid.then(|| trimmed.to_owned())
}

/// As C's strtol reads it, cut to 32 bits: 0x is hex, 0 is octal, and what follows the digits is dropped.
fn whole(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', next, ..] if next.is_ascii_hexdigit() => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let digits = digits.chars().map_while(|c| c.to_digit(radix)).map(i64::from);
    let number = digits.reduce(|number, digit| number.saturating_mul(radix.into()).saturating_add(digit))?;
    Some(((sign * number) as i32).into())
}

fn unknown(Entry { line, key, .. }: &Entry) -> Remark {
    let refuse = |seen: String, advice: &str| Remark::new(Flaw::Refused, Some(*line), seen, advice);
    if key.starts_with('\u{feff}') {
        let seen = "starts with a byte order mark, which librdkafka takes for a part of the name".to_owned();
        return refuse(seen, "Save the file without a BOM.");
    }
    if knows(key.trim_end()) {
        return refuse(format!("has a space after {}, which librdkafka refuses", key.trim_end()), "Write NAME=VALUE.");
    }
    let instead = JAVAS.iter().find(|(start, _)| key.starts_with(start)).map(|(_, advice)| (*advice).to_owned());
    let meant = typo_of(key, GLOBAL.names().chain(TOPIC.names())).map(|name| format!("Write {name}."));
    // Anything else may be a piece of a secret, on a line that was broken.
    let is_name = key.contains('.') && key.len() < 64 && key.chars().all(|c| matches!(c, 'a'..='z' | '.' | '_' | '-'));
    let what = if is_name || meant.is_some() { key } else { "something" };
    let advice = instead.or(meant).unwrap_or("Remove the line.".to_owned());
    refuse(format!("sets {what}, which librdkafka 2.16 does not know and so refuses"), &advice)
}

/// librdkafka needs no port, passes over a seed that it cannot dial, and stops at one with another protocol.
fn seeds(settings: &Settings, list: &str, notes: &mut Notes) -> Result<Vec<RealAddr>, Remark> {
    let protocol = settings.get("security.protocol").unwrap_or("plaintext");
    let remark = |seen: String, advice: &str| settings.remark(Flaw::Misread, "bootstrap.servers", seen, advice);
    let (mut seeds, mut faults) = (Vec::new(), Vec::new());
    for item in list.split(',').map(|item| item.trim_start_matches(' ')).filter(|item| !item.is_empty()) {
        let address = match item.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case(protocol) => rest.split('/').next().unwrap_or(rest),
            Some(_) => {
                let seen =
                    format!("has a seed whose protocol is not {protocol}, where librdkafka stops reading the list");
                faults.push(remark(seen, "Remove the prefix, and set security.protocol."));
                break;
            }
            None => item,
        };
        let address = match address.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                format!("{host}:{}", port.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default())
            }
            _ => address.to_owned(),
        };
        // kafgate's own parser forgives more.
        let is_plain = !address.contains([' ', '\t', ';', '"', '\'']) && address.contains('[') == address.contains(']');
        match parse_seeds(&address) {
            Ok(parsed) if is_plain => seeds.extend(parsed),
            _ => {
                let advice = value_advice(item, "each as HOST:PORT, with a comma between two");
                faults.push(remark("has a seed in bootstrap.servers that is no address".to_owned(), &advice));
            }
        }
    }
    if seeds.is_empty() {
        let none = || remark("has no seed in bootstrap.servers".to_owned(), "Write HOST:PORT.");
        return Err(Remark { flaw: Flaw::Refused, ..faults.pop().unwrap_or_else(none) });
    }
    notes.remarks.extend(faults);
    Ok(seeds)
}
