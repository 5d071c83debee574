//! A file whose read does not return, as on a volume that stalls. A named pipe plays it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::certificate::Leaf;
use crate::support::{Cluster, Kafgate, Setup, Signal, http, wait_for};

fn stall(path: &Path) {
    let _ = fs::remove_file(path);
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// Waits until kafgate reads `path`, and then frees the path. That read returns when the result is dropped.
fn await_reader(path: &Path) -> File {
    let open = || File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path).ok();
    let pipe = wait_for("kafgate opens the file", open);
    fs::remove_file(path).unwrap();
    pipe
}

#[track_caller]
fn assert_serves_and_stops(mut kafgate: Kafgate) {
    assert_eq!(kafgate.connect(1).broker_id(), 1);
    assert_eq!(http::get(kafgate.admin(), "/readyz").code, 200);
    assert!(kafgate.logged("reload refused").is_empty(), "it served only after the read was given up");
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
    kafgate.await_words(&["reload refused", "shutting down"]);
}

#[test]
fn a_stalled_config_file_holds_up_no_session_no_health_check_and_no_stop() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with_admin().start();
    stall(&kafgate.config_path());
    kafgate.signal(Signal::HUP);
    let _stalled = await_reader(&kafgate.config_path());
    assert_serves_and_stops(kafgate);
}

#[test]
fn nor_does_a_stalled_file_that_the_config_names() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster).with_admin();
    let kafgate = setup.start();
    let [pem, password] = ["server.pem", "password"].map(|name| kafgate.config_path().with_file_name(name));
    fs::write(&pem, Leaf::new(&["localhost"], None, |_| {}).with_key()).unwrap();
    stall(&password);
    let tls = format!("[cluster.tls]\ncert = {pem:?}\nkey = {pem:?}\nkey_password_file = {password:?}");
    fs::write(kafgate.config_path(), setup.with(tls).toml()).unwrap();
    kafgate.signal(Signal::HUP);
    let _stalled = await_reader(&password);
    assert_serves_and_stops(kafgate);
}

#[test]
fn a_reload_that_stalls_is_refused_and_the_next_one_works() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    stall(&kafgate.config_path());
    kafgate.signal(Signal::HUP);
    let _stalled = await_reader(&kafgate.config_path());
    kafgate.await_words(&["reload refused", "could not be read within"]);
    kafgate.apply(&setup.toml());
}

#[test]
fn a_reload_and_an_upgrade_that_are_asked_for_during_the_start_follow_it() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let kafgate = Kafgate::spawn_with(setup.clone(), stall);
    let mut pipe = await_reader(&kafgate.config_path());
    kafgate.signal(Signal::HUP);
    kafgate.signal(Signal::USR2);
    fs::write(kafgate.config_path(), setup.toml()).unwrap();
    pipe.write_all(setup.toml().as_bytes()).unwrap();
    drop(pipe);
    kafgate.await_log("reloaded");
    kafgate.await_log("upgraded");
}

#[test]
fn a_start_that_stalls_can_be_stopped() {
    let mut kafgate = Kafgate::spawn_with(Setup::new(&Cluster::start(&[1])), stall);
    let _stalled = await_reader(&kafgate.config_path());
    kafgate.signal(Signal::TERM);
    assert!(kafgate.await_exit().success());
}
