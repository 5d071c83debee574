//! Ways to ask a kafgate about itself.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use kafka_protocol::messages::ApiVersionsRequest;
use serde_json::Value;

pub use crate::support::http::{connect, exchange, get, get_with};
use crate::support::{Client, Cluster, Kafgate, Outcome, Setup, eventually, request_frame, text};

/// A kafgate with an admin listener that has probed each of these brokers.
pub fn start(ids: &[i32]) -> (Cluster, Kafgate) {
    let cluster = Cluster::start(ids);
    let kafgate = Setup::new(&cluster).with_admin().start();
    eventually("every broker is probed", || {
        let states = column(&status(&kafgate, "")["clusters"][0]["brokers"], "state");
        states.len() == ids.len() && !states.contains(&"checking".into())
    });
    (cluster, kafgate)
}

pub fn status(kafgate: &Kafgate, query: &str) -> Value {
    let answer = get(kafgate.admin(), &format!("/status?{query}"));
    assert_eq!(answer.code, 200, "{answer:?}");
    serde_json::from_str(&answer.body).unwrap()
}

pub fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// By name and labels, as the exposition writes them.
pub fn series(kafgate: &Kafgate) -> BTreeMap<String, f64> {
    let body = get(kafgate.admin(), "/metrics").body;
    let samples = body.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
}

#[track_caller]
pub fn await_metric(kafgate: &Kafgate, name: &str, value: f64) {
    eventually(&format!("{name} is {value}"), || series(kafgate).get(name) == Some(&value));
}

/// A session that has said who it is.
pub fn session(from: &str, to: SocketAddr, client_id: &str, software: &str) -> Client {
    let mut client = Client::connect_from(from.parse::<IpAddr>().unwrap(), to);
    let hello = ApiVersionsRequest::default().with_client_software_name(text(software));
    client.write(&request_frame(3, 0, Some(client_id), &hello.with_client_software_version(text("1.0"))));
    client.read_frame();
    client
}

pub fn command(admin: SocketAddr, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    Outcome::of(|run| {
        run.args(["status", "--admin", &admin.to_string()]).args(arguments).envs(variables.iter().copied())
    })
}
