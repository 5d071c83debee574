//! The doctor's report, for people.

use console::Style;
use strum::VariantArray;

use crate::cli::page::Page;
use crate::doctor::words::{NAMED, count, list, named};
use crate::doctor::{BrokerRow, BrokerStatus, Code, Finding, QUESTIONS, Report, Severity, Step, Verdict};

/// With more brokers than this, the table leaves out the healthy ones.
const BROKERS_SHOWN: usize = 12;

/// `in_full` lists every case and every broker.
pub fn render(report: &Report, in_full: bool) -> Page {
    let mut page = Page::new();
    if let Some(client) = &report.client {
        page.paragraph("", &client.to_string());
        page.line("");
    }
    cluster(&mut page, report, in_full);
    for (index, &step) in Step::VARIANTS.iter().enumerate() {
        self::step(&mut page, &report.verdict, index + 1, step);
    }
    for each in &report.verdict.findings {
        finding(&mut page, each, in_full);
    }
    if !report.verdict.skipped.is_empty() {
        page.heading("Not checked", "");
    }
    for skip in &report.verdict.skipped {
        page.paragraph("  - ", &format!("{}: {}", list(&skip.codes), skip.reason));
    }
    if !report.brokers.is_empty() {
        page.heading("Only your code can tell", "");
        QUESTIONS.iter().for_each(|question| page.paragraph("  - ", question));
    }
    summary(&mut page, report);
    page
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Error => Style::new().red().bold(),
        Severity::Warning => Style::new().yellow().bold(),
        Severity::Info => Style::new().cyan().bold(),
    }
}

fn cluster(page: &mut Page, report: &Report, in_full: bool) {
    if report.brokers.is_empty() {
        let title =
            if report.verdict.count(Severity::Error) > 0 { "No seed answered" } else { "Only the seeds were checked" };
        page.styled(&[(title, &Style::new().bold())]);
        return page.line("");
    }
    let name = format!("Cluster {}", report.cluster_id.as_deref().unwrap_or("without an id"));
    let sizes = [
        (report.brokers.len(), "broker"),
        (report.topics, "topic"),
        (report.partitions, "partition"),
        (report.groups, "group"),
    ];
    let sizes = format!(": {}", list(sizes.map(|(number, noun)| count(number, noun))));
    page.styled(&[(&name, &Style::new().bold()), (&sizes, &Style::new())]);
    page.line("");

    let all = in_full || report.brokers.len() <= BROKERS_SHOWN;
    let mut rows = vec![["broker", "leads", "advertises", "from here"].map(String::from).to_vec()];
    for broker in report.brokers.iter().filter(|broker| all || broker.status != BrokerStatus::Ok) {
        rows.push(vec![broker.id.to_string(), broker.leads.to_string(), broker.address.clone(), status(broker)]);
    }
    let hidden = report.brokers.len() + 1 - rows.len();
    if rows.len() > 1 {
        page.table(&rows, 0..2);
    }
    if hidden > 0 {
        page.line(&format!("  ✓ {} at the right address", count(hidden, "broker")));
    }
    page.line("");
}

fn status(broker: &BrokerRow) -> String {
    let round_trip = broker.round_trip_ms.unwrap_or_default().max(1);
    match broker.status {
        BrokerStatus::Ok => format!("✓ the right broker, {round_trip} ms"),
        BrokerStatus::Unidentified => format!("? some broker answers, {round_trip} ms"),
        BrokerStatus::Leaderless => format!("✓ serves any partition, {round_trip} ms"),
        BrokerStatus::WrongBroker if broker.reached.is_empty() => "✗ reaches another broker".to_owned(),
        BrokerStatus::WrongBroker => format!("✗ reaches {}", named("broker", &broker.reached)),
        BrokerStatus::Flaky => "✗ some connections fail".to_owned(),
        BrokerStatus::Failed => "✗ every connection fails".to_owned(),
    }
}

