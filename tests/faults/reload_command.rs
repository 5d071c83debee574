//! The commands that find a running kafgate: `reload` by its process id, and `status` by its config file.

use std::fs;

use crate::support::{Client, Cluster, Kafgate, Outcome, Setup};
use crate::upgrade::upgrade;

#[track_caller]
fn assert_ends(outcome: &Outcome, code: i32, words: &str) {
    assert!(outcome.code == code && outcome.all().contains(words), "status {}: {}", outcome.code, outcome.all());
}

fn reload(kafgate: &Kafgate, config: &str) -> Outcome {
    fs::write(kafgate.config_path(), config).unwrap();
    kafgate.reload_command()
}

#[test]
fn reload_returns_when_the_config_is_in_force_or_says_why_it_is_not() {
    let (cluster, other) = (Cluster::start(&[1, 2]), Cluster::start(&[3]));
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    for _ in ["in the first process", "after an upgrade"] {
        assert_ends(&reload(&kafgate, "not toml"), 1, "kafgate.toml:1");
        // Only the running process can know that this would move its brokers.
        assert_ends(&reload(&kafgate, &setup.clone().with("cluster.broker_ports = '17101-17110'").toml()), 1, "pin");
        assert_ends(&reload(&kafgate, &setup.clone().with("threads = 1").toml()), 0, "`threads` was not reloaded");
        let added = Setup::new(&other);
        assert_ends(&reload(&kafgate, &setup.clone().and_cluster("added", &added).toml()), 0, "reloaded");
        assert!(Client::try_connect(added.bootstrap()).is_ok());
        upgrade(&kafgate);
    }
}

#[test]
fn reload_fails_for_a_process_that_is_no_kafgate() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).start();
    assert_ends(&kafgate.reload_command(), 0, "reloaded");
    let outcome = Outcome::of(|run| run.args(["reload", "--pid", &std::process::id().to_string()]));
    assert_ends(&outcome, 1, &kafgate.main_pid().as_raw_pid().to_string());
}

#[test]
fn status_takes_the_admin_listener_and_the_token_from_the_config_file() {
    let (cluster, folder) = (Cluster::start(&[1]), tempfile::tempdir().unwrap());
    let (token, wrong) = (folder.path().join("token"), folder.path().join("wrong"));
    fs::write(&token, "open sesame").unwrap();
    fs::write(&wrong, "open barley").unwrap();
    let kafgate = Setup::new(&cluster).with_admin().with(format!("admin.token_file = {token:?}")).start();
    let status = |flags: &[&str]| Outcome::of(|run| run.args(["status", "-c"]).arg(kafgate.config_path()).args(flags));
    assert_ends(&status(&[]), 0, "main");
    assert_ends(&status(&["--token-file", wrong.to_str().unwrap()]), 1, "refuses");

    // The rest of the file may be left to flags.
    fs::write(kafgate.config_path(), format!("[admin]\nlisten = '{}'\ntoken_file = {token:?}", kafgate.admin()))
        .unwrap();
    assert_ends(&status(&[]), 0, "main");
    fs::write(kafgate.config_path(), "admin.listen = 'off'").unwrap();
    assert_ends(&status(&[]), 2, "without an admin listener");
    assert_ends(
        &status(&["--admin", &kafgate.admin().to_string(), "--token-file", token.to_str().unwrap()]),
        0,
        "main",
    );
    fs::write(kafgate.config_path(), "not toml").unwrap();
    assert_ends(&status(&[]), 2, "kafgate.toml:1");
}
