//! `kafgate check`.

mod files;

use std::process::ExitCode;

use futures_util::future::join_all;

use super::command::block_on;
use super::report::{self, firewall, passthrough, ports};
use crate::audit::check_path;
use crate::cluster::survey;
use crate::config::{ClientTls, Cluster, Source};
use crate::routing::{Broker, Snapshot};

#[derive(clap::Args)]
pub struct Args {
    /// Also ask the cluster, probe each broker, and print the fewest firewall rules that will do
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    source: Source,
}

/// What to print about one cluster, and what would keep it from serving.
struct Verdict {
    paragraphs: Vec<String>,
    faults: Vec<String>,
}

pub fn run(args: Args) -> ExitCode {
    let (config, notes) = match args.source.load_with_notes() {
        Ok(loaded) => loaded,
        Err(faults) => return fail(&[faults.to_string()]),
    };
    for note in notes {
        eprintln!("warning: {note}");
    }
    let verdicts = match block_on(join_all(config.clusters.iter().map(|cluster| judge(cluster, args.connect)))) {
        Ok(verdicts) => verdicts,
        Err(status) => return status,
    };

    let mut errors = Vec::from_iter(files::of_admin(config.admin.as_ref()).map(|fault| format!("error: {fault}")));
    errors.extend(config.audit.iter().filter_map(|path| check_path(path).err()).map(|fault| format!("error: {fault}")));
    for (cluster, Verdict { paragraphs, faults }) in config.clusters.iter().zip(verdicts) {
        report::print(&paragraphs);
        errors.extend(faults.iter().map(|fault| format!("error: cluster {}: {fault}", cluster.name)));
    }
    if !errors.is_empty() {
        return fail(&errors);
    }
    let closing = match args.connect {
        true => "The settings are good, and every broker answers.",
        false => "The settings are good. No broker was asked; `--connect` does that.",
    };
    report::print(&[closing.to_owned()]);
    ExitCode::SUCCESS
}

async fn judge(cluster: &Cluster, connect: bool) -> Verdict {
    let mut faults = files::towards_brokers(cluster);
    let mut routes = None;
    if connect && faults.is_empty() {
        // A certificate for clients that does not load is reported below, and must not keep brokers from being asked.
        let tls = if cluster.tls == ClientTls::Passthrough { ClientTls::Passthrough } else { ClientTls::Off };
        let surveyed = survey(Cluster { tls, ..cluster.clone() }).await;
        routes = surveyed.map_err(|error| faults.push(error.to_string())).ok();
    }
    faults.extend(files::towards_clients(cluster, routes.as_deref()));

    let mut paragraphs = report::overview(cluster, routes.as_deref());
    paragraphs.extend(passthrough::broker_settings(cluster));
    if let Some(routes) = &routes {
        if !routes.brokers.is_empty() {
            paragraphs.push(firewall::fewest_rules(cluster, routes));
            paragraphs.extend(ports::smallest_range(cluster, routes));
        }
        paragraphs.extend(report::troubles(cluster, routes).await);
        faults.extend(shortfall(routes));
    }
    Verdict { paragraphs, faults }
}

fn shortfall(routes: &Snapshot) -> Option<String> {
    let serves = |it: &&Broker| it.address.live && it.unroutable().is_none() && !routes.lacks_port(it);
    match (routes.brokers.values().filter(serves).count(), routes.brokers.len()) {
        (_, 0) if routes.health.cannot_poll => {
            Some("`--connect` needs a login that the brokers accept, to list them".to_owned())
        }
        (_, 0) => Some("no broker was found".to_owned()),
        (served, all) => (served < all).then(|| format!("clients would reach {served} of {all} brokers")),
    }
}

fn fail(errors: &[String]) -> ExitCode {
    eprintln!("{}", errors.join("\n\n"));
    ExitCode::FAILURE
}
