//! The sweep: CPU per request as one thing varies, to find cliffs.

use std::time::Duration;

use serde::Serialize;

use crate::host::Host;
use crate::measure::{Arena, Cost, SMALL_PRODUCE, Trial, median};
use crate::options::{Options, Sweep};
use crate::proxy::{Contender, Peer};
use crate::traffic::{Api, KIB, Load, MIB};
use crate::{Result, figure, print_table};

/// Sizes at which kafgate, TLS or the kernel changes what it does. The sweep takes a size on each side of them.
const THRESHOLDS: [usize; 7] = [4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, 512 * KIB, MIB];
/// Far enough that a frame's records, and not only the frame, are past the threshold.
const BESIDE: usize = 200;
/// A step between neighbours that is this much more than their work explains is a cliff.
const CLIFF: f64 = 1.3;
/// Turns added on both sides of a suspected cliff, since short turns are noisy.
const SECOND_LOOK: usize = 2;

#[derive(Serialize)]
struct Series {
    name: &'static str,
    /// Whether the thing that varies is work, so that a request may cost more in proportion.
    adds_work: bool,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    value: usize,
    load: Load,
    /// Microseconds of CPU per request: each contender's name and samples.
    costs: Vec<(String, Vec<f64>)>,
    /// The step from the point before, as a multiple of what the work explains.
    cliff: Option<f64>,
}

fn all_series() -> Vec<Series> {
    fn series(name: &'static str, values: &[usize], load: impl Fn(usize) -> Load) -> Series {
        let point = |&value| Point { value, load: load(value), costs: Vec::new(), cliff: None };
        Series { name, adds_work: !name.contains("sessions"), points: values.iter().map(point).collect() }
    }
    let around = |thresholds: &[usize], others: &[usize]| {
        let mut sizes: Vec<usize> = thresholds.iter().flat_map(|size| [size - BESIDE, size + BESIDE]).collect();
        sizes.extend(others);
        sizes.sort_unstable();
        sizes
    };
    let sizes = around(&THRESHOLDS, &[300, 9000, 47_000, 100_000, 170_000, 777_777, 5 * MIB]);
    let tls_sizes = around(&[16 * KIB, 64 * KIB, 512 * KIB], &[2000, 200_000]);
    // In a frame of 1 MiB, these put each partition's records on either side of a threshold.
    let partitions = [1, 3, 5, 15, 17, 31, 33, 63, 65, 240, 270, 1000, 5000];
    // kafgate has 24 pipes, and copies when all are taken.
    let bulk_sessions = [1, 2, 9, 23, 26, 70, 150];
    vec![
        series("fetch by size", &sizes, |size| Load::new(Api::Fetch, size)),
        series("produce by size", &sizes, |size| Load::new(Api::Produce, size)),
        series("1 MiB fetch by partitions", &partitions, |count| Load::new(Api::Fetch, MIB).partitions(count)),
        series("1 MiB produce by partitions", &[1, 30, 1000], |count| Load::new(Api::Produce, MIB).partitions(count)),
        series("small produce by sessions", &[1, 3, 17, 100, 1000], |count| SMALL_PRODUCE.sessions(count)),
        series("1 MiB fetch by sessions", &bulk_sessions, |count| Load::new(Api::Fetch, MIB).sessions(count)),
        series("TLS 1 MiB fetch by sessions", &[1, 5, 8, 60], |count| Load::new(Api::Fetch, MIB).sessions(count).tls()),
        series("TLS fetch by size", &tls_sizes, |size| Load::new(Api::Fetch, size).tls()),
        series("TLS produce by size", &tls_sizes, |size| Load::new(Api::Produce, size).tls()),
    ]
}

pub async fn run(host: &Host, options: &Options, sweep: &Sweep) -> Result<()> {
    let (contenders, _) = Contender::all(options, &[Peer::Haproxy]);
    let mut sweeper = Sweeper { arena: Arena::new(host), contenders, options };
    let mut all: Vec<Series> = all_series().into_iter().filter(|series| series.name.contains(&sweep.series)).collect();
    if all.is_empty() {
        let names: Vec<&str> = all_series().iter().map(|series| series.name).collect();
        return Err(format!("--series matches none of: {}", names.join("; ")).into());
    }
    for series in &mut all {
        sweeper.measure(series).await?;
        series.print();
    }
    println!();
    let mut cliffs = 0;
    for Series { name, points, .. } in &all {
        for (before, point) in points.iter().zip(&points[1..]).filter(|(_, point)| point.cliff.is_some()) {
            println!("CLIFF in {name}, from {} to {}: try --load '{}'", before.value, point.value, point.load);
            cliffs += 1;
        }
    }
    println!("{cliffs} cliffs in {} loads", all.iter().map(|series| series.points.len()).sum::<usize>());
    crate::save_json(options.json.as_deref(), &serde_json::json!({ "machine": host.description, "series": all }))
}

