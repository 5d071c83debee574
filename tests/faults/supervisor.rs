//! The process that was started stays the one to signal and to watch, through any upgrade.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::{Pid, kill_process, kill_process_group, test_kill_process};
use tempfile::TempDir;

use crate::drain::PROMPT;
use crate::held::Rebalance;
use crate::support::{Client, Cluster, Kafgate, PROGRAM, Setup, Signal, eventually, http};
use crate::upgrade::{install, upgrade};

/// Upgraded twice, with both replaced servers gone.
fn upgraded(setup: &Setup) -> Kafgate {
    let kafgate = setup.start();
    (0..2).for_each(|_| upgrade(&kafgate));
    kafgate.await_stopped(2);
    kafgate
}

/// A kafgate whose next upgrade starts a program that never takes over.
struct Hanging {
    kafgate: Kafgate,
    program: PathBuf,
    _folder: TempDir,
}

impl Hanging {
    fn start(cluster: &Cluster) -> Self {
        let folder = TempDir::new().unwrap();
        let (program, script) = (folder.path().join("kafgate"), folder.path().join("hang"));
        let text = "#!/bin/sh\ntrap '' TERM\necho '{\"message\": \"hanging\", \"pid\": '$$'}' >&2\nexec sleep 600\n";
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        install(&program, PROGRAM);
        let kafgate = Setup::new(cluster).with(PROMPT).with_program(&program).start();
        install(&program, script);
        Self { kafgate, program, _folder: folder }
    }

    fn begin_upgrade(&self) -> Pid {
        self.kafgate.signal(Signal::USR2);
        Pid::from_raw(self.kafgate.await_log("hanging")["pid"].as_i64().unwrap() as i32).unwrap()
    }
}

#[test]
fn after_upgrades_the_main_process_still_reloads_and_drains() {
    let cluster = Cluster::start(&[1]);
    let (rebalance, setup) = (Rebalance::begin(&cluster), Setup::new(&cluster).with(PROMPT));
    let mut kafgate = upgraded(&setup);
    assert_ne!(kafgate.pid(), kafgate.main_pid());
    kafgate.apply(&setup.toml());
    let member = rebalance.join(kafgate.connect(1));
    kafgate.signal(Signal::TERM);
    eventually("the server drains", || kafgate.logged("draining").len() == 3);
    assert!(kafgate.is_running());
    rebalance.end();
    member.await_response().await_close();
    assert!(kafgate.await_exit().success());
    assert!(test_kill_process(kafgate.pid()).is_err(), "the server outlived the main process");
}

#[test]
fn signals_to_the_id_in_the_upgraded_line_work_too() {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = upgraded(&Setup::new(&cluster));
    kill_process(kafgate.pid(), Signal::HUP).unwrap();
    kafgate.await_log("reloaded");
    kill_process(kafgate.pid(), Signal::USR2).unwrap();
    kafgate.await_stopped(3);
    kill_process(kafgate.pid(), Signal::TERM).unwrap();
    assert!(kafgate.await_exit().success());
}

#[test]
fn a_second_ctrl_c_cuts_sessions_and_the_first_does_not() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = upgraded(&Setup::new(&cluster).with(PROMPT));
    let _member = rebalance.join(kafgate.connect(1));
    kill_process_group(kafgate.main_pid(), Signal::INT).unwrap();
    eventually("the server drains", || kafgate.logged("draining").len() == 3);
    assert!(kafgate.reload_command().stderr.contains("shutting down"));
    assert_eq!(kafgate.logged("stopped").len(), 2);
    kill_process_group(kafgate.main_pid(), Signal::INT).unwrap();
    assert!(kafgate.await_exit().success());
    kafgate.await_stopped(3);
    assert_eq!(kafgate.logged("stopped")[2]["sessions_cut"], 1);
}

