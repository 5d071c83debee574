//! Each proxy's config file and arguments.

use std::ffi::OsString;
use std::fmt::Write;

use super::{Contender, Peer, Ports};
use crate::Result;
use crate::host::Host;
use crate::support::Settings;
use crate::traffic::Node;

pub fn arguments(host: &Host, contender: &Contender, ports: Ports, tls: bool, extra: &str) -> Result<Vec<OsString>> {
    let with_file = |before: &[&str], extension: &str, text: String| -> Result<Vec<OsString>> {
        let file = host.write(&ports.file(extension), &text)?;
        Ok(before.iter().map(OsString::from).chain([file.into()]).collect())
    };
    match contender.peer {
        None | Some(Peer::Baseline) => with_file(&["run", "--config"], "toml", kafgate(host, ports, tls, extra)),
        Some(Peer::Haproxy) => with_file(&["-db", "-f"], "cfg", haproxy(host, ports, tls, contender.tuned)?),
        Some(Peer::KafkaProxy) => Ok(kafka_proxy(host, ports, tls, contender.tuned)),
        Some(Peer::Kroxylicious) => with_file(&["--config"], "yaml", kroxylicious(host, ports, tls)),
    }
}

/// The defaults, but for addresses and `extra`.
pub fn kafgate(host: &Host, ports: Ports, tls: bool, extra: &str) -> String {
    let (admin, first, last) = (ports.admin(), ports.first_broker_port(), ports.first_broker_port() + 99);
    let mut settings = Settings::new([Node::Foreground.real_addr()], ports.bootstrap()).with(format!(
        "admin.listen = '{admin}'
         log.format = 'json'
         cluster = {{ name = 'bench', broker_ports = '{first}-{last}' }}"
    ));
    if tls {
        let (cert, key) = (host.path("cert.pem"), host.path("key.pem"));
        settings = settings.with(format!("cluster.tls = {{ cert = {cert:?}, key = {key:?} }}"));
    }
    settings.with(extra).toml()
}

fn haproxy(host: &Host, ports: Ports, tls: bool, tuned: bool) -> Result<String> {
    let (global, defaults) = match (tuned, tls) {
        (false, _) => ("", ""),
        (true, false) => ("tune.pipesize 1048576", "option splice-request\n  option splice-response"),
        (true, true) => ("tune.bufsize 262144", ""),
    };
    let ssl = if tls { format!("ssl crt {}", host.path("both.pem").display()) } else { String::new() };
    let mut text = format!(
        "global
  nbthread 1
  maxconn 4000
  {global}
defaults
  mode tcp
  timeout connect 10s
  timeout client 1h
  timeout server 1h
  {defaults}
"
    );
    let brokers = Node::ALL.map(|node| (ports.broker(node), node));
    for (listen, node) in brokers.into_iter().chain([(ports.bootstrap(), Node::Foreground)]) {
        writeln!(text, "listen port{}\n  bind {listen} {ssl}\n  server broker {}", listen.port(), node.real_addr())?;
    }
    Ok(text)
}

fn kafka_proxy(host: &Host, ports: Ports, tls: bool, tuned: bool) -> Vec<OsString> {
    let mut arguments = vec!["server".to_owned(), format!("--http-listen-address={}", ports.admin())];
    let mapping = |node: Node| format!("--bootstrap-server-mapping={},{}", node.real_addr(), ports.broker(node));
    arguments.extend(Node::ALL.map(mapping));
    if tuned {
        arguments.extend(["request", "response"].map(|way| format!("--proxy-{way}-buffer-size=262144")));
    }
    if tls {
        let file = |kind| format!("--proxy-listener-{kind}-file={}", host.path(&format!("{kind}.pem")).display());
        arguments.extend(["--proxy-listener-tls-enable".to_owned(), file("cert"), file("key")]);
    }
    arguments.into_iter().map(OsString::from).collect()
}

/// No filters.
fn kroxylicious(host: &Host, ports: Ports, tls: bool) -> String {
    let mut gateway = serde_json::json!({
        "name": "bench",
        "portIdentifiesNode": { "bootstrapAddress": ports.bootstrap(), "nodeStartPort": ports.first_broker_port() },
    });
    if tls {
        let key =
            serde_json::json!({ "certificateFile": host.path("cert.pem"), "privateKeyFile": host.path("key.pem") });
        gateway["tls"] = serde_json::json!({ "key": key });
    }
    let target = serde_json::json!({ "bootstrapServers": Node::Foreground.real_addr() });
    serde_json::json!({ "virtualClusters": [{ "name": "bench", "targetCluster": target, "gateways": [gateway] }] })
        .to_string()
}
