//! The names by which a `[[cluster.client]]` entry selects. One that could never match is refused, since an entry that
//! denies it would deny nobody.

use std::fmt::Write;

use super::{Parsed, bad, text};
use crate::config::spelling::{fold, typo_of};
use crate::config::{ActAs, Pattern};

/// Those that Java writes by name. It writes any other as an OID, with its value in hex.
const ATTRIBUTES: [&str; 9] = ["CN", "C", "L", "ST", "O", "OU", "STREET", "DC", "UID"];
const MECHANISMS: [&str; 6] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"];
const SUBJECT_FIX: &str = "write it as Kafka's ACLs and kafgate's log do, such as \"CN=billing,OU=pay,O=Example\"";

pub fn user(typed: &str) -> Parsed<Pattern> {
    if without_principal_type(typed) != typed {
        return Err(bad("starts with User:, as a principal does", "write the name that the client logs in with"));
    }
    text(typed).map(|name| Pattern::of_name(&name))
}

pub fn mechanism(typed: &str) -> Parsed<Pattern> {
    let typed = text(typed)?.to_uppercase();
    let known = MECHANISMS.into_iter().find(|name| fold(name) == fold(&typed));
    let pattern = Pattern::of_name(known.unwrap_or(&typed));
    let meant = typo_of(&typed, MECHANISMS).or((typed == "SCRAM").then_some("SCRAM-*"));
    match meant.or((typed == "KERBEROS").then_some("GSSAPI")) {
        Some(meant) if !MECHANISMS.iter().any(|name| pattern.matches(name)) => {
            Err(bad("names no SASL mechanism", format!("did you mean \"{meant}\"?")))
        }
        _ => Ok(pattern),
    }
}

/// With or without the `DNS:` or `URI:` that OpenSSL prints.
pub fn san(typed: &str) -> Parsed<Pattern> {
    let name = match typed.split_once(':') {
        Some((kind, name)) if matches!(fold(kind).as_str(), "dns" | "uri") => name.trim(),
        _ => typed,
    };
    let kind = name.split_once(':').map(|(kind, _)| fold(kind));
    if name.parse::<std::net::IpAddr>().is_ok() || matches!(kind.as_deref(), Some("ip" | "ipaddress" | "email")) {
        return Err(bad("is neither a DNS name nor a URI", "select a client's address with `from`"));
    }
    let is_uri = name.contains([':', '/']);
    text(name).map(|name| Pattern::of_name(&if is_uri { name } else { name.to_lowercase() }))
}

pub fn subject(typed: &str) -> Parsed<Pattern> {
    subject_as_kafka_spells_it(typed).map(|subject| Pattern::of_subject(&subject))
}

/// Spaces around the separators and the case of attributes do not matter.
pub fn subject_as_kafka_spells_it(typed: &str) -> Parsed<String> {
    let typed = text(without_principal_type(typed))?;
    if typed.starts_with('/') {
        return Err(bad("is in OpenSSL's form, which has the parts in the other order", SUBJECT_FIX));
    }
    let (mut subject, mut start, mut is_escaped) = (String::new(), 0, false);
    for (at, character) in typed.char_indices() {
        if !is_escaped && matches!(character, ',' | '+') {
            subject += &attribute(&typed[start..at])?;
            subject.push(character);
            start = at + 1;
        }
        is_escaped = !is_escaped && character == '\\';
    }
    Ok(subject + &attribute(&typed[start..])?)
}

fn attribute(typed: &str) -> Parsed<String> {
    let Some((name, value)) = typed.split_once('=') else {
        let fix = format!("{SUBJECT_FIX}; a comma or a plus in a value needs a backslash before it");
        return if typed.trim() == "*" { Ok("*".to_owned()) } else { Err(bad("has a part with no =", fix)) };
    };
    let (name, value) = (name.trim().to_uppercase(), value.trim_start());
    match name.as_str() {
        name if ATTRIBUTES.contains(&name.trim_start_matches('*')) => Ok(format!("{name}={}", escaped(value)?)),
        "EMAILADDRESS" | "EMAIL" | "E" if value.is_ascii() && !value.contains('*') && value.len() < 128 => {
            let mut spelt = format!("1.2.840.113549.1.9.1=#16{:02x}", value.trim_end().len());
            value.trim_end().bytes().for_each(|byte| _ = write!(spelt, "{byte:02x}"));
            Ok(spelt)
        }
        oid if oid.contains('.') && value.starts_with(['#', '*']) => {
            Ok(format!("{oid}={}", value.trim_end().to_lowercase()))
        }
        _ => Err(bad(
            "has a part that Kafka writes as a number, with its value in hex",
            "copy the subject from kafgate's log or from `kafgate check --client cert=FILE`, or put * for that part",
        )),
    }
}

/// Adds the backslashes that Java has and that people leave out.
fn escaped(value: &str) -> Parsed<String> {
    let (mut spelt, mut characters, mut end) = (String::new(), value.chars(), 0);
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next().filter(|next| ",=+<>#;\"\\ 0".contains(*next)) {
                Some(next) => spelt.extend(['\\', next]),
                None => return Err(bad("has a backslash that Kafka would not write", SUBJECT_FIX)),
            },
            '"' => return Err(bad("has a quoted value", "leave the quotes out, and put a backslash before a comma")),
            '=' | '<' | '>' | '#' | ';' => spelt.extend(['\\', character]),
            _ => spelt.push(character),
        }
        if character != ' ' {
            end = spelt.len();
        }
    }
    spelt.truncate(end);
    Ok(spelt)
}

pub fn act_as(typed: &str) -> Parsed<ActAs> {
    match fold(typed).as_str() {
        "user:{subject}" => Ok(ActAs::Subject),
        "user:{cn}" => Ok(ActAs::CommonName),
        _ => {
            Err(bad("has an unknown value", "write \"User:{subject}\" or \"User:{cn}\", as the brokers' ACLs have it"))
        }
    }
}

fn without_principal_type(typed: &str) -> &str {
    typed.split_once(':').filter(|(kind, _)| kind.eq_ignore_ascii_case("user")).map_or(typed, |(_, name)| name.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_read_however_it_is_typed() {
        let spellings = [
            ("User:cn = billing , ou=pay,  O=Example Ltd ", "CN=billing,OU=pay,O=Example Ltd"),
            (r"CN=a\, b+UID=7, *", r"CN=a\, b+UID=7,*"),
            (r"CN=a=b;c\ ", r"CN=a\=b\;c\ "),
            ("emailAddress=a@b, CN=a", "1.2.840.113549.1.9.1=#1603614062,CN=a"),
            ("2.5.4.5=#13013A", "2.5.4.5=#13013a"),
        ];
        for (typed, spelt) in spellings {
            assert_eq!(subject_as_kafka_spells_it(typed).unwrap(), spelt);
        }
    }

    #[test]
    fn a_subject_that_no_certificate_could_have_is_refused() {
        for typed in ["billing", "/O=Example/CN=a", "CN=a, b", "serialNumber=7", "CN=\"a, b\"", r"CN=a\*", "CN=a\\"] {
            assert!(subject(typed).is_err(), "{typed}");
        }
    }
}
