//! The result of `compare`, for people.

use std::collections::BTreeSet;

use console::Style;

use crate::addr::NodeId;
use crate::cli::page::Page;
use crate::compare::{Comparison, Outcome};
use crate::doctor::words::count;

/// Three arrangements of this many brokers fill a line.
const BROKERS_DRAWN: usize = 4;

const WHY: &str = "A client sends each record to its partition's leader, and each group request to the coordinator, at \
    the address that this broker advertises. When all brokers advertise one VIP, the VIP picks the broker instead, and \
    a wrong one refuses the request: acks=all records time out, and acks=0 records vanish without a word.";

pub fn render(comparison: &Comparison) -> Page {
    let mut page = Page::new();
    let title =
        format!("The same {} clients, three ways to reach {}", comparison.clients, count(comparison.brokers, "broker"));
    page.styled(&[(&title, &Style::new().bold())]);
    page.line("");
    page.table(&records(&comparison.modes), 1..usize::MAX);
    page.heading("Where connections landed", " (● the right broker, ○ a wrong one)");
    page.line("");
    landings(&mut page, &comparison.modes);
    page.line("");
    page.paragraph("", WHY);
    page
}

fn records(modes: &[Outcome]) -> Vec<Vec<String>> {
    let row = |label: &str, cell: &dyn Fn(&Outcome) -> String| {
        std::iter::once(label.to_owned()).chain(modes.iter().map(cell)).collect::<Vec<_>>()
    };
    let mut rows = vec![
        row("", &|mode| mode.name.to_string()),
        row("acks=all  sent", &|mode| mode.acks_all.sent.to_string()),
        row("          acknowledged", &|mode| mode.acks_all.acknowledged.to_string()),
        row("          really stored", &|mode| mode.acks_all.stored.to_string()),
        row("acks=0    sent", &|mode| mode.acks_0.sent.to_string()),
        row("          taken as delivered", &|mode| mode.acks_0.acknowledged.to_string()),
        row("          really stored", &|mode| mode.acks_0.stored.to_string()),
        row("group     read back", &|mode| mode.read_back.to_string()),
    ];
    let errors: BTreeSet<&String> = modes.iter().flat_map(|mode| mode.errors.keys()).collect();
    for (index, error) in errors.into_iter().enumerate() {
        let label = format!("{:10}{error}", if index == 0 { "errors" } else { "" });
        rows.push(row(&label, &|mode| mode.errors.get(error).map_or("·".to_owned(), u64::to_string)));
    }
    rows
}

/// For each arrangement a square: the broker that a connection was meant for, by the one that it reached.
fn landings(page: &mut Page, modes: &[Outcome]) {
    let all = || modes.iter().flat_map(|mode| &mode.landings);
    // The broker that holds the floating VIP must be in the picture.
    let mut brokers: Vec<NodeId> = Vec::new();
    for broker in
        modes.last().into_iter().flat_map(|mode| &mode.landings).chain(all()).filter_map(|landing| landing.reached)
    {
        if !brokers.contains(&broker) {
            brokers.push(broker);
        }
    }
    let left_out = brokers.len().saturating_sub(BROKERS_DRAWN);
    brokers.truncate(BROKERS_DRAWN);
    brokers.sort();

    let width = brokers.iter().map(|broker| broker.to_string().len()).max().unwrap_or(0).max(3) + 2;
    let square = (width * brokers.len()).max("floating-vip".len()) + 4;
    let label = |text: &str| format!("  {text:0$}", width + 12);
    let cells = |cell: &dyn Fn(NodeId) -> String| {
        format!("{:square$}", brokers.iter().map(|&broker| format!("{:width$}", cell(broker))).collect::<String>())
    };
    let dim = Style::new().dim();
    let names: String = modes.iter().map(|mode| format!("{:square$}", mode.name.to_string())).collect();
    page.styled(&[((label("") + &names).trim_end(), &dim)]);
    page.styled(&[(
        (label("reached broker") + &cells(&|broker| broker.to_string()).repeat(modes.len())).trim_end(),
        &dim,
    )]);
    for &meant in &brokers {
        let squares = modes.iter().map(|mode| {
            cells(&|reached| match mode
                .landings
                .iter()
                .find(|landing| (landing.meant, landing.reached) == (meant, Some(reached)))
            {
                Some(landing) => format!("{}{}", if meant == reached { '●' } else { '○' }, landing.connections),
                None => "·".to_owned(),
            })
        });
        page.line((label(&format!("meant for {meant}")) + &squares.collect::<String>()).trim_end());
    }
    if left_out > 0 {
        page.line(&format!("  (--json has {} too)", count(left_out, "other broker")));
    }
}
