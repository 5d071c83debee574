//! Client entries: who gets in, with which limits, and who is cut off.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, SaslAuthenticateRequest, SaslHandshakeRequest};
use rcgen::{DistinguishedName, DnType};

use crate::client_leg::Terminating;
use crate::pki::{Ca, Leaf};
use crate::refusal::{assert_no_broker_reached, assert_refused};
use crate::support::sasl::plain_requests;
use crate::support::{
    Client, Cluster, ECHO, Kafgate, Reply, Sasl, Setup, Step, assert_says, eventually, own_ip, produce, raw_request,
    request_frame, sized, text, wait_for,
};

const DELETE_TOPICS: i16 = ApiKey::DeleteTopics as i16;

/// Any user's password is `right`.
fn any_user() -> Sasl {
    let accept =
        |token: &[u8]| if token.ends_with(b"\0right") { Step::Accept(vec![]) } else { Step::Reject("no".into()) };
    Sasl::new("PLAIN", move || accept).or(Sasl::new("VENDOR", move || accept))
}

/// `entries` are the items of an array.
fn only(entries: &str) -> String {
    format!("cluster.unlisted_clients = 'deny'\ncluster.client = [{entries}]")
}

fn start_with_logins(entries: &str) -> (Cluster, Kafgate) {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(any_user());
    let own = "cluster.upstream.sasl = { mechanism = 'PLAIN', username = 'kafgate', password_env = 'PW' }";
    let kafgate = Setup::new(&cluster).with(own).with_variable("PW", "right").with(only(entries)).start();
    (cluster, kafgate)
}

fn reload(kafgate: &Kafgate, entries: &str) {
    kafgate.apply(&Setup::clone(kafgate).with(only(entries)).toml());
}

#[track_caller]
fn logged_in(kafgate: &Kafgate, user: &str) -> Client {
    let mut client = kafgate.connect(1);
    assert_eq!(client.try_log_in(user, "right").unwrap(), 0);
    assert_eq!(client.broker_id(), 1);
    client
}

fn requests_of(cluster: &Cluster, key: i16) -> usize {
    let requests = cluster.broker(1).requests();
    requests.iter().filter(|request| request.key == key).count()
}

fn offers(client: &mut Client, version: i16, key: i16) -> bool {
    client.call(version, &ApiVersionsRequest::default()).api_keys.iter().any(|api| api.api_key == key)
}

#[test]
fn a_password_works_only_from_its_network_and_never_reaches_a_broker_from_another() {
    let (home, away) = (own_ip(), own_ip());
    let (cluster, kafgate) =
        start_with_logins(&format!("{{ name = 'a', user = 'a', from = '{home}' }}, {{ name = 'b', user = 'b' }}"));
    let from = |source: IpAddr| Client::connect_from(source, kafgate.endpoint(1));
    for version in 0..=2 {
        let (mut client, (handshake, token)) = (from(away), plain_requests("a", "right"));
        client.call(1, &handshake);
        let answer = client.call(version, &token);
        assert_eq!(answer.error_code, 58);
        assert_says(answer.error_message.unwrap(), &["kafgate refused this client: ", "not checked"]);
        assert_eq!(client.await_close().unread, b"");
    }
    let mut bare = from(away);
    bare.call(0, &plain_requests("a", "right").0);
    bare.write(&sized(b"\0a\0right"));
    assert_eq!(bare.await_close().unread, b"");
    assert_eq!(requests_of(&cluster, ApiKey::SaslAuthenticate as i16), 0);
    assert!(kafgate.await_close_reason("client_denied")["user"].is_null(), "a claimed name was logged");

    let mut client = from(home);
    assert_eq!((client.try_log_in("a", "right").unwrap(), client.broker_id()), (0, 1));
    let opened = kafgate.await_log("session opened");
    assert_eq!([&opened["user"], &opened["entry"]], ["a", "a"]);
}

#[test]
fn a_client_that_its_address_rules_out_costs_no_dial() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with(only("{ name = 'a', user = 'a', from = '192.0.2.0/24' }")).start();
    kafgate.connect(1).await_close();
    assert_says(&kafgate.await_close_reason("client_denied")["detail"], &["unlisted_clients"]);
    assert_no_broker_reached(&cluster);

    let over_tls = Terminating::start(|_, _| only("{ name = 'a', from = '192.0.2.0/24' }"));
    over_tls.kafgate.connect(1).await_close();
    over_tls.kafgate.await_close_reason("client_denied");
}

