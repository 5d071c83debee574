use super::*;
use crate::config::{Credentials, Secret, Upstream, Verify};

const JAVA: &str = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
    sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n  username=\"zoë\" \\\n  password=\"s3 = cret;\";\n";

fn upstream(bytes: impl AsRef<[u8]>) -> Result<Upstream, PropertiesError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut upstream = Upstream::default();
    Properties::load(file.path())?.secure(&mut upstream)?;
    Ok(upstream)
}

fn login(bytes: impl AsRef<[u8]>) -> Credentials {
    upstream(bytes).unwrap().sasl.unwrap().credentials
}

fn plain(username: &str, password: &str) -> Credentials {
    Credentials::Plain { username: username.into(), password: Secret::Given(password.into()) }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{JAVA}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        JAVA.into(),
        format!("\u{feff}{}", JAVA.replace('\n', "\r\n")).into_bytes(),
        JAVA.replace('\n', "\r").into_bytes(),
        JAVA.replace('\n', "  \n").into_bytes(),
        JAVA.replace("security.protocol=SASL_SSL", "  Security.Protocol : sasl_ssl").into_bytes(),
        [b"# caf\xe9, C:\\users\\\n", JAVA.as_bytes()].concat(),
        utf16,
    ];
    for form in forms {
        assert_eq!(login(&form), plain("zoë", "s3 = cret;"), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn a_backslash_escapes_for_java_and_not_for_librdkafka() {
    let start = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\n";
    assert_eq!(login(format!("{start}sasl.password=a\\u#b\\\nsasl.username=u")), plain("u", "a\\u#b\\"));
    assert_eq!(login(format!(r#"{start}sasl.jaas.config=M required username=u password='a\\'b';"#)), plain("u", "a'b"));
}

#[test]
fn stores_and_checks_follow_the_client() {
    let tls = |lines: &str| upstream(format!("security.protocol=SSL\n{lines}")).unwrap().tls.unwrap();
    let java = tls(
        "ssl.truststore.location=t.p12\nssl.truststore.password=a\nssl.keystore.location=k.p12\nssl.keystore.password=b",
    );
    assert_eq!((java.ca, java.ca_password), (Some("t.p12".into()), Some(Secret::Given("a".into()))));
    assert_eq!(
        java.identity.map(|identity| (identity.key, identity.password)),
        Some(("k.p12".into(), Some(Secret::Given("b".into()))))
    );
    assert_eq!(java.verify, Verify::Full);
    assert_eq!(tls("ssl.endpoint.identification.algorithm=").verify, Verify::ChainOnly);
    assert_eq!(tls("enable.ssl.certificate.verification=false").verify, Verify::Nothing);
    assert_eq!(tls("ssl.ca.location=probe").ca, None);
}

#[test]
fn a_mistake_is_named_and_the_password_is_not() {
    let cases: [(Vec<u8>, &str); 10] = [
        (format!("{JAVA}bootstrap.servers=k1:9092 # staging").into(), "a comment needs a line of its own"),
        (JAVA.replace('\\', "").into(), "end each line with \\"),
        (JAVA.replace(";\";", ";").into(), "quote that is not closed"),
        (JAVA.replace("SASL_SSL", "SASL-SSL").into(), "write one of plaintext, ssl"),
        (JAVA.replace("SASL_SSL", "SSL # was SASL").into(), "a comment needs a line of its own"),
        (JAVA.replace("sasl.mechanism=PLAIN", "").into(), "GSSAPI"),
        (JAVA.replace("s3", "${env:s3}").into(), "config provider"),
        (JAVA.chars().map(|c| c as u8).collect(), "save the file as UTF-8"),
        (format!("{JAVA}ssl.truststore.location=C:\\users\\t.p12").into(), "line 6"),
        ("{\"sasl.password\": \"cret;\"}".into(), "no Kafka client setting"),
    ];
    for (file, expected) in cases {
        let message = upstream(file).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("cret;"), "{message}");
    }
}
