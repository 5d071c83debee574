//! The flag of a key, and the variable that is named after it.

use clap::{Arg, ArgAction, ValueHint};

#[derive(Clone, Copy, PartialEq)]
pub struct Flag {
    pub heading: Heading,
    /// Under its heading. Flags are also applied in this order.
    pub position: u8,
    pub long: &'static str,
    pub takes: Takes,
    pub help: &'static str,
    pub short: Option<char>,
    pub aliases: &'static [&'static str],
}

/// In the order of `--help`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Heading {
    Endpoints,
    #[strum(serialize = "Who gets in")]
    Access,
    #[strum(serialize = "Reaching brokers")]
    Dialling,
    #[strum(serialize = "TLS and login towards brokers")]
    BrokerSecurity,
    #[strum(serialize = "The process")]
    Process,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    One(&'static str),
    /// It may be repeated, and each value may have commas.
    Many(&'static str),
    /// No value; the flag sets its key to this.
    Nothing(bool),
}

impl Flag {
    pub fn variable(&self) -> String {
        format!("KAFGATE_{}", self.long.to_ascii_uppercase().replace('-', "_"))
    }

    /// clap only gathers text. Values are checked with those of the file, so all faults come in one report.
    pub fn arg(&self) -> Arg {
        let arg = Arg::new(self.long).long(self.long).short(self.short).aliases(self.aliases);
        let arg = arg.help(self.help).help_heading(<&str>::from(self.heading));
        match self.takes {
            Takes::One("FILE") => arg.value_name("FILE").value_hint(ValueHint::FilePath),
            Takes::One(name) => arg.value_name(name).value_hint(ValueHint::Other),
            Takes::Many(name) => arg.value_name(name).value_hint(ValueHint::Other).action(ArgAction::Append),
            Takes::Nothing(_) => arg.action(ArgAction::SetTrue),
        }
    }
}
