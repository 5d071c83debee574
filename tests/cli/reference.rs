//! docs/configuration.md and `--help` tell the truth.

use std::collections::BTreeSet;

use clap::{Args, Command, FromArgMatches};
use kafgate::config::{Source, all_keys};

use crate::sandbox::kafgate;
use crate::{config, file_with};

const PAGE: &str = include_str!("../../docs/configuration.md");

/// The cells of each table row under the heading of `table`, but for the sections below it.
fn rows(table: &str) -> Vec<Vec<&'static str>> {
    let is_heading = |heading: &str| {
        heading.trim_matches(['`', '[', ']']) == if table.is_empty() { "The top of the file" } else { table }
    };
    let section = PAGE.split("\n## ").find(|section| is_heading(section.lines().next().unwrap())).expect(table);
    let lines = section.split("\n### ").next().unwrap().lines().filter(|line| line.starts_with("| "));
    lines.map(|line| line.split('|').skip(1).map(str::trim).collect()).collect()
}

fn flags() -> Command {
    Source::augment_args(Command::new("kafgate"))
}

#[test]
fn the_reference_has_each_key_under_its_table_with_its_flag_and_no_other() {
    for table in all_keys().map(|(table, ..)| table).collect::<BTreeSet<_>>() {
        let mut real: Vec<_> = all_keys().filter(|(of, ..)| *of == table).map(|(_, key, flag)| (key, flag)).collect();
        let mut listed = Vec::new();
        for row in &rows(table)[1..] {
            let mut flags = row[1].split('`').filter_map(|code| code.strip_prefix("--"));
            listed.extend(row[0].split(", ").map(|key| (key.trim_matches('`'), flags.next())));
            assert_eq!(flags.next(), None, "{row:?}");
        }
        real.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, real, "[{table}]");
    }
}

#[test]
fn the_reference_has_each_flag() {
    for flag in flags().get_arguments().filter_map(|arg| arg.get_long()) {
        assert!(PAGE.contains(&format!("`--{flag}`")) || PAGE.contains(&format!("`--{flag} ")), "--{flag}");
    }
}

#[test]
fn the_defaults_in_the_reference_are_the_defaults() {
    let mut checked = 0;
    for table in ["admin", "log", "limits", "drain", "cluster", "cluster.upstream"] {
        let rows = rows(table);
        let column = rows[0].iter().position(|title| *title == "Default").unwrap();
        for row in rows.iter().filter(|row| row[column].starts_with('`') && !row[0].contains("vip_landing")) {
            let (key, default) = (row[0].trim_matches('`'), row[column].split('`').nth(1).unwrap());
            let header = if table == "cluster" { String::new() } else { format!("[{table}]\n") };
            if default != "broker_ports" {
                assert_eq!(
                    config(&file_with(&format!("{header}{key} = '{default}'"))),
                    config(&file_with("")),
                    "{key}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 20);
}

#[test]
fn the_examples_of_run_are_accepted() {
    let help = kafgate("run --help").stdout.replace("\\\n", "").replace('\'', "");
    let examples: Vec<&str> = help.lines().filter_map(|line| line.trim().strip_prefix("kafgate run --b")).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        let line = format!("kafgate --b{example}");
        let source = Source::from_arg_matches(&flags().try_get_matches_from(line.split_whitespace()).unwrap()).unwrap();
        source.load().unwrap_or_else(|faults| panic!("{line}\n{faults}"));
    }
}
