//! AWS_MSK_IAM in a running kafgate, against a mock STS.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::fixtures::*;
use crate::support::{Cluster, Node, Sasl, Setup, Step, eventually};

const HOST: &str = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com";
const ROLE: &str = "arn:aws:iam::123456789012:role/gate";
const KEYS: &str = "aws_access_key_id = AKIDEXAMPLE\naws_secret_access_key = not-a-real-key";

type Record = Arc<Mutex<Vec<String>>>;

/// A broker whose principal is the key id up to its first dot, and the key id of each login.
fn iam_cluster() -> (Cluster, Setup, Record) {
    let (cluster, key_ids) = (Cluster::start(&[1]), Record::default());
    cluster.edit_map(|map| drop(map.nodes.insert(1, Node::new(HOST, 9098))));
    let record = key_ids.clone();
    let sasl = Sasl::new("AWS_MSK_IAM", move || {
        let record = record.clone();
        move |token: &[u8]| {
            let fields: serde_json::Value = serde_json::from_slice(token).unwrap();
            assert_eq!(fields["host"], HOST);
            let (key_id, scope) = fields["x-amz-credential"].as_str().unwrap().split_once('/').unwrap();
            assert_says(scope, &["/eu-west-1/kafka-cluster/"]);
            record.lock().unwrap().push(key_id.to_owned());
            Step::AcceptAs(key_id.split('.').next().unwrap().to_owned())
        }
    });
    cluster.require_sasl(sasl.expiring_after(Duration::from_secs(3)));
    let setup = Setup::with_seeds([format!("{HOST}:9098")])
        .with(format!("cluster.dial = ['*={}']", cluster.broker(1).addr))
        .with("cluster.upstream.sasl = { mechanism = 'AWS_MSK_IAM', log_in_clients = true }")
        .with_variable("AWS_CONFIG_FILE", "/dev/null")
        .with_variable("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
        .with_variable("AWS_EC2_METADATA_DISABLED", "true");
    (cluster, setup, key_ids)
}

/// Issues short-lived keys whose id is the session's name, a dot and a number. Returns its URL and the names.
fn sts() -> (String, Record) {
    let names = Record::default();
    let record = names.clone();
    let addr = serve(move |mut socket| {
        let request = read_http(&socket);
        let field = |name| request.split(['\n', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        let (action, name, mut names) = (field("Action="), field("RoleSessionName="), record.lock().unwrap());
        names.push(name.to_owned());
        let (number, expiry) = (names.len(), humantime::format_rfc3339(SystemTime::now() + Duration::from_secs(2)));
        let body = format!(
            "<{action}Response><{action}Result><Credentials><AccessKeyId>{name}.{number}</AccessKeyId>\
             <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{expiry}</Expiration>\
             </Credentials></{action}Result></{action}Response>"
        );
        let _ = socket.write_all(http(200, body).replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes());
    });
    (format!("http://{addr}"), names)
}

#[track_caller]
fn assert_session_outlives_a_refresh(profiles: &str, variables: &[(&str, &str)], name: &str) {
    let ((_cluster, setup, key_ids), (url, names), config) = (iam_cluster(), sts(), file_with(profiles));
    let own = [("AWS_ENDPOINT_URL", &*url), ("AWS_CONFIG_FILE", config.path().to_str().unwrap())];
    let kafgate =
        own.iter().chain(variables).fold(setup, |setup, (key, value)| setup.with_variable(key, value)).start();
    let mut client = kafgate.connect(1);
    client.broker_id();
    let last_key = || key_ids.lock().unwrap().last().cloned();
    let first_key = last_key();

    eventually("a login with new keys", || client.broker_id() == 1 && last_key() != first_key);

    let names = names.lock().unwrap();
    assert!(names.iter().all(|used| used == name), "{names:?}");
}

#[test]
fn an_iam_login_signs_the_brokers_own_name_with_keys_from_the_environment() {
    let (_cluster, setup, key_ids) = iam_cluster();
    let setup = setup.with_variable("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE");
    let kafgate = setup.with_variable("AWS_SECRET_ACCESS_KEY", "not-a-real-key").start();

    assert_eq!(kafgate.connect(1).broker_id(), 1);
    assert_eq!(key_ids.lock().unwrap()[0], "AKIDEXAMPLE");
    assert!(!kafgate.stderr().contains("not-a-real-key"));
}

#[test]
fn each_role_in_a_chain_of_profiles_keeps_its_session_name() {
    let profiles = format!(
        "[profile outer]\nrole_arn = {ROLE}\nsource_profile = inner\n\
         [profile inner]\nrole_arn = {ROLE}\nsource_profile = default\n[default]\n{KEYS}"
    );
    assert_session_outlives_a_refresh(&profiles, &[("AWS_PROFILE", "outer")], "kafgate");
}

#[test]
fn a_web_identity_in_a_profile_keeps_its_session_name() {
    let token = file_with("token");
    let profiles = format!("[default]\nrole_arn = {ROLE}\nweb_identity_token_file = {}", token.path().display());
    assert_session_outlives_a_refresh(&profiles, &[], "kafgate");
}

#[test]
fn a_web_identity_in_variables_keeps_its_session_name() {
    let token = file_with("token");
    let variables = [
        ("AWS_ROLE_ARN", ROLE),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.path().to_str().unwrap()),
        ("AWS_ROLE_SESSION_NAME", "chosen"),
    ];
    assert_session_outlives_a_refresh("", &variables[..2], "kafgate");
    assert_session_outlives_a_refresh("", &variables, "chosen");
}

#[test]
fn a_profiles_own_session_name_is_used() {
    let profiles =
        format!("[default]\nrole_arn = {ROLE}\nrole_session_name = chosen\nsource_profile = default\n{KEYS}");
    assert_session_outlives_a_refresh(&profiles, &[], "chosen");
}
