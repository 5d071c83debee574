//! Parsers of single values. Each is given text without the spaces around it.

pub mod address;
pub mod dial;
pub mod selectors;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::IpNet;
use kafka_protocol::messages::ApiKey;

use super::spelling::{fold, nearest};
use crate::addr::PortRange;

/// Why a value is refused. Neither part quotes it, for it may be a secret in the wrong place.
#[derive(Debug, thiserror::Error)]
#[error("{problem}; {fix}")]
pub struct Bad {
    /// Follows the setting's name: "has no port".
    pub problem: String,
    pub fix: String,
}

pub type Parsed<T> = Result<T, Bad>;

pub fn bad(problem: impl Into<String>, fix: impl Into<String>) -> Bad {
    Bad { problem: problem.into(), fix: fix.into() }
}

/// Far enough to mean never, and near enough that adding it to the clock cannot overflow.
pub const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// The items of a list that is written as one string.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

pub fn is_off(text: &str) -> bool {
    matches!(fold(text).as_str(), "off" | "none" | "false")
}

pub fn text(text: &str) -> Parsed<String> {
    if text.is_empty() {
        return Err(bad("is empty", "give it a value, or remove it"));
    }
    if text.contains(char::is_control) {
        return Err(bad("has a line break or another control character", "write it as plain text on one line"));
    }
    Ok(text.to_owned())
}

pub fn boolean(text: &str) -> Parsed<bool> {
    match fold(text.trim()).as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(bad("is neither true nor false", "write true or false")),
    }
}

/// One of `choices`, whatever its case and separators.
pub fn choice<T: Copy>(choices: &[(&'static str, T)]) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let found = choices.iter().find(|(name, _)| fold(name) == fold(text));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            let guess = nearest(text, names.iter().copied()).map(|name| format!("did you mean \"{name}\"? "));
            bad("has an unknown value", format!("{}it is one of {}", guess.unwrap_or_default(), names.join(", ")))
        })
    }
}

pub fn count(range: RangeInclusive<usize>) -> impl Fn(&str) -> Parsed<usize> {
    move |text| {
        let fix = format!("write a whole number from {} to {}", range.start(), range.end());
        let number: i128 = text.parse().map_err(|_| bad("is not a whole number", &fix))?;
        usize::try_from(number).ok().filter(|n| range.contains(n)).ok_or_else(|| bad("is out of range", fix))
    }
}

pub fn sessions(text: &str) -> Parsed<usize> {
    count(1..=100_000_000)(text)
}

/// A frame's length is an `i32`, so 2 GiB allows every frame.
pub fn size(text: &str) -> Parsed<usize> {
    let fix = "write a size from 64 bytes to 2GiB, such as \"16MiB\"";
    let ByteSize(bytes) = text.parse().map_err(|_| bad("is not a size", fix))?;
    if !(64..=2 << 30).contains(&bytes) {
        return Err(bad("is out of range", fix));
    }
    Ok(bytes.min(i32::MAX as u64) as usize)
}

pub fn memory(text: &str) -> Parsed<u64> {
    let fix = "write a size of at least 16MiB, such as \"512MiB\"";
    let ByteSize(bytes) = text.parse().map_err(|_| bad("is not a size", fix))?;
    if bytes < 16 << 20 { Err(bad("is too small", fix)) } else { Ok(bytes) }
}

pub fn duration(range: RangeInclusive<Duration>) -> impl Fn(&str) -> Parsed<Duration> {
    move |text| {
        let fix = "write a number and a unit, such as \"500ms\", \"30s\", \"15m\" or \"1h\"";
        // In lower case, or "15M" would be fifteen months.
        let time = humantime::parse_duration(&text.to_lowercase()).map_err(|_| match text.parse::<f64>() {
            Ok(_) => bad("has no unit", fix),
            Err(_) => bad("is not a length of time", fix),
        })?;
        let show = |time: &Duration| {
            if *time == YEAR { "365d".to_owned() } else { humantime::format_duration(*time).to_string() }
        };
        let limits = format!("write a time from {} to {}", show(range.start()), show(range.end()));
        if range.contains(&time) { Ok(time) } else { Err(bad("is out of range", limits)) }
    }
}

pub fn timeout(text: &str) -> Parsed<Duration> {
    duration(Duration::from_millis(1)..=YEAR)(text)
}

fn port(text: &str) -> Parsed<u16> {
    let port = text.trim().parse().ok().filter(|port| *port != 0);
    port.ok_or_else(|| bad("has no valid port", "after the colon, write a number from 1 to 65535"))
}

pub fn port_range(text: &str) -> Parsed<PortRange> {
    let (first, last) = text.split_once(['-', '–']).or_else(|| text.split_once("..")).unwrap_or((text, text));
    let end = |text: &str| {
        port(text)
            .map_err(|_| bad("is not a range of ports", "write FIRST-LAST, such as \"30000-30099\", within 1-65535"))
    };
    let (first, last) = (end(first)?, end(last)?);
    if first > last {
        return Err(bad("runs backwards", format!("write \"{last}-{first}\"")));
    }
    Ok(PortRange { first, last })
}

pub fn network(text: &str) -> Parsed<IpNet> {
    let text = text.replace(['[', ']', ' '], "");
    let network = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        bad(
            "has an entry that is not a network",
            "write an IP address or a network, such as \"10.20.0.0/16\"; names are not resolved",
        )
    })?;
    // Clients are compared by their IPv4 address, so a mapped network would match nobody.
    Ok(match (network.addr().to_canonical(), network.prefix_len().checked_sub(96)) {
        (ip @ IpAddr::V4(_), Some(prefix)) => IpNet::new_assert(ip, prefix).trunc(),
        _ => network.trunc(),
    })
}

/// By name, or by number for the APIs of vendors.
pub fn api_key(text: &str) -> Parsed<i16> {
    if let Ok(key @ 0..) = text.parse() {
        return Ok(key);
    }
    let known: Vec<(String, i16)> = ApiKey::iter().map(|key| (format!("{key:?}"), key as i16)).collect();
    known.iter().find(|(name, _)| fold(name) == fold(text)).map(|(_, key)| *key).ok_or_else(|| {
        let fix = match nearest(text, known.iter().map(|(name, _)| name.as_str())) {
            Some(name) => format!("did you mean \"{name}\"?"),
            None => {
                "write a name from Kafka's protocol guide, such as \"DeleteTopics\", or an API key's number".to_owned()
            }
        };
        bad("names no Kafka API", fix)
    })
}

/// It goes into metric labels, logs and URLs as it is.
pub fn cluster_name(text: &str) -> Parsed<String> {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if is_plain && (1..=63).contains(&text.chars().count()) {
        return Ok(text.to_owned());
    }
    Err(bad("is not a plain name", "use 1 to 63 letters, digits, dots, hyphens and underscores"))
}

pub fn variable_name(text: &str) -> Parsed<String> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && text.starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(text.to_owned());
    }
    Err(bad(
        "is not the name of a variable",
        "write the name alone, such as \"KAFKA_PASSWORD\": no $, and not the secret itself",
    ))
}
