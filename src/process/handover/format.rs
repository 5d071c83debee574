//! The routes as they pass from one binary to the next. This is a stored format: a change, also to [`Layout`], needs a
//! new version, and every earlier one must still be read.

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::addr::{AdvertisedAddr, ListenAddr, NodeId, PortRange, RealAddr};
use crate::routing::{KnownBroker, Layout};

const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Version2 {
    version: u64,
    clusters: Vec<Layout>,
}

/// Version 1 is a bare list of these.
#[derive(Deserialize)]
struct Cluster1 {
    name: String,
    table: Table1,
    seeds: Vec<RealAddr>,
    range: Option<PortRange>,
    endpoints: Vec<(NodeId, ListenAddr, AdvertisedAddr)>,
}

#[derive(Deserialize)]
struct Table1 {
    cluster_id: Option<String>,
    brokers: BTreeMap<NodeId, Broker1>,
}

#[derive(Deserialize)]
struct Broker1 {
    real: RealAddr,
    absent_since: Option<SystemTime>,
    live: bool,
    doubt: Option<RealAddr>,
    bar: Option<Value>,
}

pub(super) fn write(layouts: &[Layout]) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Version2 { version: VERSION, clusters: layouts.to_vec() })?)
}

pub(super) fn read(line: &str, now: SystemTime) -> io::Result<Vec<Layout>> {
    let document: Value = serde_json::from_str(line)?;
    match document["version"].as_u64() {
        None => Ok(Vec::<Cluster1>::deserialize(document)?.into_iter().map(|it| from_version_1(it, now)).collect()),
        Some(VERSION) => Ok(Version2::deserialize(document)?.clusters),
        Some(newer) => Err(io::Error::other(format!(
            "the running kafgate hands over its routes in format {newer}, and this older one reads up to {VERSION}; \
             to go back to it, restart kafgate"
        ))),
    }
}

fn from_version_1(Cluster1 { name, table, seeds, range, endpoints }: Cluster1, now: SystemTime) -> Layout {
    let mut endpoints = BTreeMap::from_iter(endpoints.into_iter().map(|(id, listen, told)| (id, (listen, told))));
    let broker = |(id, Broker1 { real, absent_since, live, doubt, bar })| KnownBroker {
        id,
        real,
        endpoint: endpoints.remove(&id),
        absent_for: absent_since.map(|since| now.duration_since(since).unwrap_or_default()),
        live,
        unconfirmed: Vec::from_iter(doubt),
        displaced: bar
            .is_some_and(|bar| bar == "WrongBroker" || bar == "OtherCluster" || bar.get("Replaced").is_some()),
    };
    Layout {
        name,
        cluster_id: table.cluster_id,
        seeds,
        range,
        brokers: table.brokers.into_iter().map(broker).collect(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const BROKER: &str = r#""real":{"host":"k2","port":9092},"live":true"#;
    const ENDPOINT: &str = r#""10.0.0.5:30002",{"host":"gate","port":30002}"#;

    fn version_2() -> String {
        format!(
            r#"{{"version":2,"clusters":[{{"name":"main","cluster_id":"id","seeds":[],"range":{{"first":30000,"last":30099}},
            "brokers":[{{"id":2,{BROKER},"endpoint":[{ENDPOINT}],"absent_for":{{"secs":60,"nanos":0}},
            "unconfirmed":[{{"host":"new","port":9092}}],"displaced":true}}]}}]}}"#
        )
    }

    #[test]
    fn version_1_means_the_same_as_version_2_which_is_what_is_written() {
        let version_1 = format!(
            r#"[{{"name":"main","seeds":[],"range":{{"first":30000,"last":30099}},"endpoints":[[2,{ENDPOINT}]],
            "table":{{"cluster_id":"id","holders":{{"30002":2}},"brokers":{{"2":{{{BROKER},"vetted":true,
            "absent_since":{{"secs_since_epoch":40,"nanos_since_epoch":0}},"bar":{{"Replaced":5}},"dial_failed":false,
            "doubt":{{"host":"new","port":9092}},"dismissed":null}}}}}}}}]"#
        );
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
        let layouts = read(&version_1, now).unwrap();
        assert_eq!(layouts, read(&version_2(), now).unwrap());
        let written: Value = serde_json::from_slice(&write(&layouts).unwrap()).unwrap();
        assert_eq!(written, version_2().parse::<Value>().unwrap());
    }

    #[test]
    fn a_later_version_is_refused_with_the_way_back() {
        let error = read(r#"{"version":3}"#, SystemTime::now()).unwrap_err();
        assert!(error.to_string().contains("restart kafgate"), "{error}");
    }
}
