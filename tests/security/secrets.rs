//! Secrets appear in no log, error or status.

use base64::Engine;
use kafka_protocol::messages::SaslHandshakeRequest;

use crate::folder::{Folder, PASSWORD};
use crate::pki::Ca;
use crate::refusal::check;
use crate::support::{Cluster, Kafgate, Sasl, Setup, assert_says, http, sized, text};

const OWN_PASSWORD: &str = "kafgates-own-5678";
const CLIENT_PASSWORD: &str = "a-clients-own-9012";

#[track_caller]
fn assert_hidden(secrets: &[&str], shown: &str) {
    for secret in secrets {
        let as_numbers = format!("{:?}", secret.as_bytes());
        let encoded = base64::engine::general_purpose::STANDARD.encode(secret);
        for form in [secret, as_numbers.trim_matches(['[', ']']), &encoded[..16]] {
            assert!(!shown.contains(form), "{secret} is shown in:\n{shown}");
        }
    }
}

fn admin_page(kafgate: &Kafgate, path: &str) -> String {
    let answer = http::get(kafgate.admin(), path);
    assert_eq!(answer.code, 200, "{path}: {answer:?}");
    answer.head + &answer.body
}

fn logging_in(cluster: &Cluster, folder: &Folder) -> Setup {
    let login = "log.level = 'trace'\ncluster.upstream.sasl = { mechanism = 'PLAIN', username = 'kafgate' }";
    Setup::new(cluster).with(login).with(folder.setting("cluster.upstream.sasl.password_file", OWN_PASSWORD))
}

#[test]
fn a_working_proxy_shows_no_password_or_key() {
    let (cluster, ca) = (Cluster::start(&[1]), Ca::new());
    cluster.require_sasl(Sasl::plain("kafgate", OWN_PASSWORD));
    let folder = Folder::with_pair(&ca);
    folder.run("openssl pkcs8 -topk8 -in key.pem -passout env:PW -out locked.p8");
    let (cert, key) = (folder.path("cert.pem"), folder.path("locked.p8"));
    let setup = logging_in(&cluster, &folder)
        .with(format!("cluster.advertise = 'kafka.test'\ncluster.tls = {{ cert = {cert:?}, key = {key:?} }}"))
        .with(folder.setting("cluster.tls.key_password_file", PASSWORD))
        .with_admin();
    let kafgate = setup.start();
    let connect = || kafgate.connect(1).with_tls(ca.client(), "kafka.test");
    assert_eq!(connect().try_log_in("app", CLIENT_PASSWORD).unwrap(), 58);
    let token = sized(format!("\0app\0{CLIENT_PASSWORD}").as_bytes());
    let mut old_style = connect();
    old_style.call(0, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
    old_style.write(&token);
    old_style.await_close();
    // A token with no handshake before it is a malformed request, which an error might quote.
    let mut confused = connect();
    confused.write(&token);
    confused.await_close();
    let mut live = connect();
    assert_eq!(live.try_log_in("kafgate", OWN_PASSWORD).unwrap(), 0);
    kafgate.reload(&setup.toml());

    let pages = ["/", "/status", "/metrics"].map(|path| admin_page(&kafgate, path)).concat();
    let (passed, checked) = check(&setup, &["--connect"]);
    assert!(passed, "{checked}");
    let key_text = folder.read("key.pem");
    let secrets = [PASSWORD, OWN_PASSWORD, CLIENT_PASSWORD, key_text.lines().nth(2).unwrap()];
    assert_hidden(&secrets, &[kafgate.stdout(), kafgate.stderr(), pages, checked].concat());
}

#[test]
fn a_rejected_login_shows_no_password() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::new());
    cluster.require_sasl(Sasl::plain("kafgate", "another"));
    let setup = logging_in(&cluster, &folder);
    let kafgate = setup.listen();
    kafgate.await_words(&["Invalid username or password"]);
    let (passed, checked) = check(&setup, &["--connect"]);
    assert!(!passed);
    assert_hidden(&[OWN_PASSWORD], &[kafgate.stdout(), kafgate.stderr(), checked].concat());
}

