//! A certificate's holder, spelt as Kafka spells a principal: by Java's `X500Principal.getName()`.

use pkcs8::ObjectIdentifier;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Encode, Tag, Tagged};
use rustls::pki_types::CertificateDer;
use x509_parser::prelude::{GeneralName, parse_x509_certificate};

use super::der::{fields, items};
use crate::certified::Certified;

/// In DER. A session keeps what is read here, and real subjects are a tenth of this.
const LONGEST_SUBJECT: usize = 2 << 10;
/// All of a certificate's names together.
const LONGEST_SANS: usize = 8 << 10;

/// The attributes that RFC 2253 has a word for. Java writes every other as an OID and hex, emailAddress too.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

/// Verifies nothing. `None` if the names are damaged or too long, or if brokers might spell them in another way.
pub fn certified(leaf: &CertificateDer) -> Option<Certified> {
    let (_, parsed) = parse_x509_certificate(leaf).ok()?;
    let (subject, common_name) = spell(parsed.subject().as_raw())?;
    let names = parsed.subject_alternative_name().ok()?;
    let sans: Box<[_]> = names.iter().flat_map(|names| &names.value.general_names).filter_map(san_of).collect();
    let fits = sans.iter().map(|san| san.len()).sum::<usize>() <= LONGEST_SANS;
    fits.then(|| Certified { subject: subject.into(), common_name: common_name.map(Box::from), sans })
}

/// A name in DER, for a message.
pub(super) fn readable(name: &[u8]) -> String {
    spell(name).map_or_else(|| "a name that cannot be shown".to_owned(), |(name, _)| printable(&name))
}

/// A peer may have chosen the text.
pub(super) fn printable(text: &str) -> String {
    text.chars()
        .take(256)
        .map(|letter| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter })
        .collect()
}

/// Both kinds share one list, so neither may pass for the other. Only a URI has a colon.
fn san_of(name: &GeneralName) -> Option<Box<str>> {
    match *name {
        GeneralName::DNSName(name) if !name.is_empty() && !name.contains(':') => Some(name.to_ascii_lowercase().into()),
        GeneralName::URI(uri) if uri.contains(':') => Some(uri.into()),
        _ => None,
    }
}

/// A name and its one CN. x509-parser would pass over the rest of a name after a damaged part, so this reads DER.
fn spell(name: &[u8]) -> Option<(String, Option<&str>)> {
    if name.len() > LONGEST_SUBJECT {
        return None;
    }
    let (mut parts, mut common_names) = (Vec::new(), Vec::new());
    for part in fields(name)?.into_iter().rev() {
        let mut attributes = Vec::new();
        for attribute in items(part, Tag::Set).filter(|set| !set.is_empty())? {
            let [kind, value] = items(attribute, Tag::Sequence)?[..] else { return None };
            let oid = dotted(kind)?;
            let keyword = KEYWORDS.iter().find(|(known, _)| *known == oid).map(|(_, keyword)| *keyword);
            let Some(keyword) = keyword else {
                let hex: String = value.to_der().ok()?.iter().map(|byte| format!("{byte:02x}")).collect();
                attributes.push(format!("{oid}=#{hex}"));
                continue;
            };
            let text = text_of(value)?;
            common_names.extend((keyword == "CN").then_some(text));
            attributes.push(format!("{keyword}={}", escaped(text)));
        }
        parts.push(attributes.join("+"));
    }
    let common_name = if let [only] = common_names[..] { Some(only).filter(|name| !name.is_empty()) } else { None };
    Some((parts.join(","), common_name))
}

/// An OID has one encoding. A padded one must not pass for CN.
fn dotted(kind: AnyRef) -> Option<String> {
    let oid = kind.decode_as::<ObjectIdentifier>().ok()?.to_string();
    (ObjectIdentifier::new(&oid).ok()?.as_bytes() == kind.value()).then_some(oid)
}

/// Versions of Java disagree on a BMPString, and on the other old string types beyond ASCII.
fn text_of(value: AnyRef<'_>) -> Option<&str> {
    let text = str::from_utf8(value.value()).ok()?;
    match value.tag() {
        Tag::Utf8String => Some(text),
        Tag::PrintableString | Tag::Ia5String | Tag::TeletexString | Tag::GeneralString => {
            text.is_ascii().then_some(text)
        }
        _ => None,
    }
}

fn escaped(text: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\r'];
    let inner = text.len() - text.trim_start_matches(BLANKS).len()..text.trim_end_matches(BLANKS).len();
    let mut spelt = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        match letter {
            '\0' => spelt.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(letter) || !inner.contains(&at) => spelt.extend(['\\', letter]),
            _ => spelt.push(letter),
        }
    }
    spelt
}
