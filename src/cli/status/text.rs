//! The status as a terminal shows it.

use console::Style;

use super::cells::{or_dash, size, span, titles, without_unused};
use super::clients::{refusals, totals};
use crate::admin::status::{BrokerStatus, ClusterStatus, Filter, Reach, Session, Status, Traffic};
use crate::cli::page::Page;

pub fn render(status: &Status, filter: &Filter) -> Page {
    let mut page = Page::new();
    let (state, style) = match status {
        Status { draining: true, .. } => ("draining", Style::new().yellow()),
        Status { ready: true, .. } => ("ready", Style::new().green()),
        _ => ("not ready", Style::new().red()),
    };
    let Status { version, pid, open_sessions, session_limit, .. } = status;
    let facts = format!(", pid {pid}, up {}, {open_sessions} of {session_limit} sessions", span(status.uptime_seconds));
    page.styled(&[(&format!("kafgate {version} is "), &Style::new()), (state, &style), (&facts, &Style::new())]);

    // Whoever looks for a session should not have to scroll past a hundred routes.
    let seeks_sessions = filter.upstream_port.is_some()
        || filter.selection.names_clients()
        || [&filter.connection, &filter.client_id, &filter.search].iter().any(|given| given.is_some());
    for cluster in status.clusters.iter().filter(|_| !seeks_sessions) {
        routes(&mut page, cluster);
        totals(&mut page, cluster);
    }
    sessions(&mut page, status);
    refusals(&mut page, status);
    if let (Some(client), Some(reach)) = (&filter.selection.client, &status.reach) {
        match status.client_seen {
            Some(false) => unseen(&mut page, client),
            _ => unreached(&mut page, client, reach),
        }
    }
    page
}

fn routes(page: &mut Page, cluster: &ClusterStatus) {
    let health = if cluster.reachable { "reachable" } else { "unreachable" };
    let answer = cluster
        .discovery_age_seconds
        .map_or("no answer yet".to_owned(), |age| format!("last answer {} ago", span(age)));
    let id = cluster.cluster_id.as_ref().map(|id| format!(", id {id}")).unwrap_or_default();
    page.heading(&format!("Cluster {}", cluster.name), &format!(": {health}, {answer}, {}{id}", cluster.mode));

    let row = |names: [String; 4], traffic: &Traffic| {
        let counts = [traffic.sessions.to_string(), size(traffic.bytes_to_broker), size(traffic.bytes_to_client)];
        names.into_iter().chain(counts).collect()
    };
    let mut rows = vec![
        titles(&["BROKER", "ENDPOINT", "REAL ADDRESS", "STATE", "SESSIONS", "TO BROKER", "TO CLIENT"]),
        row(["bootstrap", &cluster.endpoint, "any broker", "-"].map(str::to_owned), &cluster.traffic),
    ];
    rows.extend(cluster.brokers.iter().map(|broker| {
        let names = [broker.id.to_string(), or_dash(broker.endpoint.as_ref()), real(broker), broker.state.to_string()];
        row(names, &broker.traffic)
    }));
    page.table(&rows, 4..7);

    let seeds = cluster.seeds.iter().map(|seed| (format!("seed {}", seed.address), &seed.problem));
    let brokers = cluster.brokers.iter().map(|broker| (format!("broker {}", broker.id), &broker.problem));
    for (who, problem) in seeds.filter(|_| !cluster.reachable).chain(brokers) {
        problem.iter().for_each(|problem| page.paragraph("  ! ", &format!("{who}: {problem}")));
    }
    if let Some(problem) = &cluster.login_problem {
        page.paragraph("  ! ", &format!("kafgate's own login fails: {problem}"));
    } else if cluster.cannot_poll {
        page.paragraph("  ! ", "The brokers want a login that kafgate lacks, so it learns routes from its clients.");
    }
}

fn real(broker: &BrokerStatus) -> String {
    if broker.dialled == broker.real { broker.real.clone() } else { format!("{} via {}", broker.real, broker.dialled) }
}

fn sessions(page: &mut Page, status: &Status) {
    let (open, matching, shown) = (status.open_sessions, status.matching_sessions, status.sessions.len());
    let count = if matching == open { open.to_string() } else { format!("{matching} of {open} match") };
    let cut = if shown < matching { format!(", the first {shown} shown") } else { String::new() };
    page.heading("Sessions", &format!(": {count}{cut}"));
    if shown == 0 {
        return;
    }
    let names_cluster = status.clusters.len() > 1;
    let mut rows = vec![titles(&[
        "CLIENT",
        "BROKER",
        "UPSTREAM SOURCE",
        "AGE",
        "TO BROKER",
        "TO CLIENT",
        "OLDEST REQUEST",
        "ENTRY",
        "USER",
        "SUBJECT",
        "SOFTWARE",
        "CLIENT ID",
    ])];
    rows.extend(status.sessions.iter().map(|session| session_row(session, names_cluster)));
    page.table(&without_unused(rows, &["ENTRY", "USER", "SUBJECT"]), 3..6);
    if let [only] = &*status.sessions {
        let sans = Some(only.sans.join(", ")).filter(|sans| !sans.is_empty());
        for (label, text) in [("  Mechanism: ", &only.mechanism), ("  SANs: ", &sans)] {
            text.iter().for_each(|text| page.paragraph(label, text));
        }
    }
}

/// What a client chooses comes last, where its length and its script upset no other column.
fn session_row(session: &Session, names_cluster: bool) -> Vec<String> {
    let cluster = session.cluster.as_ref().filter(|_| names_cluster).map(|name| format!("{name}/")).unwrap_or_default();
    let via = if session.via_bootstrap { " (bootstrap)" } else { "" };
    let oldest =
        session.oldest_request.as_ref().map(|request| format!("{} {}", request.api, span(request.age_seconds)));
    vec![
        session.client.to_string(),
        format!("{cluster}{}{via}", or_dash(session.broker)),
        or_dash(session.upstream_source),
        span(session.age_seconds),
        size(session.bytes_to_broker),
        size(session.bytes_to_client),
        or_dash(oldest),
        or_dash(session.entry.as_ref()),
        or_dash(session.user.clone().or(session.acts_as.as_ref().map(|name| format!("as {name}")))),
        or_dash(session.subject.as_ref()),
        console::truncate_str(&or_dash(session.software.as_ref()), 32, "…").into_owned(),
        or_dash(session.client_id.as_ref()),
    ]
}

fn unseen(page: &mut Page, client: &str) {
    page.heading(client, ": not seen since kafgate started");
    let advice =
        "This process has seen no connection from that address. Behind NAT or a balancer, a client has another one.";
    page.paragraph("  ", advice);
}

fn unreached(page: &mut Page, client: &str, reach: &[Reach]) {
    let missed: Vec<&Reach> = reach.iter().filter(|endpoint| !endpoint.reached).collect();
    page.heading(
        &format!("Endpoints that {client} has not reached"),
        &format!(": {} of {}", missed.len(), reach.len()),
    );
    if missed.is_empty() {
        return;
    }
    let mut rows = vec![titles(&["CLUSTER", "BROKER", "ENDPOINT"])];
    rows.extend(missed.iter().map(|missed| {
        let broker = missed.broker.map_or("bootstrap".to_owned(), |id| id.to_string());
        vec![missed.cluster.clone(), broker, missed.endpoint.clone()]
    }));
    page.table(&rows, 0..0);
    let advice = if missed.len() == reach.len() {
        "It has connected to kafgate, and has not been let in at any of these."
    } else {
        "A client dials only the brokers that it needs. If it times out on one of these, look for a firewall."
    };
    page.paragraph("  ", advice);
}
