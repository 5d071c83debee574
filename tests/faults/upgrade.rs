//! SIGUSR2: a new process takes over the listeners and the routes while the old one drains.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::drain::PROMPT;
use crate::held::Rebalance;
use crate::support::{Client, Cluster, Kafgate, PROGRAM, Setup, Signal, eventually};

#[track_caller]
pub fn upgrade(kafgate: &Kafgate) {
    let outcome = kafgate.upgrade();
    assert_eq!(outcome["message"], "upgraded", "{outcome}");
}

/// Replaces the link `program` as a package manager does, by renaming.
pub fn install(program: &Path, target: impl AsRef<Path>) {
    let staged = program.with_extension("new");
    symlink(target, &staged).unwrap();
    fs::rename(staged, program).unwrap();
}

#[test]
fn no_connection_is_refused_through_three_upgrades() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).with(PROMPT).with("log.level = 'info'").start();
    std::thread::scope(|scope| {
        let upgrades = scope.spawn(|| (0..3).for_each(|_| upgrade(&kafgate)));
        while !upgrades.is_finished() {
            // One that the old process accepted may be drained before its request, as any session may.
            assert!(kafgate.connect(2).try_broker_id().is_none_or(|id| id == 2));
            kafgate.connect_bootstrap().try_broker_id();
        }
    });
    kafgate.await_stopped(3);
    eventually("the last process serves", || kafgate.connect(2).try_broker_id() == Some(2));
}

#[test]
fn the_old_process_delivers_what_it_owes_and_then_stops() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let kafgate = Setup::new(&cluster).with(PROMPT).start();
    let member = rebalance.join(kafgate.connect(1));
    upgrade(&kafgate);
    kafgate.await_log("draining");
    assert!(kafgate.logged("stopped").is_empty());
    rebalance.end();
    member.await_response().await_close();
    kafgate.await_stopped(1);
    // The new process inherited no session's socket.
    eventually("the broker's connection ends", || !cluster.sessions()[0].open);
    assert_eq!(kafgate.connect(1).broker_id(), 1);
}

#[test]
fn the_new_process_has_the_routes_though_the_cluster_cannot_be_polled() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::new(&cluster).with(PROMPT).start();
    crate::routes::refuse_maps(&cluster);
    upgrade(&kafgate);
    kafgate.await_stopped(1);
    assert_eq!(kafgate.connect(2).broker_id(), 2);
    assert!(kafgate.connect_bootstrap().try_broker_id().is_some());
}

#[test]
fn the_new_process_holds_the_same_cluster_id_and_the_same_ports() {
    let (cluster, other) = (Cluster::start(&[2, 3]), Cluster::start(&[]));
    let kafgate = crate::routes::quick(&cluster).with(PROMPT).start();
    cluster.remove(2);
    cluster.add(12);
    crate::routes::await_polls(&cluster);
    upgrade(&kafgate);
    kafgate.await_stopped(1);
    crate::routes::await_polls(&cluster);
    assert_eq!(kafgate.connect(2).try_broker_id(), None, "the port of a restarting broker passed on");

    cluster.brokers().iter().for_each(|broker| broker.stop());
    upgrade(&kafgate);
    kafgate.await_stopped(2);
    other.add_at(3, cluster.broker(3).addr);
    kafgate.await_log("broker cannot be routed");
    assert_eq!(kafgate.connect(3).try_broker_id(), None);
}

#[test]
fn the_new_process_reads_the_config_again_and_lets_go_of_ports_that_it_dropped() {
    let (cluster, other) = (Cluster::start(&[1]), Cluster::start(&[2]));
    let (setup, dropped, added) = (Setup::new(&cluster).with(PROMPT), Setup::new(&other), Setup::new(&other));
    let kafgate = setup.clone().and_cluster("dropped", &dropped).start();
    fs::write(kafgate.config_path(), setup.and_cluster("added", &added).toml()).unwrap();
    upgrade(&kafgate);
    kafgate.await_stopped(1);
    assert_eq!(Client::connect(added.endpoint(2)).broker_id(), 2);
    assert!(Client::try_connect(dropped.bootstrap()).is_err());
    kafgate.signal(Signal::TERM);
    eventually("the new process drains too", || Client::try_connect(added.bootstrap()).is_err());
}

#[test]
fn a_new_binary_that_does_not_start_leaves_the_old_one_serving() {
    let (cluster, folder) = (Cluster::start(&[1]), tempfile::tempdir().unwrap());
    let program = folder.path().join("kafgate");
    install(&program, PROGRAM);
    let kafgate = Setup::new(&cluster).with(PROMPT).with_program(&program).start();
    let mut session = kafgate.connect(1);
    for broken in ["/bin/false", "/bin/true", "/nonexistent"] {
        install(&program, broken);
        assert_eq!(kafgate.upgrade()["message"], "upgrade failed", "{broken}");
        assert_eq!([session.broker_id(), kafgate.connect(1).broker_id()], [1, 1]);
    }
    install(&program, PROGRAM);
    upgrade(&kafgate);
}

#[test]
fn a_config_that_a_reload_would_refuse_fails_the_upgrade() {
    let cluster = Cluster::start(&[1, 2]);
    let setup = Setup::new(&cluster);
    let kafgate = setup.start();
    let mut session = kafgate.connect(1);
    for config in ["not toml".to_owned(), setup.with("cluster.broker_ports = '17101-17110'").toml()] {
        fs::write(kafgate.config_path(), &config).unwrap();
        assert_eq!(kafgate.upgrade()["message"], "upgrade failed", "{config}");
        assert_eq!([session.broker_id(), kafgate.connect(2).broker_id()], [1, 2]);
    }
}

#[test]
fn a_second_kafgate_started_by_accident_fails_with_address_in_use() {
    let cluster = Cluster::start(&[1]);
    let setup = Setup::new(&cluster);
    let first = setup.start();
    let mut second = setup.spawn();
    assert!(!second.await_exit().success());
    second.await_line("address in use", |line| line.to_string().to_lowercase().contains("address in use"));
    assert_eq!(first.connect(1).broker_id(), 1);
}

#[test]
fn the_first_sigterm_after_an_upgrade_does_not_cut_the_drain_of_the_old_process() {
    let cluster = Cluster::start(&[1]);
    let rebalance = Rebalance::begin(&cluster);
    let mut kafgate = Setup::new(&cluster).with(PROMPT).start();
    let member = rebalance.join(kafgate.connect(1));
    upgrade(&kafgate);
    kafgate.await_log("draining");
    // As systemd does: every process of the unit gets the signal.
    rustix::process::kill_process(kafgate.pid(), Signal::TERM).unwrap();
    kafgate.signal(Signal::TERM);
    kafgate.await_log("stopped");
    rebalance.end();
    member.await_response().await_close();
    assert!(kafgate.await_exit().success());
}
