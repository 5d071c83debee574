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
    /// Each pattern is in one of the two, by the longer of its fixed ends.
    by_prefix: ByEnd,
    by_suffix: ByEnd,
}

#[derive(Default)]
struct ByEnd {
    patterns: HashMap<Box<str>, Vec<(usize, Pattern)>>,
    lengths: BTreeSet<usize>,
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
        let (mut by_prefix, mut by_suffix) = <(ByEnd, ByEnd)>::default();
        for (entry, patterns) in selectors.clone().enumerate() {
            for pattern in patterns {
                let (prefix, suffix) = (pattern.prefix(), pattern.suffix());
                let (index, end) =
                    if suffix.len() > prefix.len() { (&mut by_suffix, suffix) } else { (&mut by_prefix, prefix) };
                index.patterns.entry(end.into()).or_default().push((entry, pattern.clone()));
                index.lengths.insert(end.len());
            }
        }
        Self { open: entries_where(selectors.map(Vec::is_empty)), by_prefix, by_suffix }
    }

    /// Keeps those of `entries` that have no such selector, or one that matches any of `names`.
    pub fn narrow<'a>(&self, entries: &mut Entries, names: impl IntoIterator<Item = &'a str>) {
        let matching = |name: &'a str| {
            let by_prefix = self.by_prefix.matching(name, |length| name.get(..length));
            by_prefix.chain(self.by_suffix.matching(name, |length| name.get(name.len() - length..)))
        };
        let matched: Vec<usize> = names.into_iter().flat_map(matching).filter(|&entry| entries[entry]).collect();
        *entries &= &self.open;
        entries.extend(matched);
    }

    pub fn is_unused(&self) -> bool {
        self.open.is_full()
    }
}

impl ByEnd {
    fn matching<'a>(&'a self, name: &'a str, end: impl Fn(usize) -> Option<&'a str>) -> impl Iterator<Item = usize> {
        let ends = self.lengths.range(..=name.len()).filter_map(move |&length| end(length));
        let patterns = ends.filter_map(|end| self.patterns.get(end)).flatten();
        patterns.filter(|(_, pattern)| pattern.matches(name)).map(|(entry, _)| *entry)
    }
}
