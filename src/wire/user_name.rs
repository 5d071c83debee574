//! The user that a SASL message claims to be.
//!
//! A name is given only if a broker that accepts the message must take it for that user. Any doubt gives `None`.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};

/// In bytes.
const LONGEST_NAME: usize = 256;

/// RFC 4616: `authzid NUL authcid NUL password`.
pub fn in_plain(message: &[u8]) -> Option<String> {
    let mut fields = message.split(|&byte| byte == 0);
    let (authzid, name, _password, None) = (fields.next()?, fields.next()?, fields.next()?, fields.next()) else {
        return None;
    };
    certain(str::from_utf8(name).ok()?.to_owned()).filter(|_| authzid.is_empty() || authzid == name)
}

/// RFC 5802: `n,[a=authzid],n=name,r=nonce[,extension...]`.
pub fn in_scram(message: &[u8]) -> Option<String> {
    let (authzid, rest) = split_gs2_header(message)?;
    let (name, rest) = rest.strip_prefix("n=")?.split_once(",r=")?;
    // Under `tokenauth` the name is a token's id. Brokers differ on whether they normalise what is not ASCII.
    let names_token = rest.split(',').skip(1).any(|extension| extension.to_ascii_lowercase().contains("tokenauth"));
    let name = decode_sasl_name(name).filter(|name| name.is_ascii() && !names_token)?;
    certain(name).filter(|name| authzid.is_none_or(|authzid| authzid == *name))
}

/// RFC 7628: `n,[a=authzid],^Aauth=Bearer JWT^A[extension^A...]^A`. The user is the JWT's `claim`.
pub fn in_oauth(message: &[u8], claim: &str) -> Option<String> {
    let (authzid, rest) = split_gs2_header(message)?;
    let pairs = rest.strip_prefix('\x01')?.strip_suffix("\x01\x01")?.split('\x01');
    let mut tokens = pairs.filter_map(|pair| pair.split_once('=')).filter(|(key, _)| key.eq_ignore_ascii_case("auth"));
    let (("auth", value), None) = (tokens.next()?, tokens.next()) else { return None };
    let (_, jwt) = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parts = jwt.trim_start_matches(' ').split('.');
    let (_header, payload, _signature, None) = (parts.next()?, parts.next()?, parts.next()?, parts.next()) else {
        return None;
    };
    let payload = String::from_utf8(URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?).ok()?;
    let mut json = serde_json::Deserializer::from_str(&payload);
    let name = json.deserialize_map(OnlyClaim(claim)).ok()??;
    json.end().ok()?;
    certain(name).filter(|name| authzid.is_none_or(|authzid| authzid == *name))
}

/// The authzid and what follows the header.
fn split_gs2_header(message: &[u8]) -> Option<(Option<String>, &str)> {
    let (authzid, rest) = str::from_utf8(message).ok()?.strip_prefix("n,")?.split_once(',')?;
    let authzid = if authzid.is_empty() { None } else { Some(decode_sasl_name(authzid.strip_prefix("a=")?)?) };
    Some((authzid, rest))
}

fn decode_sasl_name(encoded: &str) -> Option<String> {
    let is_escape = |after: &str| after.starts_with("2C") || after.starts_with("3D");
    let is_well_formed = !encoded.contains(',') && encoded.split('=').skip(1).all(is_escape);
    is_well_formed.then(|| encoded.replace("=2C", ",").replace("=3D", "="))
}

/// Kafka trims a JWT's subject, and a directory behind PLAIN may trim too.
fn certain(name: String) -> Option<String> {
    let is_plain = name.trim() == name && !name.contains(char::is_control);
    (is_plain && (1..=LONGEST_NAME).contains(&name.len())).then_some(name)
}

/// The text of one claim. If it occurs twice, JSON parsers differ on which counts.
struct OnlyClaim<'a>(&'a str);

impl<'de> Visitor<'de> for OnlyClaim<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("claims")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut claims: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = claims.next_key::<String>()? {
            if key != self.0 {
                claims.next_value::<IgnoredAny>()?;
            } else if found.replace(claims.next_value()?).is_some() {
                return Err(A::Error::custom("the claim is repeated"));
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bearer(claims: &str) -> String {
        format!("auth=Bearer e30.{}.", URL_SAFE_NO_PAD.encode(claims))
    }

    fn oauth(header: &str, pairs: &[&str]) -> Option<String> {
        in_oauth(format!("{header}\x01{}\x01\x01", pairs.join("\x01")).as_bytes(), "sub")
    }

    #[test]
    fn each_mechanism_gives_the_name_that_the_broker_takes() {
        assert_eq!(in_plain(b"\0gr\xc3\xbcn\0\xff").unwrap(), "grün");
        assert_eq!(in_plain(b"app\0app\0pw").unwrap(), "app");
        assert_eq!(in_scram(b"n,,n=a=2Cb=3D2C,r=tokenauth").unwrap(), "a,b=2C");
        assert_eq!(in_scram(b"n,a=app,n=app,r=x,other=1").unwrap(), "app");
        let token = bearer(r#"{"act":{"sub":"other"},"s\u0075b":"\u0061pp"}"#);
        assert_eq!(oauth("n,a=app,", &["cluster=a", &token]).unwrap(), "app");
        let message = format!("n,,\x01{}\x01\x01", bearer(r#"{"sub":"1","azp":"app"}"#));
        assert_eq!(in_oauth(message.as_bytes(), "azp").unwrap(), "app");
    }

    #[test]
    fn a_message_that_can_be_read_in_two_ways_has_no_name() {
        let long = format!("\0{}\0pw", "a".repeat(LONGEST_NAME + 1));
        for message in
            [&b"admin\0app\0pw"[..], b"\0app\0pw\0x", b"\0\0pw", b"\0a\xff\0pw", b"\0app \0pw", long.as_bytes()]
        {
            assert_eq!(in_plain(message), None, "{}", message.escape_ascii());
        }
        let scram = [
            "n,a=b,n=a,r=x",
            "n,,n=id,r=x,TokenAuth=TRUE",
            "n,,m=x,n=a,r=x",
            "n,,n=a,n=b,r=x",
            "n,,n=a=2c,r=x",
            "n,,n=ü,r=x",
        ];
        for message in scram {
            assert_eq!(in_scram(message.as_bytes()), None, "{message}");
        }
        for claims in [r#"{"sub":"a","sub":"b"}"#, r#"{"sub":" a"}"#, r#"{"sub":7}"#, r#"{"sub":"a"}{"sub":"b"}"#, "{}"]
        {
            assert_eq!(oauth("n,,", &[&bearer(claims)]), None, "{claims}");
        }
        let (a, b) = (bearer(r#"{"sub":"a"}"#), bearer(r#"{"sub":"b"}"#));
        assert_eq!(
            [oauth("n,,", &[&a, &b]), oauth("n,a=b,", &[&a]), oauth("n,,", &["auth=Bearer opaque"])],
            [None, None, None]
        );
    }

    #[test]
    fn deep_nesting_uses_no_stack() {
        let claims = format!(r#"{{"x":{}{},"sub":"a"}}"#, "[".repeat(40_000), "]".repeat(40_000));
        assert_eq!(oauth("n,,", &[&bearer(&claims)]).unwrap(), "a");
    }
}
