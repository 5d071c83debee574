//! Looking again at the groups that look faulty, until they move or the time is up.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Gaps, Link, groups};
use crate::doctor::facts::{Group, Log, PartitionId};

const PAUSE: Duration = Duration::from_millis(500);

pub async fn watch(link: &mut Link, logs: &BTreeMap<PartitionId, Log>, limit: Duration, gaps: &Gaps) {
    // Offsets were read before the logs. Kafka Streams deletes records as soon as it has committed them, which would
    // look like a loss.
    let is_behind = |group: &Group| group.positions(logs).any(|(_, log, position)| position < log.start);
    look_again(link, is_behind, gaps).await;

    while !limit.is_zero() && link.groups.iter().any(|group| group.is_suspect(logs)) {
        let left = limit.saturating_sub(link.groups_read.elapsed());
        tokio::time::sleep(left.min(PAUSE)).await;
        look_again(link, |group| group.is_suspect(logs), gaps).await;
        if left <= PAUSE {
            let suspects = link.groups.iter_mut().filter(|group| group.is_suspect(logs));
            return suspects.for_each(|group| group.unchanged_for = Some(limit));
        }
    }
}

async fn look_again(link: &mut Link, which: impl Fn(&Group) -> bool, gaps: &Gaps) {
    let blanks = link.groups.iter().filter(|group| which(group));
    let blanks = blanks.map(|group| Group::new(group.id.clone(), group.coordinator, group.protocol)).collect();
    for later in groups::read(&mut link.connection, blanks, gaps).await {
        if let Some(group) = link.groups.iter_mut().find(|group| group.id == later.id) {
            group.update(later);
        }
    }
}
