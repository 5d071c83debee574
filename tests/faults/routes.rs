//! The table from node id to real address follows the cluster.

use kafka_protocol::messages::{ApiKey, MetadataRequest};
use serde_json::Value;

use crate::http::{column, status};
use crate::support::samples::{self, records};
use crate::support::{Client, Cluster, Kafgate, Reply, Setup, eventually};

/// Polls ten times a second.
pub fn quick(cluster: &Cluster) -> Setup {
    Setup::new(cluster).with("cluster.discovery_interval = '100ms'")
}

/// How often kafgate has asked each of [`Cluster::brokers`] for the map.
pub fn maps_polled(cluster: &Cluster) -> Vec<usize> {
    let asked = cluster.brokers().into_iter().map(|broker| broker.polls());
    asked.map(|polls| polls.iter().filter(|poll| poll.is::<MetadataRequest>()).count()).collect()
}

/// Waits until kafgate has asked for the map often enough to have acted on what it says now.
pub fn await_polls(cluster: &Cluster) {
    let before = maps_polled(cluster);
    eventually("kafgate polls three times", || {
        maps_polled(cluster).iter().zip(&before).any(|(now, before)| *now >= before + 3)
    });
}

/// One field of each broker in `/status`.
pub fn broker_column(kafgate: &Kafgate, field: &str) -> Vec<Value> {
    column(&status(kafgate, "")["clusters"][0]["brokers"], field)
}

/// From now on kafgate's own polls get no map.
pub fn refuse_maps(cluster: &Cluster) {
    cluster.on_any(
        |request, _| if request.is_poll() && request.is::<MetadataRequest>() { Reply::Close } else { Reply::Usual },
    );
}

/// Opens a session on the port of `id`, and returns the place in [`Cluster::brokers`] of the one that got it.
fn reached(cluster: &Cluster, kafgate: &Kafgate, id: i32) -> Option<usize> {
    let mark = fastrand::u64(..).to_be_bytes();
    kafgate.connect(id).try_echo(&mark).ok()?;
    cluster.brokers().iter().position(|broker| broker.requests().iter().any(|request| request.rest == mark[..]))
}

#[test]
fn a_session_on_the_port_of_a_new_broker_waits_for_one_refresh() {
    let cluster = Cluster::start(&[1]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.add(2);
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn a_broker_that_moves_keeps_its_port() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.remove(2);
    cluster.add(2);
    // Nothing has told kafgate yet; the failed dial does.
    eventually("the port reaches the new host", || reached(&cluster, &kafgate, 2) == Some(3));
    assert_eq!(kafgate.connect(1).endpoints(), kafgate.endpoints(&[1, 2, 3]));
}

#[test]
fn once_a_response_shows_a_move_no_new_session_goes_to_the_old_address() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.add(2);
    kafgate.connect(1).endpoints();
    assert_eq!(reached(&cluster, &kafgate, 2), Some(3));
}

#[test]
fn a_broker_that_serves_an_old_map_does_not_turn_the_routes_back() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let old = cluster.map();
    let kafgate = quick(&cluster).start();
    cluster.remove(2);
    let moved = cluster.add(2);
    kafgate.await_words(&["route", &moved.addr.to_string()]);
    let changes = kafgate.logged("route").len();

    cluster.broker(1).serve_map(Some(old));
    cluster.serve_samples(records(0));
    let mut client = kafgate.connect(1);
    for key in samples::WITH_ADDRESSES {
        client.write(&samples::latest_request(key));
        cluster.assert_no_address_in(&client.read_frame());
        assert_eq!(reached(&cluster, &kafgate, 2), Some(3), "after {key:?}");
    }
    await_polls(&cluster);
    assert_eq!(reached(&cluster, &kafgate, 2), Some(3));
    assert_eq!(kafgate.logged("route").len(), changes);
}

#[test]
fn an_old_map_from_the_only_seed_is_put_right_by_the_other_brokers() {
    let cluster = Cluster::start(&[1, 2, 3, 4]);
    cluster.broker(1).serve_map(Some(cluster.map()));
    cluster.remove(2);
    cluster.add(2);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).with("cluster.discovery_interval = '100ms'").start();
    eventually("the port reaches the new host", || reached(&cluster, &kafgate, 2) == Some(4));
}

