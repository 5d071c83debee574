//! A file as Apache Kafka 4's client takes it, after one of Kafka's tools has loaded it.

mod conflicts;
mod jaas;
mod known;
mod login;
mod oauth;
mod stores;
mod text;
mod tls;

use std::collections::BTreeMap;

use super::librdkafka;
use super::reading::{Dialect, Reading};
use super::remark::{Flaw, Notes, Part, Remark, shown, value_advice};
use super::settings::{Entry, Settings, Type};
use crate::addr::RealAddr;
use crate::config::{Rules, parse_seeds, typo_of};
use crate::doctor::words::list;
use known::KNOWN;

const DIALECT: Dialect =
    Dialect { rules: Rules::Java, seeds, trust: tls::trust, identity: tls::identity, login: login::credentials };

/// A UTF-8 byte order mark, read as Latin-1.
const BOM: &str = "\u{ef}\u{bb}\u{bf}";

/// Java takes -1 and 1 to 9, but not 0.
const GZIP_LEVEL: &str = "compression.gzip.level";

pub fn knows(key: &str) -> bool {
    KNOWN.find(key).is_some()
}

/// The keys of the file, without a byte order mark.
pub fn keys(bytes: &[u8]) -> Vec<String> {
    let entries = text::entries(bytes, &mut Notes::default());
    entries.into_iter().map(|entry| entry.key.trim_start_matches(BOM).to_owned()).collect()
}

pub fn read(bytes: &[u8]) -> Reading {
    let (mut settings, mut notes) = (Settings::default(), Notes::default());
    // Only a key's last line is looked at.
    let entries = text::entries(bytes, &mut notes).into_iter().map(|entry| (entry.key.clone(), entry));
    let entries: BTreeMap<String, Entry> = entries.collect();
    let listed = entries.get("config.providers").map_or("", |entry| &entry.value).split(',').map(str::trim);
    let has_class = |name: &&str| entries.contains_key(&format!("config.providers.{name}.class"));
    let providers: Vec<String> = listed.filter(has_class).map(str::to_owned).collect();
    let is_foreign = entries.keys().any(|key| !key.starts_with(BOM)) && !entries.keys().any(|key| is_setting(key));
    if is_foreign {
        let advice = "Write lines such as security.protocol=SSL, with no prefix or quotes.";
        notes.add(Remark::new(Flaw::Refused, None, "has no Kafka client setting", advice));
    }
    let (mut provided, mut classes) = (Vec::new(), Vec::new());
    for entry in entries.into_values() {
        let Some((name, kind)) = KNOWN.find(&entry.key) else {
            notes.remarks.extend(ignored(&entry));
            continue;
        };
        let mut note =
            |flaw, seen: String, advice: String| notes.add(Remark::new(flaw, Some(entry.line), seen, advice));
        let value = entry.value.trim_matches(|c| c <= ' ');
        let named: Vec<&str> = providers_in(value).collect();
        if named.iter().any(|name| providers.iter().any(|listed| listed == name)) {
            provided.push(name);
            settings.set(name, entry, None);
            continue;
        }
        if named.iter().any(|name| ["file", "env", "directory", "dir"].contains(name)) {
            let seen = format!("refers to a config provider in {name}, but Java takes the text as it stands");
            note(Flaw::Misread, seen, "Name the provider in config.providers, and give its class.".to_owned());
        }
        if is_utf8(value) {
            let seen = format!("has UTF-8 in {name}, where Kafka's tools read Latin-1 and so other letters");
            note(Flaw::Misread, seen, r"Write each such letter as an escape, such as \u00fc for ü.".to_owned());
        }
        match parse(name, kind, value) {
            Some(value) => {
                classes.extend((matches!(kind, Type::Class | Type::Classes) && !value.is_empty()).then_some(name));
                settings.set(name, entry, Some(value));
            }
            None => {
                let seen = format!("sets {name} to {}, which Java refuses", shown(value));
                let wanted = if name == GZIP_LEVEL { "-1, or 1 to 9".to_owned() } else { kind.wanted() };
                note(Flaw::Refused, seen, value_advice(value, &wanted));
            }
        }
    }
    if !provided.is_empty() {
        notes.leave(Part::Values, format!("a config provider fills in {}", list(provided)));
    }
    if !classes.is_empty() {
        notes.leave(Part::Values, format!("the class path must have what is named in {}", list(classes)));
    }
    if settings.has("sasl.oauthbearer.token.endpoint.url") {
        let why = "from Kafka 4.0, -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls must list the token endpoint";
        notes.leave(Part::Values, why);
    }
    notes.remarks.extend(conflicts::find(&settings));
    Reading::new(&DIALECT, settings, notes)
}

