//! Certificates and keys load in the forms that OpenSSL, keytool and editors write.

use kafgate::config::{ClientAuth, Secret, ServerTls, UpstreamTls};
use kafgate::net::tls::{ClientContext, ServerContext};

use crate::folder::{Folder, PASSWORD};
use crate::pki::{Ca, handshake};
use crate::support::{Cluster, Setup};

/// Signs `cert.pem` for the key in `key.pem`.
const CERTIFY: &str = "openssl req -x509 -key key.pem -CA CA.pem -CAkey CA.key -subj /CN=k -out cert.pem \
                       -addext subjectAltName=DNS:kafka.test -addext basicConstraints=CA:FALSE";

#[track_caller]
fn assert_serves(folder: &Folder, ca: &Ca, cert: &str, key: &str, password: Option<&str>) {
    let context = folder.load(cert, key, password).unwrap_or_else(|error| panic!("{error}"));
    handshake(ca.client(), context.config()).unwrap_or_else(|error| panic!("{cert} with {key}: {error}"));
}

#[test]
fn keys_load_in_each_encoding() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    for (generate, label) in [
        ("genrsa -traditional -out key.pem 2048", "BEGIN RSA PRIVATE KEY"),
        ("ecparam -genkey -name prime256v1 -out key.pem", "BEGIN EC PARAMETERS"),
        ("ecparam -genkey -name secp384r1 -noout -out key.pem", "BEGIN EC PRIVATE KEY"),
        ("ecparam -genkey -name secp521r1 -noout -out key.pem", "BEGIN EC PRIVATE KEY"),
        ("genpkey -algorithm ed25519 -out key.pem", "BEGIN PRIVATE KEY"),
    ] {
        folder.run(&format!(
            "openssl {generate}; {CERTIFY}
             openssl pkey -in key.pem -outform DER -out key.der
             openssl pkcs8 -topk8 -in key.pem -nocrypt -out clear.p8
             openssl pkcs8 -topk8 -in key.pem -passout env:PW -out locked.p8
             openssl pkcs8 -topk8 -in key.pem -passout env:PW -v2 aes-128-cbc -v2prf hmacWithSHA1 -outform DER -out locked.der
             openssl x509 -in cert.pem -outform DER -out cert.der"
        ));
        assert!(folder.read("key.pem").contains(label));
        assert_serves(&folder, &ca, "cert.pem", "key.pem", None);
        assert_serves(&folder, &ca, "cert.pem", "clear.p8", None);
        assert_serves(&folder, &ca, "cert.der", "key.der", None);
        assert_serves(&folder, &ca, "cert.pem", "locked.p8", Some(PASSWORD));
        assert_serves(&folder, &ca, "cert.pem", "locked.der", Some(PASSWORD));
    }
}

#[test]
fn keys_under_the_ciphers_of_older_openssl_and_java_load() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    for cipher in ["-v1 PBE-SHA1-3DES", "-v2 des3"] {
        folder.run(&format!("openssl pkcs8 -topk8 -in key.pem -passout env:PW {cipher} -out locked.p8"));
        assert_serves(&folder, &ca, "cert.pem", "locked.p8", Some(PASSWORD));
    }
}

#[test]
fn an_ec_key_loads_without_its_public_point() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    folder.run("openssl ec -in key.pem -no_public -out bare.pem");
    assert_serves(&folder, &ca, "cert.pem", "bare.pem", None);
}

#[test]
fn pkcs12_loads_modern_legacy_and_as_pem_with_bag_attributes() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    folder.run(
        "pack='openssl pkcs12 -export -in cert.pem -inkey key.pem -certfile CA.pem -name kafka'
         $pack -passout env:PW -out modern.p12
         $pack -passout env:PW -legacy -out legacy.p12
         $pack -passout pass: -out open.p12
         openssl pkcs12 -in modern.p12 -passin env:PW -nodes -out bags.pem
         openssl pkcs12 -in modern.p12 -passin env:PW -passout env:PW -out locked-bags.pem",
    );
    assert!(folder.read("bags.pem").starts_with("Bag Attributes"));
    for file in ["modern.p12", "legacy.p12", "locked-bags.pem"] {
        assert_serves(&folder, &ca, file, file, Some(PASSWORD));
    }
    for file in ["open.p12", "bags.pem"] {
        assert_serves(&folder, &ca, file, file, None);
    }
    assert_serves(&folder, &ca, "cert.pem", "modern.p12", Some(PASSWORD));
}

#[test]
fn stores_made_by_keytool_load() {
    let folder = Folder::new();
    folder.run(
        "keytool -genkeypair -keyalg EC -dname CN=k -ext san=dns:kafka.test -keystore keys.p12 -storepass $PW
         openssl pkcs12 -in keys.p12 -passin env:PW -nokeys | keytool -importcert -noprompt -keystore trust.p12 -storepass other-$PW",
    );
    let server = folder.load("keys.p12", "keys.p12", Some(PASSWORD)).unwrap();
    let settings = UpstreamTls {
        ca: Some(folder.path("trust.p12")),
        ca_password: Some(Secret::Given(format!("other-{PASSWORD}"))),
        ..UpstreamTls::default()
    };
    handshake(ClientContext::load(&settings).unwrap().config(), server.config()).unwrap();
}

