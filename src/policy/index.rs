//! Finds the entries that one selector lets through, at a cost that does not grow with their number.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use fixedbitset::FixedBitSet;
use ipnet::IpNet;

use crate::config::Pattern;

/// Entries, by their positions.
pub(super) type Entries = FixedBitSet;

pub(super) struct Networks {
    /// The entries without this selector.
    open: Entries,
    by_network: HashMap<IpNet, Vec<usize>>,
    prefix_lengths: BTreeSet<u8>,
}

pub(super) struct Names {
    open: Entries,
    by_prefix: HashMap<Box<str>, Vec<(usize, Pattern)>>,
    prefix_lengths: BTreeSet<usize>,
}

/// The positions at which `flags` is true.
pub(super) fn entries_where(flags: impl ExactSizeIterator<Item = bool>) -> Entries {
    let mut entries = Entries::with_capacity(flags.len());
    flags.enumerate().for_each(|(entry, flag)| entries.set(entry, flag));
    entries
}

impl Networks {
    pub fn new<'a>(selectors: impl ExactSizeIterator<Item = &'a Vec<IpNet>> + Clone) -> Self {
        let mut by_network = HashMap::<_, Vec<_>>::new();
        for (entry, networks) in selectors.clone().enumerate() {
            networks.iter().for_each(|network| by_network.entry(network.trunc()).or_default().push(entry));
        }
        let prefix_lengths = by_network.keys().map(IpNet::prefix_len).collect();
        Self { open: entries_where(selectors.map(Vec::is_empty)), by_network, prefix_lengths }
    }

    pub fn matching(&self, address: IpAddr) -> Entries {
        let around = self.prefix_lengths.iter().filter_map(|&length| IpNet::new(address, length).ok());
        let mut entries = self.open.clone();
        entries.extend(around.filter_map(|network| self.by_network.get(&network.trunc())).flatten().copied());
        entries
    }
}

impl Names {
    pub fn new<'a>(selectors: impl ExactSizeIterator<Item = &'a Vec<Pattern>> + Clone) -> Self {
        let mut by_prefix = HashMap::<Box<str>, Vec<_>>::new();
        for (entry, patterns) in selectors.clone().enumerate() {
            for pattern in patterns {
                by_prefix.entry(pattern.prefix().into()).or_default().push((entry, pattern.clone()));
            }
        }
        let prefix_lengths = by_prefix.keys().map(|prefix| prefix.len()).collect();
        Self { open: entries_where(selectors.map(Vec::is_empty)), by_prefix, prefix_lengths }
    }

    /// The entries that have no such selector, or one that matches any of `names`.
    pub fn matching<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Entries {
        let mut entries = self.open.clone();
        for name in names {
            let prefixes = self.prefix_lengths.range(..=name.len()).filter_map(|&length| name.get(..length));
            let patterns = prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).flatten();
            entries.extend(patterns.filter(|(_, pattern)| pattern.matches(name)).map(|(entry, _)| *entry));
        }
        entries
    }

    pub fn is_unused(&self) -> bool {
        self.by_prefix.is_empty()
    }
}