#[test]
fn of_two_brokers_the_one_with_the_old_map_does_not_win() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = quick(&cluster).start();
    let old = cluster.map();
    cluster.remove(2);
    let moved = cluster.add(2);
    kafgate.await_words(&["route", &moved.addr.to_string()]);
    cluster.broker(1).serve_map(Some(old));
    for _ in 0..2 {
        await_polls(&cluster);
        kafgate.connect(1).endpoints();
        assert_eq!(reached(&cluster, &kafgate, 2), Some(2));
    }
}

#[test]
fn a_broker_that_leaves_the_map_while_it_restarts_keeps_its_route_and_its_sessions() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = quick(&cluster).start();
    let mut session = kafgate.connect(2);
    assert_eq!(session.broker_id(), 2);
    cluster.edit_map(|map| drop(map.nodes.remove(&2)));
    await_polls(&cluster);
    assert_eq!([session.broker_id(), kafgate.connect(2).broker_id()], [2, 2]);
}

#[test]
fn brokers_replaced_50_times_never_share_a_port() {
    let cluster = Cluster::start(&[1_685_982_883, 1_685_982_884]);
    let settings = "[cluster]\ndiscovery_interval = '100ms'\nport_reuse_after = '100ms'";
    let kafgate = Setup::new(&cluster).with(settings).start();
    for id in (1_685_982_885..).take(50) {
        cluster.add(id);
        kafgate.connect(id - 1).endpoints();
        eventually("the new broker has its port", || match kafgate.connect(id).try_broker_id() {
            Some(answered) => answered == id || panic!("the port of {id} reached {answered}"),
            None => false,
        });
        cluster.remove(id - 2);
    }
}

#[test]
fn the_lower_of_two_ids_on_one_port_has_it_and_the_log_gives_the_pin() {
    let cluster = Cluster::start(&[12, 2, 3]);
    let kafgate = Setup::new(&cluster).start();
    let told = kafgate.connect_bootstrap().endpoints();
    assert_eq!(told[&2], kafgate.endpoint(2).into());
    assert!(told[&12].host.ends_with(".invalid"), "{told:?}");
    assert_eq!([2, 3].map(|id| kafgate.connect(id).broker_id()), [2, 3]);
    kafgate.await_words(&["port conflict", "id = 12"]);
}

#[test]
fn a_hint_at_a_new_broker_whose_port_is_taken_never_points_at_that_port() {
    let cluster = Cluster::start(&[2]);
    cluster.serve_samples(records(0));
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.add(12);
    let mut client = kafgate.connect(2);
    client.write(&samples::latest_request(ApiKey::Produce));
    let hints = client.receive::<kafka_protocol::messages::ProduceResponse>(13).node_endpoints;
    assert!(hints[1].host.ends_with(".invalid"), "{hints:?}");
}

#[test]
fn a_lower_id_that_joins_takes_the_port_as_it_would_on_a_new_replica() {
    let cluster = Cluster::start(&[12, 3]);
    let kafgate = quick(&cluster).start();
    let mut displaced = kafgate.connect(12);
    assert_eq!(displaced.broker_id(), 12);
    cluster.add(2);
    displaced.await_close();
    assert_eq!(kafgate.connect(2).broker_id(), 2);
    assert!(kafgate.connect(3).endpoints()[&12].host.ends_with(".invalid"));
}

#[test]
fn a_port_does_not_pass_on_while_its_broker_may_only_be_restarting() {
    let cluster = Cluster::start(&[2, 3]);
    let kafgate = quick(&cluster).start();
    cluster.remove(2);
    cluster.add(12);
    await_polls(&cluster);
    assert_eq!(kafgate.connect(2).try_broker_id(), None);
    assert!(kafgate.connect(3).endpoints()[&12].host.ends_with(".invalid"));
}

