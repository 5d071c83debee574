//! The command line and the config, as a user meets them.

mod arguments;
mod check;
mod client_files;
mod compare;
mod connect;
mod demo;
mod doctor_network;
mod endpoints;
mod entries;
mod examples;
mod faults;
mod forms;
mod layout;
mod reference;
mod safety;
mod sandbox;
mod settings;
mod start;
#[path = "../support/mod.rs"]
mod support;

use kafgate::config::{Cluster, Config};

/// A file with one cluster, whose third line is the first of `settings`.
fn file_with(settings: &str) -> String {
    format!("[[cluster]]\nbootstrap = 'k1.test:9092'\n{settings}")
}

#[track_caller]
fn config(text: &str) -> Config {
    Config::from_toml(text).unwrap_or_else(|faults| panic!("{text}\nwas refused:\n{faults}"))
}

#[track_caller]
fn cluster(settings: &str) -> Cluster {
    config(&file_with(settings)).clusters.remove(0)
}

/// Asserts that `text` has exactly one fault, whose report holds all of `words`.
#[track_caller]
fn assert_file_fault(text: &str, words: &[&str]) {
    let faults = Config::from_toml(text).err().unwrap_or_else(|| panic!("accepted:\n{text}"));
    assert_eq!(faults.count(), 1, "{text}\n{faults}");
    assert_holds(&faults.to_string(), words);
}

#[track_caller]
fn assert_fault(settings: &str, words: &[&str]) {
    assert_file_fault(&file_with(settings), words);
}

/// Runs of spaces count as one, so that a table's layout is free.
#[track_caller]
fn assert_holds(text: &str, words: &[&str]) {
    let squeezed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for word in words {
        assert!(squeezed.contains(word), "no {word:?} in:\n{text}");
    }
}
