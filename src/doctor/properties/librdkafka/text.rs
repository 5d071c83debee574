//! Lines of NAME=VALUE. Nothing is quoted and no line goes on to the next.

use crate::doctor::properties::remark::{Flaw, Notes, Remark};
use crate::doctor::properties::settings::Entry;

/// Who reads the file, and hands its lines to the library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loader {
    Application,
    Kcat,
}

/// kcat takes the rest of a longer line for a line of its own.
const KCAT_LINE: usize = 511;

pub fn entries(bytes: &[u8], loader: Loader, notes: &mut Notes) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (raw, line) in bytes.split(|&byte| byte == b'\n').zip(1..) {
        let mut note = |flaw, seen: &str, advice: &str| notes.add(Remark::new(flaw, Some(line), seen, advice));
        if loader == Loader::Kcat && raw.trim_ascii_end().len() > KCAT_LINE {
            note(Flaw::Refused, "is longer than the 511 bytes that kcat reads", "Pass that setting with -X.");
            continue;
        }
        let text = String::from_utf8_lossy(raw.trim_ascii());
        if text.contains('\r') {
            // A comment then hides the settings after it.
            let flaw = if text.starts_with('#') { Flaw::Misread } else { Flaw::Refused };
            note(flaw, "ends with CR alone, which ends no line here", "Save the file with LF or CRLF.");
            continue;
        }
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        let text = text.replace(r"\:", ":").replace(r"\=", "=");
        let Some((key, value)) = text.split_once('=').filter(|(key, _)| !key.is_empty()) else {
            match text.starts_with('\u{feff}') {
                true => note(Flaw::Refused, "starts with a byte order mark", "Save the file without a BOM."),
                false => {
                    note(Flaw::Refused, "is not NAME=VALUE", "Put each setting on one line, and # before a comment.")
                }
            }
            continue;
        };
        if value.contains(char::REPLACEMENT_CHARACTER) {
            note(Flaw::Misread, "has a letter that is not UTF-8, which brokers expect", "Save the file as UTF-8.");
        }
        let mut add =
            |key: &str, value: &str| entries.push(Entry { line, key: key.to_owned(), value: value.to_owned() });
        match (loader, key, plain_login(value)) {
            (Loader::Kcat, "ssl.endpoint.identification.algorithm", _) if value.eq_ignore_ascii_case("https") => {}
            (Loader::Kcat, "ssl.endpoint.identification.algorithm", _) => {
                let seen = "sets ssl.endpoint.identification.algorithm, which kcat ignores in a file";
                note(Flaw::Misread, seen, "Pass -X ssl.endpoint.identification.algorithm=none to kcat.");
            }
            (Loader::Kcat, "sasl.jaas.config", Some((username, password))) => {
                add("sasl.username", username);
                add("sasl.password", password);
            }
            (Loader::Application, ..) if key.ends_with(".pem") && value.contains(r"\n") => {
                let seen = format!(r"has \n in {key}, which is PEM only if the application makes line ends of it");
                note(Flaw::Incomplete, &seen, "kcat does not. Put the PEM in a file, and name that with .location.");
                add(key, &value.replace(r"\n", "\n"));
            }
            _ => add(key, value),
        }
    }
    entries
}

/// The one form of `sasl.jaas.config` that kcat converts.
fn plain_login(value: &str) -> Option<(&str, &str)> {
    let rest = value.strip_prefix("org.apache.kafka.common.security.plain.PlainLoginModule")?;
    let rest = rest.trim_start().strip_prefix("required")?.trim_start().strip_prefix("username=\"")?;
    let (username, rest) = rest.split_once('"')?;
    let password = rest.trim_start().strip_prefix("password=\"")?.split('"').next()?;
    (!username.is_empty() && !password.is_empty()).then_some((username, password))
}