fn step(page: &mut Page, verdict: &Verdict, number: usize, step: Step) {
    let kinds = || verdict.findings.iter().map(|finding| finding.kind).filter(|kind| kind.code.step() == step);
    let mut codes: Vec<Code> = Vec::new();
    for kind in kinds().filter(|kind| kind.severity != Severity::Info) {
        if !codes.contains(&kind.code) {
            codes.push(kind.code);
        }
    }
    // Without `--hold` that check is skipped, and its step would always read "checked in part".
    let usual = || Code::VARIANTS.iter().filter(|&&code| code.step() == step && code != Code::CutConnections);
    let skipped = usual().filter(|&&code| verdict.is_skipped(code)).count();
    let (mark, style, note) = match kinds().map(|kind| kind.severity).min() {
        Some(Severity::Error) => ("✗", colour(Severity::Error), list(codes)),
        Some(Severity::Warning) => ("!", colour(Severity::Warning), list(codes)),
        _ if skipped == usual().count() => ("-", Style::new().dim(), "not checked".to_owned()),
        _ if skipped > 0 => ("?", Style::new().dim(), "checked in part".to_owned()),
        _ => ("✓", Style::new().green().bold(), String::new()),
    };
    let question = format!(" {number}. {step}");
    let question = if note.is_empty() { question } else { format!("{question:57}") };
    page.styled(&[(&format!("  {mark}"), &style), (&question, &Style::new()), (&note, &style)]);
}

fn finding(page: &mut Page, Finding { kind, cases }: &Finding, in_full: bool) {
    page.line("");
    let label = format!("{}[{}]", kind.severity, kind.code);
    page.styled(&[(&label, &colour(kind.severity)), (&format!(" {}", kind.title), &Style::new().bold())]);
    let shown = if in_full { cases } else { &cases[..cases.len().min(NAMED)] };
    let label = |first: bool, word: &str| format!("  {:6}", if first { word } else { "" });
    for (index, case) in shown.iter().enumerate() {
        page.paragraph(&label(index == 0, "seen"), &format!("{}.", case.sentence()));
    }
    if shown.len() < cases.len() {
        page.paragraph(&label(false, ""), &format!("... and {} more; --all lists them.", cases.len() - shown.len()));
    }
    page.paragraph(&label(true, "cost"), kind.cost);

    // Each piece of advice once, with the commands that go with it.
    let mut said: Vec<&str> = Vec::new();
    for case in shown {
        if said.contains(&case.advice.as_str()) {
            continue;
        }
        page.paragraph(&label(said.is_empty(), "fix"), &case.advice);
        said.push(&case.advice);
        let mut commands: Vec<&String> =
            shown.iter().filter(|other| other.advice == case.advice).flat_map(|other| &other.command).collect();
        commands.dedup();
        for command in commands {
            page.styled(&[(&format!("          {command}"), &Style::new().cyan())]);
        }
    }
}

fn summary(page: &mut Page, report: &Report) {
    let verdict = &report.verdict;
    let (errors, warnings) = (verdict.count(Severity::Error), verdict.count(Severity::Warning));
    let counts = [(errors, "error"), (warnings, "warning")].into_iter().filter(|&(number, _)| number > 0);
    let counts = counts.map(|(number, noun)| count(number, noun));
    let whose = report.client.as_ref().map(|client| format!(" for {}", client.read_as)).unwrap_or_default();
    let (text, style) = match verdict.findings.first().filter(|_| errors + warnings > 0) {
        Some(first) => (format!("{}. Start with {}.", list(counts), first.kind.code), colour(first.kind.severity)),
        None if report.brokers.is_empty() => {
            ("No errors and no warnings, but the cluster was not examined.".to_owned(), Style::new().bold())
        }
        None => (format!("No errors and no warnings{whose}."), Style::new().green().bold()),
    };
    let rest = format!(" {} passed in {:.1} s.", count(verdict.passed().len(), "check"), report.took.as_secs_f64());
    page.line("");
    page.styled(&[(&text, &style), (&rest, &Style::new().dim())]);
}
