//! What cannot be loaded is named, and the command in the message fixes it.

use kafgate::config::UpstreamTls;
use kafgate::net::tls::{ClientContext, TlsFileError};

use crate::folder::{Folder, PASSWORD};
use crate::pki::{Ca, Leaf, handshake};
use crate::support::assert_says;

/// What an operator would type at OpenSSL's prompts.
const ANSWERS: &str = "-passin env:PW -passout env:PW";

/// Checks the message, and returns its command with the one blank filled in.
#[track_caller]
fn command_of<T: std::fmt::Debug>(loaded: Result<T, TlsFileError>, words: &[&str]) -> String {
    let error = loaded.unwrap_err();
    let command = error.command().unwrap_or_else(|| panic!("no command in: {error}"));
    assert_says(&error, words);
    assert!(error.to_string().ends_with(&command));
    command.replace("HOST", "kafka.test")
}

#[test]
fn keys_under_old_encryption_are_encrypted_again() {
    let folder = Folder::with_pair(&Ca::new());
    for (make, what) in [
        ("ec -aes256", "Proc-Type"),
        ("pkcs8 -topk8 -provider legacy -provider default -v1 PBE-SHA1-RC4-128", "obsolete cipher"),
        ("pkcs8 -topk8 -v2 camellia128 -outform DER", "obsolete cipher"),
        ("pkcs8 -topk8 -provider legacy -provider default -v1 PBE-MD5-DES", "obsolete cipher"),
    ] {
        folder.run(&format!("openssl {make} -in key.pem -passout env:PW -out old.key"));
        let command = command_of(folder.load("cert.pem", "old.key", Some(PASSWORD)), &["old.key holds", what]);
        folder.run(&format!("{command} {ANSWERS}"));
        folder.load("cert.pem", "old.key.p8", Some(PASSWORD)).unwrap();
    }
}

#[test]
fn a_key_that_cannot_sign_is_replaced() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    folder.run("openssl dsaparam -genkey -noout -out dsa.p8 1024");
    for (make, what) in [
        ("pkey -in dsa.p8 -out odd.key", "a DSA key"),
        ("pkey -in dsa.p8 -traditional -out odd.key", "a DSA key"),
        ("genrsa -out odd.key 1024", "an RSA key that is too short"),
        ("ecparam -genkey -name secp256k1 -out odd.key", "on another curve"),
    ] {
        folder.run(&format!("openssl {make}; openssl req -x509 -key odd.key -subj /CN=k -out odd.pem"));
        folder.run(&command_of(folder.load("odd.pem", "odd.key", None), &["odd.key holds", what]));
        folder.run("openssl x509 -req -in odd.key.csr -CA CA.pem -CAkey CA.key -copy_extensions copy -out new.pem");
        handshake(ca.client(), folder.load("new.pem", "odd.key.new", None).unwrap().config()).unwrap();
    }
}

#[test]
fn a_v1_certificate_will_do_towards_brokers() {
    let folder = Folder::with_pair(&Ca::new());
    let v1 = Leaf::v1();
    folder.write("v1.pem", v1.pem + &v1.key);
    let identity = Some(folder.identity("v1.pem", "v1.pem", None));
    let context = ClientContext::load(&UpstreamTls { ca: Some(folder.path("CA.pem")), identity, ..Default::default() });
    assert!(context.unwrap().config().client_auth_cert_resolver.has_certs());
}

#[test]
fn a_wrong_or_missing_password_is_told_apart_and_never_shown() {
    let folder = Folder::with_pair(&Ca::new());
    folder.run(
        "openssl pkcs8 -topk8 -in key.pem -passout env:PW -out locked.p8
         openssl pkcs8 -topk8 -in key.pem -passout env:PW -v1 PBE-SHA1-3DES -out old.p8
         openssl pkcs12 -export -in cert.pem -inkey key.pem -passout env:PW -out locked.p12",
    );
    for file in ["locked.p8", "old.p8", "locked.p12"] {
        let missing = folder.load("cert.pem", file, None).unwrap_err();
        assert_says(missing, &[&format!("{file} is encrypted"), "key_password_file"]);
        let wrong = folder.load("cert.pem", file, Some("not-this-one"));
        assert!(!format!("{wrong:?}").contains("not-this-one"));
        let command = command_of(wrong, &[file, "password does not open", "key_password_file"]);
        folder.run(&format!("{command} -passin env:PW; ! {command} -passin pass:not-this-one"));
    }
}

