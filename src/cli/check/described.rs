//! The value of `check --client`: what is known of a client.

use std::net::IpAddr;
use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::certified::Certified;
use crate::config::{read_at_most, selectors};
use crate::net::tls::certified;
use crate::policy::SaslLogin;

const KEYS: [&str; 7] = ["user", "mechanism", "subject", "san", "from", "cert", "cluster"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Described {
    pub cluster: Option<String>,
    pub from: Option<IpAddr>,
    /// Its subject is empty if only names were given.
    pub certificate: Option<Certified>,
    /// Empty unless the certificate came from a file.
    pub chain: Vec<CertificateDer<'static>>,
    /// Its mechanism is empty if only a user was given.
    pub login: Option<SaslLogin>,
}

impl Described {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut client, mut seen, mut sans) = (Self::default(), Vec::new(), Vec::new());
        for (key, value) in pairs(text)? {
            if key != "san" && seen.contains(&key) {
                return Err(format!("{key} is given twice"));
            }
            seen.push(key);
            let refused = |bad| format!("{key} {bad}");
            match key {
                _ if value.is_empty() => return Err(format!("{key} is empty; give it a value, or leave it out")),
                "user" => client.login.get_or_insert_default().user = Some(value.into()),
                "mechanism" => {
                    let mechanism = selectors::mechanism(value).map_err(refused)?;
                    client.login.get_or_insert_default().mechanism = mechanism.to_string().into();
                }
                "subject" => {
                    let subject = selectors::subject_as_kafka_spells_it(value).map_err(refused)?;
                    client.certificate = Some(certificate_with(&subject));
                }
                "san" => sans.push(selectors::san(value).map_err(refused)?.to_string().into()),
                "from" => {
                    let ip = value.trim_matches(['[', ']']).parse::<IpAddr>();
                    client.from = Some(ip.map_err(|_| "from must be one IP address, with no port")?.to_canonical());
                }
                "cert" => {
                    client.read_chain(Path::new(value)).map_err(|fault| format!("cannot use {value}: {fault}"))?
                }
                _ => client.cluster = Some(value.to_owned()),
            }
        }
        if seen.contains(&"cert") && (seen.contains(&"subject") || !sans.is_empty()) {
            return Err("cert has a subject and names of its own; leave out subject and san".to_owned());
        }
        if !sans.is_empty() {
            client.certificate.get_or_insert_default().sans = sans.into();
        }
        Ok(client)
    }

    fn read_chain(&mut self, file: &Path) -> Result<(), String> {
        let bytes = read_at_most(file, 1).map_err(|error| error.to_string())?;
        self.chain = CertificateDer::pem_slice_iter(&bytes).collect::<Result<_, _>>().unwrap_or_default();
        let leaf = self.chain.first().ok_or("it holds no certificate in PEM")?;
        self.certificate = Some(certified(leaf).ok_or("its names cannot be read, so no entry could select by them")?);
        Ok(())
    }
}

/// Subjects and user names hold commas, so only one before a key ends a value.
fn pairs(text: &str) -> Result<Vec<(&'static str, &str)>, String> {
    let key_at = |at: usize| {
        let typed = text[at..].split_once('=')?.0.trim();
        KEYS.into_iter().find(|key| *key == typed).map(|key| (at, key))
    };
    let expected = || format!("write KEY=VALUE,... with the keys {}", KEYS.join(", "));
    let later = text.match_indices(',').filter_map(|(at, _)| key_at(at + 1));
    let starts: Vec<_> = std::iter::once(key_at(0).ok_or_else(expected)?).chain(later).collect();
    let ends = starts.iter().skip(1).map(|(at, _)| at - 1).chain([text.len()]);
    let pair = |(&(start, key), end): (&(usize, &'static str), usize)| {
        let value = text[start..end].split_once('=').map_or("", |(_, value)| value.trim_start());
        // A misspelt key would otherwise be part of a name. Attributes of a name are in upper case.
        let mut parts = value.split(',').skip(1).filter_map(|part| Some(part.split_once('=')?.0.trim()));
        match parts.find(|name| key != "subject" && name.chars().all(|c| c.is_ascii_lowercase() || c == '_')) {
            Some(unknown) => Err(format!("{unknown} is no key; {}", expected())),
            None => Ok((key, if key == "subject" { value } else { value.trim_end() })),
        }
    };
    starts.iter().zip(ends).map(pair).collect()
}

/// `subject` is spelt as Kafka spells it.
pub fn certificate_with(subject: &str) -> Certified {
    let (mut parts, mut part, mut letters) = (Vec::new(), String::new(), subject.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ',' | '+' => parts.push(std::mem::take(&mut part)),
            '\\' => part.extend(letters.next()),
            _ => part.push(letter),
        }
    }
    parts.push(part);
    let names: Vec<_> = parts.iter().filter_map(|part| part.strip_prefix("CN=")).collect();
    let common_name = if let [only] = names[..] { Some(only.into()) } else { None };
    Certified { subject: subject.into(), common_name, sans: Box::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_commas() {
        let client = Described::parse(r"subject=cn=a\, b, OU=pay,user=CN=x,O=y, from=::ffff:10.0.0.1,san=A.b").unwrap();
        let certificate = client.certificate.unwrap();
        assert_eq!((&*certificate.subject, certificate.common_name.as_deref()), (r"CN=a\, b,OU=pay", Some("a, b")));
        assert_eq!(*certificate.sans, [Box::<str>::from("a.b")]);
        assert_eq!(client.login.unwrap().user.as_deref(), Some("CN=x,O=y"));
        assert_eq!(client.from, Some([10, 0, 0, 1].into()));
    }

    #[test]
    fn a_name_is_taken_in_every_spelling_that_an_entry_takes() {
        let parse = |text| Described::parse(text).unwrap();
        assert_eq!(
            parse("san=DNS:A.b,san=URI:spiffe://a/B,mechanism=scram_sha_512"),
            parse("san=a.b,san=spiffe://a/B,mechanism=SCRAM-SHA-512")
        );
    }

    #[test]
    fn each_mistake_is_named() {
        for (typed, words) in [
            ("", "KEY=VALUE"),
            ("billing", "KEY=VALUE"),
            ("user=a,form=10.0.0.1", "form is no key"),
            ("user=a,user=b", "twice"),
            ("user=,from=10.0.0.1", "user is empty"),
            ("from=10.0.0.0/8", "one IP address"),
            ("subject=billing", "no ="),
            ("mechanism=PLIAN", "did you mean"),
            ("cert=/dev/null", "no certificate"),
        ] {
            let error = Described::parse(typed).unwrap_err();
            assert!(error.contains(words), "{typed}: {error}");
        }
    }
}