struct Sweeper<'a> {
    arena: Arena<'a>,
    contenders: Vec<Contender>,
    options: &'a Options,
}

impl Sweeper<'_> {
    async fn measure(&mut self, series: &mut Series) -> Result<()> {
        for index in 0..series.points.len() {
            for _ in 0..self.options.turns.unwrap_or(3) {
                self.add_turn(&mut series.points[index]).await?;
            }
            for _ in 0..SECOND_LOOK {
                if series.cliff_before(index).is_some() {
                    self.add_turn(&mut series.points[index - 1]).await?;
                    self.add_turn(&mut series.points[index]).await?;
                }
            }
            series.points[index].cliff = series.cliff_before(index);
        }
        Ok(())
    }

    async fn add_turn(&mut self, point: &mut Point) -> Result<()> {
        let duration = self.options.seconds.unwrap_or(Duration::from_millis(80));
        let trial = Trial::new(point.load, Cost::CpuPerRequest, duration)?;
        // Each series keeps to one setup, so its points have the same columns.
        let splices_tls = |contender: &&Contender| contender.peer == Some(Peer::Bare) && !contender.suits(&point.load);
        let contenders: Vec<&Contender> = self.contenders.iter().filter(|contender| !splices_tls(contender)).collect();
        point.costs.resize(contenders.len(), Default::default());
        for (contender, (name, costs)) in contenders.into_iter().zip(&mut point.costs) {
            name.clone_from(&contender.name);
            if contender.is_jvm() && costs.is_empty() {
                self.arena.warm(contender, &trial, self.options.warm).await?;
            }
            let sample = self.arena.turn(contender, &trial).await;
            costs.push(sample.map_err(|error| format!("{name} failed on {}: {error}", point.load))?.cost);
        }
        Ok(())
    }
}

impl Series {
    /// A fall is a cliff too: the smaller load was too dear. A step that the best other proxy also takes is the kernel's.
    fn cliff_before(&self, index: usize) -> Option<f64> {
        let (before, point) = (&self.points[index.checked_sub(1)?], &self.points[index]);
        let step = point.ours()? / before.ours()?;
        let work = if self.adds_work { point.value as f64 / before.value as f64 } else { 1.0 };
        let shared = point.best_other().zip(before.best_other()).map_or(1.0, |(now, then)| now / then);
        let unexplained = if step > 1.0 { step / work.max(shared) } else { step / shared.min(1.0) };
        let is_cliff = if step > 1.0 { unexplained > CLIFF } else { unexplained < 1.0 / CLIFF };
        is_cliff.then_some(unexplained)
    }

    fn print(&self) {
        println!("\n{}: {}", self.name, Cost::CpuPerRequest.unit());
        let names = self.points.iter().take(1).flat_map(|point| &point.costs).map(|(name, _)| name.as_str());
        let header = [""].into_iter().chain(names).chain(["best other / kafgate", ""]).map(String::from);
        let line = |point: &Point| {
            let ratio = point.best_other().zip(point.ours()).map(|(other, ours)| figure(other / ours));
            let notes = [ratio, point.cliff.map(|step| format!("CLIFF {}x", figure(step)))];
            let figures = point.medians().map(figure).chain(notes.map(Option::unwrap_or_default));
            [point.value.to_string()].into_iter().chain(figures).collect()
        };
        print_table(header.collect(), self.points.iter().map(line));
    }
}

impl Point {
    fn medians(&self) -> impl Iterator<Item = f64> {
        self.costs.iter().filter_map(|(_, samples)| median(samples.iter().copied()))
    }

    fn ours(&self) -> Option<f64> {
        self.medians().next()
    }

    fn best_other(&self) -> Option<f64> {
        self.medians().skip(1).reduce(f64::min)
    }
}
