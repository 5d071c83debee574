//! The status as a terminal shows it.

use std::time::Duration;

use bytesize::ByteSize;
use console::Style;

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
        || [&filter.selection.client, &filter.client_id, &filter.search].iter().any(|given| given.is_some());
    if !seeks_sessions {
        status.clusters.iter().for_each(|cluster| routes(&mut page, cluster));
    }
    sessions(&mut page, status);
    if let (Some(client), Some(reach)) = (&filter.selection.client, &status.reach) {
        unreached(&mut page, client, reach);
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
        "SOFTWARE",
        "CLIENT ID",
    ])];
    rows.extend(status.sessions.iter().map(|session| session_row(session, names_cluster)));
    page.table(&rows, 3..6);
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
        console::truncate_str(&or_dash(session.software.as_ref()), 32, "…").into_owned(),
        or_dash(session.client_id.as_ref()),
    ]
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
        "This process has seen no connection from that address. Behind NAT or a balancer, a client has another one."
    } else {
        "A client dials only the brokers that it needs. If it times out on one of these, look for a firewall."
    };
    page.paragraph("  ", advice);
}

fn titles(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// In its two largest units.
fn span(seconds: f64) -> String {
    let time = if seconds < 1.0 {
        Duration::from_millis((seconds * 1000.0) as u64)
    } else {
        Duration::from_secs(seconds as u64)
    };
    humantime::format_duration(time).to_string().split(' ').take(2).collect::<Vec<_>>().join(" ")
}
