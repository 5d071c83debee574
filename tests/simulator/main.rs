//! Plays seeded histories of faults, reloads and clients against the router, in memory and in simulated time.
//!
//! `HISTORIES` is how many to play, and `FIRST_SEED` where to start. A failure is shrunk and printed.

mod history;
mod kafka;
mod properties;
mod proxy;
mod scale;

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use history::History;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Drops steps for as long as the history still fails.
fn shrink(mut history: History) -> History {
    loop {
        let without = |index| {
            let mut shorter = history.clone();
            shorter.steps.remove(index);
            shorter
        };
        match (0..history.steps.len()).map(without).find(|shorter| properties::check(shorter).is_err()) {
            Some(shorter) => history = shorter,
            None => return history,
        }
    }
}

#[test]
fn every_history_keeps_the_seven_properties() {
    let next = AtomicU64::new(setting("FIRST_SEED", 0));
    let end = next.load(Relaxed) + setting("HISTORIES", 5000);
    let play = || {
        let mut seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < end);
        seeds.find(|&seed| properties::check(&History::of(seed)).is_err()).inspect(|_| next.store(end, Relaxed))
    };
    let failed = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(play)));
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).min()
    });
    if let Some(seed) = failed {
        let short = shrink(History::of(seed));
        panic!("seed {seed} breaks {}\n{short}", properties::check(&short).unwrap_err());
    }
}
