//! Sessions never take the descriptors that the rest of kafgate needs, nor one address every session.

use crate::http::{get, series, status};
use crate::support::{Client, Cluster, Kafgate, Setup, eventually, own_ip, raise_descriptor_limit};

/// `count` clusters that each learn all the brokers of `cluster` from one seed. One address may take every session.
fn many(count: usize, cluster: &Cluster) -> Setup {
    raise_descriptor_limit().unwrap();
    let settings = format!("cluster = {{ bootstrap = ['{}'], discovery_interval = '2s' }}", cluster.broker(1).addr);
    let one = || Setup::new(cluster).with(&settings);
    let first = one().with_admin().with("log.level = 'info'\nlimits.sessions_per_client = 100000");
    (1..count).fold(first, |all, index| all.and_cluster(&format!("c{index}"), &one()))
}

fn await_brokers_up(kafgate: &Kafgate, count: usize) {
    eventually("every broker is up", || {
        let status = status(kafgate, "limit=0");
        let brokers = status["clusters"].as_array().unwrap().iter().flat_map(|it| it["brokers"].as_array().unwrap());
        brokers.filter(|broker| broker["state"] == "up").count() == count
    });
}

/// Sessions that have reached their broker, until one is refused.
fn fill(connect: impl Fn() -> Client) -> Vec<Client> {
    std::iter::repeat_with(connect).map_while(|mut client| client.try_broker_id().map(|_| client)).collect()
}

#[test]
fn with_many_clusters_the_session_limit_is_true_and_health_checks_and_an_upgrade_work_at_it() {
    let cluster = Cluster::start(&[1, 2, 3, 4, 5, 6]);
    let kafgate = many(40, &cluster).with_ulimit("-n 1024").start();
    await_brokers_up(&kafgate, 240);
    let sessions = fill(|| kafgate.connect(1));
    assert!(sessions.len() > 50, "{}", sessions.len());
    assert!(kafgate.await_close_reason("too_many_sessions")["detail"].as_str().unwrap().contains("limit of 1024"));

    assert_eq!(status(&kafgate, "")["session_limit"], sessions.len());
    assert_eq!(series(&kafgate)["kafgate_session_limit"], sessions.len() as f64);
    kafgate.await_line("the limit", |line| line["session_limit"] == sessions.len());
    assert_eq!(get(kafgate.admin(), "/healthz").code, 200);
    assert_eq!(kafgate.upgrade()["message"], "upgraded");
    assert!(!kafgate.stderr().contains("Too many open files"));
}

#[test]
fn brokers_that_are_learned_at_the_limit_leave_the_last_descriptors_free() {
    let cluster = Cluster::start(&[1]);
    let kafgate = many(20, &cluster).with_ulimit("-n 700").start();
    await_brokers_up(&kafgate, 20);
    let mut sessions = fill(|| kafgate.connect(1));
    (2..=9).for_each(|id| drop(cluster.add(id)));
    await_brokers_up(&kafgate, 180);
    assert!(status(&kafgate, "")["session_limit"].as_u64().unwrap() < sessions.len() as u64 - 50);
    // Some probe may always be under way, so only what stays open counts.
    let earlier = kafgate.descriptors();
    let still_open = || kafgate.descriptors().iter().filter(|open| earlier.contains(open)).count();
    eventually("probes give theirs back", || still_open() <= 700 - 64);
    assert!(sessions.iter_mut().all(|session| session.broker_id() == 1));
}

#[test]
fn a_reload_whose_ports_do_not_fit_beside_the_open_sessions_is_refused() {
    let cluster = Cluster::start(&[1]);
    let kafgate = many(1, &cluster).with_ulimit("-n 400").start();
    await_brokers_up(&kafgate, 1);
    let (same, larger) = (Setup::clone(&kafgate), Setup::clone(&kafgate).and_cluster("added", &Setup::new(&cluster)));
    let sessions = fill(|| kafgate.connect(1));
    let refusal = kafgate.reload(&larger.toml());
    assert!(refusal["detail"].as_str().unwrap().contains("descriptor limit of 400"), "{refusal}");
    kafgate.apply(&same.toml());

    drop(sessions);
    eventually("the sessions end", || status(&kafgate, "")["open_sessions"] == 0);
    kafgate.apply(&larger.toml());
}

#[test]
fn an_address_that_takes_all_it_can_leaves_a_twentieth_to_others() {
    let (cluster, greedy) = (Cluster::start(&[1]), own_ip());
    let kafgate = Setup::new(&cluster).with_admin().with_ulimit("-n 600").start();
    await_brokers_up(&kafgate, 1);
    let limit = status(&kafgate, "")["session_limit"].as_u64().unwrap() as usize;
    let held = fill(|| Client::connect_from(greedy, kafgate.endpoint(1)));
    assert_eq!(held.len(), limit - limit / 20);
    kafgate.await_words(&["too_many_sessions_from_client", &greedy.to_string(), "limits.sessions_per_client"]);
    let mut others = [(); 5].map(|()| Client::connect_from(own_ip(), kafgate.endpoint(1)));
    assert!(others.iter_mut().all(|other| other.broker_id() == 1));
}
