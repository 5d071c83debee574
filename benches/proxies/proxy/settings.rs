//! Each proxy's config file and arguments.

use std::ffi::OsString;
use std::fmt::Write;
use std::net::SocketAddr;
use std::os::unix::fs::chown;

use super::entries::entries;
use super::{Contender, Launch, Peer, Ports};
use crate::Result;
use crate::bare::Plan;
use crate::host::Host;
use crate::support::Settings;
use crate::traffic::{Node, Setup, Tls};

pub fn arguments(host: &Host, contender: &Contender, ports: Ports, launch: &Launch) -> Result<Vec<OsString>> {
    let (setup, tuned) = (launch.setup, contender.tuned);
    let with_file = |before: &[&str], extension: &str, text: String| -> Result<Vec<OsString>> {
        let file = host.write(&ports.file(extension), &text)?;
        Ok(before.iter().map(OsString::from).chain([file.into()]).collect())
    };
    match contender.peer {
        None | Some(Peer::Baseline) => with_file(&["run", "--config"], "toml", kafgate(host, ports, launch)?),
        Some(Peer::Haproxy) => with_file(&["-db", "-f"], "cfg", haproxy(host, ports, setup, tuned)?),
        Some(Peer::KafkaProxy) => Ok(kafka_proxy(host, ports, setup, tuned)),
        Some(Peer::Kroxylicious) => with_file(&["--config"], "yaml", kroxylicious(host, ports, setup)),
        Some(Peer::Bare) => {
            let plan = Plan {
                routes: routes(ports, setup),
                setup,
                splices: tuned,
                peeks: contender.peeks,
                pki: host.pki.clone(),
            };
            with_file(&["bare"], "json", serde_json::to_string(&plan)?)
        }
    }
}

/// The defaults, but for addresses and what `launch` asks for.
pub fn kafgate(host: &Host, ports: Ports, launch: &Launch) -> Result<String> {
    let (admin, first, last) = (ports.admin(), ports.first_broker_port(), ports.first_broker_port() + 99);
    let [cert, key, ca, token] = ["cert.pem", "key.pem", "ca.pem", "admin.token"].map(|name| host.path(name));
    let setup = launch.setup;
    let mut settings = Settings::new([Node::Foreground.real_addr(setup)], ports.bootstrap()).with(format!(
        "admin = {{ listen = '{admin}', token_file = {token:?} }}
         log.format = 'json'
         cluster = {{ name = 'bench', broker_ports = '{first}-{last}' }}"
    ));
    if setup.tls != Tls::Off {
        settings = settings.with(format!("cluster.tls = {{ cert = {cert:?}, key = {key:?} }}"));
    }
    if setup.mutual {
        settings = settings.with(format!("cluster.tls.client_ca = {ca:?}"));
    }
    if setup.tls == Tls::Both {
        settings = settings.with(format!("cluster.upstream.tls.ca = {ca:?}"));
    }
    if launch.entries > 0 {
        // kafgate's user may not be able to create it.
        let trail = host.write(&ports.file("audit"), "")?;
        chown(&trail, launch.user, None)?;
        settings = settings.with(format!("audit.path = {trail:?}")).with(entries(launch.entries, setup));
    }
    Ok(settings.with(&launch.settings).toml())
}

/// For a proxy that knows no Kafka: each address to listen on, and the broker behind it.
fn routes(ports: Ports, setup: Setup) -> Vec<(SocketAddr, SocketAddr)> {
    let brokers = Node::ALL.map(|node| (ports.broker(node), node));
    let all = brokers.into_iter().chain([(ports.bootstrap(), Node::Foreground)]);
    all.map(|(listen, node)| (listen, node.real_addr(setup))).collect()
}

fn haproxy(host: &Host, ports: Ports, setup: Setup, tuned: bool) -> Result<String> {
    let (global, defaults) = match (tuned, setup.tls) {
        (false, _) => ("", ""),
        (true, Tls::Off) => ("tune.pipesize 1048576", "option splice-request\n  option splice-response"),
        (true, _) => ("tune.bufsize 262144", ""),
    };
    let verify = format!("verify required ca-file {}", host.path("ca.pem").display());
    let ssl = format!("ssl crt {}", host.path("both.pem").display());
    let bind = match (setup.tls, setup.mutual) {
        (Tls::Off, _) => String::new(),
        (_, false) => ssl,
        (_, true) => format!("{ssl} {verify}"),
    };
    let server = if setup.tls == Tls::Both { format!("ssl {verify}") } else { String::new() };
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
    for (listen, broker) in routes(ports, setup) {
        writeln!(text, "listen port{}\n  bind {listen} {bind}\n  server broker {broker} {server}", listen.port())?;
    }
    Ok(text)
}

fn kafka_proxy(host: &Host, ports: Ports, setup: Setup, tuned: bool) -> Vec<OsString> {
    let mut arguments = vec!["server".to_owned(), format!("--http-listen-address={}", ports.admin())];
    let mapping = |node: Node| format!("--bootstrap-server-mapping={},{}", node.real_addr(setup), ports.broker(node));
    arguments.extend(Node::ALL.map(mapping));
    if tuned {
        arguments.extend(["request", "response"].map(|way| format!("--proxy-{way}-buffer-size=262144")));
    }
    if setup.tls != Tls::Off {
        let file = |kind| format!("--proxy-listener-{kind}-file={}", host.path(&format!("{kind}.pem")).display());
        arguments.extend(["--proxy-listener-tls-enable".to_owned(), file("cert"), file("key")]);
    }
    let ca = host.path("ca.pem");
    if setup.mutual {
        arguments.push(format!("--proxy-listener-ca-chain-cert-file={}", ca.display()));
    }
    if setup.tls == Tls::Both {
        arguments.extend(["--tls-enable".to_owned(), format!("--tls-ca-chain-cert-file={}", ca.display())]);
    }
    arguments.into_iter().map(OsString::from).collect()
}

/// No filters.
fn kroxylicious(host: &Host, ports: Ports, setup: Setup) -> String {
    let mut gateway = serde_json::json!({
        "name": "bench",
        "portIdentifiesNode": { "bootstrapAddress": ports.bootstrap(), "nodeStartPort": ports.first_broker_port() },
    });
    if setup.tls != Tls::Off {
        let key =
            serde_json::json!({ "certificateFile": host.path("cert.pem"), "privateKeyFile": host.path("key.pem") });
        gateway["tls"] = serde_json::json!({ "key": key });
    }
    let trust = serde_json::json!({ "storeFile": host.path("ca.pem"), "storeType": "PEM" });
    if setup.mutual {
        gateway["tls"]["trust"] = trust.clone();
        gateway["tls"]["trust"]["trustOptions"] = serde_json::json!({ "clientAuth": "REQUIRED" });
    }
    let mut target = serde_json::json!({ "bootstrapServers": Node::Foreground.real_addr(setup) });
    if setup.tls == Tls::Both {
        target["tls"] = serde_json::json!({ "trust": trust });
    }
    serde_json::json!({ "virtualClusters": [{ "name": "bench", "targetCluster": target, "gateways": [gateway] }] })
        .to_string()
}