#[test]
fn a_secret_typed_into_the_config_is_refused_and_not_repeated() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::with_pair(&Ca::new()));
    let (cert, key) = (folder.path("cert.pem"), folder.read("key.pem"));
    for settings in [
        format!("cluster.upstream.sasl = {{ mechanism = 'PLAIN', username = 'u', password = '{PASSWORD}' }}"),
        format!("cluster.tls = {{ cert = {cert:?}, key_password = '{PASSWORD}' }}"),
        format!("cluster.tls = {{ cert = {cert:?}, key = {key:?} }}"),
        format!("cluster.upstream.proxy = 'socks5://user:{PASSWORD}@127.0.0.1:1'"),
    ] {
        let (passed, shown) = check(&Setup::new(&cluster).with(&settings), &[]);
        assert!(!passed, "{settings}");
        assert_hidden(&[PASSWORD, key.lines().nth(2).unwrap()], &shown);
    }
}

#[test]
fn a_secret_in_place_of_its_file_or_variable_is_not_repeated() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::with_pair(&Ca::new()));
    folder.run("openssl pkcs12 -export -in cert.pem -inkey key.pem -passout env:PW -out locked.p12");
    let (locked, ca) = (folder.path("locked.p12"), folder.path("CA.pem"));
    let oauth = "mechanism = 'OAUTHBEARER', token_url = 'http://127.0.0.1:1', client_id = 'i'";
    for (table, others, stem) in [
        ("admin", "listen = '127.0.0.1:0'".to_owned(), "token"),
        ("cluster.tls", format!("cert = {locked:?}"), "key_password"),
        ("cluster.upstream", "proxy = 'http://127.0.0.1:1', proxy_username = 'u'".to_owned(), "proxy_password"),
        ("cluster.upstream.tls", format!("ca = {ca:?}, cert = {locked:?}"), "key_password"),
        ("cluster.upstream.tls", format!("ca = {locked:?}"), "ca_password"),
        ("cluster.upstream.sasl", "mechanism = 'PLAIN', username = 'u'".to_owned(), "password"),
        ("cluster.upstream.sasl", "mechanism = 'OAUTHBEARER'".to_owned(), "token"),
        ("cluster.upstream.sasl", oauth.to_owned(), "client_secret"),
    ] {
        // Secrets that pass for a path, and for the name of a variable.
        for (form, secret) in [("file", "/K7MDENGbPxRfi/CYEXAMPLE.KEY"), ("env", "K7MDENGbPxRfi_CYEXAMPLE")] {
            let setting = format!("{table} = {{ {others}, {stem}_{form} = '{secret}' }}");
            let (passed, shown) = check(&Setup::new(&cluster).with(&setting), &[]);
            assert!(!passed, "{setting}");
            assert_hidden(&["K7MDENGbPxRfi"], &shown);
            assert_says(shown, &[&format!("`{stem}_{form}`"), "put the secret in a"]);
        }
    }
}

#[test]
fn a_running_proxy_does_not_log_a_password_given_as_its_file() {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::plain("kafgate", OWN_PASSWORD));
    let login = format!("mechanism = 'PLAIN', username = 'kafgate', password_file = '{OWN_PASSWORD}'");
    let kafgate = Setup::new(&cluster).with(format!("cluster.upstream.sasl = {{ {login} }}")).with_admin().listen();
    kafgate.await_words(&["`password_file`", "No such file"]);
    assert_hidden(&[OWN_PASSWORD], &[admin_page(&kafgate, "/status"), kafgate.stdout(), kafgate.stderr()].concat());
}

#[test]
fn a_key_in_base64_in_place_of_its_file_is_not_repeated() {
    let (cluster, folder) = (Cluster::start(&[1]), Folder::with_pair(&Ca::new()));
    let (cert, pem) = (folder.path("cert.pem"), folder.read("key.pem"));
    let body: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    for key in [base64::engine::general_purpose::STANDARD.encode(&pem), body] {
        let setup = Setup::new(&cluster).with(format!("cluster.tls = {{ cert = {cert:?}, key = '{key}' }}"));
        let (passed, shown) = check(&setup, &[]);
        assert!(!passed);
        assert_hidden(&[&key[60..100]], &shown);
        assert_says(shown, &["is not a file name"]);
    }
}
