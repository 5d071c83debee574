//! Who is connected, and who was refused, as a terminal shows it.

use super::cells::{or_dash, size, span, titles, without_unused};
use crate::admin::status::{ClusterStatus, EntryTotal, Refusal, Status, Totals, UserTotal};
use crate::cli::page::Page;

/// Of each list. `--json` has more, and a filter finds any.
const MOST_ROWS: usize = 20;

pub fn totals(page: &mut Page, cluster: &ClusterStatus) {
    let Totals { entry_count, entries, user_count, users } = &cluster.totals;
    if heading(page, &format!("Client entries of {}", cluster.name), *entry_count) {
        let first = titles(&["ENTRY", "SESSIONS", "ADMITTED", "REFUSED", "FAILED LOGINS", "TO BROKER", "TO CLIENT"]);
        page.table(&rows(first, entries, entry_row), 1..7);
    }
    if heading(page, &format!("Users of {}", cluster.name), *user_count) {
        page.table(&rows(titles(&["SESSIONS", "TO BROKER", "TO CLIENT", "USER OR SUBJECT"]), users, user_row), 0..3);
    }
}

pub fn refusals(page: &mut Page, status: &Status) {
    if !heading(page, "Latest refusals and failed logins", status.refusals.len()) {
        return;
    }
    let first = titles(&["AGO", "TIMES", "CLIENT", "CLUSTER", "REASON", "ENTRY", "USER", "SUBJECT", "CLIENT ID"]);
    let row = |refusal: &Refusal| {
        vec![
            span(refusal.age_seconds),
            refusal.count.to_string(),
            refusal.client.ip().to_string(),
            or_dash(refusal.cluster.as_ref().filter(|_| status.clusters.len() > 1)),
            refusal.reason.clone(),
            or_dash(refusal.entry.as_ref()),
            or_dash(refusal.user.as_ref()),
            or_dash(refusal.subject.as_ref()),
            or_dash(refusal.client_id.as_ref()),
        ]
    };
    let optional = ["CLUSTER", "ENTRY", "USER", "SUBJECT", "CLIENT ID"];
    page.table(&without_unused(rows(first, &status.refusals, row), &optional), 0..2);
    status.refusals[0].detail.iter().for_each(|detail| page.paragraph("  The latest: ", detail));
}

/// Says whether there is anything to list.
fn heading(page: &mut Page, title: &str, count: usize) -> bool {
    match count {
        0 => {}
        1..=MOST_ROWS => page.heading(title, &format!(": {count}")),
        _ => page.heading(title, &format!(": {count}, the first {MOST_ROWS} shown")),
    }
    count > 0
}

fn rows<T>(titles: Vec<String>, items: &[T], row: impl Fn(&T) -> Vec<String>) -> Vec<Vec<String>> {
    [titles].into_iter().chain(items.iter().take(MOST_ROWS).map(row)).collect()
}

fn entry_row(entry: &EntryTotal) -> Vec<String> {
    let denies = if entry.denies { " (denied)" } else { "" };
    let limit = entry.session_limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
    vec![
        format!("{}{denies}", entry.name.as_deref().unwrap_or("no entry")),
        format!("{}{limit}", entry.sessions),
        entry.admitted.to_string(),
        entry.refused.to_string(),
        entry.failed_logins.to_string(),
        size(entry.bytes_to_broker),
        size(entry.bytes_to_client),
    ]
}

fn user_row(user: &UserTotal) -> Vec<String> {
    let name = or_dash(user.user.as_ref().or(user.subject.as_ref()));
    vec![user.sessions.to_string(), size(user.bytes_to_broker), size(user.bytes_to_client), name]
}
