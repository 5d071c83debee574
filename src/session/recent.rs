//! A map of bounded size, for what is remembered of clients after they have left.

use std::collections::HashMap;
use std::hash::Hash;

/// When it holds `MOST` values, the half that was used least lately is forgotten.
pub(super) struct Recent<K, V, const MOST: usize> {
    /// Each after the number of its last use.
    values: HashMap<K, (u64, V)>,
    uses: u64,
}

impl<K, V, const MOST: usize> Default for Recent<K, V, MOST> {
    fn default() -> Self {
        Self { values: HashMap::new(), uses: 0 }
    }
}

impl<K: Eq + Hash, V: Default, const MOST: usize> Recent<K, V, MOST> {
    /// Only this counts as a use.
    pub fn entry(&mut self, key: K) -> &mut V {
        if self.values.len() >= MOST {
            let mut last_uses: Vec<u64> = self.values.values().map(|(last_use, _)| *last_use).collect();
            let median = *last_uses.select_nth_unstable(MOST / 2).1;
            self.values.retain(|_, (last_use, _)| *last_use > median);
        }
        self.uses += 1;
        let (last_use, value) = self.values.entry(key).or_default();
        *last_use = self.uses;
        value
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.values.get(key).map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.values.values_mut().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_in_use_outlasts_any_number_of_others() {
        let mut recent = Recent::<u32, u32, 8>::default();
        for other in 1..=100 {
            *recent.entry(0) += 1;
            recent.entry(other);
            assert!(recent.values.len() <= 8);
        }
        assert_eq!((recent.get(&0), recent.get(&1)), (Some(&100), None));
    }
}
