//! kafgate's config file, put together from pieces of TOML.

use std::net::SocketAddr;

use toml::{Table, Value};

#[derive(Clone)]
pub struct Settings {
    table: Table,
    other_clusters: Vec<Value>,
}

impl Settings {
    /// One cluster, and kafgate's defaults for all else.
    pub fn new(seeds: impl IntoIterator<Item = impl ToString>, listen: SocketAddr) -> Self {
        let seeds: Vec<String> = seeds.into_iter().map(|seed| seed.to_string()).collect();
        let empty = Self { table: Table::new(), other_clusters: Vec::new() };
        empty.with(format!("cluster = {{ bootstrap = {seeds:?}, listen = '{listen}' }}"))
    }

    /// Merges TOML in which `cluster` is a plain table, as in `cluster.idle_timeout = '1s'`. Arrays are replaced.
    pub fn with(mut self, toml: impl AsRef<str>) -> Self {
        merge(&mut self.table, toml.as_ref().parse().unwrap());
        self
    }

    /// Adds the first cluster of `other`.
    pub fn and_cluster(mut self, other: &Self) -> Self {
        self.other_clusters.push(other.table["cluster"].clone());
        self
    }

    /// The file's text.
    pub fn toml(&self) -> String {
        let mut table = self.table.clone();
        let clusters = std::iter::once(&self.table["cluster"]).chain(&self.other_clusters);
        table.insert("cluster".into(), Value::Array(clusters.cloned().collect()));
        table.to_string()
    }
}

fn merge(into: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (into.get_mut(&key), change) {
            (Some(Value::Table(table)), Value::Table(change)) => merge(table, change),
            (_, change) => drop(into.insert(key, change)),
        }
    }
}
