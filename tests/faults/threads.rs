//! Busy sessions that have landed on one thread are spread over all.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::data_path::DataPath;
use crate::support::samples::records;
use crate::support::{Cluster, Kafgate, Resources, Signal, StopOnDrop, eventually};

on_both_paths!(busy_sessions_move_to_an_idle_thread_and_lose_no_byte);

/// The nanoseconds for which each of the two workers has run.
fn run_times(kafgate: &Kafgate) -> [u64; 2] {
    [0, 1].map(|index| {
        let mut threads = fs::read_dir(Resources(kafgate.pid()).path("task")).unwrap().map(|it| it.unwrap().path());
        let is_worker = |name: String| name.trim() == format!("kafgate-{index}");
        let thread = threads.find(|thread| fs::read_to_string(thread.join("comm")).is_ok_and(is_worker)).unwrap();
        fs::read_to_string(thread.join("schedstat")).unwrap().split(' ').next().unwrap().parse().unwrap()
    })
}

fn busy_sessions_move_to_an_idle_thread_and_lose_no_byte(path: DataPath) {
    let cluster = Cluster::start(&[1]);
    let mut kafgate = path.setup(&cluster).with("drain.spread = '0s'").start();
    cluster.stop_recording();
    // As clients do, each opens a connection that stays quiet and then one that carries its records.
    let connect = || {
        let mut client = kafgate.connect(1);
        assert_eq!(client.broker_id(), 1);
        client
    };
    let (quiet, mut busy): (Vec<_>, Vec<_>) = (0..24).map(|_| (connect(), connect())).unzip();
    let (before, stop) = (run_times(&kafgate), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        for (client, size) in busy.iter_mut().zip([100, 100, 100, 700_000].into_iter().cycle()) {
            let (body, stop) = (records(size), &stop);
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    assert_eq!(client.try_echo(&body).unwrap(), 1);
                }
            });
        }
        eventually("both threads work", || {
            let [one, other] = [0, 1].map(|index| run_times(&kafgate)[index] - before[index]);
            one.min(other) > 50_000_000 && 4 * one.min(other) > one.max(other)
        });
    });
    // A session that has moved must still hear of the drain.
    kafgate.signal(Signal::TERM);
    quiet.into_iter().chain(busy).for_each(|mut client| assert!(client.await_close().unread.is_empty()));
    assert!(kafgate.await_exit().success());
}
