//! The lines of the trail. A field that has no value is left out.

use std::fmt::{self, Display};
use std::time::SystemTime;

use humantime::format_rfc3339_millis;
use serde::{Serialize, Serializer};

use super::record::{Event, Record};
use crate::shell::printable;

/// Enough to recognise a name, and too little of a token to use it.
const LONGEST_CLAIM: usize = 64;
/// Most lines fit.
const USUAL_LENGTH: usize = 512;

#[derive(Serialize)]
struct Line<'a, T> {
    time: Text<humantime::Rfc3339Timestamp>,
    event: &'static str,
    instance: &'a str,
    #[serde(flatten)]
    fields: T,
}

/// Written as it is displayed.
struct Text<T>(T);

/// Two processes write during an upgrade, and each counts its sessions from 1.
struct SessionId<'a>(&'a str, u64);

/// A record, with the instance that made it.
struct OfClient<'a>(&'a Record<'a>, &'a str);

/// One line, with its line end. JSON escapes only the lowest control characters, so the others are escaped here.
pub(super) fn line(event: &'static str, instance: &str, now: SystemTime, fields: impl Serialize) -> String {
    let line = Line { time: Text(format_rfc3339_millis(now)), event, instance, fields };
    let mut json = Vec::with_capacity(USUAL_LENGTH);
    serde_json::to_writer(&mut json, &line).expect("the fields have only text keys");
    let json = String::from_utf8(json).expect("JSON is UTF-8");
    let is_plain = json.is_ascii() && !json.contains('\u{7f}');
    (if is_plain { json } else { printable(&json).into_owned() }) + "\n"
}

pub(super) fn of_client(record: &Record<'_>, instance: &str, now: SystemTime) -> String {
    let event = match record.event {
        Event::Admitted => "admitted",
        Event::Left => "left",
        Event::Refused => "refused",
        Event::LoginFailed => "login_failed",
    };
    line(event, instance, now, OfClient(record, instance))
}

impl Serialize for OfClient<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let Self(record, instance) = *self;
        let mut map = serializer.serialize_map(None)?;
        macro_rules! fields {
            ($($name:ident: $value:expr,)*) => {
                $(if let Some(value) = $value {
                    map.serialize_entry(stringify!($name), &value)?;
                })*
            };
        }
        fields! {
            session: record.session.map(|id| Text(SessionId(instance, id))),
            cluster: record.cluster,
            client: Some(record.client),
            client_id: record.client_id,
            subject: record.certificate.map(|certificate| &certificate.subject),
            sans: record.certificate.map(|certificate| &certificate.sans).filter(|sans| !sans.is_empty()),
            mechanism: record.mechanism.map(capped),
            user: record.user,
            claimed_user: record.claimed_user.map(capped),
            entry: record.entry,
            acts_as: record.acts_as,
            broker: record.broker,
            upstream_source: record.upstream_source,
            reason: record.end.map(|end| end.reason.label()),
            detail: record.end.and_then(|end| end.detail),
            age_ms: record.end.map(|end| end.age_ms),
            bytes_to_broker: record.end.map(|end| end.bytes_to_broker),
            bytes_to_client: record.end.map(|end| end.bytes_to_client),
        }
        map.end()
    }
}

fn capped(claim: &str) -> &str {
    &claim[..claim.floor_char_boundary(LONGEST_CLAIM)]
}

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl Display for SessionId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}
