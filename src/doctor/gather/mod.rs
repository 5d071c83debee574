//! All the I/O of an examination. No request here changes anything.
//!
//! Every broker is asked at once, and one that is slow to fail does not delay the first look at the others' groups:
//! the wait for it and the watch on them overlap.

mod configs;
mod dial;
mod gaps;
mod groups;
mod hold;
mod identity;
mod logs;
mod members;
mod offsets;
mod probe;
mod transactions;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use kafka_protocol::ResponseError;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Examination;
use super::facts::{Facts, Group};
use crate::addr::NodeId;
use crate::client::Connection;
use crate::client::partitions::Partition;
use crate::net::tls::TlsFileError;
use dial::Connector;
use gaps::{Gaps, Why};
use probe::Prober;

/// Brokers list only what the user may describe. Asking for this name shows whether that is everything.
const NO_SUCH_NAME: &str = "kafgate-doctor-no-such-name";

const NO_LINK: &str = "no connection led to a broker";
const UNREACHED: &str = "no connection is known to lead there";
const LEFT_OUT: &str = "the broker left it out of its answer";

/// For each group that a response names.
type Answers<T> = BTreeMap<String, Result<T, ResponseError>>;

pub async fn gather(examination: &Examination) -> Result<Facts, TlsFileError> {
    let (connector, gaps) = (Connector::new(&examination.upstream)?, Gaps::default());
    let (sender, mut arrivals) = mpsc::unbounded_channel();
    let prober = Prober::new(examination, &connector, sender);
    let reading = async {
        let links = stream::poll_fn(|cx| arrivals.poll_recv(cx)).map(async |mut link| {
            groups::read_all(&mut link, examination, &gaps).await;
            link
        });
        let mut links: Vec<Link> = links.buffer_unordered(usize::MAX).collect().await;
        let worth = |link: &Link| (link.leaderless, link.node.is_some());
        let best = links.iter().map(worth).max();
        links.retain(|link| Some(worth(link)) == best);
        let mut facts = prober.take_map();
        read_cluster(examination, &connector, links, &mut facts, &gaps).await;
        facts
    };
    let (mut probes, mut facts) = tokio::join!(prober.rounds(), reading);
    prober.one_at_a_time(&mut probes).await;

    facts.seeds = probes.iter().filter(|probe| examination.seeds.contains(&probe.addr)).cloned().collect();
    facts.probes = probes.into_iter().filter(|probe| !facts.topology.brokers_at(&probe.addr).is_empty()).collect();
    facts.probes.sort_by_cached_key(|probe| facts.topology.brokers_at(&probe.addr));
    facts.gaps = gaps.take();
    Ok(facts)
}

/// Each step notes what it could not read, also where `links` is empty.
async fn read_cluster(
    examination: &Examination,
    connector: &Connector,
    mut links: Vec<Link>,
    facts: &mut Facts,
    gaps: &Gaps,
) {
    facts.now = millis(SystemTime::now());
    if facts.source.is_none() {
        return;
    }
    configs::find_topics(&mut links, examination, facts, gaps).await;
    groups::find_missing(&mut links, examination, facts, gaps).await;
    narrow(examination, facts, &mut links);
    configs::read(&mut links, facts, gaps).await;
    logs::read(&mut links, examination.watch, facts, gaps).await;
    facts.transactions = transactions::read(&mut links, facts, gaps).await;
    let watches = join_all(links.iter_mut().map(|link| watch::watch(link, &facts.logs, examination.watch, gaps)));
    facts.cuts = tokio::join!(hold::hold(examination, connector, facts, gaps), watches).0;
    facts.groups = links.into_iter().flat_map(|link| link.groups).collect();
    facts.groups.sort_by(|a, b| a.id.cmp(&b.id));
}

/// A working connection, at most one to each broker.
struct Link {
    /// `None` if it is not known who answers.
    node: Option<NodeId>,
    /// It serves any partition, and is then the only link.
    leaderless: bool,
    connection: Connection,
    /// Those that this broker coordinates, as they were at `groups_read`.
    groups: Vec<Group>,
    groups_read: Instant,
}

impl Link {
    fn serves(&self, partition: &Partition) -> bool {
        partition.leader.is_some() && (self.leaderless || partition.leader == self.node)
    }
}

/// Applies `--topic` and `--group`. Internal topics stay, because every client depends on them.
fn narrow(examination: &Examination, facts: &mut Facts, links: &mut [Link]) {
    let mut wanted: BTreeSet<&String> = examination.topics.iter().collect();
    if wanted.is_empty() {
        let partitions = links.iter().flat_map(|link| &link.groups).flat_map(Group::partitions);
        wanted = partitions.map(|(topic, _)| topic).collect();
    }
    let all = examination.topics.is_empty() && examination.groups.is_empty();
    let topics = facts.topology.topics.iter().filter(|(name, topic)| all || topic.internal || wanted.contains(name));
    facts.topics = topics.filter(|(_, topic)| !topic.partitions.is_empty()).map(|(name, _)| name.clone()).collect();
    if examination.groups.is_empty() && !all {
        for link in links {
            link.groups.retain(|group| group.partitions().any(|(topic, _)| facts.topics.contains(topic)));
        }
    }
}

fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}
