//! Drives the state machine as a session does, in memory.

use kafgate::relay::{Fault, Step};

/// In every real host, and nowhere else.
pub const SECRET: &str = "real.internal";

pub fn assert_no_secret_in(bytes: &[u8]) {
    assert!(!String::from_utf8_lossy(bytes).contains(SECRET), "a real host reached the client");
}

/// One direction of a session.
#[derive(Default)]
pub struct Flow {
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    /// After a fault or a withheld login, nothing more moves.
    pub ended: bool,
    judged: usize,
    arrived: usize,
}

impl Flow {
    /// Shows `judge` the input, `chunk` more bytes at a time, until it holds or needs what has not been sent.
    /// It may never ask to see more than `most_held`.
    pub fn run(&mut self, chunk: usize, most_held: usize, mut judge: impl FnMut(&[u8]) -> Result<Step, Fault>) {
        let mut wanted = 1;
        while !self.ended && self.judged + wanted <= self.input.len() {
            if self.arrived < self.judged + wanted {
                self.arrived = self.input.len().min((self.judged + wanted).next_multiple_of(chunk));
            }
            let shown = &self.input[self.judged..self.arrived];
            wanted = 1;
            match judge(shown) {
                Ok(Step::Pass(count)) => {
                    assert!(count > 0, "no progress");
                    self.output.extend(self.input[self.judged..].iter().take(count));
                    self.judged += count;
                }
                Ok(Step::Drop(count)) => self.judged += count,
                Ok(Step::Replace(count, with)) => {
                    assert!((1..=shown.len()).contains(&count), "bytes were replaced unseen");
                    self.output.extend(with);
                    self.judged += count;
                }
                Ok(Step::Need(count)) => {
                    assert!(count > shown.len() && count <= most_held, "{count} are needed, {} shown", shown.len());
                    wanted = count;
                }
                Ok(Step::Hold) => return,
                Ok(Step::LoggedIn(_)) | Err(_) => self.ended = true,
            }
        }
    }
}

/// The whole frames at the start of `stream`, each with its length.
pub fn frames(mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let size = 4 + usize::try_from(i32::from_be_bytes(*stream.first_chunk()?)).ok()?;
        stream.split_off(..size)
    })
}
