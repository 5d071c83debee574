//! Discovery over the seeds, and the bootstrap port.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use crate::endpoints::assert_each_endpoint_reaches_its_broker;
use crate::routes::{await_polls, quick};
use crate::support::{Cluster, Kafgate, Reply, Sasl, Setup, eventually, own_ip};

fn landings(kafgate: &Kafgate, sessions: usize) -> Vec<i32> {
    (0..sessions).map(|_| kafgate.connect_bootstrap().broker_id()).collect()
}

#[test]
fn the_bootstrap_port_spreads_sessions_over_all_brokers_given_one_seed() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).start();
    eventually("each broker has had its turn", || BTreeSet::from_iter(landings(&kafgate, 6)).len() == 3);
    let landed = landings(&kafgate, 90);
    assert!((1..=3).all(|id| landed.iter().filter(|&&broker| broker == id).count() >= 10), "{landed:?}");
}

#[test]
fn the_bootstrap_port_passes_over_a_broker_that_has_just_died() {
    let cluster = Cluster::start(&[1, 2, 3]);
    let kafgate = Setup::new(&cluster).with("cluster.discovery_interval = '1h'").start();
    cluster.broker(2).stop();
    assert!(!landings(&kafgate, 12).contains(&2));
}

#[test]
fn the_bootstrap_port_avoids_a_broker_that_accepts_but_does_not_answer_until_it_does() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.on_any(|request, link| match link.broker.id == 2 && request.is_poll() {
        true => Reply::Close,
        false => Reply::Usual,
    });
    let kafgate = quick(&cluster).start();
    await_polls(&cluster);
    assert_eq!(landings(&kafgate, 8), [1; 8]);
    cluster.on(|_, _| Reply::Usual);
    eventually("broker 2 is used again", || landings(&kafgate, 2).contains(&2));
}

#[test]
fn a_seed_that_refuses_and_one_that_hangs_do_not_hold_up_the_third() {
    let (cluster, hanging) = (Cluster::start(&[1]), Cluster::start(&[9]));
    hanging.broker(9).freeze();
    let seeds = [SocketAddr::new(own_ip(), 17093), hanging.broker(9).addr, cluster.broker(1).addr];
    // Waiting for the second seed would outlast the test's patience.
    let kafgate = Setup::with_seeds(seeds).with("cluster.upstream.connect_timeout = '5m'").listen();
    assert_eq!(landings(&kafgate, 4), [1; 4]);
}

#[test]
fn kafgate_stays_up_while_every_seed_is_down_and_recovers() {
    let cluster = Cluster::start(&[1, 2]);
    cluster.brokers().iter().for_each(|broker| broker.stop());
    let kafgate = Setup::new(&cluster).listen();
    kafgate.await_log("cluster is unreachable");
    assert_eq!(kafgate.connect_bootstrap().try_broker_id(), None);
    assert_eq!(kafgate.connect(1).try_broker_id(), None);
    cluster.brokers().iter().for_each(|broker| broker.resume());
    kafgate.await_log("cluster is reachable");
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
}

#[test]
fn discovery_goes_on_through_learned_brokers_when_the_only_seed_is_gone() {
    let cluster = Cluster::start(&[1, 2]);
    let kafgate = Setup::with_seeds([cluster.broker(1).addr]).with("cluster.discovery_interval = '100ms'").start();
    cluster.remove(1);
    let added = cluster.add(3);
    kafgate.await_words(&["route", &added.addr.to_string()]);
    assert_eq!(assert_each_endpoint_reaches_its_broker(kafgate.bootstrap()).len(), 2);
}

#[test]
fn discovery_returns_to_the_seeds_when_every_learned_broker_is_gone() {
    let (cluster, front) = (Cluster::start(&[1]), Cluster::start(&[2]));
    // A load balancer's address, which is in no map.
    let seed = front.broker(2);
    seed.serve_map(Some(cluster.map()));
    let kafgate = Setup::with_seeds([seed.addr]).with("cluster.discovery_interval = '100ms'").start();
    cluster.remove(1);
    let successor = cluster.add(2);
    seed.serve_map(Some(cluster.map()));
    kafgate.await_words(&["route", &successor.addr.to_string()]);
    assert_eq!(kafgate.connect(2).broker_id(), 2);
}

#[test]
fn a_cluster_that_is_down_does_not_hold_up_another() {
    let (healthy, frozen) = (Cluster::start(&[1]), Cluster::start(&[1]));
    frozen.broker(1).freeze();
    let second = Setup::new(&healthy);
    let setup = Setup::new(&frozen).with("cluster.upstream.connect_timeout = '5m'").and_cluster("healthy", &second);
    let _kafgate = setup.listen();
    assert_eq!(assert_each_endpoint_reaches_its_broker(second.bootstrap()).len(), 1);
}

fn lending(cluster: &Cluster, password: &str) -> Setup {
    cluster.require_sasl(Sasl::plain("ann", "secret"));
    let login = "[cluster.upstream.sasl]\nmechanism = 'PLAIN'\nusername = 'ann'\npassword_env = 'WORD'";
    let lent = "[cluster]\nallow = ['127.0.0.0/8']\nupstream.sasl.log_in_clients = true";
    Setup::new(cluster).with(login).with(lent).with_variable("WORD", password)
}

#[test]
fn a_cluster_is_unreachable_while_the_login_that_clients_are_lent_is_rejected() {
    let cluster = Cluster::start(&[1]);
    let kafgate = lending(&cluster, "wrong").listen();
    kafgate.await_words(&["cluster is unreachable", "rejected the login"]);
    assert!(kafgate.logged("cluster is reachable").is_empty());
}

#[test]
fn a_second_kafgate_discovers_a_cluster_through_one_that_lends_its_login() {
    let cluster = Cluster::start(&[1, 2]);
    let inner = lending(&cluster, "secret").start();
    let outer = Setup::with_seeds([inner.bootstrap()]).start();
    assert_eq!(assert_each_endpoint_reaches_its_broker(outer.bootstrap()), outer.endpoints(&[1, 2]));
}

#[test]
fn seeds_that_are_slow_to_fail_do_not_keep_the_last_one_from_being_asked() {
    let (cluster, failing) = (Cluster::start(&[1]), Cluster::start(&[2, 3, 4, 5, 6, 7]));
    failing.on_any(|_, _| {
        // As a balancer does that looks for a backend first.
        std::thread::sleep(std::time::Duration::from_millis(300));
        Reply::Close
    });
    let seeds = failing.brokers().into_iter().chain(cluster.brokers()).map(|broker| broker.addr);
    assert_eq!(Setup::with_seeds(seeds).start().connect(1).broker_id(), 1);
}

#[test]
fn a_negative_id_takes_no_port() {
    let cluster = Cluster::start(&[-1, 9]);
    assert_eq!(Setup::new(&cluster).start().connect(9).broker_id(), 9);
}
