//! The kafgate binary, and a run of it that ends by itself.

use std::process::Command;

/// Built by cargo for this test or benchmark.
pub const PROGRAM: &str = env!("CARGO_BIN_EXE_kafgate");

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs kafgate with the arguments and environment that `prepare` gives it.
    #[track_caller]
    pub fn of(prepare: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let output = prepare(&mut Command::new(PROGRAM)).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let Some(code) = output.status.code() else { panic!("kafgate ended with {}:\n{stderr}", output.status) };
        Self { code, stdout, stderr }
    }

    /// All that it printed.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
