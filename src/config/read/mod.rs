//! The tree becomes a [`Config`].
//!
//! Reading never stops at a fault: it takes the default and goes on. What it builds is thrown away in that case.

mod clients;
mod cluster;
mod endpoints;
mod exposure;
mod names;
mod overlaps;
mod pins;
mod process;
mod sasl;
mod table;
mod tls;
mod unknown;
mod upstream;

use table::Table;

use super::faults::Findings;
use super::input::Node;
use super::{Admin, Config, Upstream, keys, values};

pub fn config(tree: &Node, findings: &Findings) -> Config {
    let top = Table::open(tree, keys::TABLE, findings);
    let admin_table = top.table_or_empty(keys::admin::TABLE);
    let admin = process::admin(&admin_table);

    let mut tables = top.tables(keys::cluster::TABLE);
    if tables.is_empty() && findings.has_file() && !top.is_invalid(keys::cluster::TABLE) {
        top.fault(
            keys::cluster::TABLE,
            "no cluster is configured",
            "add [[cluster]], and below it bootstrap = [\"HOST:PORT\"]",
        );
    } else if tables.is_empty() && !findings.has_file() {
        tables.push(top.table_or_empty(keys::cluster::TABLE));
    }
    cluster::check_names(&tables);
    let drafts: Vec<cluster::Draft> = tables.into_iter().map(cluster::read).collect();
    let placed: Vec<&cluster::Draft> = drafts.iter().filter(|draft| draft.is_placed).collect();
    overlaps::check(&placed, admin.as_ref().map(|admin| (admin, &admin_table)));
    names::check(&placed);

    Config {
        clusters: drafts.into_iter().map(|draft| draft.cluster).collect(),
        admin,
        log: process::log(&top.table_or_empty(keys::log::TABLE)),
        audit: process::audit(&top),
        limits: process::limits(&top.table_or_empty(keys::limits::TABLE)),
        drain: process::drain(&top.table_or_empty(keys::drain::TABLE)),
        threads: top.get(keys::threads, values::count(1..=1024)),
        splice: top.get(keys::splice, values::boolean).unwrap_or(true),
    }
}

/// Whatever the other tables hold.
pub fn admin_alone(tree: &Node, findings: &Findings) -> Option<Admin> {
    process::admin(&Table::open(tree, keys::TABLE, findings).table_or_empty(keys::admin::TABLE))
}

/// For a tree that says only how to reach brokers.
pub fn upstream_alone(tree: &Node, findings: &Findings) -> Upstream {
    let cluster = Table::open(tree, keys::TABLE, findings).table_or_empty(keys::cluster::TABLE);
    upstream::read(&cluster, &cluster.table_or_empty(keys::cluster::upstream::TABLE))
}
