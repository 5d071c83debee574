//! A directory to run the binary in.

use std::fs;
use std::path::PathBuf;

use rcgen::date_time_ymd;
use tempfile::TempDir;

use crate::assert_holds;
pub use crate::support::Outcome;
use crate::support::certificate::Leaf;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Writes `STEM.pem` and `STEM.key`, valid from the start of one year to the start of another.
    pub fn certificate(&self, stem: &str, hosts: &[&str], years: [i32; 2]) {
        let validity = years.map(|year| date_time_ymd(year, 1, 1));
        let leaf = Leaf::new(hosts, None, |params| [params.not_before, params.not_after] = validity);
        self.write(&format!("{stem}.pem"), leaf.pem);
        self.write(&format!("{stem}.key"), leaf.key);
    }

    /// `line` is split at spaces. Leading `NAME=VALUE` words are the whole environment.
    pub fn run(&self, line: &str) -> Outcome {
        let words: Vec<&str> = line.split(' ').collect();
        let variables: Vec<(&str, &str)> = words.iter().map_while(|word| word.split_once('=')).collect();
        Outcome::of(|run| run.current_dir(self.0.path()).env_clear().args(&words[variables.len()..]).envs(variables))
    }

    pub fn check(&self, config: &str) -> Outcome {
        self.write("kafgate.toml", config);
        self.run("check --config kafgate.toml")
    }
}

pub const VALID: [i32; 2] = [2020, 2999];

pub fn kafgate(line: &str) -> Outcome {
    Sandbox::new().run(line)
}

impl Outcome {
    #[track_caller]
    pub fn passes_with(self, words: &[&str]) -> Self {
        self.ends_with(0, words)
    }

    #[track_caller]
    pub fn fails_with(self, words: &[&str]) -> Self {
        self.ends_with(1, words)
    }

    #[track_caller]
    pub fn without(self, word: &str) -> Self {
        assert!(!self.all().contains(word), "{word:?} is in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn ends_with(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, code, "{}", self.all());
        assert_holds(&self.all(), words);
        self
    }
}
