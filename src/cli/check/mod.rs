//! `kafgate check`.

mod client;
mod described;
mod entries;
mod files;
mod matching;
mod terms;

use std::process::ExitCode;

use described::Described;
use entries::towards_brokers;
use futures_util::future::join_all;

use super::command::{block_on, complain, fail, fail_with_report};
use super::report::{self, firewall, passthrough, ports, section};
use crate::audit::check_path;
use crate::cluster::{Settings, survey};
use crate::config::{Cluster, Source};
use crate::routing::{Broker, Snapshot};

/// For `--client`, where 1 is a refusal.
const UNDECIDED: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Also ask the cluster, probe each broker, and print the firewall rules that are needed
    #[arg(long)]
    connect: bool,
    /// Say whether this client gets in, and why. Keys: user, mechanism, subject, san, from, cert (a file) and cluster
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = Described::parse)]
    client: Option<Described>,
    #[command(flatten)]
    source: Source,
}

/// What to print about one cluster, and what would keep it from serving.
struct Verdict {
    paragraphs: Vec<String>,
    faults: Vec<String>,
}

pub fn run(args: Args) -> ExitCode {
    let (config, notes) = match args.source.load() {
        Ok(loaded) => loaded,
        Err(faults) => return fail_with_report(if args.client.is_some() { UNDECIDED } else { 1 }, faults),
    };
    for note in notes {
        complain(format!("warning: {note}"));
    }
    if let Some(client) = &args.client {
        return match block_on(client::judge(&config, client, args.connect)) {
            Ok(Ok(status)) | Err(status) => status,
            Ok(Err(error)) => fail(UNDECIDED, error),
        };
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
        return fail_with_report(1, errors.join("\n\n"));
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
        routes = survey(towards_brokers(cluster, [])).await.map_err(|error| faults.push(error.to_string())).ok();
    }
    let mut sound = Vec::new();
    for entry in &cluster.clients.entries {
        let of_entry = files::of_entry(&entry.upstream);
        sound.extend(of_entry.is_empty().then(|| entry.clone()));
        faults.extend(of_entry.iter().map(|fault| entries::of_entry(entry, fault)));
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
        let (lines, of_entries) = match Settings::load(towards_brokers(cluster, sound)) {
            Ok(settings) => entries::try_all(&settings, routes).await,
            Err(error) => (Vec::new(), vec![error.to_string()]),
        };
        paragraphs.extend((!lines.is_empty()).then(|| section("Client entries:", lines)));
        faults.extend(of_entries);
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
