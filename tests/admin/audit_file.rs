//! The audit trail's file: rotation, a full disk, and paths that will not do.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::http::{await_metric, column, series, session};
use crate::support::{Cluster, Kafgate, Outcome, Setup, eventually, wait_for};
use crate::teams::{await_events, lines_of};

const LOST: &str = "kafgate_audit_lost_records_total";

fn setup(cluster: &Cluster, trail: &Path) -> Setup {
    Setup::new(cluster).with_admin().with(format!("audit.path = '{}'", trail.display()))
}

fn scratch() -> (Cluster, TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let trail = folder.path().join("audit.jsonl");
    (Cluster::start(&[1]), folder, trail)
}

/// Makes two records.
fn visit(kafgate: &Kafgate, client_id: &str) {
    session("127.0.0.7", kafgate.endpoint(1), client_id, "java").broker_id();
}

#[track_caller]
fn assert_alone_in(trail: &Path, kafgate: &Kafgate, client_id: &str) {
    visit(kafgate, client_id);
    await_events(trail, "left", 1);
    assert_eq!(column(&json!(lines_of(&fs::read_to_string(trail).unwrap())), "client_id"), [client_id; 2]);
}

#[test]
fn it_follows_each_kind_of_rotation_with_no_signal() {
    let (cluster, folder, trail) = scratch();
    let kafgate = setup(&cluster, &trail).with_ulimit("-c 0 && umask 0").start();
    assert_alone_in(&trail, &kafgate, "first");
    fs::rename(&trail, folder.path().join("audit.1")).unwrap();
    assert_alone_in(&trail, &kafgate, "renamed");
    assert_eq!(trail.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    fs::rename(&trail, folder.path().join("audit.2")).unwrap();
    fs::write(&trail, "").unwrap();
    assert_alone_in(&trail, &kafgate, "created");
    fs::write(&trail, "").unwrap();
    assert_alone_in(&trail, &kafgate, "truncated");
    fs::remove_file(&trail).unwrap();
    assert_alone_in(&trail, &kafgate, "deleted");
    assert_eq!(series(&kafgate)[LOST], 0.0);
}

#[test]
fn while_no_new_file_can_be_made_it_uses_the_renamed_one_or_counts_the_loss() {
    let (cluster, folder, trail) = scratch();
    let (kafgate, renamed) = (setup(&cluster, &trail).start(), folder.path().join("audit.1"));
    fs::rename(&trail, &renamed).unwrap();
    fs::create_dir(&trail).unwrap();
    assert_alone_in(&renamed, &kafgate, "kept");
    fs::remove_file(&renamed).unwrap();
    visit(&kafgate, "lost");
    await_metric(&kafgate, LOST, 2.0);
    kafgate.await_words(&["cannot write the audit trail", "audit.jsonl"]);
    fs::remove_dir(&trail).unwrap();
    assert_eq!(await_events(&trail, "gap", 1)[0]["lost_records"], 2);
}

/// A limit on the size of files fails a write midway, as a full disk does.
#[test]
fn a_full_disk_leaves_whole_lines_and_a_gap_that_accounts_for_the_rest() {
    let (cluster, _folder, trail) = scratch();
    let kafgate = setup(&cluster, &trail).with_ulimit("-f 4").start();
    (0..30).for_each(|_| visit(&kafgate, "a"));
    eventually("each record is written or counted", || {
        let (lost, lines) = (series(&kafgate)[LOST], lines_of(&fs::read_to_string(&trail).unwrap()));
        lines.iter().filter(|line| line["event"] != "gap").count() as f64 + lost == 60.0
    });
    eventually("no part of a line stays", || fs::read_to_string(&trail).unwrap().ends_with('\n'));
    assert!(series(&kafgate)[LOST] > 40.0);

    let full = trail.with_extension("1");
    fs::rename(&trail, &full).unwrap();
    visit(&kafgate, "b");
    await_events(&trail, "left", 1);
    let gaps = [full, trail].map(|file| await_events(&file, "gap", 0)).concat();
    assert_eq!(gaps.iter().map(|gap| gap["lost_records"].as_f64().unwrap()).sum::<f64>(), series(&kafgate)[LOST]);
    assert!(gaps.iter().all(|gap| gap["from"].as_str() <= gap["to"].as_str()));
}

#[test]
fn a_line_that_a_crash_left_unfinished_is_not_joined_to_the_next() {
    let (cluster, _folder, trail) = scratch();
    fs::write(&trail, r#"{"time":"20"#).unwrap();
    let kafgate = setup(&cluster, &trail).start();
    visit(&kafgate, "a");
    let text = wait_for("both lines", || Some(fs::read_to_string(&trail).unwrap()).filter(|it| it.contains("left")));
    assert_eq!(lines_of(text.strip_prefix("{\"time\":\"20\n").unwrap())[0]["event"], "admitted");
}

#[test]
fn a_path_that_cannot_be_opened_fails_the_check_the_start_and_the_reload() {
    let (cluster, folder, trail) = scratch();
    let (nowhere, moved) = (folder.path().join("missing/audit.jsonl"), folder.path().join("moved.jsonl"));
    let words = format!("cannot open the audit trail {}: No such file", nowhere.display());
    let check = |path: &Path| Outcome::of(|run| run.args(["check", "--bootstrap", "127.0.0.1:1", "--audit"]).arg(path));
    assert!(check(&nowhere).code == 1 && check(&nowhere).stderr.contains(&words));
    assert_eq!([folder.path(), &trail, Path::new("-")].map(|path| check(path).code), [1, 0, 0]);
    assert!(!trail.exists(), "a check must leave no file that the service's user cannot write");

    let mut unstarted = setup(&cluster, &nowhere).spawn();
    unstarted.await_words(&["cannot start", &words]);
    assert_eq!(unstarted.await_exit().code(), Some(1));

    let kafgate = setup(&cluster, &trail).start();
    let reload_with =
        |path: &Path| kafgate.reload(&kafgate.toml().replace(trail.to_str().unwrap(), path.to_str().unwrap()));
    assert!(reload_with(&nowhere)["detail"].as_str().unwrap().contains(&words));
    assert_alone_in(&trail, &kafgate, "as before");
    assert_eq!(reload_with(&moved)["message"], "reloaded");
    assert_alone_in(&moved, &kafgate, "moved");
    eventually("the old file is closed", || !kafgate.descriptors().contains(&trail.display().to_string()));
}