#[test]
fn pem_loads_as_editors_and_cat_leave_it() {
    let (root, stranger) = (Ca::new(), Ca::new());
    let intermediate = Ca::under(Some(&root));
    let leaf = intermediate.issue(&["kafka.test"]);
    let folder = Folder::new();
    let edits: [fn(&str) -> String; 7] = [
        |pem| pem.to_owned(),
        |pem| pem.replace('\n', "\r\n"),
        |pem| format!("\u{feff}{pem}"),
        |pem| pem.trim_end().to_owned(),
        |pem| pem.replace('\n', "  \n    "),
        |pem| pem.replace('\n', " "),
        |pem| format!("# Café Ops ---\n\n{pem}\n\n"),
    ];
    for edit in edits {
        for parts in [[&leaf.pem, &intermediate.pem, &leaf.key], [&leaf.key, &intermediate.pem, &leaf.pem]] {
            folder.write("all.pem", parts.map(|part| edit(part)).concat());
            assert_serves(&folder, &root, "all.pem", "all.pem", None);
        }
        let bundle = folder.write("bundle.pem", edit(&stranger.pem) + &edit(&root.pem));
        let client = ClientContext::load(&UpstreamTls { ca: Some(bundle), ..UpstreamTls::default() }).unwrap();
        handshake(client.config(), folder.load("all.pem", "all.pem", None).unwrap().config()).unwrap();
    }
}

#[test]
fn a_chain_is_sent_in_order_and_without_strangers() {
    let root = Ca::new();
    let intermediate = Ca::under(Some(&root));
    let (leaf, folder) = (intermediate.issue(&["kafka.test"]), Folder::new());
    folder.write(
        "all.pem",
        [&root.pem, &Ca::new().pem, &leaf.key, &intermediate.pem, &leaf.pem, &root.pem].map(String::as_str).concat(),
    );
    let client = handshake(root.client(), folder.load("all.pem", "all.pem", None).unwrap().config()).unwrap();
    let sent = client.peer_certificates().unwrap();
    assert_eq!(sent.len(), 3);
    let parsed: Vec<_> = sent.iter().map(|der| x509_parser::parse_x509_certificate(der).unwrap().1).collect();
    assert!(parsed.windows(2).all(|pair| pair[0].issuer() == pair[1].subject()));
}

#[test]
fn a_ca_file_loads_as_der_and_as_a_trusted_certificate() {
    let ca = Ca::new();
    let folder = Folder::with_pair(&ca);
    folder.run("openssl x509 -in CA.pem -outform DER -out CA.der; openssl x509 -in CA.pem -addtrust clientAuth -out CA.trusted");
    for file in ["CA.der", "CA.trusted"] {
        let identity = folder.identity("cert.pem", "key.pem", None);
        let settings = ServerTls { identity, client_auth: ClientAuth::Required(folder.path(file)), crl: None };
        handshake(ca.client_as(&ca.issue(&["app"])), ServerContext::load(&settings).unwrap().config()).unwrap();
    }
}

#[test]
fn a_certificate_covers_what_a_client_would_accept() {
    let folder = Folder::new();
    let leaf = Ca::new().issue(&["*.kafka.test", "one.test", "10.0.0.1", "::1"]);
    folder.write("all.pem", leaf.pem + &leaf.key);
    let context = folder.load("all.pem", "all.pem", None).unwrap();
    for host in ["b-1.kafka.test", "ONE.test", "one.test.", "10.0.0.1", "::1"] {
        assert!(context.covers(host), "{host}");
    }
    for host in ["kafka.test", "a.b.kafka.test", "two.test", "10.0.0.2", ""] {
        assert!(!context.covers(host), "{host}");
    }
}

#[test]
fn the_binary_serves_from_pkcs12_with_a_password_from_a_file_or_a_variable() {
    let (ca, cluster) = (Ca::new(), Cluster::start(&[1]));
    let folder = Folder::with_pair(&ca);
    folder.run("openssl pkcs12 -export -in cert.pem -inkey key.pem -passout env:PW -out kafka.p12");
    let store = format!("cluster.advertise = 'kafka.test'\ncluster.tls.cert = {:?}", folder.path("kafka.p12"));
    let from_file = folder.setting("cluster.tls.key_password_file", format!("\u{feff}{PASSWORD}\r\n"));
    for password in [&from_file, "cluster.tls.key_password_env = 'STORE_PASSWORD'"] {
        let kafgate =
            Setup::new(&cluster).with(&store).with(password).with_variable("STORE_PASSWORD", PASSWORD).start();
        assert_eq!(kafgate.connect(1).with_tls(ca.client(), "kafka.test").broker_id(), 1);
    }
}
