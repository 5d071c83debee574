//! A client's subject is spelt as a real JVM spells it, which is what Kafka's ACLs name.

use kafgate::certified::Certified;
use kafgate::net::tls::certified;
use pkcs8::ObjectIdentifier;

use crate::folder::Folder;
use crate::pki::{Ca, chain};

const CN: &str = "2.5.4.3";
const OU: &str = "2.5.4.11";
const EMAIL: &str = "1.2.840.113549.1.9.1";
const UTF8: u8 = 12;
const IA5: u8 = 22;
const TELETEX: u8 = 20;
const BMP: u8 = 30;

fn der(tag: u8, value: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(value.len()).unwrap().to_be_bytes() {
        [0, short @ ..128] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], value].concat()
}

fn attribute(oid: &str, tag: u8, value: impl AsRef<[u8]>) -> Vec<u8> {
    der(0x30, &[der(6, ObjectIdentifier::new(oid).unwrap().as_bytes()), der(tag, value.as_ref())].concat())
}

/// Each part is one or more attributes. Nothing here verifies the signature.
fn certificate(parts: &[Vec<u8>]) -> Vec<u8> {
    let name = |parts: &[Vec<u8>]| der(0x30, &parts.iter().flat_map(|part| der(0x31, part)).collect::<Vec<_>>());
    let ed25519 = der(0x30, &der(6, &[43, 101, 112]));
    let (dates, key) = (der(23, b"200101000000Z").repeat(2), [ed25519.clone(), der(3, &[0; 33])].concat());
    let issuer = name(&[attribute(CN, UTF8, "ca")]);
    let body = [der(2, &[1]), ed25519.clone(), issuer, der(0x30, &dates), name(parts), der(0x30, &key)];
    der(0x30, &[der(0x30, &body.concat()), ed25519, der(3, &[0; 65])].concat())
}

fn holder(parts: &[Vec<u8>]) -> Option<Certified> {
    certified(&certificate(parts).into())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn random_attribute(random: &mut fastrand::Rng) -> Vec<u8> {
    let usual = [CN, OU, EMAIL, "0.9.2342.19200300.100.1.1", "0.9.2342.19200300.100.1.25", "1.3.4294967295.7"];
    let oid =
        if random.bool() { random.choice(usual).unwrap().to_owned() } else { format!("2.5.4.{}", random.u8(..50)) };
    let letters: Vec<char> = "aZ09    \r\r\n\t\0,=+<>#;\"\\'/*@_\u{7f}\u{a0}é漢🦀".chars().collect();
    let text: String = (0..random.usize(..7)).map(|_| *random.choice(&letters).unwrap()).collect();
    match random.choice([UTF8, UTF8, UTF8, UTF8, UTF8, UTF8, 19, 19, IA5, TELETEX, 27, BMP, 18, 26, 4]).unwrap() {
        BMP => attribute(&oid, BMP, text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
        tag => attribute(&oid, tag, text),
    }
}

#[test]
fn generated_subjects_are_spelt_as_the_jvm_spells_them() {
    let (mut random, folder) = (fastrand::Rng::with_seed(1), Folder::new());
    let mut spelt = Vec::new();
    for _ in 0..5000 {
        let parts: Vec<Vec<u8>> = (0..random.usize(1..4))
            .map(|_| (0..random.choice([1, 1, 1, 2, 3]).unwrap()).flat_map(|_| random_attribute(&mut random)).collect())
            .collect();
        spelt.extend(holder(&parts).map(|holder| (certificate(&parts), holder.subject)));
    }
    assert!(spelt.len() > 3000, "only {} could be spelt", spelt.len());
    folder.write("subjects", spelt.iter().map(|(certificate, _)| hex(certificate) + "\n").collect::<String>());
    let by_java = folder.java("subjects");
    assert_eq!(by_java.lines().count(), spelt.len());
    for ((_, ours), theirs) in spelt.iter().zip(by_java.lines()) {
        assert_eq!(hex(ours.as_bytes()), theirs, "{ours:?}");
    }
}

#[test]
fn a_comma_in_a_cn_forges_no_other_attribute() {
    let holder =
        holder(&[attribute(EMAIL, IA5, "a@b"), attribute(OU, UTF8, "pay"), attribute(CN, UTF8, "x,OU=ops")]).unwrap();
    assert_eq!(&*holder.subject, r"CN=x\,OU\=ops,OU=pay,1.2.840.113549.1.9.1=#1603614062");
    assert_eq!(holder.common_name.as_deref(), Some("x,OU=ops"));
}

#[test]
fn a_missing_empty_or_repeated_cn_is_none() {
    let cn = |text| attribute(CN, UTF8, text);
    for parts in
        [vec![attribute(OU, UTF8, "a")], vec![cn("")], vec![cn("a"), cn("b")], vec![[cn("a"), cn("b")].concat()]]
    {
        assert_eq!(holder(&parts).unwrap().common_name, None);
    }
}

#[test]
fn what_brokers_might_spell_otherwise_is_not_spelt() {
    let padded_cn = der(0x30, &[der(6, &[0x55, 4, 0x80, 3]), der(UTF8, b"a")].concat());
    for odd in [
        attribute(CN, BMP, b"\0a"),
        attribute(CN, TELETEX, "é"),
        attribute(CN, UTF8, b"\xff"),
        attribute(CN, UTF8, "a".repeat(3000)),
        padded_cn,
        der(5, &[]),
        Vec::new(),
    ] {
        assert_eq!(holder(&[attribute(OU, UTF8, "pay"), odd]), None);
    }
}

#[test]
fn dns_names_and_uris_are_listed_and_neither_passes_for_the_other() {
    let leaf = Ca::new().issue_with(&["App.Example", "10.0.0.1", "spiffe://forged/x"], |params| {
        let uris = ["spiffe://example/App", "forged.example"];
        params.subject_alt_names.extend(uris.map(|uri| rcgen::SanType::URI(uri.try_into().unwrap())));
    });
    assert_eq!(
        *certified(&chain(&leaf.pem)[0]).unwrap().sans,
        ["app.example", "spiffe://example/App"].map(Box::<str>::from)
    );
}
