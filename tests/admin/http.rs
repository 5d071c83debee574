//! Ways to ask a kafgate about itself.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::process::Command;

use kafka_protocol::messages::ApiVersionsRequest;
use serde_json::Value;

use crate::support::{Client, Cluster, Kafgate, PATIENCE, Setup, eventually, request_frame, text};

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub head: String,
    pub body: String,
}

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

pub fn connect(addr: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect_timeout(&addr, PATIENCE).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub fn exchange(mut socket: &TcpStream, request: &str) -> Answer {
    // A refusal may come, and a reset after it, before all is written.
    let _ = socket.write_all(request.as_bytes());
    let mut answer = Vec::new();
    let _ = socket.read_to_end(&mut answer);
    let answer = String::from_utf8(answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").expect("no answer came");
    Answer { code: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
}

pub fn get_with(addr: SocketAddr, path: &str, headers: &[&str]) -> Answer {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    exchange(&connect(addr), &format!("GET {path} HTTP/1.1\r\n{headers}\r\n"))
}

pub fn get(addr: SocketAddr, path: &str) -> Answer {
    get_with(addr, path, &[&format!("Host: {addr}")])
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

pub struct Printed {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(admin: SocketAddr, arguments: &[&str], variables: &[(&str, &str)]) -> Printed {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kafgate"));
    command.args(["status", "--admin", &admin.to_string()]).args(arguments).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Printed { code: output.status.code().unwrap(), stdout, stderr }
}
