//! kafgate's credentials change while sessions whose logins expire are open.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kafka_protocol::messages::SaslAuthenticateRequest;
use tempfile::TempDir;

use crate::support::{Client, Cluster, Connection, Kafgate, Sasl, Setup, Step, eventually};

const LIFETIME: Duration = Duration::from_secs(4);
const ANN: &str = "mechanism = 'PLAIN', username = 'ann', password_file";
const BOB: &str = "mechanism = 'PLAIN', username = 'bob', password_file";
const TOKEN: &str = "mechanism = 'OAUTHBEARER', token_file";

/// A broker that takes PLAIN and OAUTHBEARER, and a folder for secret files.
struct Site {
    cluster: Cluster,
    setup: Setup,
    /// What the broker accepts: `USER:PASSWORD`, or a token.
    valid: Arc<Mutex<BTreeSet<String>>>,
    folder: TempDir,
}

fn token(user: &str, serial: u8) -> String {
    format!("{user}:{serial}.{}.", BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"sub":"{user}"}}"#)))
}

fn credentials_in(message: &[u8]) -> String {
    let text = String::from_utf8_lossy(message);
    text.trim_start_matches("n,,\x01auth=Bearer ").trim_matches(['\0', '\x01']).replace('\0', ":")
}

fn logins_on(connection: &Connection) -> Vec<String> {
    let logins = connection.requests.iter().filter(|request| request.is::<SaslAuthenticateRequest>());
    logins.map(|request| credentials_in(&request.body::<SaslAuthenticateRequest>().auth_bytes)).collect()
}

impl Site {
    fn accepting(valid: &[&str]) -> Self {
        let cluster = Cluster::start(&[1]);
        let site =
            Self { setup: Setup::new(&cluster), cluster, valid: Arc::default(), folder: TempDir::new().unwrap() };
        site.accept_only(valid);
        let [plain, bearer] = ["PLAIN", "OAUTHBEARER"].map(|mechanism| {
            let valid = site.valid.clone();
            Sasl::new(mechanism, move || {
                let valid = valid.clone();
                move |message: &[u8]| match valid.lock().unwrap().get(&credentials_in(message)) {
                    Some(known) => Step::AcceptAs(known.split(':').next().unwrap().to_owned()),
                    None => Step::Reject("invalid credentials".into()),
                }
            })
        });
        site.cluster.require_sasl(plain.or(bearer).expiring_after(LIFETIME));
        site
    }

    fn accept_only(&self, valid: &[&str]) {
        *self.valid.lock().unwrap() = valid.iter().map(|&known| known.to_owned()).collect();
    }

    fn write(&self, file: &str, secret: &str) {
        fs::write(self.folder.path().join("new"), secret).unwrap();
        fs::rename(self.folder.path().join("new"), self.folder.path().join(file)).unwrap();
    }

    /// Writes the secret, and gives the settings that name its file.
    fn setup(&self, keys: &str, file: &str, secret: &str) -> Setup {
        self.write(file, secret);
        let path = self.folder.path().join(file);
        let sasl = format!("cluster.upstream.sasl = {{ log_in_clients = true, {keys} = {path:?} }}");
        self.setup.clone().with("cluster.discovery_interval = '1h'").with(sasl)
    }

    /// Opens a session, and checks what it logged in with.
    #[track_caller]
    fn open(&self, kafgate: &Kafgate, expected: &str) -> Client {
        let mut client = kafgate.connect(1);
        client.broker_id();
        assert_eq!(logins_on(self.cluster.sessions().last().unwrap()), [expected]);
        client
    }

    /// Uses each client until it has been renewed or closed. Returns what those that are left were renewed with.
    fn renew(&self, clients: &mut Vec<Client>) -> Vec<String> {
        let logins = || self.cluster.sessions().iter().map(logins_on).collect::<Vec<_>>();
        let mut renewed_with = Vec::new();
        clients.retain_mut(|client| {
            let (before, mut is_open) = (logins(), true);
            eventually("a renewal", || {
                is_open = client.try_broker_id().is_some();
                !is_open || logins() != before
            });
            let renewed = logins().into_iter().zip(before).find(|(now, before)| is_open && now != before);
            renewed_with.extend(renewed.and_then(|(mut now, _)| now.pop()));
            is_open
        });
        renewed_with
    }

    fn times_sent(&self, credentials: &str) -> usize {
        self.cluster.broker(1).connections().iter().flat_map(logins_on).filter(|sent| sent == credentials).count()
    }
}

/// Three sessions that have logged in as `ann:a`, from the file `first`.
fn sessions_of_ann(site: &Site) -> (Kafgate, Vec<Client>) {
    let kafgate = site.setup(ANN, "first", "a").start();
    let clients = (0..3).map(|_| site.open(&kafgate, "ann:a")).collect();
    (kafgate, clients)
}

#[track_caller]
fn assert_only_new_sessions_change(keys: &str, file: &str, secret: &str, expected: &str) {
    let site = Site::accepting(&["ann:a", expected]);
    let (kafgate, mut clients) = sessions_of_ann(&site);
    fs::remove_file(site.folder.path().join("first")).unwrap();
    kafgate.apply(&site.setup(keys, file, secret).toml());
    clients.push(site.open(&kafgate, expected));
    for _ in 0..2 {
        assert_eq!(site.renew(&mut clients), ["ann:a", "ann:a", "ann:a", expected]);
    }
    assert!(kafgate.logged("login rejected").iter().all(|line| line["renewal"] == false));
}