#[test]
fn a_server_that_dies_ends_the_main_process_with_its_status_though_an_old_one_drains() {
    let cluster = Cluster::start(&[1]);
    let (rebalance, setup) = (Rebalance::begin(&cluster), Setup::new(&cluster).with(PROMPT));
    let mut kafgate = setup.start();
    let _member = rebalance.join(kafgate.connect(1));
    upgrade(&kafgate);
    kill_process(kafgate.pid(), Signal::KILL).unwrap();
    assert_eq!(kafgate.await_exit().code(), Some(137));
    assert_eq!(kafgate.await_log("server process failed")["status"], 137);
    assert_eq!(setup.start().connect(1).broker_id(), 1);
}

#[test]
fn killing_the_main_process_leaves_no_server_behind() {
    let cluster = Cluster::start(&[1]);
    let (rebalance, setup) = (Rebalance::begin(&cluster), Setup::new(&cluster).with(PROMPT));
    let kafgate = upgraded(&setup);
    let _member = rebalance.join(kafgate.connect(1));
    kafgate.signal(Signal::KILL);
    eventually("every process ends", || kafgate.is_gone());
    assert_eq!(setup.start().connect(1).broker_id(), 1);
}

#[test]
fn the_main_process_keeps_nothing_of_the_first_server() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let kafgate = Setup::new(&cluster).with("[drain]\nspread = '0s'\ndeadline = '1s'").with_admin().start();
    let (mut member, mut monitor) = (rebalance.join(kafgate.connect(1)), http::connect(kafgate.admin()));
    assert_eq!(http::get(kafgate.admin(), "/healthz").code, 200);
    upgrade(&kafgate);
    member.0.await_close();
    monitor.read_to_end(&mut Vec::new()).unwrap();
    let threads = || fs::read_dir(format!("/proc/{}/task", kafgate.main_pid().as_raw_pid())).unwrap().flatten();
    let is_worker = |thread: fs::DirEntry| fs::read(thread.path().join("comm")).is_ok_and(|it| it == b"kafgate-0\n");
    eventually("its threads end", || !threads().any(is_worker));
}

#[test]
fn a_stop_just_after_an_upgrade_signal_stops_every_process() {
    let cluster = Cluster::start(&[1]);
    for pause in [0, 1, 3, 10, 20, 40, 80] {
        let mut kafgate = Setup::new(&cluster).start();
        kafgate.signal(Signal::USR2);
        // Not a wait: each pause makes the stop land at another step of the upgrade.
        std::thread::sleep(Duration::from_millis(pause));
        kafgate.signal(Signal::TERM);
        assert!(kafgate.await_exit().success());
        eventually("every process ends", || kafgate.is_gone());
        assert!(Client::try_connect(kafgate.bootstrap()).is_err());
    }
}

#[test]
fn a_stop_does_not_wait_for_a_new_binary_that_hangs() {
    let cluster = Cluster::start(&[1]);
    let mut hanging = Hanging::start(&cluster);
    hanging.begin_upgrade();
    let began = Instant::now();
    hanging.kafgate.signal(Signal::TERM);
    assert!(hanging.kafgate.await_exit().success());
    eventually("every process ends", || hanging.kafgate.is_gone());
    assert!(began.elapsed() < Duration::from_secs(20));
}

#[test]
fn a_new_binary_that_hangs_is_killed_while_the_old_one_serves_and_a_reload_waits() {
    let cluster = Cluster::start(&[1]);
    let hanging = Hanging::start(&cluster);
    let (kafgate, pid) = (&hanging.kafgate, hanging.begin_upgrade());
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    assert_eq!(kafgate.reload_command().code, 0);
    kafgate.await_words(&["upgrade failed", "within 30 s"]);
    eventually("it is killed", || test_kill_process(pid).is_err());
    install(&hanging.program, PROGRAM);
    upgrade(kafgate);
}

#[test]
fn a_reload_or_an_upgrade_is_refused_while_a_drain_still_accepts() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with("drain.delay = '10m'");
    let kafgate = setup.start();
    kafgate.signal(Signal::TERM);
    kafgate.await_log("draining");
    for line in [kafgate.upgrade(), kafgate.reload(&setup.toml())] {
        assert_eq!(line["detail"], "kafgate is shutting down", "{line}");
    }
    assert_eq!(kafgate.connect(1).broker_id(), 1);
}
