//! Figures at several sizes, and whether they grow faster than the work.

use serde::Serialize;

use crate::{figure, print_table};

/// Larger sizes miss the cache more. From a third of the size, quadratic growth would show as 3.
const TOLERANCE: f64 = 2.0;
/// Milliseconds or MiB. Below this, noise outweighs growth.
const NEGLIGIBLE: f64 = 2.0;

#[derive(Serialize)]
pub struct Findings {
    pub title: String,
    pub sizes: Vec<usize>,
    lines: Vec<Line>,
    pub faults: Vec<String>,
}

#[derive(Serialize)]
struct Line {
    what: String,
    /// One for each size.
    values: Vec<f64>,
    must_scale: bool,
}

impl Findings {
    pub fn new(title: String, sizes: Vec<usize>) -> Self {
        Self { title, sizes, lines: Vec::new(), faults: Vec::new() }
    }

    /// Records a time or an amount of memory that may grow no faster than the size.
    pub fn cost(&mut self, what: &str, value: f64) {
        self.add(what, value, true);
    }

    pub fn note(&mut self, what: &str, value: f64) {
        self.add(what, value, false);
    }

    fn add(&mut self, what: &str, value: f64, must_scale: bool) {
        match self.lines.iter_mut().find(|line| line.what == what) {
            Some(line) => line.values.push(value),
            None => self.lines.push(Line { what: what.to_owned(), values: vec![value], must_scale }),
        }
    }

    pub fn check_growth(&mut self) {
        let [.., smaller_size, size] = self.sizes[..] else { return };
        let work = size as f64 / smaller_size as f64;
        for line in self.lines.iter().filter(|line| line.must_scale && line.values.len() == self.sizes.len()) {
            if let [.., smaller, value] = line.values[..]
                && value > smaller.max(NEGLIGIBLE) * work * TOLERANCE
            {
                self.faults.push(format!(
                    "{} grows {}x for {}x the work",
                    line.what,
                    figure(value / smaller),
                    figure(work)
                ));
            }
        }
    }

    pub fn print(&self) {
        println!();
        let header = [self.title.clone()].into_iter().chain(self.sizes.iter().map(usize::to_string));
        let number = |&value: &f64| if value.fract() == 0.0 { value.to_string() } else { figure(value) };
        let cells = |line: &Line| [line.what.clone()].into_iter().chain(line.values.iter().map(number)).collect();
        print_table(header.collect(), self.lines.iter().map(cells));
        self.faults.iter().for_each(|fault| println!("FAULT: {fault}"));
    }
}