#[test]
fn requests_pipelined_behind_a_login_pass_only_if_it_succeeds() {
    let (cluster, kafgate) = start_with_logins("{ name = 'a', user = 'a' }");
    let pipeline = |password| {
        let ((handshake, token), mut client) = (plain_requests("a", password), kafgate.connect(1));
        let login = [request_frame(1, 1, None, &handshake), request_frame(2, 2, None, &token)].concat();
        client.write(&[login, request_frame(9, 3, None, &produce(0, "record")), raw_request(ECHO, 0, 4, b"")].concat());
        client
    };
    pipeline("wrong").await_close();
    let closed = kafgate.await_close_reason("client_login_failed");
    assert!(closed["entry"] == "a" && closed["user"].is_null() && closed["level"] == "WARN", "{closed}");
    assert_eq!(requests_of(&cluster, 0), 0);
    let _open = pipeline("right");
    eventually("both pass", || [0, ECHO].map(|key| requests_of(&cluster, key)) == [1, 1]);
}

#[test]
fn a_listener_without_sasl_gives_nobody_a_user() {
    let cluster = Cluster::start(&[1]);
    cluster.on(|request, _| match request.is::<SaslHandshakeRequest>() {
        true => request.raw_reply(&[0, 34, 0, 0, 0, 0]),
        false => request.raw_reply(&[0; 8]),
    });
    let kafgate = Setup::new(&cluster).with(only("{ name = 'a', user = 'a' }")).start();
    let (mut client, (handshake, token)) = (kafgate.connect(1), plain_requests("a", "any"));
    assert_eq!(client.call(1, &handshake).error_code, 34);
    assert!(client.try_call(0, &token).is_err());
    assert_refused(kafgate.connect(1));
    assert_eq!(cluster.broker(1).requests().len(), 1);
}

#[test]
fn each_further_login_is_judged_again() {
    let (_cluster, kafgate) = start_with_logins("{ name = 'a', user = 'a', new_sessions_per_second = 1 }");
    let mut client = logged_in(&kafgate, "a");
    assert_eq!((client.try_log_in("a", "right").unwrap(), client.broker_id()), (0, 1));
    assert_eq!(client.try_log_in("b", "right").unwrap(), 58);
    assert_eq!(kafgate.await_close_reason("client_denied")["user"], "a");
    assert_eq!(kafgate.logged("session opened").len(), 1);
}

#[test]
fn a_login_with_no_readable_name_gets_in_only_by_its_mechanism() {
    let by_user = "{ name = 'old', user = 'old', deny = true }, { name = 'all' }";
    let (_cluster, kafgate) = start_with_logins(by_user);
    let log_in = || {
        let mut client = kafgate.connect(1);
        client.call(1, &SaslHandshakeRequest::default().with_mechanism(text("VENDOR")));
        (client.call(2, &SaslAuthenticateRequest::default().with_auth_bytes("\0right".into())), client)
    };
    assert_says(log_in().0.error_message.unwrap(), &["cannot read the name"]);
    reload(&kafgate, &format!("{{ name = 'vendor', mechanism = 'vendor' }}, {by_user}"));
    assert_eq!(log_in().1.broker_id(), 1);
    assert_eq!(kafgate.await_log("session opened")["entry"], "vendor");
}

#[test]
fn a_handshake_that_is_turned_down_does_not_change_the_mechanism_of_a_login() {
    let entries = "{ name = 'vendor', mechanism = 'VENDOR' }, { name = 'admins', mechanism = 'GSSAPI' }";
    let cluster = Cluster::start(&[1]);
    // Kafka turns a second handshake down, and keeps the connection and its login.
    cluster.on(|request, _| match ApiKey::try_from(request.key) {
        Ok(ApiKey::SaslHandshake) => {
            let is_first = &*request.body::<SaslHandshakeRequest>().mechanism == "VENDOR";
            request.raw_reply(&[0, if is_first { 0 } else { 34 }, 0, 0, 0, 0])
        }
        Ok(ApiKey::SaslAuthenticate) => request.raw_reply(&[0; 8]),
        _ => Reply::Usual,
    });
    let kafgate = Setup::new(&cluster).with(only(entries)).start();
    let handshake = |name| SaslHandshakeRequest::default().with_mechanism(text(name));
    let mut client = kafgate.connect(1);
    client.call(1, &handshake("VENDOR"));
    assert_eq!(client.call(0, &SaslAuthenticateRequest::default()).error_code, 0);
    assert_eq!(client.call(1, &handshake("GSSAPI")).error_code, 34);
    assert_eq!(client.broker_id(), 1);
    assert_eq!(kafgate.await_log("session opened")["entry"], "vendor");
}

