//! Values as the tables show them.

use std::time::Duration;

use bytesize::ByteSize;

pub fn titles(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// Leaves out those of the `optional` columns that hold only dashes. The first row has the titles.
pub fn without_unused(rows: Vec<Vec<String>>, optional: &[&str]) -> Vec<Vec<String>> {
    let is_used = |(column, title): (usize, &String)| {
        !optional.contains(&title.as_str()) || rows[1..].iter().any(|row| row[column] != "-")
    };
    let used = Vec::from_iter(rows[0].iter().enumerate().map(is_used));
    let narrow =
        |row: Vec<String>| row.into_iter().zip(&used).filter_map(|(cell, used)| used.then_some(cell)).collect();
    rows.into_iter().map(narrow).collect()
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// In its two largest units.
pub fn span(seconds: f64) -> String {
    let time = if seconds < 1.0 {
        Duration::from_millis((seconds * 1000.0) as u64)
    } else {
        Duration::from_secs(seconds as u64)
    };
    humantime::format_duration(time).to_string().split(' ').take(2).collect::<Vec<_>>().join(" ")
}
