//! The partitions and groups that depend on a broker.

use std::collections::BTreeSet;

use super::Judge;
use crate::addr::NodeId;
use crate::doctor::facts::OFFSETS_TOPIC;
use crate::doctor::words::{count, list, named};

impl Judge<'_> {
    /// What is lost with `brokers`, as the end of a sentence.
    pub(super) fn dependents(&self, brokers: &[NodeId]) -> String {
        let facts = self.facts;
        let led = || brokers.iter().flat_map(|&node| facts.topology.led_by(node));
        let data: Vec<&str> = led()
            .map(|(topic, _)| topic)
            .filter(|&topic| !facts.topology.topics[topic].internal && facts.topics.contains(topic))
            .collect();
        let mut losses = Vec::new();
        if !data.is_empty() {
            let topics: BTreeSet<&str> = data.iter().copied().collect();
            losses.push(format!("leads {} of {}", count(data.len(), "partition"), list(topics)));
        }
        let slots: Vec<i32> = led().filter(|(topic, _)| *topic == OFFSETS_TOPIC).map(|(_, slot)| slot.index).collect();
        let all_slots = facts.topology.topics.get(OFFSETS_TOPIC).map_or(0, |topic| topic.partitions.len());
        if !slots.is_empty() {
            let asked = self.examination.groups.iter().filter(|group| slots.contains(&slot_of(group, all_slots)));
            let seen = facts.groups.iter().filter(|group| brokers.contains(&group.coordinator)).map(|group| &group.id);
            let groups: BTreeSet<&String> = asked.chain(seen).collect();
            if !groups.is_empty() {
                losses.push(format!("coordinates {}", named("group", groups)));
            } else if self.examination.groups.is_empty() {
                losses.push(format!("coordinates about {}% of all groups", 100 * slots.len() / all_slots));
            }
        }
        if losses.is_empty() { String::new() } else { format!("; it {}", losses.join(", and ")) }
    }
}

/// The partition of `__consumer_offsets` whose leader coordinates `group`, by Java's string hash. FindCoordinator
/// would say too, but it creates that topic where there is none.
pub(super) fn slot_of(group: &str, slots: usize) -> i32 {
    let hash = group.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % i32::try_from(slots).unwrap_or(i32::MAX).max(1)
}
