//! What `run` prints at start and `check` prints on request. Each part is a paragraph of text.

mod brokers;
pub(super) mod firewall;
mod locate;
pub(super) mod passthrough;
pub(super) mod ports;
mod troubles;

use std::io::{self, Write};

use crate::config::{ClientTls, Cluster, Mode};
use crate::routing::Snapshot;
use crate::shell::printable_lines;

const SHARED_VIP_WARNING: &str = "\
WARNING: shared-vip is a misconfiguration, on purpose. Every broker is advertised at one address, so requests reach
the wrong broker: producers time out, consumers stall, and acks=0 records are lost with no error.
Use it only to see that happen. Broker ports and the endpoints of pins are not used in this mode.";

/// The table of brokers, the ports to open, the line for clients, and the fix for whatever failed.
/// It goes to standard error if the audit trail has standard output.
pub async fn print_start(routes: &Snapshot, has_stdout: bool) {
    let cluster = &routes.config;
    let mut paragraphs = overview(cluster, Some(routes));
    paragraphs.extend(troubles(cluster, routes).await);
    if !routes.health.reachable {
        paragraphs
            .push("Kafka is down or out of reach. kafgate stays up, and serves once a broker answers.".to_owned());
    }
    // A pipe that nobody reads must not hold up signals.
    tokio::task::spawn_blocking(move || match has_stdout {
        true => print(&paragraphs),
        false => print_to(io::stderr(), &paragraphs),
    });
}

/// Without routes, the table has what the config alone determines.
pub(super) fn overview(cluster: &Cluster, routes: Option<&Snapshot>) -> Vec<String> {
    let id = routes.and_then(|routes| routes.cluster_id.as_ref()).map(|id| format!(" (id {})", id.escape_debug()));
    let mut paragraphs = vec![
        format!("Cluster {}{}", cluster.name, id.unwrap_or_default()),
        routes.filter(|routes| !routes.brokers.is_empty()).map_or_else(|| brokers::planned(cluster), brokers::found),
        firewall::ports_to_open(cluster),
        for_clients(cluster),
    ];
    if cluster.mode != Mode::PerBroker {
        paragraphs.push(SHARED_VIP_WARNING.to_owned());
    }
    paragraphs
}

/// A paragraph for each thing that keeps kafgate from knowing a broker, or clients from reaching one.
pub(super) async fn troubles(cluster: &Cluster, routes: &Snapshot) -> Vec<String> {
    let mut paragraphs = Vec::from_iter(troubles::of_seeds(routes));
    paragraphs.extend(troubles::of_brokers(cluster, routes, &locate::seeds_by_broker(cluster, routes).await));
    paragraphs.extend(ports::missing(cluster, routes));
    paragraphs
}

fn for_clients(cluster: &Cluster) -> String {
    let mut lines = vec![format!("bootstrap.servers={}", cluster.bootstrap_endpoint)];
    let logs_in = cluster.upstream.sasl.as_ref().map(|login| !login.log_in_clients);
    match (cluster.tls != ClientTls::Off, logs_in) {
        (true, Some(true)) => lines.push("security.protocol=SASL_SSL".to_owned()),
        (true, Some(false)) => lines.push("security.protocol=SSL".to_owned()),
        (true, None) => lines.push("security.protocol=SSL    (SASL_SSL if the brokers want a login)".to_owned()),
        (false, Some(true)) => lines.push("security.protocol=SASL_PLAINTEXT".to_owned()),
        (false, _) => {}
    }
    if logs_in == Some(true) && cluster.clients.entries.iter().any(|entry| entry.upstream.login.is_some()) {
        let protocol = if cluster.tls == ClientTls::Off { "PLAINTEXT" } else { "SSL" };
        lines.push(format!("(security.protocol={protocol} for those whose entry has `act_as` or a login)"));
    }
    let is_local = cluster.listen.ip().is_loopback() && cluster.bootstrap_endpoint.ip() == Some(cluster.listen.ip());
    section(if is_local { "Give clients on this machine:" } else { "Give clients:" }, lines)
}

/// A heading, and its lines indented below it.
pub(super) fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body = lines.into_iter().collect::<Vec<_>>().join("\n");
    format!("{heading}\n{}", textwrap::indent(&body, "  "))
}

pub(super) fn print(paragraphs: &[String]) {
    print_to(io::stdout(), paragraphs);
}

/// Nobody may be reading, and that is no reason for a proxy to stop.
fn print_to(mut stream: impl Write, paragraphs: &[String]) {
    let _ = stream.write_all((printable_lines(&paragraphs.join("\n\n")) + "\n").as_bytes());
}

fn columns(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}

pub(super) fn with_commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
