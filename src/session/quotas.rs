//! The sessions of each cluster and each client entry. They are counted by name, so that a reload loses no count.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::audit::Event;
use crate::config::{ClientEntry, Config};
use crate::policy::{Allowance, Refusal};

#[derive(Default)]
pub struct Quotas(Mutex<HashMap<Arc<str>, OfCluster>>);

#[derive(Default)]
struct OfCluster {
    all: Counter,
    /// `None` is for the clients that no entry matches.
    entries: HashMap<Option<Arc<str>>, Counter>,
}

type Counter = Arc<Mutex<EntryCounts>>;

#[derive(Clone, Copy, Debug, Default)]
pub struct EntryCounts {
    pub allowance: Allowance,
    pub admitted: u64,
    pub refused: u64,
    pub failed_logins: u64,
}

/// One open session, until it is dropped.
pub struct Charge(Counter);

impl Quotas {
    pub fn enter_cluster(&self, cluster: &Arc<str>, most: Option<usize>) -> Result<Charge, Refusal> {
        let counter = self.0.lock().entry(cluster.clone()).or_default().all.clone();
        Charge::of(counter, |counts| match most {
            Some(most) if counts.allowance.open >= most => Err(Refusal::ClusterFull(most)),
            _ => Ok(()),
        })
    }

    /// `at` is `None` for a session that a reload has moved to this entry, to which no limit applies.
    pub(super) fn enter_entry(
        &self,
        cluster: &Arc<str>,
        entry: Option<&ClientEntry>,
        at: Option<Instant>,
    ) -> Result<Charge, Refusal> {
        Charge::of(self.counter(cluster, entry.map(|entry| &entry.name)), |counts| {
            if let Some((entry, now)) = entry.zip(at) {
                counts.allowance.take(entry, now)?;
            }
            counts.admitted += u64::from(at.is_some());
            Ok(())
        })
    }

    pub(super) fn count(&self, cluster: &Arc<str>, entry: Option<&Arc<str>>, event: Event) {
        let counter = self.counter(cluster, entry);
        let mut counts = counter.lock();
        *(if event == Event::LoginFailed { &mut counts.failed_logins } else { &mut counts.refused }) += 1;
    }

    /// Of the entries that have had a client.
    pub fn of_entries(&self, cluster: &str) -> HashMap<Option<Arc<str>>, EntryCounts> {
        let clusters = self.0.lock();
        let entries = clusters.get(cluster).into_iter().flat_map(|cluster| &cluster.entries);
        entries.map(|(name, counter)| (name.clone(), *counter.lock())).collect()
    }

    pub fn forget_removed(&self, config: &Config) {
        self.0.lock().retain(|name, counted| {
            let Some(cluster) = config.clusters.iter().find(|cluster| *cluster.name == **name) else { return false };
            let names = cluster.clients.entries.iter().map(|entry| Some(entry.name.clone())).chain([None]);
            counted.entries = names.filter_map(|name| counted.entries.remove_entry(&name)).collect();
            true
        });
    }

    fn counter(&self, cluster: &Arc<str>, entry: Option<&Arc<str>>) -> Counter {
        self.0.lock().entry(cluster.clone()).or_default().entries.entry(entry.cloned()).or_default().clone()
    }
}

impl Charge {
    fn of(counter: Counter, check: impl FnOnce(&mut EntryCounts) -> Result<(), Refusal>) -> Result<Self, Refusal> {
        {
            let mut counts = counter.lock();
            check(&mut counts)?;
            counts.allowance.open += 1;
        }
        Ok(Self(counter))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.lock().allowance.open -= 1;
    }
}
