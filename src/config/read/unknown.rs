//! What to tell someone who wrote a key that does not exist.

use crate::config::faults::Findings;
use crate::config::input::Node;
use crate::config::keys::{self, Key};
use crate::config::spelling::{fold, nearest};

/// Reports `entry`, and returns the key of `section` that was probably meant.
pub fn report(entry: &Node, section: &Key, findings: &Findings) -> Option<&'static Key> {
    let add = |problem: String, fix: String| findings.add(&entry.place.without_value(), problem, fix);
    let typed: String = entry.key.chars().take(64).collect();

    if let Some(file) = section.find(&format!("{typed}_file")) {
        let stem = file.name().trim_end_matches("_file");
        add(
            format!("`{stem}` would put a secret in the config"),
            format!("name a file that holds it with `{stem}_file`, or a variable with `{stem}_env`"),
        );
        return Some(file);
    }
    let homes: Vec<String> = keys::tables_with(&typed).map(keys::header).collect();
    if !homes.is_empty() {
        let fix = format!("move it to {}; a key belongs to the last header above it", homes.join(" or "));
        add(format!("`{typed}` does not belong in {}", keys::header(section)), fix);
        return None;
    }
    let meant = nearest(&typed, section.keys.iter().map(|key| key.name()));
    let fix = match meant {
        _ if ["insecure", "verify"].iter().any(|word| fold(&typed).contains(word)) => {
            "certificates are always verified; name a private CA with `ca` in [cluster.upstream.tls]".to_owned()
        }
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("the keys here are {}", key_list(section)),
    };
    add(format!("unknown key `{typed}`"), fix);
    section.find(meant?)
}

pub fn key_list(section: &Key) -> String {
    section.keys.iter().map(|key| key.name()).collect::<Vec<_>>().join(", ")
}
