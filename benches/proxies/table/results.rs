//! The table's samples, and their medians, spread and ratios.

use serde::{Deserialize, Serialize};

use super::rows::Row;
use crate::measure::{Cost, Pace, Sample, median};
use crate::proxy::Peer;
use crate::traffic::Load;
use crate::{Result, figure, print_table};

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub machine: String,
    pub missing: Vec<String>,
    pub rows: Vec<RowResults>,
}

#[derive(Serialize, Deserialize)]
pub struct RowResults {
    pub name: String,
    pub title: String,
    pub load: Load,
    pub cost: Cost,
    goals: [Option<f64>; 3],
    ceiling: Option<f64>,
    /// The first is the kafgate that the others are compared with.
    entrants: Vec<Entrant>,
    /// With no proxy.
    direct: Option<Pace>,
}

#[derive(Serialize, Deserialize)]
pub struct Entrant {
    name: String,
    peer: Option<Peer>,
    samples: Vec<Sample>,
    pub warmed_seconds: Option<f64>,
    pub failure: Option<String>,
}

/// An entrant's median, and the median over the turns of its cost as a multiple of kafgate's in the same turn. A
/// virtual machine changes its speed from second to second, which a ratio of two medians would not cancel.
#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    pub cost: f64,
    pub ratio: f64,
}

impl Results {
    /// In the form of a Markdown table.
    pub fn print_summary(&self) {
        let ran = |peer: &Peer| self.rows.iter().any(|row| row.ran(*peer));
        let peers: Vec<Peer> = Peer::ALL.into_iter().filter(ran).collect();
        let line = |row: &RowResults| {
            let ours = row.ours().map_or("failed".to_owned(), |cost| figure(cost) + &row.ceiling_verdict());
            let theirs = peers.iter().map(|&peer| match row.best_of(peer) {
                Some(best) if row.cost == Cost::PeakMemory => figure(best.cost),
                Some(best) => format!("{} = {}x{}", figure(best.cost), figure(best.ratio), row.verdict(peer)),
                None => if row.ran(peer) { "failed" } else { "not run" }.to_owned(),
            });
            [format!("{}: {}", row.title, row.cost.unit()), ours].into_iter().chain(theirs).collect()
        };
        println!("\nMedians, and each peer's cost with its best settings as a multiple of kafgate's");
        println!("{}", self.machine);
        let header = ["Load", "kafgate"].map(String::from).into_iter().chain(peers.iter().map(Peer::to_string));
        print_table(header.collect(), self.rows.iter().map(line));
        self.missing.iter().for_each(|line| println!("{line}"));
    }
}

impl RowResults {
    pub fn new(row: &Row, entrants: Vec<Entrant>, direct: Option<Pace>) -> Self {
        let Row { name, title, load, cost, goals, ceiling } = *row;
        Self { name: name.to_owned(), title: title.to_owned(), load, cost, goals, ceiling, entrants, direct }
    }

    pub fn ours(&self) -> Option<f64> {
        self.entrants.first()?.median()
    }

    pub fn best_of(&self, peer: Peer) -> Option<Standing> {
        let settings = self.entrants.iter().filter(|entrant| entrant.peer == Some(peer));
        settings.filter_map(|entrant| self.standing(entrant)).min_by(|a, b| a.ratio.total_cmp(&b.ratio))
    }

    fn standing(&self, entrant: &Entrant) -> Option<Standing> {
        let turns = entrant.samples.iter().zip(&self.entrants.first()?.samples);
        let ratio = median(turns.map(|(theirs, ours)| theirs.cost / ours.cost)).unwrap_or(f64::NAN);
        Some(Standing { cost: entrant.median()?, ratio })
    }

    fn ran(&self, peer: Peer) -> bool {
        self.entrants.iter().any(|entrant| entrant.peer == Some(peer))
    }

    pub fn kafgate_failed(&self) -> bool {
        self.entrants.iter().any(|entrant| entrant.peer.is_none() && entrant.failure.is_some())
    }

    pub fn print(&self) {
        println!("\n{}: {} ({}: {})", self.title, self.cost.unit(), self.name, self.load);
        let mut header = vec!["", "median", "spread", "ratio"];
        if !self.cost.is_memory() {
            header.extend(["requests/s", "p50 µs", "p99 µs", "proxy's core", "load's core"]);
        }
        let direct = self.direct.map(|pace| {
            ["no proxy", "", "", ""].map(String::from).into_iter().chain(pace_cells(&[pace])).collect::<Vec<_>>()
        });
        let lines = self.entrants.iter().map(|entrant| self.line(entrant)).chain(direct);
        print_table(header.into_iter().map(String::from).collect(), lines);
        for Entrant { name, warmed_seconds, failure, .. } in &self.entrants {
            warmed_seconds.inspect(|seconds| println!("{name} was warmed for {seconds:.0} s"));
            failure.as_ref().inspect(|failure| println!("{name} failed: {failure}"));
        }
    }

    fn line(&self, entrant: &Entrant) -> Vec<String> {
        let Some(standing @ Standing { cost, ratio }) = self.standing(entrant) else {
            return vec![entrant.name.clone(), "failed".to_owned()];
        };
        let verdict = entrant.peer.filter(|&peer| self.best_of(peer) == Some(standing)).map(|peer| self.verdict(peer));
        let costs = || entrant.samples.iter().map(|sample| sample.cost);
        let spread = format!("{}-{}", figure(costs().fold(cost, f64::min)), figure(costs().fold(cost, f64::max)));
        let paces: Vec<Pace> = entrant.samples.iter().filter_map(|sample| sample.pace).collect();
        let cells = [entrant.name.clone(), figure(cost), spread, figure(ratio) + &verdict.unwrap_or_default()];
        cells.into_iter().chain(pace_cells(&paces)).collect()
    }

    fn verdict(&self, peer: Peer) -> String {
        match (self.goals.get(peer as usize).copied().flatten(), self.best_of(peer)) {
            (Some(goal), Some(best)) => format!(" (goal {goal}: {})", met(best.ratio >= goal)),
            _ => String::new(),
        }
    }

    fn ceiling_verdict(&self) -> String {
        let both = self.ceiling.zip(self.ours());
        both.map(|(ceiling, ours)| format!(" (at most {ceiling}: {})", met(ours <= ceiling))).unwrap_or_default()
    }
}

fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

fn pace_cells(paces: &[Pace]) -> impl Iterator<Item = String> {
    let middle = |field: fn(&Pace) -> f64| median(paces.iter().map(field));
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let cells = [
        middle(|pace| pace.requests_per_second).map(figure),
        middle(|pace| pace.p50_micros).map(figure),
        middle(|pace| pace.p99_micros).map(figure),
        middle(|pace| pace.proxy_busy).map(percent),
        middle(|pace| pace.load_busy).map(percent),
    ];
    cells.into_iter().flatten()
}

impl Entrant {
    pub fn new(name: &str, peer: Option<Peer>) -> Self {
        Self { name: name.to_owned(), peer, samples: Vec::new(), warmed_seconds: None, failure: None }
    }

    pub fn record(&mut self, outcome: Result<Sample>) {
        match outcome {
            Ok(sample) => self.samples.push(sample),
            Err(error) => self.failure = Some(error.to_string()),
        }
    }

    /// A proxy that failed in any turn has no figure.
    fn median(&self) -> Option<f64> {
        median(self.samples.iter().map(|sample| sample.cost)).filter(|_| self.failure.is_none())
    }
}
