//! What no broker is needed for. `tests/kafka/differential` compares the verdicts with real clients.

use proptest::prelude::*;

use super::*;
use crate::config::{Credentials, ScramHash, Secret};

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
const SASL: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n";

fn read(bytes: impl AsRef<[u8]>, client: Option<Client>) -> Result<Properties, String> {
    Properties::read(Path::new("c.properties"), bytes.as_ref(), client)
}

fn jaas(options: &str) -> String {
    format!("{SASL}sasl.jaas.config={PLAIN} required {options}")
}

fn password(bytes: impl AsRef<[u8]>) -> String {
    match read(bytes, None).unwrap().reading.credentials {
        Some(Credentials::Plain { password, .. }) => password.read().unwrap(),
        other => panic!("{other:?}"),
    }
}

fn remarks(text: &str) -> Vec<String> {
    let properties = Properties::parse(text).unwrap();
    properties.remarks().iter().map(|remark| remark.sentence(Path::new("c"))).collect()
}

#[test]
fn java_unescapes_a_password_twice_and_librdkafka_not_at_all() {
    for (written, meant) in [
        (r#""new" /* password="old" */"#, "new"),
        (r#""a\\tb""#, "a\tb"),
        (r"'a\\'b\\\\'", r"a'b\"),
        (r#""\\101\\477\ud83d\udd11""#, "A'7🔑"),
        ("\\\n  a-1.b", "a-1.b"),
    ] {
        assert_eq!(password(jaas(&format!("username=u password={written};"))), meant);
    }
    assert_eq!(password(format!("{SASL}sasl.password=a\\u#b\\\nsasl.username=u")), r"a\u#b\");
}

#[test]
fn java_reads_latin_1_and_utf_8_gets_a_warning() {
    let file = jaas("username=u password=\"grün\";");
    assert_eq!(password(file.chars().map(|c| c as u8).collect::<Vec<_>>()), "grün");
    assert_eq!(password(&file), "grÃ¼n");
    assert!(remarks(&file)[0].starts_with("line 3 of c has UTF-8 in sasl.jaas.config"));
    assert_eq!(remarks(&file.replace('ü', r"\u00fc")), [""; 0]);
}

#[test]
fn a_comment_that_hides_settings_behind_a_cr_is_reported() {
    let remarks = remarks("# billing\rsasl.username=u\rsasl.password=p\r");
    assert!(remarks[0].starts_with("line 1 of c ends with CR alone"), "{remarks:?}");
}

#[test]
fn a_delegation_token_is_no_password() {
    let file = jaas("username=id password=hmac tokenauth=TRUE;").replace("=PLAIN", "=SCRAM-SHA-256");
    let login = Properties::parse(&file.replace("plain.Plain", "scram.Scram")).unwrap().reading.credentials;
    let hmac = Secret::Given("hmac".into());
    assert_eq!(login, Some(Credentials::DelegationToken { hash: ScramHash::Sha256, id: "id".into(), hmac }));
}

#[test]
fn the_settings_tell_the_client() {
    let kcats = jaas("username=\"u\" password=\"p\";\nssl.ca.location=ca.pem");
    for (file, client) in [
        ("acks=all", Client::Java),
        ("key.serializer=a.B\nrequest.required.acks=1", Client::Java),
        ("topic.acks=0", Client::Librdkafka),
        ("auto.offset.reset=smallest", Client::Librdkafka),
        (&kcats, Client::Kcat),
    ] {
        assert_eq!(Properties::parse(file).unwrap().client, client, "{file}");
    }
    assert!(remarks("acks=ALL")[0].contains("which Java refuses"));
    assert!(read("acks=ALL", Some(Client::Java)).is_err());
    assert!(read("acks=ALL", Some(Client::Librdkafka)).unwrap().remarks().is_empty());
}

#[test]
fn a_file_that_only_one_client_fails_with_is_no_error_and_says_which() {
    for file in ["max.in.flight.requests.per.connection=6", "delivery.timeout.ms=30000", "acks=ALL"] {
        let flaws: Vec<Flaw> = read(file, None).unwrap().remarks().iter().map(|remark| remark.flaw).collect();
        assert_eq!(flaws, [Flaw::NotForJava], "{file}");
    }
    for (file, flag) in [
        ("max.poll.interval.ms=10000", "--client librdkafka"),
        ("acks = all", "--client librdkafka"),
        ("debug=all\nssl.endpoint.identification.algorithm=none", "--client kcat"),
    ] {
        let properties = read(file, None).unwrap();
        assert!(properties.remarks().is_empty() && properties.unchecked()[0].why.ends_with(flag), "{file}");
    }
    assert!(read("acks=all", None).unwrap().unchecked().is_empty());
}

#[test]
fn librdkafka_takes_the_last_alias_and_java_none() {
    let file = "acks=all\ntopic.request.required.acks=0";
    assert_eq!(read(file, None).unwrap().get("acks"), Some("0"));
    assert_eq!(read(file, Some(Client::Java)).unwrap().get("acks"), Some("-1"));
    assert_eq!(read("request.required.acks=0\nacks=all", None).unwrap().get("acks"), Some("-1"));
}

#[test]
fn a_line_that_the_client_misreads_is_named() {
    for (file, expected) in [
        ("\u{feff}acks=0", "line 1 of c starts with a byte order mark, so Java ignores acks"),
        ("acks=all\nSecurity.Protocol=SSL", "line 2 of c sets Security.Protocol, which Java does not know"),
        ("key.serializer=a.B\nssl.ca.location=ca", "line 2 of c sets ssl.ca.location, which is librdkafka's"),
        ("client.id=${env:ID}", "Java takes the text as it stands"),
        ("debug=all\nlinger.ms=5s", "which librdkafka reads as 5"),
        ("debug=all\nretries=010", "which librdkafka reads as 8"),
        (
            "enable.idempotence=true\nretries=0",
            "line 2 of c sets retries=0, which conflicts with enable.idempotence=true",
        ),
    ] {
        assert!(matches!(&remarks(file)[..], [only] if only.contains(expected)), "{:?}", remarks(file));
    }
    assert_eq!(remarks("\u{feff}# note\nacks=all\nschema.registry.url=x\nproducer.acks=1"), [""; 0]);
}

#[test]
fn a_refusal_names_the_line_and_the_fix_and_no_secret() {
    let good = jaas("username=u password=\"s3cret\";");
    for (file, line, fix) in [
        (good.replace(';', ""), 3, "end it with ;"),
        (good.replace("config=", "config='") + "'", 3, "no quotes around the whole value"),
        (good.replace("u pass", "u, pass"), 3, "no comma"),
        (good.replace(" required", "\u{a0}required"), 3, "no-break spaces"),
        (good.replace("=PLAIN", "=plain"), 2, "Write PLAIN."),
        (good.replace("=PLAIN", "=SCRAM-SHA-512"), 3, "Set sasl.mechanism to PLAIN"),
        (good.replace("TEXT\n", "TEXT # was SSL\n"), 1, "A comment needs a line of its own"),
        (good.replace('\n', " "), 1, "Write one of PLAINTEXT, SSL"),
        (format!("{good}\nssl.truststore.location=C:\\users"), 4, "In a path"),
        (format!("{SASL}sasl.username=u\nsasl.password = s3cret"), 4, "Write NAME=VALUE"),
        (format!("{SASL}sasl.username=u\nsasl.password=a\ns3cret=="), 5, "Remove the line"),
        (format!("{SASL}sasl.username=u\nsasl.pasword=s3cret"), 4, "Write sasl.password"),
    ] {
        let message = Properties::parse(&file).unwrap_err();
        let first = message.lines().find(|said| said.starts_with(&format!("line {line} of client.properties ")));
        assert!(first.is_some_and(|said| said.contains(fix)) && !message.contains("s3cret"), "{message}");
    }
    assert!(read("{\"sasl.password\": \"p\"}", None).unwrap_err().contains("no Kafka client setting"));
    assert!(read(b"\xff\xfea\0", None).unwrap_err().contains("iconv"));
}

#[test]
fn a_login_that_kafgate_cannot_do_is_unchecked_and_no_fault() {
    let oauth = jaas("awsRoleArn=\"r\";").replace("=PLAIN", "=OAUTHBEARER");
    for file in [
        oauth.replace("plain.Plain", "oauthbearer.OAuthBearer") + "\nsasl.login.callback.handler.class=software.Iam",
        jaas("username=u password=\"${vault:a:b}\";\nconfig.providers=vault\nconfig.providers.vault.class=a.B"),
        format!("{SASL}sasl.jaas.config=com.example.OwnModule required;"),
        "security.protocol=sasl_plaintext\nsasl.mechanisms=GSSAPI".to_owned(),
    ] {
        let properties = Properties::parse(&file).unwrap();
        assert!(properties.is_unchecked(Part::Login) && properties.remarks().is_empty(), "{file}");
        assert_eq!(properties.reading.credentials, None);
    }
}

#[test]
fn no_credentials_go_to_a_broker_that_cannot_be_verified() {
    let provided = "config.providers=env\nconfig.providers.env.class=a.B\nssl.truststore.location=${env:STORE}";
    let file = jaas("username=u password=p;\n") + provided;
    let properties = Properties::parse(&file.replace("SASL_PLAINTEXT", "SASL_SSL")).unwrap();
    assert!(properties.is_unchecked(Part::Trust) && properties.is_unchecked(Part::Login));
    assert_eq!(properties.reading.credentials, None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_value_makes_a_reader_panic(
        key in "acks|linger.ms|retries|sasl.jaas.config|bootstrap.servers|auto.offset.reset|debug",
        value in r#"(by_duration:P|M required )?[-+0-9a-fxuTé€\\"'/*;:=,${} \n\[\]]{0,16}"#,
    ) {
        for client in [None, Some(Client::Java), Some(Client::Kcat)] {
            let read = read(format!("{SASL}{key}={value}"), client);
            prop_assert!(read.map_or_else(|why| why.contains("c.properties"), |file| file.has("sasl.mechanism")));
        }
    }
}