#[test]
fn a_port_passes_on_after_a_long_absence_and_its_sessions_close() {
    let cluster = Cluster::start(&[2, 3]);
    let kafgate = quick(&cluster).with("cluster.port_reuse_after = '300ms'").start();
    let mut session = kafgate.connect(2);
    assert_eq!(session.broker_id(), 2);
    cluster.edit_map(|map| drop(map.nodes.remove(&2)));
    cluster.add(12);
    session.await_close();
    assert_eq!(kafgate.connect(12).broker_id(), 12);
    assert_eq!(kafgate.connect(3).endpoints(), kafgate.endpoints(&[3, 12]));
}

#[test]
fn a_replaced_broker_that_lives_on_cut_off_does_not_keep_its_route() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = quick(&cluster).start();
    cluster.broker(2).serve_map(Some(cluster.map()));
    cluster.add(2);
    eventually("the port reaches the new host", || reached(&cluster, &kafgate, 2) == Some(3));
    await_polls(&cluster);
    assert_eq!(reached(&cluster, &kafgate, 2), Some(3));
}

#[test]
fn an_old_map_that_lists_a_long_gone_broker_does_not_take_the_port_of_its_successor() {
    for others in [&[3, 4][..], &[3]] {
        let cluster = Cluster::start(&[&[2], others].concat());
        let old = cluster.map();
        cluster.remove(2);
        cluster.add(12);
        let kafgate = quick(&cluster).start();
        let mut session = kafgate.connect(12);
        assert_eq!(session.broker_id(), 12);
        cluster.broker(3).serve_map(Some(old));
        kafgate.connect(3).endpoints();
        assert_eq!(session.endpoints()[&12], kafgate.endpoint(12).into(), "beside {others:?}");
        await_polls(&cluster);
        assert_eq!([session.broker_id(), kafgate.connect(12).broker_id()], [12, 12]);
    }
}

#[test]
fn a_move_is_found_though_one_of_the_two_remaining_brokers_has_an_old_map() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = quick(&cluster).start();
    cluster.broker(1).serve_map(Some(cluster.map()));
    cluster.remove(2);
    cluster.add(2);
    eventually("the port reaches the new host", || reached(&cluster, &kafgate, 2) == Some(3));
}

#[test]
fn a_client_that_keeps_fetching_an_old_map_does_not_shut_out_new_sessions() {
    let cluster = Cluster::start(&[1, 2, 3]);
    cluster.broker(1).serve_map(Some(cluster.map()));
    cluster.remove(2);
    cluster.add(2);
    let kafgate = Setup::new(&cluster).with("threads = 1").start();
    let mut stale = kafgate.connect(1);
    std::thread::scope(|scope| {
        let sessions = scope.spawn(|| [0; 5].map(|_| kafgate.connect(2).try_broker_id()));
        while !sessions.is_finished() {
            stale.write(&samples::latest_request(ApiKey::Metadata).repeat(20));
            (0..20).for_each(|_| drop(stale.read_frame()));
        }
        assert_eq!(sessions.join().unwrap(), [Some(2); 5]);
    });
}

#[test]
fn that_a_client_reached_a_broker_is_forgotten_with_the_broker() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = quick(&cluster).with("cluster.port_reuse_after = '100ms'").with_admin().start();
    let reached = || {
        let reach = status(&kafgate, "client=127.0.0.7")["reach"].take();
        let reached = reach.as_array().unwrap().iter().filter(|endpoint| endpoint["reached"] == true);
        Vec::from_iter(reached.map(|endpoint| endpoint["broker"].clone()))
    };
    for id in [1, 2] {
        assert_eq!(Client::connect_from([127, 0, 0, 7].into(), kafgate.endpoint(id)).broker_id(), id);
    }
    assert_eq!(reached(), [1, 2]);

    cluster.remove(2);
    eventually("broker 2 is forgotten", || broker_column(&kafgate, "id") == [1]);
    cluster.add(2);
    eventually("the id is in use again", || broker_column(&kafgate, "state") == ["up", "up"]);
    assert_eq!(reached(), [1]);
}
