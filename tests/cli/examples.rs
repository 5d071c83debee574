//! Each file in config/ passes `check`, and does what its comments say.

use std::fs;

use crate::sandbox::{Sandbox, VALID};

#[test]
fn each_example_passes_check_and_gives_clients_the_line_that_it_promises() {
    let sandbox = Sandbox::new();
    sandbox.certificate("tls/server", &["kafka.example.com", "*.kafka.example.com"], VALID);
    sandbox.certificate("tls/brokers", &["ca.test"], VALID);
    sandbox.write("secrets/kafka", "s");
    sandbox.write("secrets/api-secret", "s");
    let entries: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap().flatten().collect();
    assert!(entries.len() >= 8);
    for entry in entries {
        let (name, text) = (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
        assert!(include_str!("../../docs/configuration.md").contains(&format!("(../config/{name})")), "{name}");
        // tests/kafka/identity checks this one, with the files that its guide makes.
        if name == "teams.toml" {
            continue;
        }
        sandbox.write(&name, &text);
        let outcome = sandbox.run(&format!("SSL_CERT_FILE=tls/brokers.pem check --config {name}"));
        if name == "msk-iam.toml" && !cfg!(feature = "aws-msk-iam") {
            outcome.fails_with(&["--features aws-msk-iam", "have 1 error"]);
            continue;
        }
        let promised = text.split_whitespace().find(|word| word.starts_with("bootstrap.servers=")).unwrap();
        outcome.passes_with(&[promised]);
    }
}

#[test]
fn the_lines_that_an_example_comments_out_are_valid() {
    for text in [
        include_str!("../../config/across-subnets.toml"),
        include_str!("../../config/ingress-zone.toml"),
        include_str!("../../config/tls-one-port.toml"),
        include_str!("../../config/confluent-cloud.toml"),
    ] {
        let is_setting = |line: &&str| line.split(' ').nth(1) == Some("=");
        let lines: Vec<&str> =
            text.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line)).collect();
        assert_ne!(crate::config(&lines.join("\n")), crate::config(text));
    }
}