#[test]
fn a_key_of_another_certificate_names_both_files() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    folder.write("other.key", ca.issue(&["kafka.test"]).key);
    let command = command_of(folder.load("cert.pem", "other.key", None), &["other.key is not the key", "cert.pem"]);
    let prints_one_key_twice = |command: &str| {
        let printed = folder.run(command);
        printed[..printed.len() / 2] == printed[printed.len() / 2..]
    };
    assert!(!prints_one_key_twice(&command));
    assert!(prints_one_key_twice(&command.replace("other.key", "key.pem")));
}

#[test]
fn other_wrappings_of_a_certificate_are_converted() {
    let folder = Folder::with_pair(&Ca::new());
    for (make, what, fixed) in [
        ("openssl crl2pkcs7 -nocrl -certfile cert.pem", "PKCS#7", "odd.pem"),
        ("openssl crl2pkcs7 -nocrl -certfile cert.pem -outform DER", "PKCS#7", "odd.pem"),
        ("iconv -t UTF-16 cert.pem", "UTF-16", "odd.utf8"),
    ] {
        folder.run(&format!("{make} > odd"));
        folder.run(&command_of(folder.load("odd", "key.pem", None), &["odd is", what]));
        folder.load(fixed, "key.pem", None).unwrap();
    }
}

#[test]
fn pkcs12_under_an_unknown_cipher_is_converted() {
    let folder = Folder::with_pair(&Ca::new());
    folder.run("openssl pkcs12 -export -legacy -keypbe PBE-SHA1-RC4-128 -in cert.pem -inkey key.pem -passout env:PW -out k.p12");
    let command = command_of(folder.load("k.p12", "k.p12", Some(PASSWORD)), &["k.p12 is a PKCS#12 file"]);
    folder.run(&format!("{command} {ANSWERS}"));
    folder.load("k.p12.pem", "k.p12.pem", Some(PASSWORD)).unwrap();
}

#[test]
fn a_locked_trust_store_is_converted() {
    let folder = Folder::with_pair(&Ca::new());
    folder.run("openssl pkcs12 -export -nokeys -in CA.pem -passout env:PW -out ca.p12");
    let load = |file| ClientContext::load(&UpstreamTls { ca: Some(folder.path(file)), ..UpstreamTls::default() });
    folder.run(&format!("{} -passin env:PW", command_of(load("ca.p12"), &["ca.p12 is a PKCS#12 trust store"])));
    load("ca.p12.pem").unwrap();
}

#[test]
fn the_wrong_file_is_called_what_it_is() {
    let folder = Folder::with_pair(&Ca::new());
    folder.run(
        "openssl req -new -key key.pem -subj /CN=k -out request.pem; openssl pkey -in key.pem -pubout -out public.pem
         cat key.pem CA.key > two.pem; : > empty; echo hello > text; mkdir folder; mkfifo pipe; truncate -s 9M huge",
    );
    for (cert, key, message) in [
        ("key.pem", "cert.pem", "key.pem holds only a private key, where a certificate should be"),
        ("cert.pem", "cert.pem", "cert.pem holds only certificates, where a private key should be"),
        ("request.pem", "key.pem", "request.pem holds a request that a CA has yet to sign"),
        ("cert.pem", "public.pem", "public.pem holds a public key"),
        ("cert.pem", "two.pem", "two.pem holds 2 private keys"),
        ("empty", "key.pem", "empty is empty"),
        ("text", "key.pem", "text is not PEM, DER, PKCS#12 or JKS"),
        ("absent", "key.pem", "absent cannot be read: No such file"),
        ("folder", "key.pem", "folder cannot be read: it is not a regular file"),
        ("pipe", "key.pem", "pipe cannot be read: it is not a regular file"),
        ("huge", "key.pem", "huge cannot be read: it is larger than 8 MiB"),
    ] {
        assert_says(folder.load(cert, key, None).unwrap_err(), &[message]);
    }
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    let folder = Folder::with_pair(&Ca::new());
    folder.run("cat key.pem cert.pem > whole.pem; openssl pkcs12 -export -in cert.pem -inkey key.pem -passout pass: -out whole.p12");
    for name in ["whole.pem", "whole.p12"] {
        let whole = std::fs::read(folder.path(name)).unwrap();
        for length in 0..whole.trim_ascii_end().len() {
            folder.write("cut", &whole[..length]);
            assert!(folder.load("cut", "cut", None).is_err(), "{length} bytes of {name} loaded");
        }
    }
}