#[test]
fn an_entrys_sessions_are_charged_on_acceptance_and_counted_across_a_reload() {
    let entries = "{ name = 'a', user = 'a*', sessions = 2 }, { name = 'b', user = 'b' }";
    let (_cluster, kafgate) = start_with_logins(entries);
    let mut claimants = [(); 3].map(|()| kafgate.connect(1));
    claimants.iter_mut().for_each(|client| assert_eq!(client.try_log_in("a", "wrong").unwrap(), 58));
    let mut open = vec![logged_in(&kafgate, "a1"), logged_in(&kafgate, "a2")];
    reload(&kafgate, &format!("{{ name = 'new', user = 'c' }}, {entries}"));
    assert!(kafgate.connect(1).try_log_in("a3", "right").is_err(), "it must be closed, so that it tries again");
    assert_eq!(kafgate.await_close_reason("too_many_sessions_in_entry")["entry"], "a");
    logged_in(&kafgate, "b");
    open.pop();
    wait_for("there is room", || kafgate.connect(1).try_log_in("a3", "right").ok());
}

#[test]
fn a_clusters_limit_leaves_other_clusters_alone() {
    let (one, other) = (Cluster::start(&[1]), Cluster::start(&[1]));
    let second = Setup::new(&other);
    let kafgate = Setup::new(&one).with("cluster.sessions = 1").and_cluster("second", &second).start();
    let mut open = kafgate.connect(1);
    assert_eq!(open.broker_id(), 1);
    assert_refused(kafgate.connect(1));
    kafgate.await_close_reason("too_many_sessions_in_cluster");
    assert_eq!(Client::connect(second.endpoint(1)).broker_id(), 1);
}

#[test]
fn a_reload_closes_the_sessions_that_it_refuses_and_no_others() {
    let (cluster, kafgate) = start_with_logins("{ name = 'all', user = '*' }");
    let (mut leaked, mut other) = (logged_in(&kafgate, "leaked"), logged_in(&kafgate, "other"));
    reload(&kafgate, "{ name = 'cut', user = 'leaked', deny = true }, { name = 'rest', user = '*', deny_apis = [20] }");
    // It ignores its EOF, and goes on writing records that need no answer.
    wait_for("its writes fail", || leaked.try_send(9, &produce(0, "record")).err());
    let closed = kafgate.await_close_reason("client_denied");
    assert_eq!([&closed["user"], &closed["entry"]], ["leaked", "cut"]);
    assert_eq!(other.broker_id(), 1);
    other.write(&raw_request(DELETE_TOPICS, 0, 9, b""));
    assert_eq!(kafgate.await_close_reason("api_denied")["entry"], "rest");
    assert_eq!(requests_of(&cluster, DELETE_TOPICS), 0);
}

#[test]
fn a_denied_api_is_not_offered_once_it_is_sure_to_be_denied() {
    let (strict, cluster_api) = (own_ip(), ApiKey::CreateTopics as i16);
    let (_cluster, kafgate) = start_with_logins(&format!(
        "{{ name = 'a', user = 'a', deny_apis = 'DeleteTopics' }},
         {{ name = 'rest', from = '{strict}', deny_apis = 'DeleteTopics' }}, {{ name = 'b', user = 'b' }}"
    ));
    kafgate.reload(&Setup::clone(&kafgate).with("cluster.deny_apis = 'CreateTopics'").toml());
    for version in 0..=4 {
        assert!(!offers(&mut kafgate.connect(1), version, cluster_api));
        assert!(offers(&mut kafgate.connect(1), version, DELETE_TOPICS));
        assert!(!offers(&mut Client::connect_from(strict, kafgate.endpoint(1)), version, DELETE_TOPICS));
        assert!(!offers(&mut logged_in(&kafgate, "a"), version, DELETE_TOPICS));
        assert!(offers(&mut logged_in(&kafgate, "b"), version, DELETE_TOPICS));
    }
}