/// The value in one spelling, if Java takes it.
fn parse(name: &str, kind: Type, value: &str) -> Option<String> {
    let is_class = |name: &str| name.contains('.') && name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c));
    let is_valid = match kind {
        _ if name == "acks" && value == "all" => return Some("-1".to_owned()),
        _ if name == "auto.offset.reset" && value.starts_with("by_duration:") => is_duration(value),
        _ if name == GZIP_LEVEL && value == "0" => false,
        Type::Text | Type::Words(_) => true,
        Type::Filled => !value.is_empty(),
        Type::Bool => return parse(name, Type::Word("true false"), value),
        Type::Whole(least, greatest) => {
            return value.parse().ok().filter(|number| (least..=greatest).contains(number)).map(|n| n.to_string());
        }
        Type::Real(least, greatest) => value
            .trim_end_matches(['d', 'D', 'f', 'F'])
            .parse()
            .is_ok_and(|number| (least..=greatest).contains(&number)),
        Type::Word(_) => return kind.allows_word(value).then(|| value.to_lowercase()),
        Type::Exact(_) => kind.allows_word(value),
        Type::Class => is_class(value),
        Type::Classes => value.is_empty() || value.split(',').all(|one| is_class(one.trim())),
    };
    is_valid.then(|| value.to_owned())
}

/// `by_duration:PnDTnHnMn.nS`, with any of the parts.
fn is_duration(value: &str) -> bool {
    let value = value.trim_start_matches("by_duration:").to_uppercase();
    let has_units = |mut text: &str, units: &str| {
        for unit in units.chars() {
            text =
                text.split_once(unit).filter(|(n, _)| n.parse::<f64>().is_ok_and(|n| n >= 0.0)).map_or(text, |p| p.1);
        }
        text.is_empty()
    };
    let Some(rest) = value.strip_prefix('P').filter(|rest| !rest.is_empty() && !rest.ends_with('T')) else {
        return false;
    };
    let (days, time) = rest.split_once('T').unwrap_or((rest, ""));
    has_units(days, "D") && has_units(time, "HMS")
}

/// The NAME of each `${NAME:...}`.
fn providers_in(value: &str) -> impl Iterator<Item = &str> {
    value.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.split_once(':')?.0))
}

/// Whether letters beyond ASCII, taken back to their bytes, spell UTF-8. Real Latin-1 hardly ever does.
fn is_utf8(value: &str) -> bool {
    let bytes: Result<Vec<u8>, _> = value.chars().map(u8::try_from).collect();
    !value.is_ascii() && bytes.is_ok_and(|bytes| str::from_utf8(&bytes).is_ok())
}

fn is_setting(key: &str) -> bool {
    let key = key.trim_start_matches(BOM);
    librdkafka::knows(key) || typo_of(key, KNOWN.names()).is_some()
}

/// Java passes over a key that it does not know. Many are for plug-ins, so only a near miss is worth a word.
fn ignored(entry: &Entry) -> Option<Remark> {
    let remark = |seen: String, advice: &str| Some(Remark::new(Flaw::Misread, Some(entry.line), seen, advice));
    if let Some(key) = entry.key.strip_prefix(BOM).filter(|key| knows(key)) {
        return remark(format!("starts with a byte order mark, so Java ignores {key}"), "Save the file without a BOM.");
    }
    let key = &entry.key;
    let meant = typo_of(key, KNOWN.names()).map(|name| format!("Write {name}."));
    if librdkafka::knows(key) {
        let advice = meant.unwrap_or("Use Java's setting, or remove the line.".to_owned());
        return remark(format!("sets {key}, which is librdkafka's; Java ignores it"), &advice);
    }
    let meant = meant?;
    let key: String = key.chars().map(|c| if c.is_ascii_graphic() { c } else { '?' }).collect();
    remark(format!("sets {key}, which Java does not know and ignores"), &meant)
}

fn seeds(settings: &Settings, list: &str, _: &mut Notes) -> Result<Vec<RealAddr>, Remark> {
    let refuse = |seen: String, advice: String| settings.remark(Flaw::Refused, "bootstrap.servers", seen, advice);
    let mut seeds = Vec::new();
    for item in list.split(',').map(|item| item.trim_matches(|c| c <= ' ')) {
        let address = item.split_once("://").map_or(item, |(_, address)| address);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-%._:[]/".contains(c);
        let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if !has_port || !item.chars().all(is_plain) {
            let shown = if item.contains('@') { "a user name".to_owned() } else { shown(item) };
            let advice = value_advice(item, "each as HOST:PORT, with one comma between two");
            return Err(refuse(format!("has {shown} in bootstrap.servers, which Java refuses"), advice));
        }
        let parsed = parse_seeds(address);
        seeds.extend(parsed.map_err(|why| refuse(format!("has a fault in bootstrap.servers: {why}"), String::new()))?);
    }
    Ok(seeds)
}
