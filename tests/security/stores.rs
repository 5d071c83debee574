//! Java's stores, written by a real JVM, and CA directories.

use std::fs;
use std::sync::LazyLock;

use kafgate::config::{Rules, Secret, UpstreamTls};
use kafgate::net::tls::{ClientContext, StoreFormat, TlsFileError, store_format};

use crate::folder::Folder;
use crate::pki::{Ca, handshake};
use crate::support::assert_says;

const NOT_ASCII: &str = "grün-漢🦀";

struct Stores {
    /// They have issued `a` and `b`, which are for `kafka.test`.
    cas: [Ca; 2],
    files: Vec<(&'static str, Vec<u8>)>,
}

static STORES: LazyLock<Stores> = LazyLock::new(|| {
    let (cas, folder) = ([Ca::new(), Ca::new()], Folder::new());
    for (name, ca) in ["a", "b"].iter().zip(&cas) {
        let leaf = ca.issue(&["kafka.test"]);
        folder.write(&format!("{name}.pem"), leaf.pem + &ca.pem);
        folder.write(&format!("{name}.key"), leaf.key);
        folder.write(&format!("{name}-ca.pem"), &ca.pem);
    }
    let lines = [
        "key.jks JKS grün-漢🦀 grün-漢🦀 a b-ca.pem",
        "apart.jks JKS of-store of-key a",
        "two.jks JKS secret secret a b",
        "trust.jks JKS secret - a-ca.pem",
        "key.jceks JCEKS secret secret a",
        "mixed.jceks JCEKS secret secret a-ca.pem secret",
        "trust.p12 PKCS12 secret - a-ca.pem",
    ];
    folder.write("stores", lines.join("\n"));
    folder.java("stores");
    let names = lines.map(|line| line.split_once(' ').unwrap().0);
    Stores { cas, files: names.map(|name| (name, fs::read(folder.path(name)).unwrap())).into() }
});

fn folder() -> Folder {
    let folder = Folder::with_pair(&STORES.cas[0]);
    for (name, bytes) in &STORES.files {
        folder.write(name, bytes);
    }
    folder
}

fn given(password: Option<&str>) -> Option<Secret> {
    password.map(|text| Secret::Given(text.to_owned()))
}

fn trust(folder: &Folder, ca: &str, password: Option<&str>, rules: Rules) -> Result<ClientContext, TlsFileError> {
    ClientContext::load(&UpstreamTls {
        ca: Some(folder.path(ca)),
        ca_password: given(password),
        rules,
        ..Default::default()
    })
}

/// Which of the two CAs it trusts.
fn trusted_by(context: Result<ClientContext, TlsFileError>) -> [bool; 2] {
    let config = context.unwrap().config();
    STORES.cas.each_ref().map(|ca| handshake(config.clone(), ca.issue(&["kafka.test"]).server()).is_ok())
}

fn as_java(
    folder: &Folder,
    store: &str,
    password: &str,
    key_password: Option<&str>,
) -> Result<ClientContext, TlsFileError> {
    ClientContext::load(&UpstreamTls {
        ca: Some(folder.path("CA.pem")),
        identity: Some(folder.identity(store, store, Some(password))),
        key_password: given(key_password),
        rules: Rules::Java,
        ..UpstreamTls::default()
    })
}

#[test]
fn a_key_store_is_served_with_the_password_of_its_key() {
    let folder = folder();
    for (store, password) in [("key.jks", NOT_ASCII), ("apart.jks", "of-key"), ("key.jceks", "secret")] {
        handshake(STORES.cas[0].client(), folder.load(store, store, Some(password)).unwrap().config()).unwrap();
    }
    assert_says(folder.load("apart.jks", "apart.jks", Some("of-store")).unwrap_err(), &["apart.jks", "key password"]);
    assert_says(folder.load("key.jks", "key.jks", None).unwrap_err(), &["key.jks is encrypted"]);
    assert_says(folder.load("two.jks", "two.jks", Some("secret")).unwrap_err(), &["2 private keys"]);
}

#[test]
fn java_needs_both_passwords_of_a_key_store() {
    let folder = folder();
    as_java(&folder, "apart.jks", "of-store", Some("of-key")).unwrap();
    assert_says(as_java(&folder, "apart.jks", "of-store", None).unwrap_err(), &["key password"]);
    assert_says(as_java(&folder, "apart.jks", "of-key", None).unwrap_err(), &["store password"]);
}

#[test]
fn java_shows_the_key_whose_ca_the_broker_names_and_otherwise_none() {
    let client = as_java(&folder(), "two.jks", "secret", None).unwrap().config();
    let asking_for =
        |ca: &Ca| handshake(client.clone(), STORES.cas[0].issue(&["kafka.test"]).watched_server(Some(ca)).0);
    assert!(STORES.cas.iter().all(|ca| asking_for(ca).is_ok()));
    assert_eq!(asking_for(&Ca::new()).unwrap_err(), rustls::Error::NoCertificatesPresented);
}

#[test]
fn a_trust_store_needs_no_password_but_one_that_is_given_must_be_right() {
    let folder = folder();
    for rules in [Rules::Kafgate, Rules::Java] {
        for password in [None, Some("secret")] {
            assert_eq!(trusted_by(trust(&folder, "trust.jks", password, rules)), [true, false]);
        }
        assert_says(trust(&folder, "trust.jks", Some("wrong"), rules).unwrap_err(), &["trust.jks", "store password"]);
        // The CA in a key's chain is not trusted by being there.
        assert_eq!(trusted_by(trust(&folder, "key.jks", Some(NOT_ASCII), rules)), [false, true]);
    }
}

#[test]
fn java_trusts_only_the_marked_certificates_of_pkcs12() {
    let folder = folder();
    folder.run("openssl pkcs12 -export -nokeys -in CA.pem -passout pass:secret -out unmarked.p12");
    assert_eq!(trusted_by(trust(&folder, "unmarked.p12", Some("secret"), Rules::Kafgate)), [true, false]);
    assert_says(trust(&folder, "unmarked.p12", Some("secret"), Rules::Java).unwrap_err(), &["keytool -importcert"]);
    assert_eq!(trusted_by(trust(&folder, "trust.p12", Some("secret"), Rules::Java)), [true, false]);
    assert_says(trust(&folder, "trust.p12", None, Rules::Java).unwrap_err(), &["trust.p12", "password"]);
    folder.run(
        "keytool -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -importcert -noprompt -file CA.pem -keystore clear.p12 -storepass $PW",
    );
    assert_eq!(trusted_by(trust(&folder, "clear.p12", None, Rules::Java)), [true, false]);
}

#[test]
fn a_store_that_cannot_be_read_is_refused_with_the_reason() {
    let folder = folder();
    assert_says(trust(&folder, "mixed.jceks", None, Rules::Kafgate).unwrap_err(), &["secret key", "keytool"]);
    let whole = fs::read(folder.path("trust.jks")).unwrap();
    for length in 4..whole.len() {
        folder.write("cut", &whole[..length]);
        assert_says(trust(&folder, "cut", None, Rules::Kafgate).unwrap_err(), &["cut short"]);
    }
}

#[test]
fn the_format_is_told_from_the_bytes() {
    use StoreFormat::*;
    let folder = folder();
    folder.run("openssl x509 -in CA.pem -outform DER -out CA.der; echo 0123 > text");
    let formats = ["CA.pem", "CA.der", "trust.p12", "trust.jks", "key.jceks", "text"];
    let formats = formats.map(|name| store_format(&fs::read(folder.path(name)).unwrap()));
    assert_eq!(formats, [Some(Pem), Some(Der), Some(Pkcs12), Some(Jks), Some(Jceks), None]);
}

#[test]
fn a_directory_counts_by_its_hashed_names_and_is_watched() {
    let folder = folder();
    folder.run("mkdir cas; cp CA.pem cas");
    folder.run(&trust(&folder, "cas", None, Rules::Kafgate).unwrap_err().command().unwrap());
    folder.write("cas/second.pem", &STORES.cas[1].pem);
    let context = trust(&folder, "cas", None, Rules::Kafgate).unwrap();
    assert_eq!(trusted_by(trust(&folder, "cas", None, Rules::Librdkafka)), [true, false]);
    folder.run("openssl rehash cas; rm cas/CA.pem");
    assert_eq!(context.reload_if_changed(), Some(Ok(())));
    assert_eq!(trusted_by(Ok(context)), [false, true]);
}