#[test]
fn a_lent_login_or_certificate_cannot_be_used_for_tokens() {
    let (cluster, kafgate) = start_with_logins("{ name = 'all' }");
    let mut own = logged_in(&kafgate, "a");
    own.write(&raw_request(38, 0, 9, b""));
    eventually("a client's own login may", || requests_of(&cluster, 38) == 1);
    kafgate.reload(&Setup::clone(&kafgate).with("cluster.upstream.sasl.log_in_clients = true").toml());

    let (over_tls, ca, folder) = (Cluster::start(&[1]), Ca::new(), crate::folder::Folder::new());
    over_tls.require_tls(ca.issue_to_brokers(&over_tls).server());
    let lending = folder.trust_brokers(&ca) + &folder.show_brokers(&ca.issue(&["kafgate"]));
    let with_certificate = Setup::new(&over_tls).with(lending).start();
    for key in 38..=41 {
        for kafgate in [&kafgate, &with_certificate] {
            let mut client = kafgate.connect(1);
            assert_eq!(client.broker_id(), 1);
            assert!(!offers(&mut client, 3, key));
            client.write(&raw_request(key, 0, 9, b""));
            client.await_close();
            kafgate.await_close_reason("api_denied");
        }
        assert_eq!([requests_of(&cluster, key), requests_of(&over_tls, key)], [usize::from(key == 38), 0]);
    }
}

fn issue_to(ca: &Ca, common_name: &str, sans: &[&str], not_after: Option<SystemTime>) -> Leaf {
    ca.issue_with(sans, |params| {
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationalUnitName, "web");
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.not_after = not_after.map_or(params.not_after, Into::into);
    })
}

#[test]
fn a_certificate_is_selected_by_its_subject_or_any_of_its_names() {
    let entries = "{ name = 'pay', subject = '*, ou=pay*' }, { name = 'svc', subject = 'cn=svc-*' },
                   { name = 'dns', san = 'DNS:*.Apps.test' }";
    let rig = Terminating::start(|folder, ca| folder.trust_clients(ca) + &only(entries));
    let connect = |name, sans| rig.connect(rig.ca.client_as(&issue_to(&rig.ca, name, sans, None)));
    assert_refused(connect("a,OU=pay", &[]));
    assert_eq!(rig.kafgate.await_close_reason("client_denied")["subject"], r"CN=a\,OU\=pay,OU=web");
    assert_no_broker_reached(&rig.cluster);
    assert_eq!([connect("svc-a", &[]).broker_id(), connect("b", &["other.test", "b.apps.test"]).broker_id()], [1, 1]);
    rig.kafgate.await_words(&["session opened", "CN=svc-a,OU=web", "\"svc\""]);
    rig.kafgate.await_words(&["session opened", "CN=b,OU=web", "\"dns\""]);
}

#[test]
fn a_session_ends_when_its_certificate_expires_or_its_ca_is_removed() {
    let second = Ca::new();
    let rig = Terminating::start(|folder, ca| folder.setting("cluster.tls.client_ca", ca.pem.clone() + &second.pem));
    let connect = |ca: &Ca, end| {
        let mut client = rig.connect(rig.ca.client_as(&issue_to(ca, "app", &[], end)));
        client.try_broker_id().map(|_| client)
    };
    let (mut staying, mut of_second) = (connect(&rig.ca, None).unwrap(), connect(&second, None).unwrap());
    let (end, mut expiring) = wait_for("a handshake ends in time", || {
        let end = SystemTime::now() + Duration::from_secs(2);
        Some((end, connect(&rig.ca, Some(end))?))
    });
    expiring.await_close();
    assert!(SystemTime::now() >= end);
    rig.kafgate.await_close_reason("certificate_expired");

    assert_eq!(of_second.broker_id(), 1);
    rig.folder.trust_clients(&rig.ca);
    of_second.await_close();
    rig.kafgate.await_close_reason("certificate_untrusted");
    assert_eq!(staying.broker_id(), 1);
}
