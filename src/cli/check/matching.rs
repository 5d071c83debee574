//! Why each client entry matches a client, or does not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::described::Described;
use crate::cli::report::section;
use crate::config::{Cluster, Selectors};
use crate::policy::{Client, Selector};

const ALL: [Selector; 5] = [Selector::From, Selector::Subject, Selector::San, Selector::Mechanism, Selector::User];
/// Of the entries that do not match. Those that miss by one selector go first.
const MOST_SHOWN: usize = 10;

/// What the client has, but was not given.
pub fn unknown_in(cluster: &Cluster, described: &Described) -> Vec<Selector> {
    let needs_certificate = cluster.tls.requires_certificate();
    let certificate = described.certificate.as_ref();
    let is_unknown = [
        (Selector::From, described.from.is_none()),
        (
            Selector::Subject,
            certificate.map_or(needs_certificate, |it| it.subject.is_empty() && described.chain.is_empty()),
        ),
        (Selector::San, certificate.is_none() && needs_certificate),
        (Selector::Mechanism, described.login.as_ref().is_some_and(|login| login.mechanism.is_empty())),
    ];
    is_unknown.into_iter().filter_map(|(selector, is_unknown)| is_unknown.then_some(selector)).collect()
}

/// The entries up to the first that matches.
pub fn compare(cluster: &Cluster, client: &Client, unknown: &[Selector]) -> Result<Vec<String>, String> {
    let (mut misses, mut matched) = (Vec::new(), None);
    for entry in &cluster.clients.entries {
        let mut known = entry.selectors.clone();
        let open: Vec<_> = unknown.iter().filter(|selector| take(&mut known, **selector).is_some()).collect();
        let Some(selector) = client.mismatch(&known) else {
            if let Some(key) = open.first().map(|selector| <&str>::from(**selector)) {
                return Err(format!("it depends on `{key}` of the client entry `{}`, so add {key}=...", entry.name));
            }
            let selectors = ALL.into_iter().filter_map(|selector| take(&mut known, selector));
            let everyone = (entry.selectors == Selectors::default()).then(|| "every client".to_owned());
            matched = Some(section(&format!("The entry `{}` matches:", entry.name), selectors.chain(everyone)));
            break;
        };
        let wanted = take(&mut known, selector).unwrap_or_default();
        let is_near = client.mismatch(&known).is_none() && known != Selectors::default();
        misses.push((misses.len(), is_near, selector, format!("{}: it needs {wanted}", entry.name)));
    }
    misses.sort_by_key(|(_, is_near, ..)| Reverse(*is_near));
    let mut unshown = BTreeMap::<&str, usize>::new();
    misses.drain(misses.len().min(MOST_SHOWN)..).for_each(|miss| *unshown.entry(miss.2.into()).or_default() += 1);
    misses.sort_by_key(|(position, ..)| *position);
    let counts = unshown.iter().map(|(key, count)| format!("and {count} more that need another `{key}`"));
    let lines: Vec<_> = misses.into_iter().map(|miss| miss.3).chain(counts).collect();
    let heading = if matched.is_some() { "Earlier entries do not match:" } else { "No entry matches:" };
    Ok((!lines.is_empty()).then(|| section(heading, lines)).into_iter().chain(matched).collect())
}

/// Removes a selector, and returns it as text if it was set.
fn take(selectors: &mut Selectors, selector: Selector) -> Option<String> {
    fn joined(items: &mut Vec<impl ToString>) -> String {
        items.drain(..).map(|item| item.to_string()).collect::<Vec<_>>().join(" or ")
    }
    let values = match selector {
        Selector::From => joined(&mut selectors.from),
        Selector::Subject => joined(&mut selectors.subject),
        Selector::San => joined(&mut selectors.san),
        Selector::Mechanism => joined(&mut selectors.mechanism),
        Selector::User => joined(&mut selectors.user),
    };
    (!values.is_empty()).then(|| format!("{} {values}", <&str>::from(selector)))
}