#[test]
fn open_sessions_keep_their_user_when_its_file_is_gone() {
    assert_only_new_sessions_change(BOB, "second", "b", "bob:b");
}

#[test]
fn open_sessions_keep_their_user_when_its_file_holds_the_new_users_password() {
    assert_only_new_sessions_change(BOB, "first", "b", "bob:b");
}

#[test]
fn open_sessions_keep_their_mechanism() {
    assert_only_new_sessions_change(TOKEN, "second", &token("ann", 1), &token("ann", 1));
}

#[test]
fn open_sessions_renew_with_a_new_password_of_their_user() {
    let site = Site::accepting(&["ann:a"]);
    let (kafgate, mut clients) = sessions_of_ann(&site);
    site.accept_only(&["ann:edited"]);
    site.write("first", "edited");
    assert_eq!(site.renew(&mut clients), ["ann:edited"; 3]);

    site.accept_only(&["ann:moved"]);
    kafgate.apply(&site.setup(ANN, "second", "moved").toml());
    site.open(&kafgate, "ann:moved");
    assert_eq!(site.renew(&mut clients), ["ann:moved"; 3]);
}

#[test]
fn a_reload_with_a_wrong_password_closes_no_open_session() {
    let site = Site::accepting(&["ann:a"]);
    let (kafgate, mut clients) = sessions_of_ann(&site);
    kafgate.apply(&site.setup(ANN, "second", "mistyped").toml());
    assert_eq!(site.renew(&mut clients), ["ann:a"; 3]);
}

#[test]
fn a_password_that_is_written_long_before_its_user_is_reloaded_closes_one_session() {
    let site = Site::accepting(&["ann:a", "bob:b"]);
    let (kafgate, mut clients) = sessions_of_ann(&site);
    let next = site.setup(BOB, "first", "b");
    assert_eq!(site.renew(&mut clients), ["ann:a"; 2]);
    kafgate.apply(&next.toml());
    assert_eq!(site.renew(&mut clients), ["ann:a"; 2]);
}

#[test]
fn the_sessions_of_a_deleted_user_end_after_one_failed_login() {
    let site = Site::accepting(&["ann:a", "bob:b"]);
    let (kafgate, mut clients) = sessions_of_ann(&site);
    kafgate.apply(&site.setup(BOB, "second", "b").toml());
    clients.push(site.open(&kafgate, "bob:b"));
    site.accept_only(&["bob:b"]);
    let before = site.times_sent("ann:a");
    assert_eq!(site.renew(&mut clients), ["bob:b"]);
    assert_eq!(site.times_sent("ann:a"), before + 1);
}

#[test]
fn after_a_reload_open_sessions_follow_the_token_file_of_their_principal() {
    let [first, second, third, bobs] = [token("ann", 1), token("ann", 2), token("ann", 3), token("bob", 1)];
    let site = Site::accepting(&[&first, &second, &third, &bobs]);
    let kafgate = site.setup(TOKEN, "first", &first).start();
    let mut clients = vec![site.open(&kafgate, &first)];

    kafgate.apply(&site.setup(TOKEN, "second", &bobs).toml());
    site.open(&kafgate, &bobs);
    site.write("first", &second);
    assert_eq!(site.renew(&mut clients), [second]);

    kafgate.apply(&site.setup(TOKEN, "third", &third).toml());
    site.open(&kafgate, &third);
    assert_eq!(site.renew(&mut clients), [third]);
}

#[test]
fn a_token_of_another_principal_ends_only_the_old_sessions() {
    let [anns, bobs] = [token("ann", 1), token("bob", 1)];
    let site = Site::accepting(&[&anns, &bobs]);
    let kafgate = site.setup(TOKEN, "first", &anns).start();
    let old: Vec<_> = (0..3).map(|_| site.open(&kafgate, &anns)).collect();
    site.write("first", &bobs);

    let mut new = vec![site.open(&kafgate, &bobs)];
    for client in old {
        assert_eq!(site.renew(&mut vec![client]), [""; 0]);
        new.push(site.open(&kafgate, &bobs));
    }
    assert_eq!(site.renew(&mut new), [&*bobs; 4]);
}

#[test]
fn a_poll_whose_renewal_is_rejected_reconnects_and_the_cluster_stays_reachable() {
    let [anns, bobs] = [token("ann", 1), token("bob", 1)];
    let site = Site::accepting(&[&anns, &bobs]);
    let kafgate = site.setup(TOKEN, "first", &anns).with("cluster.discovery_interval = '100ms'").start();
    site.write("first", &bobs);
    kafgate.await_words(&["login rejected", "Cannot change principals"]);

    site.open(&kafgate, &bobs);
    eventually("a poll that has renewed as the new principal", || {
        site.cluster.broker(1).connections().iter().any(|connection| logins_on(connection) == [&*bobs; 2])
    });
    for trouble in ["cluster is unreachable", "broker probe failed", "seed probe failed"] {
        assert!(kafgate.logged(trouble).is_empty(), "{trouble}");
    }
}
