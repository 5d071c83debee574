//! The table: every proxy on every load, in turns.

pub mod chart;
mod results;
pub mod rows;

use std::time::Duration;

use self::results::{Entrant, Results, RowResults};
use self::rows::{ROWS, Row};
use crate::Result;
use crate::host::Host;
use crate::measure::{Arena, Trial};
use crate::options::Options;
use crate::proxy::{Contender, Peer};

/// Memory needs a new process for each turn, and varies little. A JVM is slow to start, and gets one turn.
const MEMORY_TURNS: usize = 3;

pub async fn run(host: &Host, options: &Options) -> Result<()> {
    let (contenders, missing) = Contender::all(options, &Peer::PRODUCTS);
    let all_rows = options.rows.is_empty() && options.load.is_empty();
    let named = ROWS.into_iter().filter(|row| all_rows || options.rows.iter().any(|name| name == row.name));

    let mut arena = Arena::new(host);
    let mut results = Results { machine: host.description.clone(), missing, rows: Vec::new() };
    for row in named.chain(options.load.iter().copied().map(Row::custom)) {
        let measured = measure_row(host, &mut arena, options, &contenders, &row).await?;
        measured.print();
        results.rows.push(measured);
        // After each row, so that an interrupted run leaves what it has.
        crate::save_json(options.json.as_deref(), &results)?;
    }
    results.print_summary();
    if let Some(path) = &options.svg {
        crate::save(path, &chart::draw(&results)?)?;
    }
    match results.rows.iter().find(|row| row.kafgate_failed()) {
        Some(row) => Err(format!("kafgate failed on {}", row.name).into()),
        None => Ok(()),
    }
}

async fn measure_row(
    host: &Host,
    arena: &mut Arena<'_>,
    options: &Options,
    contenders: &[Contender],
    row: &Row,
) -> Result<RowResults> {
    let trial = Trial::new(row.load, row.cost, options.seconds.unwrap_or(Duration::from_millis(120)))?;
    let suited = contenders.iter().filter(|contender| contender.suits(&row.load));
    let mut field: Vec<(&Contender, Entrant)> = suited.map(|c| (c, Entrant::new(&c.name, c.peer))).collect();

    for (contender, entrant) in &mut field {
        if contender.is_jvm() && !row.cost.is_memory() {
            match arena.warm(contender, &trial, options.warm).await {
                Ok(took) => entrant.warmed_seconds = Some(took.as_secs_f64()),
                Err(error) => entrant.failure = Some(error.to_string()),
            }
        }
    }
    for turn in 0..usize::from(options.turns.unwrap_or(15)) {
        // Each turn starts one place later, so that nobody always follows the same proxy.
        for place in (0..field.len()).cycle().skip(turn).take(field.len()) {
            let (contender, entrant) = &mut field[place];
            let memory_turns = if contender.is_jvm() { 1 } else { MEMORY_TURNS };
            if entrant.failure.is_none() && (turn < memory_turns || !row.cost.is_memory()) {
                entrant.record(arena.turn(contender, &trial).await);
            }
        }
    }

    let mut direct = None;
    if !row.load.setup.veth && !row.cost.is_memory() {
        direct = trial.timed(host, None).await?.pace;
    }
    Ok(RowResults::new(row, field.into_iter().map(|(_, entrant)| entrant).collect(), direct))
}
