//! Which sessions to show, and in what order. The query of `/status` and the flags of `kafgate status` are one thing.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{ClusterStatus, Session, spelt_out};
use crate::addr::{HostPort, NodeId};

#[derive(Debug, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Only this broker
    #[arg(long, value_name = "ID")]
    pub broker: Option<i32>,
    /// Only this client address; also lists the endpoints that it has not reached
    #[arg(long, value_name = "IP[:PORT]")]
    pub client: Option<String>,
    /// Only client ids that contain this, in any case
    #[arg(long, value_name = "TEXT")]
    pub client_id: Option<String>,
    /// Only the session that a broker knows by this source port
    #[arg(long, value_name = "PORT")]
    pub upstream_port: Option<u16>,
    /// Only sessions that have each of these words, in an address, a name or the oldest request
    #[arg(long, value_name = "WORDS")]
    pub search: Option<String>,
    /// The order of sessions [default: age]
    #[arg(long, value_name = "KEY")]
    pub sort: Option<Order>,
    /// Show no more sessions than this [default: all]
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<usize>,
    #[arg(skip)]
    pub offset: Option<usize>,
}

/// Quantities come largest first, and names in ascending order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Order {
    Age,
    Client,
    ClientId,
    Broker,
    BytesToBroker,
    BytesToClient,
    OldestRequest,
}

#[derive(Debug, thiserror::Error)]
pub enum BadFilter {
    #[error("no cluster is named \"{asked}\"; the clusters are {known}")]
    Cluster { asked: String, known: String },
    #[error("the client \"{0}\" is not an IP address; write one such as 10.20.0.7, or 10.20.0.7:51234 for one session")]
    Client(String),
}

impl Filter {
    pub fn wants_cluster(&self, name: Option<&str>) -> bool {
        self.cluster.as_ref().is_none_or(|wanted| name.is_some_and(|name| name.eq_ignore_ascii_case(wanted.trim())))
    }

    pub fn wants_broker(&self, id: Option<NodeId>) -> bool {
        self.broker.is_none_or(|wanted| id == Some(NodeId(wanted)))
    }

    /// A slip in the name must not look like a cluster without sessions.
    pub(super) fn check_cluster(&self, clusters: &[ClusterStatus]) -> Result<(), BadFilter> {
        let names: Vec<&str> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
        match &self.cluster {
            Some(asked) if !names.iter().any(|name| self.wants_cluster(Some(name))) => {
                Err(BadFilter::Cluster { asked: spelt_out(asked), known: names.join(", ") })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn client(&self) -> Result<Option<(IpAddr, Option<u16>)>, BadFilter> {
        let Some(text) = self.client.as_deref().map(str::trim) else { return Ok(None) };
        let with_port = text.parse::<SocketAddr>().ok().map(|addr| (addr.ip(), Some(addr.port())));
        let parsed = with_port.or_else(|| Some((HostPort::new(text, 0).ip()?, None)));
        let (ip, port) = parsed.ok_or_else(|| BadFilter::Client(spelt_out(text)))?;
        Ok(Some((ip.to_canonical(), port)))
    }

    /// Takes sessions oldest first. Returns how many match, and the part of them that was asked for.
    pub(super) fn apply(&self, all: impl Iterator<Item = Session>) -> Result<(usize, Vec<Session>), BadFilter> {
        let client = self.client()?;
        let client_id = self.client_id.as_deref().map(str::to_lowercase);
        let search = self.search.as_deref().unwrap_or_default().to_lowercase();
        let words: BTreeSet<&str> = search.split_whitespace().collect();
        let matches = |session: &Session| {
            let has_id = |part: &String| session.client_id.as_ref().is_some_and(|id| id.to_lowercase().contains(part));
            self.wants_cluster(session.cluster.as_deref())
                && self.wants_broker(session.broker)
                && client.is_none_or(|(ip, port)| {
                    session.client.ip() == ip && port.is_none_or(|port| session.client.port() == port)
                })
                && self.upstream_port.is_none_or(|port| session.upstream_source.is_some_and(|at| at.port() == port))
                && client_id.as_ref().is_none_or(has_id)
                && (words.is_empty() || has_words(session, &words))
        };
        let mut sessions: Vec<Session> = all.filter(matches).collect();
        sort(&mut sessions, self.sort.unwrap_or(Order::Age));
        let count = sessions.len();
        let part = sessions.into_iter().skip(self.offset.unwrap_or(0)).take(self.limit.unwrap_or(usize::MAX));
        Ok((count, part.collect()))
    }
}

fn has_words(session: &Session, words: &BTreeSet<&str>) -> bool {
    let addresses = [Some(session.client), session.upstream_source].into_iter().flatten().map(|addr| addr.to_string());
    let api = session.oldest_request.as_ref().map(|request| &request.api);
    let names = [session.client_id.as_ref(), session.software.as_ref(), session.cluster.as_ref(), api];
    let text =
        addresses.chain(names.into_iter().flatten().map(|name| name.to_lowercase())).collect::<Vec<_>>().join(" ");
    words.iter().all(|word| text.contains(word))
}

fn sort(sessions: &mut [Session], order: Order) {
    let waited = |session: &Session| session.oldest_request.as_ref().map_or(-1.0, |request| request.age_seconds);
    match order {
        Order::Age => {}
        Order::Client => sessions.sort_by_key(|session| session.client),
        Order::ClientId => sessions.sort_by_cached_key(|session| {
            (session.client_id.is_none(), session.client_id.as_deref().map(str::to_lowercase))
        }),
        Order::Broker => sessions.sort_by_cached_key(|session| (session.cluster.clone(), session.broker)),
        Order::BytesToBroker => sessions.sort_by_key(|session| Reverse(session.bytes_to_broker)),
        Order::BytesToClient => sessions.sort_by_key(|session| Reverse(session.bytes_to_client)),
        Order::OldestRequest => sessions.sort_by(|one, other| waited(other).total_cmp(&waited(one))),
    }
}
