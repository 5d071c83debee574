//! The latest refusals and failed logins, for `/status`. A name that was only claimed is never kept.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::SystemTime;

use super::record::Record;
use crate::addr::NodeId;
use crate::metrics::CloseReason;

const MOST: usize = 100;
/// A client can vary its reason, and its entry by the name that it claims.
const MOST_OF_ONE_ADDRESS: usize = 10;

/// The refusals of one address with the same cluster, user, subject, entry and reason. The rest is of the last one.
#[derive(Clone, Debug)]
pub struct LatestRefusal {
    pub first: SystemTime,
    pub last: SystemTime,
    pub count: u64,
    pub cluster: Option<Box<str>>,
    pub client: SocketAddr,
    pub client_id: Option<Box<str>>,
    pub user: Option<Box<str>>,
    pub subject: Option<Box<str>>,
    pub entry: Option<Box<str>>,
    pub broker: Option<NodeId>,
    pub reason: CloseReason,
    pub detail: Option<Box<str>>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Refusals(VecDeque<LatestRefusal>);

impl Refusals {
    pub fn note(&mut self, record: &Record<'_>, now: SystemTime) {
        let Some(end) = record.end else { return };
        let mut new = LatestRefusal {
            first: now,
            last: now,
            count: 1,
            cluster: record.cluster.map(Into::into),
            client: record.client,
            client_id: record.client_id.map(Into::into),
            user: record.user.or(record.acts_as).map(Into::into),
            subject: record.certificate.map(|certificate| certificate.subject.clone()),
            entry: record.entry.map(Into::into),
            broker: record.broker,
            reason: end.reason,
            detail: end.detail.map(Into::into),
        };
        let list = &mut self.0;
        let of_address = |old: &LatestRefusal| old.client.ip() == record.client.ip();
        if let Some(old) = list.iter().rposition(|old| old.kind() == new.kind()).and_then(|at| list.remove(at)) {
            (new.first, new.count) = (old.first, old.count + 1);
        } else if list.iter().filter(|old| of_address(old)).count() >= MOST_OF_ONE_ADDRESS {
            list.iter().position(of_address).and_then(|oldest| list.remove(oldest));
        } else if list.len() >= MOST {
            list.pop_front();
        }
        list.push_back(new);
    }

    pub fn newest_first(&self) -> Vec<LatestRefusal> {
        self.0.iter().rev().cloned().collect()
    }
}

impl LatestRefusal {
    fn kind(&self) -> impl PartialEq {
        (self.client.ip(), self.reason, &self.entry, &self.cluster, &self.user, &self.subject)
    }
}
