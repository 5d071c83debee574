//! Where settings come from.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint};

use super::faults::{Faults, Findings};
use super::input::arguments::{self, Argument};
use super::input::variables::Variables;
use super::input::{Node, file};
use super::keys::{self, Flag, Heading, Key};
use super::place::File;
use super::{Admin, Config, Upstream, read, values};
use crate::addr::RealAddr;

/// A file, with the flags and `KAFGATE_*` variables that override it; or flags and variables alone.
#[derive(Clone)]
pub struct Source {
    path: Option<PathBuf>,
    arguments: Vec<Argument>,
    variables: Variables,
}

impl Source {
    /// Reads the file anew each time, and opens no other. Also says, a line each, what has no effect: overridden
    /// settings of the file, and unknown variables.
    pub fn load(&self) -> Result<(Config, Vec<String>), Faults> {
        let file = self.path.as_deref().map(file::read).transpose()?;
        self.check(file.as_ref())
    }

    fn check(&self, file: Option<&File>) -> Result<(Config, Vec<String>), Faults> {
        let findings = Findings::new(file);
        let mut tree = file.map_or_else(Node::root, |file| file::parse(file, &findings));
        let mut notes = arguments::apply(&self.arguments, &mut tree, &findings);
        notes.extend(self.variables.check_unknown(&tree, &findings));
        let config = read::config(&tree, &findings);
        findings.conclude((config, notes))
    }
}

impl Admin {
    /// The `[admin]` table of a file. The rest may be incomplete, as when flags supply it.
    pub fn of_file(path: &std::path::Path) -> Result<Option<Self>, Faults> {
        let file = file::read(path)?;
        let findings = Findings::new(Some(&file));
        let admin = read::admin_alone(&file::parse(&file, &findings), &findings);
        findings.conclude(admin)
    }
}

impl Config {
    /// Checks `text` as if it were `kafgate.toml` in the working directory.
    pub fn from_toml(text: &str) -> Result<Self, Faults> {
        let source = Source { path: None, arguments: Vec::new(), variables: Variables::default() };
        source.check(Some(&File::new("kafgate.toml".into(), text))).map(|(config, _)| config)
    }
}

impl Args for Source {
    fn augment_args(command: Command) -> Command {
        let config = Arg::new("config")
            .long("config")
            .short('c')
            .value_name("FILE")
            .value_hint(ValueHint::FilePath)
            .help("A TOML file of settings; flags and variables override it [env: KAFGATE_CONFIG]");
        let with_variable = |flag: &Flag| flag.arg().help(format!("{} [env: {}]", flag.help, flag.variable()));
        command.arg(config).args(keys::flags().map(|(_, flag)| with_variable(flag)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Source {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let variables = Variables::of_process();
        let path = matches.get_one::<String>("config").map(String::as_str).or(variables.get("KAFGATE_CONFIG"));
        let given = |(key, flag)| {
            Argument::of_flag(key, flag, matches).or_else(|| Argument::of_variable(key, flag, &variables))
        };
        let arguments = keys::flags().filter_map(given).collect();
        Ok(Self { path: path.map(PathBuf::from), arguments, variables })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|source| *self = source)
    }
}

/// `--dial`, `--connect-timeout` and `--proxy*`, for commands that dial brokers and serve no clients.
///
/// Variables are not read: a proxy's environment must not change a diagnosis made from its host.
pub struct DialArgs(Vec<Argument>);

impl DialArgs {
    /// The way to the brokers, with no TLS and no login.
    pub fn upstream(&self) -> Result<Upstream, Faults> {
        let findings = Findings::new(None);
        let mut tree = Node::root();
        arguments::apply(&self.0, &mut tree, &findings);
        let upstream = read::upstream_alone(&tree, &findings);
        findings.conclude(upstream)
    }

    fn flags() -> impl Iterator<Item = (&'static Key, &'static Flag)> {
        keys::flags().filter(|(_, flag)| flag.heading == Heading::Dialling)
    }
}

impl Args for DialArgs {
    fn augment_args(command: Command) -> Command {
        command.args(Self::flags().map(|(_, flag)| flag.arg()))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for DialArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Self::flags().filter_map(|(key, flag)| Argument::of_flag(key, flag, matches)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|args| *self = args)
    }
}

/// Seeds as people write `bootstrap.servers`: with commas, spaces, capitals and `PLAINTEXT://` or the like.
pub fn parse_seeds(text: &str) -> Result<Vec<RealAddr>, String> {
    let seeds: Result<Vec<RealAddr>, _> = values::items(text).map(values::address::broker).collect();
    match seeds {
        Ok(seeds) if seeds.is_empty() => Err("no broker is named; write HOST:PORT, such as k1:9092".to_owned()),
        Ok(seeds) => Ok(seeds),
        Err(bad) => Err(format!("the address {bad}")),
    }
}
